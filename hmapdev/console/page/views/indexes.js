// The home's indexes: add one, or remove one.

import { actionButton, actionForm, failure } from "../lib/action.js";
import { request } from "../lib/api.js";
import { confirm } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { drafted, dropDraft } from "../lib/drafts.js";
import { field } from "../lib/fields.js";
import { icon } from "../lib/icons.js";
import { words } from "../words/index.js";

export function indexList(changed) {
  const rows = h("div");

  /** `registries` are the frameworks' own, by name. */
  function show(indexes, registries) {
    const unused = Object.entries(registries).filter(([, index]) => !indexes.includes(index));
    fill(
      rows,
      indexes.map((index) => indexRow(index, changed)),
      unused.map(([name, index]) => registryRow(name, index, changed)),
    );
  }

  return { element: h("div.card", rows, indexAdder(changed)), show };
}

function registryRow(name, index, changed) {
  const add = () => request("POST", "indexes", { body: { index } }).then(changed);
  const text = h(
    "span.row-text",
    h("span.row-title", words.registryOf(name)),
    h("small.wraps", words.registryHint),
  );
  return h(
    "div.row",
    { title: index },
    text,
    actionButton("button", `index:${index}`, add, icon("add"), words.add),
  );
}

function indexRow(index, changed) {
  async function remove() {
    if (
      !(await confirm(
        words.removeIndex,
        words.remove,
        h("code", index),
        h("p", words.removeIndexHint),
      ))
    )
      return;
    await request("DELETE", "indexes", { body: { index } });
    await changed();
  }
  const button = actionButton("button.quiet", `index:${index}`, remove, icon("remove"));
  button.title = button.ariaLabel = words.removeIndex;
  return h("div.row", h("code.row-text", index), button);
}

function indexAdder(changed) {
  const address = field({
    label: words.indexAddress,
    hint: words.indexHint,
    placeholder: "https://…",
  });
  const input = drafted("new-index", address.input);
  input.required = true;

  async function add() {
    const sent = input.value;
    try {
      await request("POST", "indexes", { body: { index: sent.trim() } });
    } catch (error) {
      if (!error.status || !input.isConnected) return failure(error);
      return address.setProblem(error.message);
    }
    if (input.value === sent) {
      input.value = "";
      dropDraft("new-index");
    }
    await changed();
  }

  const footer = h("footer", h("button", icon("add"), words.addIndex));
  return actionForm("form", "add-index", add, address.element, footer);
}
