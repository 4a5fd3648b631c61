// What a rating changed: answers set beside those from just before it.

import { html } from "./dom.js";
import { plural, signed } from "./format.js";

const VISIBLE = 0.005;

/** The values of `field` that `now` has and `before` lacks; none if either list is missing. */
function arrivals(before, now, field) {
  if (!before || !now) return new Set();
  const known = new Set(before.map((entry) => entry[field]));
  return new Set(now.map((entry) => entry[field]).filter((id) => !known.has(id)));
}

export const newNeighbours = (before, now) => arrivals(before?.neighbours.neighbours, now.neighbours, "user");

export const newItems = (before, now) => arrivals(before?.recommended.items, now.items, "item");

/** A mark for how far an estimate moved, if it did. */
export function shift(before, now) {
  if (before == null || now == null || Math.abs(now - before) < VISIBLE) return null;
  return html("span", { class: `shift ${now > before ? "up" : "down"}` }, signed(now - before));
}

export function describeChanges(before, now) {
  const items = plural(newItems(before, now.recommended).size, "new recommendation");
  const neighbours = plural(newNeighbours(before, now.neighbours).size, "new neighbour");
  return `Since then: ${items}, ${neighbours}.`;
}
