// The one request that stays open. The runtime answers it when its state has changed.

import { ApiError, poll } from "./api.js";
import { update } from "./overview.js";

const WAIT_SECONDS = 15;
const PATIENCE_SECONDS = 10;
const RETRY_SECONDS = 1;
const HIDDEN_SECONDS = 3;

let round = new AbortController();
// The callers of `refresh` that wait for the next answer.
const waiting = [];
// The plugin whose settings are wanted too.
let settingsOf = "";

export async function keepFresh(signal) {
  let seen = "";
  const interrupt = () => round.abort();
  signal.addEventListener("abort", interrupt);
  document.addEventListener("visibilitychange", interrupt, { signal });
  while (!signal.aborted) {
    const { signal: interrupted } = (round = new AbortController());
    // A hidden tab holds no connection, since all tabs share the six that a browser allows a host.
    const wait = seen && !waiting.length && !document.hidden ? WAIT_SECONDS : 0;
    const answer = await ask({ seen, wait, settings_of: settingsOf }, interrupted);
    if (interrupted.aborted) continue;
    seen = answer?.seen ?? "";
    update({ ...answer?.changed, online: Boolean(answer) });
    for (const resolve of waiting.splice(0)) resolve();
    if (!answer || document.hidden) await rest(answer ? HIDDEN_SECONDS : RETRY_SECONDS);
  }
  for (const resolve of waiting.splice(0)) resolve();
}

/** Resolves once the overview is as new as this call, or the runtime is found to be away. */
export function refresh() {
  round.abort();
  return new Promise((resolve) => waiting.push(resolve));
}

/** Has `overview.settings` follow this plugin's, until `signal` aborts. */
export function includeSettings(signal, name) {
  settingsOf = name;
  signal.addEventListener("abort", () => (settingsOf = ""));
  refresh();
}

async function ask(query, interrupted) {
  const patience = AbortSignal.timeout((query.wait + PATIENCE_SECONDS) * 1000);
  try {
    return await poll("live", { query, signal: AbortSignal.any([interrupted, patience]) });
  } catch (error) {
    if (error instanceof ApiError) return null;
    throw error;
  }
}

function rest(seconds) {
  const over = AbortSignal.any([round.signal, AbortSignal.timeout(seconds * 1000)]);
  return over.aborted || new Promise((resolve) => over.addEventListener("abort", resolve));
}
