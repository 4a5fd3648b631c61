// One prediction in words and figures, beside its parts and its path.

import { PARTIAL, failure, partialMark } from "./answers.js";
import { shift } from "./changes.js";
import { $, fill, hint, html, name, paint } from "./dom.js";
import { decimal, plain, plural } from "./format.js";
import { parts } from "./parts.js";
import { path } from "./path.js";

const BASES = {
  own: "This is the user’s own rating.",
  neighbours: "Neighbours have rated it.",
  recursive: "No neighbour has rated it, so they asked their own.",
  item: "No neighbour has rated or predicted it, so the item’s ratings lead.",
  user: "Nobody has rated it, so the user’s habits lead.",
  global: "Neither the user nor the item is known.",
  none: "This method has no answer. Try a wider search range, or blend.",
};

export function showPrediction({ prediction, record, settings }, before) {
  const explained = prediction?.explanation && !["own", "none"].includes(prediction.basis);
  $("#parts").hidden = $("#path").hidden = !explained;
  const panel = (selector, title, chart) =>
    paint($(selector), (width) => explained && [html("h3", {}, title), chart(width)]);
  panel("#parts", "How it adds up", (width) => parts(width, prediction, settings?.scale));
  panel("#path", "Who was asked", (width) => path(width, prediction));
  if (!prediction) fill($("#answer"), hint("Choose an item from the lists above, or type its id."));
  else if (prediction.error) fill($("#answer"), failure(prediction.error));
  else fill($("#answer"), heading(prediction.item, record), estimate(prediction, before?.prediction));
}

function heading(item, record) {
  const facts = !record.error && [
    record.categories.map((category) => [name(category), " · "]),
    record.ratings ? `${plural(record.ratings, "rating")}, mean ${decimal(record.mean)}` : "no ratings",
  ];
  return [html("h3", { class: "title" }, name(record.title || item)), html("p", { class: "muted" }, facts)];
}

function estimate(prediction, earlier) {
  const { rating, typical, interval, basis, support, partial } = prediction;
  const guessed = rating !== null && basis !== "own";
  const figure = html("p", { class: "estimate" }, [
    html("strong", {}, rating === null ? "–" : guessed ? decimal(rating) : plain(rating)),
    earlier?.item === prediction.item && shift(earlier.rating, rating),
    partialMark(prediction),
    guessed && interval && html("span", { class: "muted" }, [
      `typically ${plain(typical)}`,
      html("br"),
      `80% within ${interval.map(plain).join(" to ")}`,
    ]),
  ]);
  const grounds = html("p", {}, [
    partial && `${PARTIAL} `,
    !(partial && basis === "none") && BASES[basis],
    guessed && ` It rests on ${plural(support, basis === "recursive" ? "answer" : "rating")}.`,
  ]);
  return [figure, grounds];
}
