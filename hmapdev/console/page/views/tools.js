// Call any tool by hand, through a form made from its schema.

import { actionForm, failure } from "../lib/action.js";
import { request } from "../lib/api.js";
import { toolResult } from "../lib/content.js";
import { fill, h } from "../lib/dom.js";
import { readFields, schemaField } from "../lib/form/index.js";
import { propertiesOf } from "../lib/form/schema.js";
import { backLink, listRow, route, sideList, split } from "../lib/navigation.js";
import { overview, watch } from "../lib/overview.js";
import { duration } from "../lib/values.js";
import { badge, emptyState, notice } from "../lib/widgets.js";
import { words } from "../words/index.js";

// Each tool that has been shown, and its last result. Both outlast the view, and the tool's plugin.
const lastSeen = new Map();
const outcomes = new Map();

export function toolsView(signal, wanted) {
  const name = wanted ?? overview.tools.find((tool) => tool.plugin)?.name;
  const list = sideList(
    signal,
    words.tools,
    () => overview.tools,
    (tools) => toolRows(tools, name),
  );
  const detail = h("section.page");
  const offered = () => overview.tools.find((tool) => tool.name === name) ?? null;
  watch(signal, offered, (tool) => {
    if (tool) lastSeen.set(name, tool);
    fill(detail, lastSeen.has(name) ? toolPage(lastSeen.get(name), !tool) : noTool(name));
  });
  return split(list, detail, Boolean(wanted));
}

function toolRows(tools, chosen) {
  const row = ({ name, description }) =>
    listRow({
      href: route("tools", name),
      current: name === chosen,
      title: name,
      subtitle: description,
    });
  const byPlugin = [...Map.groupBy(tools, (tool) => tool.plugin)];
  return byPlugin
    .toSorted(([one], [other]) => Number(!one) - Number(!other))
    .map(([plugin, own]) => [h("h2", h("span", plugin || words.builtIn)), own.map(row)]);
}

function noTool(name) {
  const title = name ? words.noSuchTool(name) : words.noTools;
  return [backLink(route("tools")), emptyState("tools", title, h("p", words.noToolsHint))];
}

function toolPage({ name, plugin, description, parameters }, isGone) {
  const { fields, read } = argumentFields(`tool:${name}`, parameters ?? {});
  if (!outcomes.has(name)) outcomes.set(name, h("div.outcome", { "aria-live": "polite" }));
  const title = [h("h1", name), badge("plain", plugin || words.builtIn)];
  const rows = fields.map((each) => each.element);
  return [
    h("header.heading", backLink(route("tools")), title),
    h("p.lead", description),
    isGone && notice("warning", words.toolGone),
    actionForm(
      "form.card",
      `tool:${name}`,
      () => run(name, read()),
      rows.length ? rows : h("p.hint.padded", words.noArguments),
      h("footer", h("button.primary", words.run)),
    ),
    outcomes.get(name),
  ];
}

/** A schema that lists no properties allows any, which are then written as JSON. */
function argumentFields(formKey, schema) {
  if (!schema.properties) {
    const spec = { label: words.arguments, schema: { type: "object" }, keepsEmpty: true };
    const fields = [schemaField(formKey, "all", spec)];
    return { fields, read: () => readFields(fields)?.all };
  }
  const fields = propertiesOf(schema).map(({ name, ...spec }) =>
    schemaField(formKey, name, { ...spec, label: name }, schema),
  );
  return { fields, read: () => readFields(fields) };
}

async function run(name, body) {
  if (!body) return;
  const outcome = outcomes.get(name);
  fill(outcome, resultHeading("info", words.underWay));
  const began = performance.now();
  const { tone, title, content } = await call(name, body);
  const time = h("small", duration((performance.now() - began) / 1000));
  fill(outcome, resultHeading(tone, title, time), content);
  outcome.scrollIntoView({ block: "nearest" });
  const link = h("a", { href: route("tools", name) }, words.open);
  return outcome.isConnected ? null : { tone, title: `${name}: ${title}`, link };
}

function resultHeading(tone, state, time = null) {
  return h("header.heading", h("h2", words.result), badge(tone, state), time);
}

async function call(name, body) {
  try {
    const answer = await request("POST", `tools/${encodeURIComponent(name)}`, { body });
    const content = toolResult(answer.result, answer.blocks);
    if (answer.success) return { tone: "good", title: words.succeeded, content };
    return { tone: "bad", title: words.failed, content };
  } catch (error) {
    const { tone, title, details } = failure(error);
    return { tone, title, content: toolResult(details) };
  }
}
