// Groups against plugins. A switch moves only when the runtime says what is now so.

import { act, standFor } from "../lib/action.js";
import { request } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { drafted } from "../lib/drafts.js";
import { follow, overview, watch } from "../lib/overview.js";
import { emptyState } from "../lib/widgets.js";
import { titleOf, words } from "../words/index.js";

// A browser takes seconds to lay out ten thousand switches.
const PAGE_SIZE = 30;
const WHOLE_BOT = "";
const MODEL = "agent";

export function gridPanel(signal) {
  const groupFilter = filterBox("grid:groups", words.findGroup);
  const pluginFilter = filterBox("grid:plugins", words.findPlugin);
  const box = h("div.grid");
  let groups = null;
  let wanted = PAGE_SIZE;
  // What brings each row in the page up to date, by its group's id.
  let updates = new Map();

  function draw() {
    if (!groups) return;
    const columns = [{ name: MODEL, title: words.smallTalk }, ...plugins()].filter((each) =>
      has(pluginFilter, each.name, each.title),
    );
    columns.unshift({ name: WHOLE_BOT, title: words.wholeBot });
    const found = groups.filter(({ id, name }) => has(groupFilter, id, name));
    const body = h("tbody");
    const more = h("button.link", { onclick: () => drawTo((wanted += PAGE_SIZE)) });
    updates = new Map();

    function drawTo(count) {
      for (const group of found.slice(updates.size, count)) {
        const { element, update } = groupRow(group, columns, take);
        updates.set(group.id, update);
        body.append(element);
      }
      more.hidden = updates.size === found.length;
      fill(more, words.moreGroups(found.length - updates.size));
    }

    drawTo(wanted);
    const headings = columns.map(({ title }) => h("th", { scope: "col", title }, h("span", title)));
    const head = h("thead", h("tr", h("th", words.groupCount(found.length)), headings));
    if (groups.length) fill(box, h("table", head, body), more);
    else fill(box, emptyState("group", words.noGroups, h("p", words.noGroupsHint)));
  }

  function take(changed) {
    const group = groups.find(({ id }) => id === changed.id);
    Object.assign(group ?? {}, changed);
    updates.get(changed.id)?.(changed);
  }

  async function load() {
    const all = await request("GET", "groups", { signal });
    const names = (rows) => JSON.stringify(rows?.map(({ id, name }) => [id, name]));
    if (names(all) === names(groups)) return all.forEach(take);
    groups = all;
    draw();
  }

  const legend = h("small.legend", h("i.dot.warning"), words.optedOut);
  const filters = h("div.inline.filters", groupFilter, pluginFilter, legend);
  filters.addEventListener("input", () => {
    wanted = PAGE_SIZE;
    draw();
  });
  watch(signal, plugins, draw);
  follow(signal, () => [overview.access, overview.chat.accounts], load);
  return h("div.grid-panel", filters, box);
}

function plugins() {
  const all = overview.plugins.map((plugin) => ({ name: plugin.name, title: titleOf(plugin) }));
  return all.sort((a, b) => a.name.localeCompare(b.name));
}

function filterBox(key, label) {
  return drafted(key, h("input", { type: "search", placeholder: label, "aria-label": label }));
}

function has(filter, ...texts) {
  return texts.some((text) => text.toLowerCase().includes(filter.value.trim().toLowerCase()));
}

function groupRow(group, columns, take) {
  const switches = columns.map(({ name, title }) => {
    const key = `switch:${group.id}:${name}`;
    const label = words.switchIn(title, group.name || group.id);
    const input = h("input", { type: "checkbox", role: "switch", "aria-label": label });
    input.addEventListener("click", (event) => {
      const body = { group: group.id, plugin: name, on: input.checked };
      event.preventDefault();
      act(key, async () => take(await request("POST", "access/switch", { body })));
    });
    return standFor(key, input);
  });
  const names = [h("b", group.name || group.id), group.name && h("small", group.id)];
  const cells = switches.map((input) => h("td", input));
  const element = h("tr", h("th", { scope: "row", title: group.name }, names), cells);

  function update({ served, off, opted_out: optedOut }) {
    element.classList.toggle("unserved", !served);
    columns.forEach(({ name }, n) => {
      const input = switches[n];
      input.checked = name === WHOLE_BOT ? served : !off.includes(name);
      if (optedOut.includes(name)) input.title = words.optedOut;
      else input.removeAttribute("title");
    });
  }

  update(group);
  return { element, update };
}
