// Values and times, for people to read.

import { words } from "../words/index.js";
import { h } from "./dom.js";

const LONGEST_STRING = 20_000;

/** Text as it is, and anything else as JSON. */
export function valueBlock(value) {
  const text = typeof value === "string" ? value : JSON.stringify(value ?? null, shortened, 2);
  return h("pre.value", { tabIndex: 0 }, text);
}

function shortened(_key, value) {
  const isLong = typeof value === "string" && value.length > LONGEST_STRING;
  return isLong ? `${value.slice(0, 200)}… ${words.characters(value.length)}` : value;
}

export function duration(seconds) {
  if (seconds >= 1) return `${seconds.toFixed(2)} s`;
  return `${(seconds * 1000).toFixed(seconds < 0.01 ? 1 : 0)} ms`;
}

const CLOCK = new Intl.DateTimeFormat(words.language, { timeStyle: "medium", hourCycle: "h23" });

export function clockTime(date) {
  return h("time", { dateTime: date.toISOString(), title: date.toString() }, CLOCK.format(date));
}
