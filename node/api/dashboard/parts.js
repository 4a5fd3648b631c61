// A waterfall from the estimate's starting point, through each correction, to the estimate.

import { canvas, label, scale } from "./chart.js";
import { svg } from "./dom.js";
import { decimal, signed } from "./format.js";

const ROW = 27;
const [LEFT, RIGHT] = [108, 54];

const BLEND = {
  mean: "Overall mean",
  user: "User’s bias",
  item: "Item’s bias",
  taste: "Taste factors",
  neighbours: "Neighbours",
};
const THESIS = { user: "User’s mean", neighbours: "Neighbours" };
const ANONYMOUS_THESIS = { item: "Item’s mean" };

/** Each step is `{ words, from, to }`; the first and the last are levels, with no `from`. */
function steps({ method, user, rating, explanation }) {
  const names = method === "blend" ? BLEND : user === null ? ANONYMOUS_THESIS : THESIS;
  const all = [];
  for (const [part, words] of Object.entries(names)) {
    const from = all.at(-1)?.to;
    all.push({ words, from, to: (from ?? 0) + explanation.parts[part] });
  }
  const sum = all.at(-1).to;
  if (Math.abs(sum - rating) >= 0.005) all.push({ words: "Kept in scale", from: sum, to: rating });
  return [...all, { words: "Estimate", to: rating }];
}

export function parts(width, prediction, [low, high] = [0, 0]) {
  const all = steps(prediction);
  const levels = all.map(({ to }) => to);
  const [least, most] = [Math.min(...levels), Math.max(...levels)];
  // At least a quarter of the rating scale is shown, so that a small correction looks small.
  const margin = Math.max(0, (high - low) / 4 - (most - least)) / 2;
  const x = scale(least - margin, most + margin, LEFT, width - RIGHT);
  const rows = all.map(({ words, from, to }, at) => {
    const y = ROW * (at + 0.5);
    const last = at === all.length - 1;
    const level = from === undefined;
    const mark = level
      ? svg("circle", { class: "self", cx: x(to), cy: y, r: 5 })
      : svg("rect", {
          class: to < from ? "fall" : "mark",
          x: x(Math.min(from, to)),
          y: y - 7,
          width: Math.max(1, Math.abs(x(to) - x(from))),
          height: 14,
          rx: 2,
        });
    const style = last ? "ink strong" : "ink";
    return [
      !last && svg("line", { class: "step", x1: x(to), x2: x(to), y1: y, y2: y + ROW }),
      mark,
      label(0, y, words, "start", style),
      label(width, y, level ? decimal(to) : signed(to - from), "end", style),
    ];
  });
  return canvas(width, ROW * all.length, "The parts of the estimate", rows);
}
