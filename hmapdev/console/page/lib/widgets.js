// Small pieces that several views use.

import { h } from "./dom.js";
import { icon } from "./icons.js";

const TINTS = 6;

export function iconButton(name, label, onclick) {
  return h(
    "button.quiet",
    { type: "button", title: label, "aria-label": label, onclick },
    icon(name),
  );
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
  const sum = letters.reduce((total, letter) => total + letter.codePointAt(0), letters.length);
  return h(`span.avatar.tint-${sum % TINTS}`, { "aria-hidden": "true" }, letters[0]);
}

export function iconAvatar(name) {
  return h(`span.avatar.${name}`, icon(name));
}
