// One measure of the history, over time.

import { PLOT, canvas, label, scale, verticalAxis } from "./chart.js";
import { svg } from "./dom.js";
import { duration } from "./format.js";

const SHORTEST_MS = 30_000;

/** Runs of samples with no gap in them: no line crosses a time that nobody watched. */
function runs(samples) {
  const all = [];
  for (const sample of samples) {
    if (!sample.joined || !all.length) all.push([]);
    all.at(-1).push(sample);
  }
  return all;
}

/** `shaded` picks the samples whose interval gets a band. */
export function timeline(width, samples, { measure, format, description, shaded = () => false }) {
  const now = samples.at(-1).time;
  const span = Math.max(SHORTEST_MS, now - samples[0].time);
  const x = scale(now - span, now, PLOT.left, width - 4);
  const peak = Math.max(...samples.map((sample) => sample[measure] ?? 0));
  const { y, grid } = verticalAxis(width, peak, format);

  const bands = samples.slice(1).map((sample, at) => {
    const [from, to] = [x(samples[at].time), x(sample.time)];
    const outline = `M${from},${PLOT.top}H${to}V${PLOT.bottom}H${from}z`;
    return sample.joined && shaded(sample) ? outline : "";
  });
  const lines = runs(samples).map((run) => {
    const known = run.filter((sample) => sample[measure] !== null);
    if (!known.length) return null;
    const d = `M${known.map((sample) => [x(sample.time), y(sample[measure])]).join("L")}`;
    const area = `${d}V${PLOT.bottom}H${x(known[0].time)}z`;
    return [svg("path", { class: "area", d: area }), svg("path", { class: "line", d })];
  });
  const latest = samples.at(-1)[measure];
  const foot = PLOT.bottom + 14;
  return canvas(width, PLOT.height, description, [
    svg("path", { class: "band", d: bands.join("") }),
    grid,
    lines,
    latest !== null && svg("circle", { class: "mark", cx: x(now), cy: y(latest), r: 3 }),
    label(PLOT.left, foot, `${duration(span / 1000)} ago`),
    samples.some(shaded) && label(x(now - span / 2), foot, "shaded: not settled", "middle"),
    label(width, foot, "now", "end"),
  ]);
}
