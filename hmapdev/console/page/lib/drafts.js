// What has been typed and not yet sent. It outlasts redrawing, a change of view, a restart of the
// runtime and a reload of the tab.

import { parseJson } from "./json.js";

const PREFIX = "hmapdev.1.draft.";
const drafts = new Map();

inStorage((storage) => {
  for (const [key, text] of Object.entries(storage)) {
    if (key.startsWith(PREFIX)) drafts.set(key.slice(PREFIX.length), parseJson(text));
  }
});

export function draft(key, fallback) {
  return drafts.get(key) ?? fallback;
}

/** `value` is JSON. A secret, and what the browser has no room for, last only until a reload. */
export function keepDraft(key, value, { secret = false } = {}) {
  dropDraft(key);
  drafts.set(key, value);
  if (!secret) inStorage((storage) => storage.setItem(PREFIX + key, JSON.stringify(value)));
}

export function dropDraft(key) {
  drafts.delete(key);
  inStorage((storage) => storage.removeItem(PREFIX + key));
}

export function dropAllDrafts(prefix = "") {
  for (const key of drafts.keys()) if (key.startsWith(prefix)) dropDraft(key);
}

/** Gives a text box its draft, and keeps what is typed. `fill` passes the focus on by `key` too. */
export function drafted(key, input) {
  input.value = draft(key, input.value);
  input.dataset.key = key;
  input.addEventListener("input", () => keepDraft(key, input.value));
  return input;
}

function inStorage(use) {
  try {
    use(sessionStorage);
  } catch {
    // It is full, or forbidden.
  }
}
