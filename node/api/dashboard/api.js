// Calls to the server that gave this page. Paths are relative, so a proxy may add a prefix.

const PATIENCE_MS = 20_000;
const KEY = "trustmesh-api-key";

export const apiKey = {
  get: () => sessionStorage.getItem(KEY),
  set: (key) => sessionStorage.setItem(KEY, key),
  forget: () => sessionStorage.removeItem(KEY),
};

/** The kinds of key, weakest first. */
const KINDS = ["read", "write", "api"];
let kind = "api";

/** The kind of this tab's key, as the server last gave it. A server without keys says `api`. */
export const keyKind = () => kind;
export const allows = (needed) => KINDS.indexOf(kind) >= KINDS.indexOf(needed);

export class ApiError extends Error {
  /** `status` is 0 when no answer came. */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

function headers(body) {
  const all = body ? { "Content-Type": "application/json" } : {};
  if (apiKey.get()) {
    // A header is bytes, one to a character; the server compares the key as UTF-8.
    all.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(apiKey.get()))}`;
  }
  return all;
}

/** `patience` is for the answer to begin; a long one may then take its time. */
async function call(method, path, { query = {}, body, patience = PATIENCE_MS }) {
  const search = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  const giveUp = new AbortController();
  const timer = setTimeout(() => giveUp.abort(), patience);
  let response, text;
  try {
    response = await fetch(search ? `${path}?${search}` : path, {
      method,
      headers: headers(body),
      body: body && JSON.stringify(body),
      cache: "no-store",
      signal: giveUp.signal,
    });
    clearTimeout(timer);
    text = await response.text();
  } catch {
    const late = `nothing came within ${patience / 1000} s`;
    throw new ApiError(0, giveUp.signal.aborted ? late : "the connection failed");
  }
  if (!response.headers.get("Content-Type")?.includes("json")) {
    throw new ApiError(response.status, `something other than trustmesh answered ${response.status}`);
  }
  kind = response.headers.get("Trustmesh-Key") ?? kind;
  const answer = JSON.parse(text);
  if (!response.ok) throw new ApiError(response.status, answer.detail ?? response.statusText);
  return answer;
}

/** Empty parameters are left out. */
export const get = (path, query, patience) => call("GET", path, { query, patience });
export const post = (path, body) => call("POST", path, { body });
export const remove = (path, query) => call("DELETE", path, { query });

/** The answer, or `{ error }` if the call failed. Faults of this page are still thrown. */
export function attempt(promise) {
  return promise.catch((error) => {
    if (error instanceof ApiError) return { error };
    throw error;
  });
}
