// The management API. Paths are relative, so the console also works under a proxy's prefix.

import { words } from "../words/index.js";
import { parseJson } from "./json.js";
import { nextChange, overview } from "./overview.js";
import { recall, remember } from "./storage.js";

const LATER = 202;
const GONE = 410;
const GATEWAY_FAILURES = [502, 503, 504];

export const sessionEvents = new EventTarget();

/** A `status` of 0 means that no answer came, so the request may or may not have been done. */
export class ApiError extends Error {
  name = "ApiError";

  constructor(status, body) {
    super([body.error, body.details].filter(Boolean).join("\n"));
    this.status = status;
    this.body = body;
  }
}

export function hasSession() {
  return Boolean(recall("session", ""));
}

/** Takes a link's code, or the management token. Neither is kept. */
export async function logIn(token) {
  if (/\p{Cc}/u.test(token)) throw new ApiError(401, {});
  // A header is bytes, and the runtime reads them as UTF-8.
  const bytes = String.fromCharCode(...new TextEncoder().encode(token));
  const response = await send("POST", "sessions", { token: bytes });
  remember("session", (await response.json()).session);
}

export function logOut(problem = "") {
  remember("session", "");
  sessionEvents.dispatchEvent(new ErrorEvent("ended", { message: problem }));
}

/**
 * Gives the JSON answer. `options` are `query`, `signal` and `body`: JSON, or a file to upload.
 * A slow call holds no connection: the runtime keeps its answer, which is then collected.
 */
export async function request(method, path, options = {}) {
  let response = await open(method, path, { ...options, headers: { Prefer: "respond-async" } });
  while (response.status === LATER) {
    const { answer, ended } = await jsonOf(response);
    while (overview.ended <= ended) {
      await nextChange();
      if (!overview.online) unreachable();
    }
    response = await open("GET", answer, { signal: options.signal });
  }
  return jsonOf(response);
}

/** A request that is meant to stay open. Only `live.js` makes one. */
export async function poll(path, options) {
  return jsonOf(await open("GET", path, options));
}

function jsonOf(response) {
  return response.text().then(parseJson).catch(unreachable);
}

/** For an answer with a JSON object on each line. */
export async function requestLines(path, options) {
  const text = await (await open("GET", path, options)).text().catch(unreachable);
  return text.split("\n").filter(Boolean).map(parseJson);
}

export function pluginPath(name) {
  return `plugins/${encodeURIComponent(name)}`;
}

async function open(method, path, options) {
  const token = recall("session", "");
  try {
    return await send(method, path, { ...options, token });
  } catch (error) {
    if (token && isDenied(error) && recall("session", "") === token) logOut();
    throw error;
  }
}

export function isDenied(error) {
  return error.status === 401 || error.status === 403;
}

async function send(method, path, options) {
  const { token, body, query, signal, headers } = options;
  const isFile = body instanceof Blob;
  const response = await fetch(query ? `${path}?${new URLSearchParams(query)}` : path, {
    method,
    signal,
    body: isFile ? body : JSON.stringify(body),
    headers: {
      ...headers,
      Authorization: `Bearer ${token}`,
      "Content-Type": isFile ? "application/zip" : "application/json",
    },
  }).catch(unreachable);
  if (response.ok) return response;
  const refusal = await response.json().catch(() => null);
  // Without JSON, it is a proxy that speaks.
  if (refusal ? response.status === GONE : GATEWAY_FAILURES.includes(response.status))
    unreachable();
  throw new ApiError(response.status, refusal ?? { error: `HTTP ${response.status}` });
}

/** @returns {never} */
function unreachable() {
  throw new ApiError(0, { error: words.unreachable });
}
