// The installed plugins: each one's state, what can be done to it, its settings and its log.

import { actionButton, answered } from "../lib/action.js";
import { pluginPath, request } from "../lib/api.js";
import { confirm } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { backLink, listRow, route, split } from "../lib/navigation.js";
import { refresh } from "../lib/live.js";
import { overview, watch, watchWithSignal } from "../lib/overview.js";
import { avatar, badge, emptyState, notice } from "../lib/widgets.js";
import { titleOf, words } from "../words/index.js";
import { logPanel } from "./log.js";
import { settingsPanel } from "./settings.js";

const PANELS = new Map([
  ["settings", settingsPanel],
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
  const chosenName = () => (named(wanted) ?? overview.plugins[0])?.name;
  watchWithSignal(signal, chosenName, (signal, name) => {
    if (!name) return fill(view, noPlugins());
    const detail = pluginPage(signal, name, PANELS.has(tab) ? tab : "settings");
    fill(view, split(pluginList(signal, name), detail, name === wanted));
  });
  return view;
}

function named(name) {
  return overview.plugins.find((plugin) => plugin.name === name);
}

function noPlugins() {
  const link = h("a.button.primary", { href: route("install") }, words.installOne);
  return emptyState("plugins", words.noPlugins, h("p", words.noPluginsHint), link);
}

function stateBadge({ state }) {
  return badge(TONES[state], words[state]);
}

function pluginList(signal, chosen) {
  const list = h("nav.list", { "aria-label": words.plugins });
  const row = (plugin) =>
    listRow({
      href: route("plugins", plugin.name),
      current: plugin.name === chosen,
      picture: avatar(titleOf(plugin)),
      title: titleOf(plugin),
      subtitle: plugin.version,
      end: stateBadge(plugin),
    });
  watch(
    signal,
    () => overview.plugins,
    (all) => fill(list, h("h2", words.installed), all.map(row)),
  );
  return list;
}

function pluginPage(signal, name, tab) {
  const summary = h("div.summary");
  // While a plugin is well, what it prints is no reason to draw this again.
  const select = () => ({ ...named(name), stderr: named(name)?.alive ? "" : named(name)?.stderr });
  watch(signal, select, (plugin) =>
    fill(summary, heading(plugin), actions(plugin), troubles(plugin)),
  );
  const tabs = [...PANELS.keys()].map((each) => {
    const href = route("plugins", name, each);
    return h("a", { href, "data-key": href, "aria-current": each === tab }, words[each]);
  });
  const page = tab === "logs" ? "section.page.tall" : "section.page";
  return h(page, summary, h("nav.subtabs", tabs), PANELS.get(tab)(signal, name));
}

function heading(plugin) {
  const title = [h("h1", titleOf(plugin)), h("small", plugin.version), stateBadge(plugin)];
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

function actions({ name, disabled, previous_version: previous }) {
  const post = (action, done) => () => change("POST", `${pluginPath(name)}/${action}`, done);
  const button = (iconName, label, work) =>
    actionButton("button", iconName, work, icon(iconName), label);

  async function remove() {
    if (await confirm(words.removeQuestion(name), words.remove, h("p", words.removeHint))) {
      return change("DELETE", pluginPath(name), words.removed);
    }
  }

  return h(
    "div.actions",
    !disabled && button("restart", words.restart, post("restart", words.restarted)),
    disabled && button("power", words.enable, post("enable", words.enabled)),
    !disabled && button("power", words.disable, post("disable", words.disabled)),
    previous && button("undo", words.rollBackTo(previous), post("rollback", words.rolledBack)),
    button("remove", words.remove, remove),
  );
}

async function change(method, path, done) {
  const answer = await request(method, path).finally(refresh);
  return answered(done, answer, path.endsWith("disable") ? "disabled" : "running");
}

function aboutPanel(signal, name) {
  const facts = h("dl.card.facts");
  const select = () => {
    const plugin = named(name) ?? {};
    return [
      [words.name, plugin.deprecated ? `${plugin.name} (${words.deprecated})` : plugin.name],
      [words.author, plugin.author],
      [words.licence, plugin.license],
      [words.source, plugin.index],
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
  return facts;
}
