// "Pick a user for me". The API lists no users, so they come from one page of an export.

import { get } from "./api.js";
import { place } from "./place.js";

/** The page is large: it is fetched on demand, and again only if the number of users changes. */
let sample;

/** Gives `{ user }`. Each rating is a ticket, so users with much to show are the likeliest. */
export async function pickUser(status) {
  const state = `${status.epoch} ${status.users}`;
  if (sample?.state !== state) {
    const { rows } = await get("export", { kind: "ratings" });
    sample = { state, users: rows.map((row) => row.user) };
  }
  const current = place().user;
  const others = sample.users.filter((user) => user !== current);
  return { user: others[Math.floor(Math.random() * others.length)] ?? sample.users[0] };
}
