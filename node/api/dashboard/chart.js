// What the charts share: a canvas, scales and a grid.

import { svg } from "./dom.js";

export function canvas(width, height, description, ...children) {
  const viewBox = `0 0 ${width} ${height}`;
  const attributes = { class: "chart", width, height, viewBox, role: "group" };
  return svg("svg", { ...attributes, "aria-label": description }, children);
}

/** A linear map from [low, high] to [from, to]; to the middle, if the two are equal. */
export function scale(low, high, from, to) {
  return (value) => from + (to - from) * (high === low ? 0.5 : (value - low) / (high - low));
}

export function label(x, y, text, anchor = "start", style = null) {
  return svg("text", { x, y, "text-anchor": anchor, class: style }, text);
}

const ruler = document.createElement("canvas").getContext("2d");
ruler.font = "12.5px system-ui, sans-serif"; // the largest type in charts.css
const letters = new Intl.Segmenter();

/** As much of the text as fits in `width` pixels: SVG has no ellipsis of its own. */
export function shorten(text, width) {
  const fits = (some) => ruler.measureText(some).width <= width;
  if (fits(text)) return text;
  let kept = "";
  for (const { segment } of letters.segment(text)) {
    if (!fits(`${kept}${segment}…`)) break;
    kept += segment;
  }
  return `${kept}…`;
}

export const tooltip = (text) => svg("title", {}, text);

export const PLOT = { height: 124, top: 8, bottom: 102, left: 60 };

/** A grid from zero to a round number that holds `peak`, and its scale. */
export function verticalAxis(width, peak, format) {
  const power = 10 ** Math.floor(Math.log10(Math.max(peak, 10)));
  const top = power * [1, 2, 4, 6, 8, 10].find((step) => step * power >= peak);
  const y = scale(0, top, PLOT.bottom, PLOT.top);
  const grid = [0, top / 2, top].map((value) => [
    svg("line", { class: "grid", x1: PLOT.left, x2: width, y1: y(value), y2: y(value) }),
    label(PLOT.left - 6, y(value), format(value), "end"),
  ]);
  return { y, grid };
}
