// The lower half of the page: keeps one user's answers current, and sends their ratings.

import { fetchAnswers, worthRetrying } from "./answers.js";
import { allows, attempt, keyKind, post, remove } from "./api.js";
import { describeChanges } from "./changes.js";
import { $, fill, html, name } from "./dom.js";
import { showNeighbourhood } from "./neighbourhood.js";
import { assume, go, place } from "./place.js";
import { showPrediction } from "./prediction.js";
import { onRate, showRater } from "./rater.js";
import { forgetTitles, showRatings } from "./ratings.js";
import { showRecommendations } from "./recommendations.js";
import { pickUser } from "./sample.js";

const WHILE_BUSY_MS = 5_000;

let status;
/** The last request for answers: `{ time, state, done }`. A newer one voids it. */
let request;
/** What is on the page: `{ place, answers }`. */
let shown;
/** The last write from this page: `{ title, rating, before }`, with the answers from just before it. */
let write;

/** Changes whenever answers may have. */
function stateOf({ epoch, nodes, ratings, items, rounds, sweeps, settled, complete }) {
  return [epoch, nodes, ratings, items, rounds, sweeps, settled, complete, keyKind()].join();
}

/** Takes each new status, and refreshes the answers if the cluster has moved on. */
export function follow(latest) {
  if (latest.epoch !== status?.epoch) {
    write = null;
    forgetTitles();
  }
  status = latest;
  $("#pick").disabled = !status.ratings || !allows("api");
  if (!request) return refresh();
  const due = status.settled || Date.now() - request.time > WHILE_BUSY_MS;
  if (request.done && due && request.state !== stateOf(status)) refresh();
}

async function refresh(state = stateOf(status)) {
  const here = place();
  const mine = (request = { time: Date.now(), state, done: false });
  const answers = await fetchAnswers(here);
  if (mine !== request) return;
  mine.done = true;
  if (worthRetrying(answers)) mine.state = null;
  shown = { place: here, answers };
  show();

  // A node that was started with --user answers for that user.
  const user = here.user || answers.recommended.user || "";
  const item = here.item || (user && answers.recommended.items?.[0]?.item) || "";
  if (user !== here.user || item !== here.item) assume({ user, item });
}

function show() {
  const { place: here, answers } = shown;
  const unknown = answers.ratings?.ratings?.length === 0;
  const note = [name(here.user), " has no ratings here, and gets what any newcomer would."];
  fill($("#user-note"), unknown && note);
  showRatings(here.user, answers.ratings);
  showNeighbourhood(answers, write?.before);
  showRecommendations(answers.recommended, write?.before);
  showPrediction(answers, write?.before);
  showRater(here, answers, status.purpose);
  fill($("#outcome"), write && describeChanges(write, answers));
  $("#explorer").ariaBusy = "false";
}

/** A rating of null forgets it. It is for what is on the page, even while something else loads. */
async function rate(rating) {
  const { place: { user, item }, answers: before } = shown;
  const { error } = await attempt(
    rating === null ? remove("ratings", { user, item }) : post("ratings", [{ user, item, rating }]),
  );
  if (error) {
    const verdict = error.status >= 400 && error.status < 500 ? "Not stored" : "Not confirmed";
    return fill($("#outcome"), html("span", { class: "error" }, `${verdict}: ${error.message}.`));
  }
  if (user === place().user) write = { title: before.record.title || item, rating, before };
  refresh(null); // and once more when the cluster has taken the rating in
}

function arrive() {
  const here = place();
  for (const [field, value] of Object.entries({ ...here, method: here.method || "blend" })) {
    $(`#${field}`).value = value;
  }
  if (["user", "method", "ttl"].some((field) => here[field] !== shown?.place[field])) write = null;
  $("#explorer").ariaBusy = "true";
  if (status) refresh();
}

/** A text field drops line breaks, so an id that was not edited is taken from the URL. */
function typed(field) {
  const [text, id] = [$(`#${field}`).value, place()[field]];
  return text === id.replace(/[\r\n]/g, "") ? id : text;
}

function chooseItem(event) {
  event.preventDefault();
  const method = $("#method").value;
  go({ item: typed("item"), method: method === "blend" ? "" : method, ttl: $("#ttl").value });
}

$("#user-form").addEventListener("submit", (event) => {
  event.preventDefault();
  go({ user: typed("user") });
});
$("#pick").addEventListener("click", async () => {
  const { user, error } = await attempt(pickUser(status));
  if (user) go({ user, item: "" });
  else fill($("#user-note"), `Nobody was picked: ${error?.message ?? "there are no ratings"}.`);
});
$("#item-form").addEventListener("submit", chooseItem);
$("#method").addEventListener("change", chooseItem);
$("#ttl").addEventListener("change", chooseItem);
$("#explorer").addEventListener("click", ({ target }) => {
  if (target.closest("li a")) $("#answer").scrollIntoView({ block: "nearest" });
});
addEventListener("hashchange", arrive);
onRate(rate);
arrive();
