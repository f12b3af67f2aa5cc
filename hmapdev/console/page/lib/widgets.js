// Small pieces that several views use.

import { words } from "../words/index.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";

const LONGEST_STRING = 20_000;
const TINTS = 6;

export function iconButton(name, label, onclick) {
  return h("button.quiet", { type: "button", title: label, "aria-label": label, onclick }, icon(name));
}

/** Ignores the button until `work` is done. It is not disabled, which would lose the focus. */
export async function whileBusy(button, work) {
  if (button.hasAttribute("aria-busy")) return;
  button.setAttribute("aria-busy", "true");
  try {
    await work();
  } finally {
    button.removeAttribute("aria-busy");
  }
}

export function actionButton(selector, key, work, ...label) {
  const onclick = () => whileBusy(button, work);
  const button = h(selector, { type: "button", "data-key": key, onclick }, label);
  return button;
}

export function emptyState(iconName, title, ...more) {
  return h("div.empty", h("div.emblem", icon(iconName)), h("h2", title), more);
}

/** `tone` is info, good, warning or bad. `details` keeps its lines, as a traceback must. */
export function notice(tone, title, details = "") {
  const body = h("div", h("strong", title), details && h("pre", { tabIndex: 0 }, details));
  return h(`div.notice.${tone}`, { role: tone === "bad" ? "alert" : "status" }, icon(tone), body);
}

export function badge(tone, text) {
  return h(`span.badge.${tone}`, text);
}

/** The first letter of the name, in a colour that the name always gets. */
export function avatar(name) {
  const letters = [...name];
  const sum = letters.reduce((total, letter) => total + letter.codePointAt(0), 0);
  return h(`span.avatar.tint-${sum % TINTS}`, { "aria-hidden": "true" }, letters[0]);
}

export function iconAvatar(name) {
  return h(`span.avatar.${name}`, icon(name));
}

/** A row in a list of things to choose from. */
export function listRow({ href, current, picture, title, subtitle, end }) {
  const text = h("span.row-text", h("span.row-title", title), subtitle && h("small", subtitle));
  return h("a.row", { href, "data-key": href, "aria-current": current }, picture, text, end);
}

/** A list beside what was chosen from it. A narrow screen shows one of the two. */
export function split(list, detail, isOpen) {
  return h(isOpen ? "div.split.open" : "div.split", list, detail);
}

export function backLink(href) {
  return h("a.button.quiet.back", { href, "aria-label": words.back }, icon("back"));
}

export function route(...parts) {
  return `#/${parts.map(encodeURIComponent).join("/")}`;
}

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
