// What is being looked at. It lives in the URL's hash, so links and the back button work.

import { html, name } from "./dom.js";

const FIELDS = ["user", "item", "method", "ttl"];

/** A field that is not chosen is "". */
export function place() {
  const hash = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(FIELDS.map((field) => [field, hash.get(field) ?? ""]));
}

function linkTo(changes) {
  const chosen = Object.entries({ ...place(), ...changes }).filter(([, value]) => value);
  return `#${new URLSearchParams(chosen)}`;
}

export function go(changes) {
  location.hash = linkTo(changes);
}

/** Like `go`, for a choice that the page made: it adds no step to the history. */
export function assume(changes) {
  location.replace(linkTo(changes));
}

/** The attributes of a link, in HTML or SVG, that chooses a user or an item. */
export const choosing = (field, id) => ({ href: linkTo({ [field]: id }), "data-key": `${field} ${id}` });

export const userLink = (user) => html("a", choosing("user", user), name(user));

export function itemLink(item, title) {
  const tooltip = title ? `${title}\nItem ${item}` : `Item ${item}`;
  const current = item === place().item && "true";
  const attributes = { ...choosing("item", item), title: tooltip, "aria-current": current };
  return html("a", attributes, name(title || item));
}
