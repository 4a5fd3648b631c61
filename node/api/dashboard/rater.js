// The control that rates the chosen item: buttons on a short scale, a field on any other.

import { needsKey } from "./answers.js";
import { allows } from "./api.js";
import { $, fill, html } from "./dom.js";
import { plain } from "./format.js";

const MOST_BUTTONS = 11;

/** The whole or half steps of a scale, if it has a few. */
function steps([low, high]) {
  const step = [1, 0.5].find((size) => low % size === 0 && high % size === 0);
  const length = step && (high - low) / step + 1;
  return length <= MOST_BUTTONS ? Array.from({ length }, (_, at) => low + at * step) : null;
}

/** Only the API key can read the scale. Without it, the server alone checks a rating. */
function choices(scale, own) {
  const [min, max] = scale ?? [];
  const buttons = (scale && steps(scale))?.map((value) => {
    const attributes = { value, "data-key": `rate ${value}`, "aria-pressed": String(value === own) };
    return html("button", attributes, plain(value));
  });
  if (buttons) return html("span", { class: "steps" }, buttons);
  const field = { type: "number", name: "rating", min, max, step: "any", required: true };
  const placeholder = scale && `${plain(min)} to ${plain(max)}`;
  return [
    html("input", { ...field, value: own, placeholder, "data-key": "rating", "aria-label": "Rating" }),
    html("button", { "data-key": "rate" }, "Rate"),
  ];
}

export function showRater({ user, item }, { settings, ratings }, purpose) {
  if (!user || !item || settings?.error) return fill($("#rater"));
  if (!allows("write")) return fill($("#rater"), needsKey("Rating an item", "write"));
  const own = ratings?.ratings?.find((entry) => entry.item === item)?.rating;
  const frozen = purpose === "evaluation";
  const words = frozen ? "An evaluation takes no ratings" : "Rate it, and watch the answers change";
  const fields = html("fieldset", { class: "controls", disabled: frozen }, [
    html("legend", {}, words),
    choices(settings?.scale, own),
    own !== undefined && html("button", { name: "forget", formnovalidate: true }, "Forget"),
  ]);
  fill($("#rater"), html("form", {}, fields));
}

/** `rate` gets the rating, or null to forget it. */
export function onRate(rate) {
  $("#rater").addEventListener("submit", (event) => {
    event.preventDefault();
    const { submitter, target } = event;
    rate(submitter.name === "forget" ? null : Number(submitter.value || target.elements.rating.value));
  });
}
