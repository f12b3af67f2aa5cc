// Addresses within the page, and the lists and links that lead to them.

import { words } from "../words/index.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";

/** A row in a list of things to choose from. */
export function listRow({ href, current, picture = null, title, subtitle, end = null }) {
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

export function currentPath() {
  try {
    return location.hash.slice("#/".length).split("/").map(decodeURIComponent);
  } catch {
    return [];
  }
}
