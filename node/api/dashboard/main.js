// Polls `/status`, and hands each answer to the parts of the page.

import { apiKey, attempt, get } from "./api.js";
import { showCluster } from "./cluster.js";
import { $ } from "./dom.js";
import { follow } from "./explorer.js";
import { showHealth, showLocked, showUnreachable } from "./health.js";
import { History } from "./history.js";
import { Poller } from "./poller.js";

const PAUSE_MS = 1_000;
const PAUSE_PER_NODE_MS = 80; // each poll asks every node, so a large cluster is asked less often
const RETRY_MS = 2_000;

const history = new History();
const poller = new Poller(poll);

async function poll() {
  const status = await attempt(get("status"));
  const locked = status.error?.status === 401;
  $("#key-form").hidden = !locked;
  $("#forget-key").hidden = locked || !apiKey.get();
  $("#content").classList.toggle("stale", Boolean(status.error));
  if (locked) {
    askForKey();
    return null;
  }
  if (status.error) {
    showUnreachable(status.error, history.samples.at(-1)?.time);
    return RETRY_MS;
  }
  const pause = Math.max(PAUSE_MS, PAUSE_PER_NODE_MS * status.nodes);
  history.add(status, Date.now(), pause);
  $("#content").hidden = false;
  showHealth(status);
  showCluster(status, history.samples);
  follow(status);
  return pause;
}

function askForKey() {
  showLocked();
  $("#content").hidden = true;
  $("#key-error").textContent = apiKey.get() ? "The cluster refused that key." : "";
  apiKey.forget();
  $("#key").focus();
}

$("#key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  apiKey.set($("#key").value.trim());
  $("#key").value = "";
  poller.now();
});

$("#forget-key").addEventListener("click", () => {
  apiKey.forget();
  location.reload();
});

poller.now();
