// How the inferred trusts are spread between their bounds.

import { PLOT, canvas, label, scale, tooltip, verticalAxis } from "./chart.js";
import { svg } from "./dom.js";
import { compact, count, plain } from "./format.js";

const [LOWEST, HIGHEST] = [0.1, 1];

export function histogram(width, counts) {
  const x = scale(0, counts.length, PLOT.left, width - 4);
  const trust = scale(0, counts.length, LOWEST, HIGHEST);
  const { y, grid } = verticalAxis(width, Math.max(...counts), compact);
  const bars = counts.map((number, at) => {
    const box = { x: x(at) + 1, width: x(1) - x(0) - 2, y: y(number), height: y(0) - y(number) };
    const words = `${count(number)} from ${plain(trust(at))} to ${plain(trust(at + 1))}`;
    const shade = 0.3 + 0.7 * trust(at + 1);
    return svg("rect", { class: "mark", ...box, rx: 2, "fill-opacity": shade }, tooltip(words));
  });
  const ticks = [...counts.keys(), counts.length].map((at) =>
    label(x(at), PLOT.bottom + 14, plain(trust(at)), "middle"),
  );
  return canvas(width, PLOT.height, "Histogram of inferred trust", grid, bars, ticks);
}
