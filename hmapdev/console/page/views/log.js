// The log of one plugin or of the whole home. The runtime searches it, through all its files.

import { requestLines } from "../lib/api.js";
import { longText } from "../lib/content.js";
import { fill, followEnd, h } from "../lib/dom.js";
import { draft, drafted, keepDraft } from "../lib/drafts.js";
import { follow, overview, watch } from "../lib/overview.js";
import { emptyState, notice } from "../lib/widgets.js";
import { words } from "../words/index.js";

const PAGE_SIZE = 200;
const TYPING_MILLISECONDS = 200;
// An entry may still grow, or reach its file after a later one has reached another.
const UNSETTLED_MILLISECONDS = 5000;
// In the list of plugins. No plugin has such a name.
const [ALL, RUNTIME] = ["*", "/"];

// The Swedish way is ISO's, which reads the same everywhere.
const DATE = new Intl.DateTimeFormat("sv-SE", { dateStyle: "short", timeStyle: "medium" });

export function logsView(signal) {
  return h("section.page.tall", h("h1", words.logs), logPanel(signal));
}

/** A link to the whole home's entries of this level and above. */
export function logsLink(level, label) {
  const search = { text: "", source: ALL, level };
  const onclick = () =>
    Object.entries(search).forEach(([key, value]) => keepDraft(`log::${key}`, value));
  return h("a", { href: "#/logs", onclick }, label);
}

export function logPanel(signal, plugin = "") {
  const { element: controls, query } = searchControls(signal, plugin);
  const lines = h("div.log-lines");
  const earlier = h("button.link.log-earlier", { hidden: true }, words.earlierEntries);
  const status = h("div.log-status");
  const box = h("div.log", { role: "log", tabIndex: 0, "aria-label": words.logs });
  const latest = h("button.primary.log-latest", { hidden: true }, words.latestEntries);
  const end = followEnd(box, lines);
  let entries = [];
  let rows = new Map();
  // The search that `entries` answer, and the last request, after which the next one goes.
  let searched = "";
  let pending = Promise.resolve();
  let typing = 0;

  const read = (more) =>
    requestLines("logs", { query: { ...query(), lines: PAGE_SIZE, ...more }, signal });

  function inTurn(load) {
    const loading = pending.then(load);
    pending = loading.catch((error) => fill(status, notice("bad", words.failed, error.message)));
    return loading;
  }

  async function loadLatest() {
    const search = JSON.stringify(query());
    const isNew = search !== searched;
    // Nothing moves under somebody who has scrolled up to read.
    const isHeld = () => !(latest.hidden = isNew || end.isFollowing());
    if (isHeld()) return;
    const since = !isNew && entries.length && timeOf(entries.at(-1)) - UNSETTLED_MILLISECONDS;
    box.toggleAttribute("data-stale", isNew);
    const found = await read(since ? { since: new Date(since).toISOString() } : {});
    if (isHeld()) return;
    const all = [...(since ? entries.filter((entry) => timeOf(entry) < since) : []), ...found];
    earlier.hidden = all.length < PAGE_SIZE;
    searched = search;
    show(all.slice(-PAGE_SIZE));
    end.toEnd();
  }

  async function loadEarlier() {
    const found = await read({ until: entries[0].time });
    const fromEnd = box.scrollHeight - box.scrollTop;
    earlier.hidden = found.length < PAGE_SIZE;
    show([...found.filter((entry) => !rows.has(keyOf(entry))), ...entries]);
    box.scrollTop = box.scrollHeight - fromEnd;
  }

  /** Rows that stay are not touched, so what is selected in them stays too. */
  function show(shown) {
    const rowOf = (entry) => rows.get(keyOf(entry)) ?? logRow(entry, !plugin);
    const kept = new Map(shown.map((entry) => [keyOf(entry), rowOf(entry)]));
    for (const [key, row] of rows) if (!kept.has(key)) row.remove();
    let next = null;
    for (const row of [...kept.values()].reverse()) {
      if (!row.parentNode) lines.insertBefore(row, next);
      next = row;
    }
    [entries, rows] = [shown, kept];
    box.removeAttribute("data-stale");
    fill(status, !shown.length && nothing(query()));
  }

  controls.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(() => inTurn(loadLatest), TYPING_MILLISECONDS);
  });
  earlier.addEventListener("click", () => inTurn(loadEarlier));
  latest.addEventListener("click", () => end.toEnd());
  box.addEventListener("scroll", () => end.isFollowing() && !latest.hidden && inTurn(loadLatest));
  follow(
    signal,
    () => overview.logged,
    () => inTurn(loadLatest),
  );
  box.append(earlier, lines, status);
  return h("div.log-panel", controls, box, latest);
}

function searchControls(signal, plugin) {
  const key = (name) => `log:${plugin}:${name}`;
  const label = words.searchLogs;
  const text = h("input", { type: "search", placeholder: label, "aria-label": label });
  const levels = Object.entries(words.levels).map(([level, name]) => new Option(name, level));
  const level = h("select", { "aria-label": words.level }, levels);
  const source = h("select", { "aria-label": words.logSource, hidden: Boolean(plugin) });
  const names = () => overview.plugins.map(({ name }) => name).sort();
  watch(signal, names, (installed) => {
    const chosen = draft(key("source"), ALL);
    const own = [new Option(words.allSources, ALL), new Option(words.runtimeOnly, RUNTIME)];
    fill(source, own, ...installed.map((name) => new Option(name)));
    source.value = chosen;
    source.value ||= ALL;
  });
  source.addEventListener("input", () => keepDraft(key("source"), source.value));

  function query() {
    const name = plugin || source.value;
    const whose = name === ALL ? {} : { plugin: name === RUNTIME ? "" : name };
    return { text: text.value.trim(), level: level.value, ...whose };
  }

  const controls = [drafted(key("text"), text), source, drafted(key("level"), level)];
  return { element: h("div.log-search", controls), query };
}

function nothing({ text, level }) {
  if (text || level !== "debug") return emptyState("search", words.noEntries);
  return emptyState("logs", words.noLogs, h("p", words.noLogsHint));
}

function timeOf(entry) {
  return Date.parse(entry.time);
}

function keyOf({ time, plugin, text }) {
  return `${time} ${plugin} ${text.length}`;
}

export function logRow({ time, level, plugin, text }, isNamed) {
  return h(
    "div.log-line",
    { "data-level": level },
    h("time", { dateTime: time, title: time }, DATE.format(new Date(time))),
    h("span.level", level.toUpperCase()),
    h("span.log-text", isNamed && plugin && h("b", `${plugin} `), longText(text)),
  );
}
