// The best items for a user, each with the rating that they are expected to give it.

import { PARTIAL, failure, partialMark } from "./answers.js";
import { newItems, shift } from "./changes.js";
import { $, fill, hint, html } from "./dom.js";
import { decimal } from "./format.js";
import { itemLink } from "./place.js";

const BASES = { neighbours: "expected rating", popular: "popular · expected rating" };

/** `before` holds the answers from before the last rating, if there was one. */
export function showRecommendations(answer, before) {
  fill($("#recommendations .aside"), partialMark(answer), BASES[answer.basis]);
  fill($("#recommendations .body"), answer.error ? failure(answer.error) : list(answer, before));
}

function list(answer, before) {
  if (!answer.items.length) return hint(answer.partial ? PARTIAL : "Nothing to recommend.");
  const fresh = newItems(before, answer);
  const earlier = new Map(before?.recommended.items?.map(({ item, expected }) => [item, expected]));
  const rows = answer.items.map(({ item, title, expected }) =>
    html("li", {}, [
      itemLink(item, title),
      fresh.has(item) ? html("span", { class: "shift new" }, "new") : shift(earlier.get(item), expected),
      html("b", {}, expected === null ? "–" : decimal(expected)),
    ]),
  );
  return html("ol", { class: "items" }, rows);
}
