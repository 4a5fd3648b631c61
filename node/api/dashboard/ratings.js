// A user's ratings, highest first. Only one page is drawn, and only its titles are fetched.

import { failure, needsKey } from "./answers.js";
import { allows, attempt, get } from "./api.js";
import { $, fill, hint, html } from "./dom.js";
import { count, decimal, plain } from "./format.js";
import { itemLink } from "./place.js";

const PAGE = 9;
const TITLE_MS = 60_000;

const body = $("#ratings .body");
/** By item: `{ title, time }`. */
const titles = new Map();
let owner;
let ratings = [];
let page = 0;

export const forgetTitles = () => titles.clear();

export function showRatings(user, answer) {
  if (user !== owner) [owner, page, $("#filter").value] = [user, 0, ""];
  ratings = answer?.ratings?.toSorted((a, b) => b.rating - a.rating) ?? [];
  const mean = ratings.reduce((sum, { rating }) => sum + rating, 0) / ratings.length;
  fill($("#ratings .aside"), ratings.length > 0 && `${count(ratings.length)} · mean ${decimal(mean)}`);
  $("#ratings footer").hidden = ratings.length <= PAGE;
  if (ratings.length <= PAGE) $("#filter").value = "";
  if (ratings.length) showPage();
  else if (!allows("write")) fill(body, needsKey("Seeing a user’s ratings", "write"));
  else if (!answer) fill(body, hint("Choose a user to see their ratings."));
  else if (answer.error) fill(body, failure(answer.error));
  else fill(body, hint("None yet. Choose an item, and rate it below."));
}

function showPage() {
  const matches = ratings.filter(({ item }) => item.includes($("#filter").value));
  const last = Math.max(0, Math.ceil(matches.length / PAGE) - 1);
  page = Math.max(0, Math.min(page, last));
  const visible = matches.slice(page * PAGE, (page + 1) * PAGE);
  const rows = visible.map(({ item, rating }) =>
    html("li", {}, itemLink(item, titles.get(item)?.title), html("b", {}, plain(rating))),
  );
  fill(body, rows.length ? html("ul", { class: "items" }, rows) : hint("No id has that in it."));
  fill($("#shown"), `${count(page + 1)} of ${count(last + 1)}`);
  // Not `disabled`, which would drop the keyboard's focus on the last page.
  $("#previous").ariaDisabled = page === 0;
  $("#next").ariaDisabled = page === last;
  for (const { item } of visible) fetchTitle(item);
}

async function fetchTitle(item) {
  const time = Date.now();
  const known = titles.get(item);
  if (known?.time > time - TITLE_MS) return;
  titles.set(item, { ...known, time });
  const { title, error } = await attempt(get("items", { item }));
  titles.set(item, error ? { title: known?.title, time: 0 } : { title, time });
  if (title && ratings.length) showPage();
}

function turnTo(number) {
  page = number;
  showPage();
}

$("#filter").addEventListener("input", () => turnTo(0));
$("#previous").addEventListener("click", () => turnTo(page - 1));
$("#next").addEventListener("click", () => turnTo(page + 1));
