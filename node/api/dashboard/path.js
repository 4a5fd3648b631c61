// The path that the recursion took: from the user, through those who predicted, to those who rated.

import { needsKey } from "./answers.js";
import { allows } from "./api.js";
import { canvas, label, shorten, tooltip } from "./chart.js";
import { hint, html, svg } from "./dom.js";
import { count, decimal, plain } from "./format.js";
import { choosing } from "./place.js";

const ROW = 25;
const BOX = { least: 104, most: 170, height: 20 };
const ROOT_WIDTH = 56;
const GAPS = { least: 22, most: 200 };

/** By the tree's depth: how many branches are drawn at each level, the most trusted ones. */
const BRANCHES = [[7], [4, 2], [3, 2, 1], [2, 2, 1, 1]];

const within = ({ least, most }, value) => Math.min(most, Math.max(least, value));

const depthOf = (witnesses) => Math.max(0, ...witnesses.map((one) => 1 + depthOf(one.neighbours)));

export function path(width, { user, method, explanation: { neighbours, ttl } }) {
  if (!neighbours.length) {
    if (user === null) return hint("An anonymous visitor has no neighbours.");
    if (!allows("api")) return needsKey("Seeing who was asked", "api");
    const advice = method === "blend" && " Method thesis asks their neighbours too.";
    return hint(`No neighbour has rated or predicted it within search range ${ttl}.`, advice);
  }
  const depth = depthOf(neighbours);
  const column = (width - ROOT_WIDTH - 1) / depth;
  const boxWidth = within(BOX, column / 2);
  const gap = within(GAPS, column - boxWidth);
  const left = (level) => ROOT_WIDTH + gap + level * (boxWidth + gap);
  const shapes = [];
  let rows = 0;

  /** Draws the witnesses at `level` and the edges to them. Gives the height of their parent. */
  function branch(witnesses, level) {
    if (!witnesses.length) return ROW * (rows++ + 0.5);
    const x = left(level);
    const kept = witnesses.slice(0, BRANCHES[depth - 1][level]);
    const heights = kept.map((witness) => branch(witness.neighbours, level + 1));
    const middle = (heights[0] + heights.at(-1)) / 2;
    const strongest = Math.max(...kept.map(({ trust }) => Math.abs(trust)));
    kept.forEach((witness, at) => {
      const bend = x - gap / 2;
      const d = `M${x - gap},${middle}C${bend},${middle} ${bend},${heights[at]} ${x},${heights[at]}`;
      const thickness = 0.75 + (2.5 * Math.abs(witness.trust)) / strongest;
      shapes.push(svg("path", { class: "edge", d, "stroke-width": thickness, "stroke-opacity": 0.5 }));
      shapes.push(box(x, heights[at], boxWidth, witness));
    });
    const rest = witnesses.length - kept.length;
    if (rest) {
      shapes.push(label(x + 8, heights.at(-1) + ROW - 4, `and ${count(rest)} more`));
      rows = Math.max(rows, heights.at(-1) / ROW + 1.5);
    }
    return middle;
  }

  const y = branch(neighbours, 0);
  const root = [
    svg("rect", { class: "self", ...frame(0, y, ROOT_WIDTH) }, tooltip(`User ${user}`)),
    label(ROOT_WIDTH / 2, y, shorten(user, ROOT_WIDTH - 12), "middle", "on-self"),
  ];
  const tree = canvas(left(depth) - gap + 1, ROW * rows, "The path of the recursion", shapes, root);
  const legend = html("p", { class: "legend" }, [
    html("span", { class: "key heard" }, "rated it"),
    neighbours.some(({ predicted }) => predicted) && html("span", { class: "key" }, "predicted it"),
    html("span", {}, "thicker: more trusted"),
  ]);
  return [html("div", { class: "wide" }, tree), legend];
}

const frame = (x, y, width) => ({ x, y: y - BOX.height / 2, width, height: BOX.height, rx: 10 });

function box(x, y, width, { user, rating, predicted, similarity, trust }) {
  const figure = predicted ? decimal(rating) : plain(rating);
  const said = `User ${user} ${predicted ? "predicts" : "rated it"} ${figure}`;
  return svg("a", choosing("user", user), [
    tooltip(`${said}\nSimilarity ${decimal(similarity)}, trust ${decimal(trust)}`),
    svg("rect", { class: `witness ${predicted ? "predicted" : "heard"}`, ...frame(x, y, width) }),
    label(x + 9, y, shorten(user, width - 52), "start", "ink"),
    label(x + width - 9, y, figure, "end", "ink strong"),
  ]);
}
