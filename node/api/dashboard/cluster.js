// The upper half of the page: totals, three charts and the nodes.

import { $, fill, hint, html, paint } from "./dom.js";
import { bytes, compact, count, plural } from "./format.js";
import { histogram } from "./histogram.js";
import { showNodes } from "./nodes.js";
import { timeline } from "./timeline.js";

const TOTALS = {
  nodes: "Nodes",
  users: "Users",
  ratings: "Ratings",
  events: "Events",
  items: "Rated items",
  links: "Declared links",
  rounds: "Gossip rounds",
  sweeps: "Learning sweeps",
};
const CONVERGENCE = {
  measure: "pending",
  format: compact,
  description: "Profiles with work queued, over time",
  shaded: (sample) => !sample.settled,
};
const TRAFFIC = {
  measure: "bytes",
  format: (number) => `${bytes(number)}/s`,
  description: "Bytes a second between nodes, over time",
};

function card(id, aside, content) {
  fill($(`#${id} .aside`), aside);
  paint($(`#${id} .body`), content);
}

export function showCluster(status, samples) {
  const totals = Object.entries(TOTALS).map(([field, words]) =>
    html("div", { id: `total-${field}` }, html("dt", {}, words), html("dd", {}, count(status[field]))),
  );
  fill($("#totals"), totals);

  const now = samples.at(-1);
  const queued = `${plural(status.pending, "profile")} queued`;
  const rates = now.joined && `${bytes(now.bytes)}/s · ${count(now.messages)} messages/s`;
  card("convergence", queued, (width) => timeline(width, samples, CONVERGENCE));
  card("traffic", rates, (width) => timeline(width, samples, TRAFFIC));

  const pairs = status.trust_histogram.reduce((sum, number) => sum + number);
  card("histogram", pairs > 0 && `${compact(pairs)} pairs of neighbours`, (width) =>
    pairs
      ? histogram(width, status.trust_histogram)
      : hint("Trust is inferred once neighbourhoods are stable."),
  );
  showNodes(status.members);
}
