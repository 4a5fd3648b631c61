// The cluster's condition in a word, and notices that say what to do about it.

import { keyKind } from "./api.js";
import { $, fill, html } from "./dom.js";
import { plural } from "./format.js";
import { isTroubled } from "./nodes.js";

const NEEDS_MORE = {
  read: "A user’s ratings need the write key. Neighbours and picking a user need the API key.",
  write: "Neighbours and picking a user need the API key.",
};

const code = (text) => html("code", {}, text);
const commands = (...lines) => html("pre", { tabindex: 0 }, lines.join("\n"));

function notice(tone, title, text, ...more) {
  const words = html("p", {}, html("strong", {}, title), " ", text);
  return html("div", { class: `notice ${tone}` }, words, more);
}

function show(tone, verdict, ...notices) {
  $("#verdict").className = `pill ${tone}`;
  fill($("#verdict"), verdict);
  fill($("#notices"), notices);
  document.title = `${verdict} · trustmesh`;
}

export function showLocked() {
  show("warn", "Locked");
}

/** `since` is the time of the last answer, if there was one. */
export function showUnreachable(error, since) {
  const age = since && ` The figures below are from ${new Date(since).toLocaleTimeString()}.`;
  const [verdict, title] = error.status
    ? ["Refused", "The cluster’s status cannot be read:"]
    : ["Unreachable", "The cluster cannot be reached:"];
  show("bad", verdict, notice("bad", title, [`${error.message}. This page keeps trying.`, age]));
}

export function showHealth(status) {
  const troubled = status.members.filter(isTroubled).length;
  const url = new URL(".", location).href.slice(0, -1);
  const evaluation = status.purpose === "evaluation" && evaluationNotice(url);
  const standing = [evaluation, keyNotice()];
  if (!status.members.length) {
    show("warn", "No nodes", noNodesNotice(), keyNotice());
  } else if (!status.complete) {
    show("bad", "Incomplete", incompleteNotice(), standing);
  } else if (troubled) {
    show("warn", "Degraded", degradedNotice(troubled), standing);
  } else if (status.empty) {
    show("", "Empty", !evaluation && emptyNotice(url), standing);
  } else if (status.settled) {
    show("good", "Settled", standing);
  } else {
    show("busy", "Converging", standing);
  }
}

function keyNotice() {
  const more = NEEDS_MORE[keyKind()];
  const advice = " To enter another key, press “Forget the key”.";
  return more && notice("", `This tab has the ${keyKind()} key.`, [more, advice]);
}

function noNodesNotice() {
  const start = commands(`trustmesh-node --data DIR --join ${location.host}`);
  return notice("warn", "No node has joined yet.", "Start one, with this cluster’s secret:", start);
}

function incompleteNotice() {
  const text = "Their nodes are silent or catching up. Totals are too low, and answers may be partial.";
  return notice("bad", "Some users are out of reach.", text);
}

function degradedNotice(troubled) {
  return notice("warn", `${plural(troubled, "node")} out of service.`, [
    "The others answer for every user. If a node is gone for good, ",
    code("loadgen retire NODE"),
    " restores its copies elsewhere.",
  ]);
}

function emptyNotice(url) {
  const load = commands(
    `loadgen load --dataset synthetic --cluster ${url}`,
    `loadgen load --ratings FILE --cluster ${url}`,
  );
  const text = "Load made-up ratings or your own, and watch it converge here.";
  return notice("", "This cluster is empty.", text, load);
}

function evaluationNotice(url) {
  return notice("warn", "This cluster holds an evaluation.", [
    "It answers queries and refuses writes. ",
    code(`loadgen reset --cluster ${url}`),
    " empties it for live data.",
  ]);
}
