// Work that goes on for as long as a view is shown.

import { ApiError } from "./api.js";

const RETRY_MILLISECONDS = 1000;

/**
 * Runs `step` again and again until `signal` aborts, through any failure of the API.
 * A hidden tab rests, since all tabs share the six connections that a browser allows a host.
 */
export async function repeat(signal, step, pause = 0) {
  while (!signal.aborted) {
    if (document.hidden) await nextEvent(document, "visibilitychange");
    const round = new AbortController();
    const stop = () => round.abort();
    signal.addEventListener("abort", stop, { signal: round.signal });
    document.addEventListener("visibilitychange", stop, { signal: round.signal });
    try {
      if (!signal.aborted) await step(round.signal);
      if (pause) await sleep(pause);
    } catch (error) {
      if (!(error instanceof ApiError)) reportError(error);
      await sleep(RETRY_MILLISECONDS);
    } finally {
      stop();
    }
  }
}

function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

function nextEvent(target, type) {
  return new Promise((resolve) => target.addEventListener(type, resolve, { once: true }));
}
