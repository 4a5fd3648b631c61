// A user's neighbours around them: the more similar, the nearer; the more trusted, the larger.

import { failure, needsKey } from "./answers.js";
import { allows } from "./api.js";
import { newNeighbours } from "./changes.js";
import { canvas, label, scale, shorten, tooltip } from "./chart.js";
import { $, fill, hint, html, paint, pill, svg, table } from "./dom.js";
import { decimal, plural } from "./format.js";
import { choosing, userLink } from "./place.js";

const HEIGHT = 250;
const NEAREST = 44;
const NAMED = 12; // with more neighbours than this, names are in tooltips and the table only
const GAP = 0.45; // radians kept free at the top, for the rings' labels

export function showNeighbourhood({ neighbours: answer, prediction }, before) {
  const neighbours = answer?.neighbours ?? [];
  const size = neighbours.length > 0 && plural(neighbours.length, "neighbour");
  fill($("#neighbourhood .aside"), answer?.stable === false && pill("busy", "changing"), size);
  $("#neighbourhood details").hidden = !size;
  const rows = neighbours.map(({ user, similarity, trust }) => [
    userLink(user),
    decimal(similarity),
    decimal(trust),
  ]);
  fill($("#neighbourhood .scroll"), table(["User", "Similarity", "Trust"], rows));

  paint($("#neighbourhood .body"), (width) => {
    if (!allows("api")) return needsKey("Seeing a user’s neighbours", "api");
    if (!answer) return hint("Choose a user to see whom they trust.");
    if (answer.error) return failure(answer.error);
    if (!size) return hint("None yet. Neighbours are found among users who rated the same items.");
    const heard = new Set(prediction?.explanation?.neighbours.map(({ user }) => user));
    const fresh = newNeighbours(before, answer);
    return [picture(width, answer, heard, fresh), legend(heard, fresh)];
  });
}

/** An order round the circle that ignores similarity, and changes little between refreshes. */
function bearing(user) {
  return [...user].reduce((hash, letter) => Math.imul(hash ^ letter.codePointAt(0), 0x9e3779b1) >>> 1, 1);
}

function picture(width, { user: owner, neighbours }, heard, fresh) {
  const [cx, cy] = [width / 2, HEIGHT / 2];
  const named = neighbours.length <= NAMED;
  const reach = Math.min(cx, cy) - (named ? 24 : 10);
  const [most, least] = [neighbours[0].similarity, neighbours.at(-1).similarity];
  const distance = scale(most, least, NEAREST, reach);
  const angle = scale(-0.5, neighbours.length - 0.5, GAP, 2 * Math.PI - GAP);
  const largest = Math.min(9, 54 / Math.sqrt(neighbours.length));
  const stretch = Math.min(1.45, (cx - 24) / reach);

  const rings = [...new Set([most, (most + least) / 2, least])].map((similarity) => {
    const ry = distance(similarity);
    const ring = svg("ellipse", { class: "grid", cx, cy, rx: ry * stretch, ry });
    return [ring, label(cx, cy - ry, decimal(similarity), "middle", "halo")];
  });
  const around = neighbours.toSorted((a, b) => bearing(a.user) - bearing(b.user));
  const drawn = around.map(({ user, similarity, trust }, at) => {
    const x = cx + stretch * distance(similarity) * Math.sin(angle(at));
    const y = cy - distance(similarity) * Math.cos(angle(at));
    const weight = Math.min(1, Math.max(0.1, trust));
    const r = largest * Math.sqrt(weight);
    const style = fresh.has(user) ? "fresh" : heard.has(user) ? "heard" : "";
    const line = { x1: cx, y1: cy, x2: x, y2: y, "stroke-opacity": 0.45 * weight };
    // The table is the keyboard's way to these links: here they would be sixty stops.
    const dot = svg("a", { ...choosing("user", user), tabindex: -1 }, [
      tooltip(`User ${user}\nSimilarity ${decimal(similarity)}, trust ${decimal(trust)}`),
      svg("circle", { class: `mark dot ${style}`, cx: x, cy: y, r, "fill-opacity": 0.4 + 0.6 * weight }),
      named && label(x, y + r + 9, shorten(user, Math.min(96, 2 * x, 2 * (width - x))), "middle", "halo"),
    ]);
    return { spoke: svg("line", { class: `edge ${style}`, ...line }), dot };
  });
  return canvas(width, HEIGHT, "The neighbours, by similarity and trust", [
    rings,
    drawn.map(({ spoke }) => spoke),
    svg("circle", { class: "self", cx, cy, r: 19 }, tooltip(`User ${owner}`)),
    label(cx, cy, shorten(owner, 35), "middle", "on-self"),
    drawn.map(({ dot }) => dot),
  ]);
}

function legend(heard, fresh) {
  return html("p", { class: "legend" }, [
    html("span", {}, "nearer: more similar"),
    html("span", {}, "larger: more trusted"),
    heard.size > 0 && html("span", { class: "key heard" }, "in the prediction"),
    fresh.size > 0 && html("span", { class: "key fresh" }, "new"),
  ]);
}
