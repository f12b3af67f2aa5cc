// The installed plugins: each one's state, what can be done to it, its settings and its log.

import { fill, h } from "../lib/dom.js";
import { backLink, listRow, route, sideList, split } from "../lib/navigation.js";
import { overview, pluginNamed, watch, watchWithSignal } from "../lib/overview.js";
import { avatar, badge, emptyState, notice } from "../lib/widgets.js";
import { grantsPanel } from "../owner/grants.js";
import { titleOf, words } from "../words/index.js";
import { logPanel } from "./log.js";
import { memberRows, pluginActions, versionOf } from "./plugin-actions.js";
import { settingsPanel } from "./settings.js";

const PANELS = new Map([
  ["settings", settingsPanel],
  ["grants", grantsPanel],
  ["logs", logPanel],
  ["about", aboutPanel],
]);

const TONES = {
  running: "good",
  unhealthy: "warning",
  starting: "warning",
  waiting: "warning",
  parked: "warning",
  failed: "bad",
  stopped: "plain",
  disabled: "plain",
};

export function pluginsView(signal, wanted, tab) {
  const view = h("div.fills");
  let name = wanted;
  // Once a plugin is shown, no other takes its place, or a click meant for one would hit the other.
  const select = () => [(name ??= overview.plugins[0]?.name), Boolean(pluginNamed(name))];
  watchWithSignal(signal, select, (signal, [, isInstalled]) => {
    if (!name) return fill(view, noPlugin(words.noPlugins));
    const detail = isInstalled
      ? pluginPage(signal, name, PANELS.has(tab) ? tab : "settings")
      : h("section.page", backLink(route("plugins")), noPlugin(words.noSuchPlugin(name)));
    fill(view, split(pluginList(signal, name), detail, Boolean(wanted)));
  });
  return view;
}

function noPlugin(title) {
  const link = h("a.button.primary", { href: route("install") }, words.installOne);
  return emptyState("plugins", title, h("p", words.noPluginsHint), link);
}

function stateBadge({ state }) {
  return badge(TONES[state], words[state]);
}

function pluginList(signal, chosen) {
  const brief = (plugin) => ({
    name: plugin.name,
    title: titleOf(plugin),
    version: versionOf(plugin),
    state: plugin.state,
  });
  const row = (plugin) =>
    listRow({
      href: route("plugins", plugin.name),
      current: plugin.name === chosen,
      picture: avatar(plugin.title),
      title: plugin.title,
      subtitle: [plugin.version, plugin.title !== plugin.name && plugin.name]
        .filter(Boolean)
        .join(" · "),
      end: stateBadge(plugin),
    });
  const draw = (some) => [h("h2", words.installed), some.map(row)];
  return sideList(signal, words.plugins, () => overview.plugins.map(brief), draw);
}

function pluginPage(signal, name, tab) {
  const summary = h("div.summary");
  // While a plugin is well, what it prints is no reason to draw this again.
  const select = () => {
    const plugin = pluginNamed(name);
    return { ...plugin, stderr: plugin?.alive ? "" : plugin?.stderr };
  };
  watch(signal, select, (plugin) =>
    fill(summary, heading(plugin), pluginActions(plugin), troubles(plugin)),
  );
  const tabs = [...PANELS.keys()].map((each) => {
    const href = route("plugins", name, each);
    return h("a", { href, "data-key": href, "aria-current": each === tab }, words[each]);
  });
  const page = tab === "logs" ? "section.page.tall" : "section.page";
  return h(page, summary, h("nav.subtabs", tabs), PANELS.get(tab)(signal, name));
}

function heading(plugin) {
  const title = [h("h1", titleOf(plugin)), h("small", versionOf(plugin)), stateBadge(plugin)];
  return [
    h("header.heading", backLink(route("plugins")), title),
    plugin.description && h("p.lead", plugin.description),
  ];
}

function troubles({ state, reason, waiting_for: lacking, last_error: error, stderr }) {
  if (lacking?.length) return notice("warning", words.waitsFor(lacking.join(", ")));
  const printed = error?.includes(stderr) ? "" : stderr;
  return [
    TONES[state] === "warning" && reason !== error && notice("warning", words[state], reason),
    error && notice("bad", words.lastError, `${error}\n${printed}`.trim()),
  ];
}

function aboutPanel(signal, name) {
  const facts = h("dl.card.facts");
  const select = () => {
    const plugin = pluginNamed(name) ?? {};
    return [
      [words.name, plugin.deprecated ? `${plugin.name} (${words.deprecated})` : plugin.name],
      [words.author, plugin.author],
      [words.licence, plugin.license],
      [words.source, plugin.index],
      [words.repository, plugin.source?.address],
      [
        words.requires,
        Object.entries(plugin.requires ?? {})
          .map((pair) => pair.join(""))
          .join(", "),
      ],
      [words.signer, plugin.signer || words.unsigned],
      [words.process, plugin.pid],
      [words.crashes, plugin.crash_count],
      [words.tools, plugin.tools?.join(", ")],
    ].filter(([, value]) => value);
  };
  watch(signal, select, (rows) => {
    fill(
      facts,
      rows.map(([label, value]) => h("div", h("dt", label), h("dd", String(value)))),
    );
  });
  const members = h("div.card");
  watch(
    signal,
    () => pluginNamed(name)?.source,
    (source) => fill(members, memberRows(name, source)),
  );
  return h("div.settings", facts, members);
}
