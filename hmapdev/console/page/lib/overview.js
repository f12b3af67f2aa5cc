// The state of the runtime that all views share, kept fresh by asking every second.

import { ApiError, request } from "./api.js";
import { repeat } from "./repeat.js";

const PATHS = ["plugins", "status", "tools", "chat", "builds"];
const PATIENCE_MILLISECONDS = 10_000;

export const overview = { online: true, plugins: [], tools: [], builds: [], chat: null };

const changes = new EventTarget();
let latestAsking = 0;

export function keepFresh(signal) {
  repeat(signal, refresh, 1000);
}

export async function refresh() {
  const asking = ++latestAsking;
  const state = await ask();
  if (asking !== latestAsking) return;
  Object.assign(overview, state);
  changes.dispatchEvent(new Event("change"));
}

async function ask() {
  const signal = AbortSignal.timeout(PATIENCE_MILLISECONDS);
  try {
    const answers = await Promise.all(PATHS.map((path) => request("GET", path, { signal })));
    const [manifests, status, tools, chat, builds] = answers;
    const health = new Map(status.plugins.map((plugin) => [plugin.name, plugin]));
    const plugins = manifests.map((manifest) => ({ ...manifest, ...health.get(manifest.name) }));
    return { online: true, plugins, tools, chat, builds };
  } catch (error) {
    if (error instanceof ApiError) return { online: false };
    throw error;
  }
}

/** Calls `render` with what `select` gives: now, and again whenever that has changed. */
export function watch(signal, select, render) {
  let last = null;
  const check = () => {
    const selected = select();
    const text = JSON.stringify(selected);
    if (text === last) return;
    last = text;
    render(selected);
  };
  changes.addEventListener("change", check, { signal });
  check();
}

/** As `watch`, but `render` first gets a signal, which aborts when its work is out of date. */
export function watchWithSignal(signal, select, render) {
  let current = new AbortController();
  signal.addEventListener("abort", () => current.abort());
  watch(signal, select, (selected) => {
    current.abort();
    current = new AbortController();
    render(current.signal, selected);
  });
}
