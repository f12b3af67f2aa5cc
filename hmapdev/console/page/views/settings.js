// A plugin's settings, as a form made from its definitions. Only what was changed is sent.

import { actionButton, actionForm, answered } from "../lib/action.js";
import { pluginPath, request } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { field, readFields } from "../lib/fields.js";
import { refresh } from "../lib/live.js";
import { overview, watch } from "../lib/overview.js";
import { emptyState, notice } from "../lib/widgets.js";
import { words } from "../words/index.js";

const TYPES = ["string", "int", "float", "bool", "list", "object"];

export function settingsPanel(signal, name) {
  const path = `${pluginPath(name)}/config`;
  const panel = h("div.settings");
  const failure = h("div.outcome");
  let fields = new Map();
  let adder = null;
  let shown = "";

  function show({ settings }) {
    shown = JSON.stringify(settings);
    fields = new Map(settings.map((setting) => [setting.key, settingField(setting, save)]));
    adder = settings.some((setting) => setting.declared) ? null : settingAdder();
    const button = h("button.primary", { "data-key": "save" }, words.save);
    const footer = h("footer", h("small", words.saveHint), button);
    const rows = [sections(settings, fields), adder?.element, footer];
    const empty = emptyState("settings", words.noSettings, h("p", words.noSettingsHint));
    fill(failure);
    fill(
      panel,
      !settings.length && empty,
      actionForm("form.card", `save:${name}`, submit, rows),
      failure,
    );
  }

  const changed = () => [...fields].filter(([, each]) => each.isChanged());

  async function submit() {
    const values = readFields(changed());
    if (!values) return;
    const added = adder?.read();
    if (added) values.push([added.key, added.value]);
    if (!values.length) return { tone: "good", title: words.nothingChanged };
    return save(Object.fromEntries(values), added?.extras);
  }

  async function save(values, extras) {
    try {
      const answer = await request("PUT", path, { body: { values, ...extras, typed: true } });
      show(answer);
      return answered(words.saved, answer);
    } catch (error) {
      const faults = Object.entries(error.body.fields ?? {}).filter(([key]) => fields.has(key));
      for (const [key, problem] of faults) fields.get(key).setProblem(words.problem(problem));
      fields.get(faults[0]?.[0])?.input.focus();
      fill(failure, !faults.length && notice("bad", words.notSaved, error.message));
    }
    await refresh();
  }

  async function load() {
    try {
      const config = await request("GET", path);
      // Drawing the same form again would swallow what is being typed at that moment.
      if (JSON.stringify(config.settings) === shown) return;
      if (!changed().length && !adder?.read() && !failure.firstChild) show(config);
    } catch (error) {
      if (!panel.firstChild) fill(panel, notice("bad", words.failed, error.message));
    }
  }

  // Each start of the plugin may bring other definitions.
  const process = () => overview.plugins.find((plugin) => plugin.name === name)?.pid;
  watch(signal, process, load);
  return panel;
}

function sections(settings, fields) {
  const categories = [...new Set(settings.map((setting) => setting.category))];
  return categories.map((category) => [
    categories.length > 1 && h("h2.section", category || words.otherSettings),
    settings.filter((each) => each.category === category).map(({ key }) => fields.get(key).element),
  ]);
}

function settingField(setting, save) {
  const { key, secret, origin } = setting;
  const range = rangeOf(setting);
  const kind = kindOf(setting);
  const reset = () => save({ [key]: null });
  const label = setting.display_name || key;
  const aside = h(
    "div.field-notes",
    label !== key && h("code", key),
    range && h("span", range),
    kind === "list" && setting.options.length > 0 && h("span", setting.options.join(" / ")),
    !setting.declared && h("code", setting.type),
    !["stored", "default", ""].includes(origin) && h("span", words.comesFrom(origin)),
    setting.is_stored && actionButton("button.link", key, reset, words.reset),
  );
  const control = field({
    ...setting,
    label,
    kind,
    aside,
    hint: setting.description,
    placeholder: secret && setting.is_set ? words.secretIsSet : words.kinds[kind],
  });
  if (setting.problem) control.setProblem(words.problem(setting.problem));
  // An emptied text or list is a value. Any other emptied control removes what was stored.
  const empty = { string: "", text: "", list: [] }[kind] ?? null;
  return { ...control, read: () => control.read() ?? empty };
}

function rangeOf({ min, max, above, below }) {
  if (above !== null || below !== null) {
    const bounds = { ">": above, "≥": min, "<": below, "≤": max };
    const given = Object.entries(bounds).filter(([, bound]) => bound !== null);
    return given.map((pair) => pair.join(" ")).join(", ");
  }
  if (min === null) return max !== null && words.atMost(max);
  return max === null ? words.atLeast(min) : words.between(min, max);
}

/** The runtime reads text in the setting's type, so most controls need only give text. */
function kindOf({ type, items, value, declared, secret, multiline }) {
  const isLine = (item) => !String(item).includes("\n");
  const isLines = ["string", "int", "float"].includes(items) && (value ?? []).every?.(isLine);
  if (secret) return multiline || type === "list" ? "text" : "string";
  if (type === "list") return isLines && declared ? "list" : "json";
  if (["object", "json"].includes(type)) return "json";
  if (type === "bool" || (declared && ["int", "float"].includes(type))) return type;
  return multiline ? "text" : "string";
}

/** For a plugin that declares no settings, and so may read any key. */
function settingAdder() {
  const key = field({ label: words.newKey, hint: words.newKeyHint });
  const value = field({ label: words.newValue, hint: words.newValueHint });
  const secret = field({ label: words.isSecret, hint: words.isSecretHint, kind: "bool" });
  const type = field({ label: words.newType, hint: words.newTypeHint, options: TYPES });
  function read() {
    const name = key.read()?.trim();
    const extras = { secret: secret.read() ? [name] : [], types: { [name]: type.read() } };
    return name && { key: name, value: value.input.value, extras };
  }
  const controls = [key, value, type, secret].map((each) => each.element);
  return { read, element: [h("h2.section", words.addSetting), ...controls] };
}
