// Times, for people to read.

import { words } from "../words/index.js";
import { h } from "./dom.js";

export function duration(seconds) {
  if (seconds >= 1) return `${seconds.toFixed(2)} s`;
  return `${(seconds * 1000).toFixed(seconds < 0.01 ? 1 : 0)} ms`;
}

const CLOCK = new Intl.DateTimeFormat(words.language, { timeStyle: "medium", hourCycle: "h23" });

export function clockTime(date) {
  return h("time", { dateTime: date.toISOString(), title: date.toString() }, CLOCK.format(date));
}
