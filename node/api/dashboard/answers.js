// Everything that the cluster says about one user and one item. A failed part is `{ error }`.

import { allows, attempt, get, post } from "./api.js";
import { hint, html, pill } from "./dom.js";

const RECOMMENDED = 10;
const DEADLINE_SECONDS = 3;
/** For reads that have no deadline: a silent node must not hold back the partial answers. */
const PATIENCE_MS = 5_000;

async function recommended({ user, method, ttl }) {
  const answer = await get("recommend", { user, n: RECOMMENDED });
  if (!answer.items.length) return answer;
  const { predictions } = await post("predict", {
    pairs: answer.items.map(({ item }) => [answer.user, item]),
    method: method || undefined,
    ttl: ttl ? Number(ttl) : undefined,
    deadline: DEADLINE_SECONDS,
  });
  return {
    ...answer,
    items: answer.items.map((entry, at) => ({ ...entry, expected: predictions[at].rating })),
    partial: answer.partial || predictions.some((one) => one.partial),
  };
}

/** A part is null without the user or item that it needs, or if the key is too weak for it. */
export async function fetchAnswers(place) {
  const { user, item } = place;
  const calls = {
    settings: allows("api") && get("settings"),
    ratings: allows("write") && user && get("ratings", { user }, PATIENCE_MS),
    neighbours: allows("api") && user && get("neighbours", { user }, PATIENCE_MS),
    recommended: recommended(place),
    record: item && get("items", { item }, PATIENCE_MS),
    prediction: item && get("predict", { ...place, explain: true }),
  };
  const arrivals = Object.entries(calls).map(async ([part, call]) => [
    part,
    call ? await attempt(call) : null,
  ]);
  return Object.fromEntries(await Promise.all(arrivals));
}

/** Whether asking again might give more. A request that was wrong or forbidden stays so. */
export function worthRetrying(answers) {
  const passing = (error) => error && ![400, 403].includes(error.status);
  return Object.values(answers).some((part) => part?.partial || passing(part?.error));
}

/** Stands in for a part of the page that the key is too weak for. */
export const needsKey = (what, kind) =>
  hint(`${what} needs ${kind === "api" ? "the API key" : "the write key or the API key"}.`);

export const failure = (error) => html("p", { class: "hint error" }, `No answer: ${error.message}.`);

export const PARTIAL = "A node that was needed did not answer in time, or the model is being rebuilt.";

export const partialMark = (answer) => answer.partial && pill("warn", "partial", PARTIAL);
