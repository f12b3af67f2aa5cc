// A plugin's settings, as a form made from its definitions. Only what was changed is sent.

import { actionButton, actionForm, answered, failure } from "../lib/action.js";
import { pluginPath, request } from "../lib/api.js";
import { confirm } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { readFields, schemaField } from "../lib/form/index.js";
import { includeSettings, refresh } from "../lib/live.js";
import { overview, watch } from "../lib/overview.js";
import { notice } from "../lib/widgets.js";
import { words } from "../words/index.js";

const SCHEMA_TYPES = {
  string: "string",
  int: "integer",
  float: "number",
  bool: "boolean",
  list: "array",
  object: "object",
};

// The form that is on the page. The one that sent a change may have been replaced since.
let shown = null;

export function settingsPanel(signal, name) {
  const panel = h("div.settings");
  const select = () => overview.settings?.name === name && [overview.settings.settings, remark()];
  function draw() {
    if (!select()) return;
    const { settings } = overview.settings;
    shown = { name, draw, ...settingsForm(name, settings) };
    fill(panel, remark() && notice("info", remark()), shown.element);
  }
  includeSettings(signal, name);
  watch(signal, select, draw);
  return panel;
}

/** A plugin declares its settings only as it starts. */
function remark() {
  const { settings, state, running } = overview.settings;
  if (!settings.some((each) => each.declared))
    return running ? words.noSettings : words.noSettingsYet;
  return ["disabled", "stopped"].includes(state) && words.asLastDeclared;
}

function settingsForm(name, settings) {
  const fields = new Map(settings.map((each) => [each.key, settingField(name, each)]));
  const takesAnyKey =
    settings.every((each) => !each.declared) || settings.some((each) => each.open);
  const adder = takesAnyKey ? adderFields(name) : [];
  const changed = (some) => [...some].filter((each) => each.isChanged());
  const all = [...fields.values(), ...adder];

  function discard() {
    for (const each of all) each.discard();
    shown.draw();
  }

  const status = h("small");
  const discardButton = h("button", { type: "button", onclick: discard }, words.discard);
  function showChanges() {
    for (const each of all) each.element.classList.toggle("changed", each.isChanged());
    status.textContent = changed(all).length ? words.unsaved : words.saveHint;
    discardButton.hidden = !changed(all).length;
  }

  const element = actionForm(
    "form.card",
    `settings:${name}`,
    () => save(name, changed(fields.values()), changed(adder).length ? adder : []),
    sections(settings, fields),
    takesAnyKey && [h("h2.section", words.addSetting), adder.map((each) => each.element)],
    h("footer", status, discardButton, h("button.primary", words.save)),
  );
  element.addEventListener("input", showChanges);
  showChanges();
  return { element, fields };
}

function sections(settings, fields) {
  const categories = Map.groupBy(settings, (setting) => setting.category);
  return [...categories].map(([category, own]) => [
    categories.size > 1 && h("h2.section", category || words.otherSettings),
    own.map(({ key }) => fields.get(key).element),
  ]);
}

async function save(name, fields, adder) {
  const values = readFields(fields);
  if (!values) return;
  if (!fields.length && !adder.length) return { tone: "info", title: words.nothingChanged };
  const body = { values };
  if (adder.length) {
    const { key: given, value, type, secret } = readFields(adder);
    const key = given.trim();
    if (!key) return adder[0].point(words.problem("is required"));
    body.values = { ...values, [key]: value };
    Object.assign(body, { secret: secret ? [key] : [], types: { [key]: type } });
  }
  return send(name, body, [...fields, ...adder], words.saved);
}

async function reset(name, { key, secret, required }, field) {
  const texts = [
    secret ? words.resetSecretHint : words.resetHint,
    required && words.resetRequiredHint,
  ];
  const hints = texts.map((text) => text && h("p", text));
  if (!(await confirm(words.resetQuestion(key), words.reset, hints))) return;
  return send(name, { values: { [key]: null } }, [field], words.wasReset(key));
}

/** Once the change is stored, the drafts of `fields` go. All others stay. */
async function send(name, body, fields, done) {
  const discards = fields.map((each) => each.handOver());
  try {
    const options = { body: { ...body, typed: true } };
    const answer = await request("PUT", `${pluginPath(name)}/config`, options).finally(refresh);
    for (const discard of discards) discard();
    shown.draw();
    return answered(done, answer);
  } catch (error) {
    const faults = Object.entries(error.body?.fields ?? {});
    if (!faults.length) return failure(error, words.notSaved);
    for (const [key, problem] of faults.toReversed()) {
      if (shown.name === name) shown.fields.get(key)?.point(words.problem(problem));
    }
    const lines = faults.map(([key, problem]) => `${key}: ${words.problem(problem)}`);
    return { tone: "bad", title: words.notSaved, details: lines.join("\n") };
  }
}

function settingField(name, setting) {
  const { key, secret, origin, required, value } = setting;
  const label = setting.display_name || key;
  const range = rangeOf(setting);
  const aside = [
    label !== key && h("code", key),
    range && h("span", range),
    !setting.declared && h("code", setting.type),
    !["stored", "default", ""].includes(origin) && h("span", words.comesFrom(origin)),
    setting.is_stored &&
      actionButton(
        "button.link",
        `reset:${name}:${key}`,
        () => reset(name, setting, field),
        words.reset,
      ),
  ];
  const placeholder = secret && setting.is_set ? words.secretIsSet : undefined;
  const about = { label, hint: setting.description, required, aside, placeholder };
  const schema = schemaOf(setting);
  const field = schemaField(`settings:${name}`, key, {
    ...about,
    schema,
    value,
    secret,
    keepsEmpty: true,
  });
  if (setting.problem && !field.isChanged()) field.setProblem(words.problem(setting.problem));

  function read() {
    // An emptied text, list or object is a value. An emptied number removes what was stored.
    const typed = field.read() ?? null;
    // The runtime reads text in the setting's type.
    return schema.type === "json" && typeof typed === "string" ? JSON.stringify(typed) : typed;
  }

  // A secret's box is always empty at first, so a stray space must not replace the secret.
  const isChanged = () => field.isChanged() && !(secret && !String(read()).trim());
  return { ...field, read, isChanged };
}

function schemaOf({ type, items, options, declared, secret, multiline }) {
  const choices = options.length ? options : undefined;
  const item = { type: SCHEMA_TYPES[items], enum: choices };
  if (type === "list" && (item.type || !secret)) return { type: "array", items: item };
  // As text, a secret is hidden, and an undeclared `1.0` stays a decimal number.
  const isText = secret || (!declared && ["int", "float"].includes(type));
  if (isText) return { type: "string", multiline: multiline || type === "list" };
  return {
    type: type === "json" ? type : (SCHEMA_TYPES[type] ?? "string"),
    enum: choices,
    multiline,
  };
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

/** For a plugin that may read keys which it does not declare. */
function adderFields(name) {
  const text = { type: "string" };
  const specs = {
    key: { label: words.newKey, hint: words.newKeyHint, schema: text },
    value: { label: words.newValue, hint: words.newValueHint, schema: text, mayBeSecret: true },
    type: {
      label: words.newType,
      hint: words.newTypeHint,
      schema: { enum: Object.keys(SCHEMA_TYPES) },
    },
    secret: { label: words.isSecret, hint: words.isSecretHint, schema: { type: "boolean" } },
  };
  return Object.entries(specs).map(([key, spec]) =>
    schemaField(`new-setting:${name}`, key, { ...spec, keepsEmpty: true }),
  );
}
