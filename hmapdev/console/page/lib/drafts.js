// What has been typed and not yet sent. It outlasts redrawing, a change of view, a restart of the
// runtime and a reload of the tab.

const PREFIX = "hmapdev.1.draft.";
const drafts = new Map();

export function draft(key, fallback) {
  try {
    return drafts.get(key) ?? JSON.parse(sessionStorage.getItem(PREFIX + key)) ?? fallback;
  } catch {
    return fallback;
  }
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

export function dropAllDrafts() {
  drafts.clear();
  inStorage((storage) => storage.clear());
}

/** Gives a text box its draft, and keeps what is typed. `fill` also passes the focus on by `key`. */
export function drafted(key, input) {
  input.value = draft(key, input.value);
  input.dataset.key = key;
  input.addEventListener("input", () => keepDraft(key, input.value));
  return input;
}

function inStorage(change) {
  try {
    change(sessionStorage);
  } catch {
    // It is full, or forbidden.
  }
}
