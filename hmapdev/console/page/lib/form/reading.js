// Turns typed text into values. Whether a value is allowed is for the runtime to say.

import { jsonOrText, parseJson } from "../json.js";

const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const SEPARATORS = /[\s,，、;；]+/;
// As QQ numbers are written. A comma in other text, as in 1,000, is part of it.
const IDS = /^\s*\d{5,}([\s,，、;；]+\d{5,})*[\s,，、;；]*$/;

/** What is no number stays text, for the runtime to refuse. */
export function toNumber(given) {
  const text = given.trim();
  if (/^-?[1-9]\d*$/.test(text)) return parseJson(text);
  return NUMBER.test(text) && Number.isFinite(Number(text)) ? Number(text) : given;
}

/** A line that is copied from a terminal brings its line break along. */
export function toText(text) {
  return text.replace(/^(.+)\n$/, "$1");
}

export function toItems(text, type) {
  if (type !== "string") return text.split(SEPARATORS).filter(Boolean).map(toNumber);
  const lines = text.split("\n").filter((line) => line.trim());
  return lines.flatMap((line) => (IDS.test(line) ? line.match(/\d+/g) : line));
}

/** Throws a `SyntaxError` for broken JSON. Where any type will do, other text stays text. */
export function toJson(text, type) {
  return type || /^\s*[[{]/.test(text) ? parseJson(text) : jsonOrText(text);
}
