// The live log, of one plugin or of the whole home.

import { streamLines } from "../lib/api.js";
import { followEnd, h } from "../lib/dom.js";
import { repeat } from "../lib/repeat.js";
import { clockTime, emptyState } from "../lib/widgets.js";
import { words } from "../words/index.js";

const KEPT_LINES = 1000;

export function logsView(signal) {
  return h("section.page.tall", h("h1", words.logs), logPanel(signal));
}

export function logPanel(signal, plugin) {
  const lines = h("div.log-lines");
  const empty = emptyState("logs", words.noLogs, h("p", words.noLogsHint));
  const box = h("div.log", { role: "log", tabIndex: 0, "aria-label": words.logs }, lines, empty);
  const filter = h("input", { type: "search", placeholder: words.filter, "aria-label": words.filter });
  const applyFilter = (row) => {
    row.hidden = !row.textContent.toLowerCase().includes(filter.value.toLowerCase());
  };
  filter.addEventListener("input", () => lines.childNodes.forEach(applyFilter));
  followEnd(box, lines);

  async function follow(signal) {
    const query = { follow: true, lines: KEPT_LINES / 2, ...(plugin && { plugin }) };
    let isBacklog = true;
    for await (const batch of streamLines("logs", { query, signal })) {
      if (isBacklog) lines.replaceChildren();
      isBacklog = false;
      const rows = batch.slice(-KEPT_LINES).map((line) => logRow(line, !plugin));
      rows.forEach(applyFilter);
      lines.append(...rows);
      while (lines.childElementCount > KEPT_LINES) lines.firstChild.remove();
    }
  }

  repeat(signal, follow, 1000);
  return h("div.log-panel", filter, box);
}

function logRow({ time, level, plugin, text }, isNamed) {
  const name = level.toUpperCase();
  const message = text.startsWith(`${name} `) ? text.slice(name.length + 1) : text;
  return h(
    "div.log-line",
    { "data-level": level },
    clockTime(new Date(time)),
    h("span.level", name),
    h("span.log-text", isNamed && plugin && h("b", `${plugin} `), message),
  );
}
