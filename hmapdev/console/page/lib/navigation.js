// Addresses within the page, and the lists and links that lead to them.

import { words } from "../words/index.js";
import { fill, h } from "./dom.js";
import { drafted } from "./drafts.js";
import { icon } from "./icons.js";
import { watch } from "./overview.js";

const FILTERED_FROM = 12;
const scrolled = new Map();

/**
 * What `draw` makes of the items that `select` gives. A long list can be filtered by any text of
 * its items. It keeps its place when one of them is opened.
 */
export function sideList(signal, label, select, draw) {
  const box = { type: "search", placeholder: words.narrow, "aria-label": words.narrow };
  const filter = drafted(`list:${label}`, h("input", box));
  const rows = h("div");
  const list = h("nav.list", { "aria-label": label }, filter, rows);
  const has = (text) =>
    typeof text === "string" && text.toLowerCase().includes(filter.value.trim().toLowerCase());
  const show = () => {
    filter.hidden = select().length < FILTERED_FROM && !filter.value;
    fill(rows, draw(select().filter((item) => Object.values(item).some(has))));
  };
  watch(signal, select, show);
  filter.addEventListener("input", show);
  list.addEventListener("scroll", () => scrolled.set(label, list.scrollTop));
  queueMicrotask(() => {
    list.scrollTop = scrolled.get(label) ?? 0;
    list.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
  });
  return list;
}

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
