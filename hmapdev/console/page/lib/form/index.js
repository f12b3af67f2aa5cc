// The one form, for settings and for tools' arguments. All that is typed in it is a draft, so it
// can be drawn again at any time.

import { draft, dropAllDrafts, dropDraft, keepDraft } from "../drafts.js";
import { UnreadableError, valueField } from "./nesting.js";

/** A field of the form `formKey`. `spec` is as for `valueField`. `root` is the whole schema. */
export function schemaField(formKey, name, spec, root = {}) {
  const keyOf = (path) => `${formKey}/${path.map(encodeURIComponent).join("/")}/`;
  const initials = new Map();

  /** One thing that the user can change: a text, a choice, or which rows there are. */
  function cellAt(path, initial, secret) {
    const key = keyOf(path);
    initials.set(key, initial);
    const set = (value) => (value === initial ? dropDraft(key) : keepDraft(key, value, { secret }));
    return { key, get: () => draft(key, initial), set };
  }

  const edits = () => [...initials].filter(([key, initial]) => draft(key, initial) !== initial);
  return {
    ...valueField(spec, { root, path: [], cellAt }, name),
    name,
    isChanged: () => edits().length > 0,
    discard: () => dropAllDrafts(keyOf([name])),
    /** Gives a function that discards what is typed now, unless it has been edited since. */
    handOver() {
      const keys = [...initials.keys()];
      const now = () => JSON.stringify(keys.map((key) => draft(key, null)));
      const sent = now();
      return () => now() === sent && this.discard();
    },
  };
}

/** Gives the values by name, or null if a field cannot be read. That field then says why. */
export function readFields(fields) {
  try {
    return Object.fromEntries(fields.map(({ name, read }) => [name, read()]));
  } catch (error) {
    if (error instanceof UnreadableError) return null;
    throw error;
  }
}
