// The live log, of one plugin or of the whole home.

import { streamLines } from "../lib/api.js";
import { followEnd, h } from "../lib/dom.js";
import { follow, overview } from "../lib/overview.js";
import { clockTime } from "../lib/values.js";
import { emptyState } from "../lib/widgets.js";
import { words } from "../words/index.js";

const KEPT_LINES = 1000;
const SAME_MOMENT_MILLISECONDS = 20;

export function logsView(signal) {
  return h("section.page.tall", h("h1", words.logs), logPanel(signal));
}

export function logPanel(signal, plugin) {
  const lines = h("div.log-lines");
  const empty = emptyState("logs", words.noLogs, h("p", words.noLogsHint));
  const box = h("div.log", { role: "log", tabIndex: 0, "aria-label": words.logs }, lines, empty);
  const filter = h("input", {
    type: "search",
    placeholder: words.filter,
    "aria-label": words.filter,
  });
  const applyFilter = (row) => {
    row.hidden = !row.textContent.toLowerCase().includes(filter.value.toLowerCase());
  };
  filter.addEventListener("input", () => lines.childNodes.forEach(applyFilter));
  const end = followEnd(box, lines);

  async function load() {
    const query = { lines: KEPT_LINES / 2, ...(plugin && { plugin }) };
    let isBacklog = true;
    for await (const batch of streamLines("logs", { query, signal })) {
      if (isBacklog) lines.replaceChildren();
      isBacklog = false;
      const rows = batch
        .slice(-KEPT_LINES)
        .map((line, n, all) => logRow(line, all[n - 1], !plugin));
      rows.forEach(applyFilter);
      lines.append(...rows);
      while (lines.childElementCount > KEPT_LINES) lines.firstChild.remove();
      if (end.isFollowing()) end.toEnd();
    }
  }

  follow(signal, () => overview.logged, load);
  return h("div.log-panel", filter, box);
}

function logRow(line, previous, isNamed) {
  const { time, level, plugin, text } = line;
  const name = level.toUpperCase();
  const message = text.startsWith(`${name} `) ? text.slice(name.length + 1) : text;
  return h(
    continues(line, previous) ? "div.log-line.continued" : "div.log-line",
    { "data-level": level },
    clockTime(new Date(time)),
    h("span.level", name),
    h("span.log-text", isNamed && plugin && h("b", `${plugin} `), message),
  );
}

/** A traceback comes a line at a time, and reads better under one heading. */
function continues(line, previous) {
  if (line.level !== "error" || previous?.level !== "error" || previous.plugin !== line.plugin)
    return false;
  return Date.parse(line.time) - Date.parse(previous.time) < SAME_MOMENT_MILLISECONDS;
}
