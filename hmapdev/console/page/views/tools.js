// Call any tool by hand, through a form made from its schema.

import { actionForm } from "../lib/action.js";
import { request } from "../lib/api.js";
import { toolResult } from "../lib/content.js";
import { fill, h } from "../lib/dom.js";
import { field, readFields } from "../lib/fields.js";
import { backLink, listRow, route, split } from "../lib/navigation.js";
import { overview, watch } from "../lib/overview.js";
import { duration } from "../lib/values.js";
import { badge, emptyState, notice } from "../lib/widgets.js";
import { words } from "../words/index.js";

const KINDS = new Map([
  ["string", "string"],
  ["integer", "int"],
  ["number", "float"],
  ["boolean", "bool"],
]);

export function toolsView(signal, wanted) {
  const list = h("nav.list", { "aria-label": words.tools });
  const detail = h("section.page");
  const chosen = () => overview.tools.find((tool) => (wanted ? tool.name === wanted : tool.plugin));
  watch(
    signal,
    () => overview.tools,
    (tools) => fill(list, toolRows(tools, chosen())),
  );
  watch(signal, chosen, (tool) => fill(detail, tool ? toolPage(tool) : noTool(wanted)));
  return split(list, detail, Boolean(wanted));
}

function toolRows(tools, chosen) {
  const plugins = new Set(tools.map((tool) => tool.plugin).filter(Boolean));
  return [...plugins, ""].map((plugin) => [
    h("h2", plugin || words.builtIn),
    tools.filter((tool) => tool.plugin === plugin).map((tool) => toolRow(tool, tool === chosen)),
  ]);
}

function toolRow({ name, description }, current) {
  return listRow({ href: route("tools", name), current, title: name, subtitle: description });
}

function noTool(wanted) {
  const title = wanted ? words.noSuchTool(wanted) : words.noTools;
  return [backLink(route("tools")), emptyState("tools", title, h("p", words.noToolsHint))];
}

function toolPage({ name, plugin, description, parameters }) {
  const required = [parameters?.required].flat();
  const fields = Object.entries(parameters?.properties ?? {}).map(([key, schema]) => [
    key,
    argumentField(key, schema ?? {}, required.includes(key)),
  ]);
  const button = h("button.primary", words.run);
  const outcome = h("div.outcome", { "aria-live": "polite" });

  async function run() {
    const values = readFields(fields);
    if (values) fill(outcome, await call(name, Object.fromEntries(values)));
  }

  return [
    h(
      "header.heading",
      backLink(route("tools")),
      h("h1", name),
      badge("plain", plugin || words.builtIn),
    ),
    h("p.lead", description),
    actionForm(
      "form.card",
      `tool:${name}`,
      run,
      fields.length
        ? [...new Map(/** @type {any} */ (fields)).values()].map((each) => each.element)
        : h("p.hint.padded", words.noArguments),
      h("footer", button),
    ),
    outcome,
  ];
}

function argumentField(key, given, required) {
  const schema = withoutNull(given);
  const isTextList = schema.type === "array" && schema.items?.type === "string";
  const kind = isTextList ? "list" : (KINDS.get(schema.type) ?? "json");
  const hasDefault = schema.default !== undefined && schema.default !== null;
  // A switch could not be left out.
  const isOptionalFlag = kind === "bool" && !required && !hasDefault;
  return field({
    label: key,
    kind,
    required,
    hint: schema.description,
    options: isOptionalFlag ? [true, false] : schema.enum,
    value:
      hasDefault && (!isTextList || Array.isArray(schema.default)) ? schema.default : undefined,
    placeholder: words.kinds[kind],
  });
}

/** An argument that may be null gets the control of its other type. */
function withoutNull(schema) {
  const alternatives = schema.anyOf ?? [schema.type].flat().map((type) => ({ type }));
  const others = alternatives.filter((each) => each.type !== "null");
  return others.length === 1 ? { ...schema, ...others[0] } : schema;
}

async function call(name, body) {
  const began = performance.now();
  try {
    const { result } = await request("POST", `tools/${encodeURIComponent(name)}`, { body });
    const time = h("small", duration((performance.now() - began) / 1000));
    const state = result?.isError ? badge("bad", words.failed) : badge("good", words.succeeded);
    return [h("header.heading", h("h2", words.result), state, time), toolResult(result)];
  } catch (error) {
    return notice("bad", words.failed, error.message);
  }
}
