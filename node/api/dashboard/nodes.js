// The table of nodes. Those in trouble come first, so that they show among fifty.

import { $, fill, hint, html, pill, table } from "./dom.js";
import { bytes, count } from "./format.js";

const TONES = {
  dead: "bad", suspect: "warn", silent: "warn", "catching up": "busy", alive: "good", retired: "",
};
const ORDER = Object.keys(TONES);
const HEADINGS = [
  "Node", "Address", "Health", "Users", "Ratings",
  "Rows stored", "Queued", "Traffic", "Memory", "CPU",
];

function health(member) {
  if (member.state !== "alive" || member.ready) return member.state;
  return member.users === null ? "silent" : "catching up";
}

export const isTroubled = (member) => ["dead", "suspect", "silent"].includes(health(member));

function row(member, mostUsers) {
  const figure = (field, format) => (member[field] === null ? "–" : format(member[field]));
  const share = html("meter", { value: member.users ?? 0, max: mostUsers, "aria-hidden": "true" });
  return [
    html("code", {}, member.id),
    html("code", {}, member.address),
    pill(TONES[health(member)], health(member)),
    [share, html("span", { class: "users" }, figure("users", count))],
    figure("ratings", count),
    figure("stored_rows", count),
    figure("pending", count),
    figure("bytes", bytes),
    figure("memory", bytes),
    figure("cpu_seconds", (seconds) => `${count(seconds)} s`),
  ];
}

export function showNodes(members) {
  const rank = (member) => ORDER.indexOf(health(member));
  const mostUsers = Math.max(1, ...members.map((member) => member.users ?? 0));
  const rows = members.toSorted((a, b) => rank(a) - rank(b)).map((one) => row(one, mostUsers));
  const tally = ORDER.map((word) => [members.filter((one) => health(one) === word).length, word]);
  const found = tally.filter(([number]) => number).map((pair) => pair.join(" "));
  fill($("#nodes .aside"), found.join(" · "));
  fill($("#nodes .body"), rows.length ? table(HEADINGS, rows) : hint("None yet."));
}
