// What a rating changed: answers set beside those from just before it.

import { allows } from "./api.js";
import { html, name } from "./dom.js";
import { count, plain, signed } from "./format.js";
import { itemLink, userLink } from "./place.js";

const VISIBLE = 0.005;
const LISTED = 12;

/** The values of `field` that `now` has and `before` lacks; none if either list is missing. */
function arrivals(before, now, field) {
  if (!before || !now) return new Set();
  const known = new Set(before.map((entry) => entry[field]));
  return new Set(now.map((entry) => entry[field]).filter((id) => !known.has(id)));
}

export const newNeighbours = (before, now) => arrivals(before?.neighbours?.neighbours, now?.neighbours, "user");

export const newItems = (before, now) => arrivals(before?.recommended.items, now.items, "item");

/** A mark for how far an estimate moved, if it did. */
export function shift(before, now) {
  if (before == null || now == null || Math.abs(now - before) < VISIBLE) return null;
  return html("span", { class: `shift ${now > before ? "up" : "down"}` }, signed(now - before));
}

function listing(links) {
  const rest = links.length - LISTED;
  const listed = links.slice(0, LISTED).map((link, at) => [at > 0 && " · ", link]);
  return links.length ? [listed, rest > 0 && ` and ${count(rest)} more`] : "none";
}

/** `write` is `{ title, rating, before }`; its rating is null if one was forgotten. */
export function describeChanges({ title, rating, before }, now) {
  const fresh = newItems(before, now.recommended);
  const items = (now.recommended.items ?? []).filter(({ item }) => fresh.has(item));
  const users = [...newNeighbours(before, now.neighbours)];
  const done = rating === null ? "Forgot the rating of " : `Stored ${plain(rating)} for `;
  return [
    html("p", {}, html("strong", {}, done, name(title), "."), " Changes are marked above."),
    html("dl", {}, [
      html("dt", {}, "Newly recommended"),
      html("dd", {}, listing(items.map((entry) => itemLink(entry.item, entry.title)))),
      allows("api") && [html("dt", {}, "New neighbours"), html("dd", {}, listing(users.map(userLink)))],
    ]),
  ];
}
