// The home's indexes, and the plugins that they offer.

import { request } from "../lib/api.js";
import { confirm, showFailure } from "../lib/dialogs.js";
import { fill, form, h } from "../lib/dom.js";
import { field } from "../lib/fields.js";
import { icon } from "../lib/icons.js";
import { overview, watch } from "../lib/overview.js";
import {
  actionButton,
  avatar,
  badge,
  emptyState,
  iconButton,
  notice,
  whileBusy,
} from "../lib/widgets.js";
import { titleOf, words } from "../words/index.js";

/** `install` takes the route, `install` or `upgrade`, and its body. */
export function catalogue(signal, install) {
  const query = h("input", {
    type: "search",
    placeholder: words.searchHint,
    "aria-label": words.search,
  });
  const searchButton = h("button", icon("search"), words.search);
  const searchForm = form("form.inline", () => whileBusy(searchButton, load), query, searchButton);
  const offers = h("div.offers");
  const sources = h("div");
  let latestLoad = 0;

  async function load() {
    const thisLoad = ++latestLoad;
    const content = await offered().catch((error) => notice("bad", words.failed, error.message));
    if (thisLoad === latestLoad) fill(offers, content);
  }

  async function offered() {
    const indexes = await request("GET", "indexes");
    fill(
      sources,
      indexes.map((index) => indexRow(index, load)),
    );
    searchForm.hidden = !indexes.length;
    if (!indexes.length) return emptyState("search", words.noIndexes, h("p", words.noIndexesHint));
    const [found, upgrades] = await Promise.all([
      request("GET", "search", { query: { q: query.value } }),
      request("POST", "upgrade", { body: { dry_run: true } }).catch((error) => error),
    ]);
    const rows = found.map((listed) => offerRow(listed, install));
    return [
      upgradeCard(upgrades, install),
      found.length ? h("div.card", rows) : emptyState("search", words.nothingFound),
    ];
  }

  watch(
    signal,
    () => overview.plugins.map(({ name, version, index }) => [name, version, index]),
    load,
  );
  return [
    h("h2", words.fromIndex),
    searchForm,
    offers,
    h("h2", words.indexes),
    h("div.card", sources, indexAdder(load)),
  ];
}

function upgradeCard(upgrades, install) {
  if (upgrades instanceof Error) return notice("warning", words.upgradesUnknown, upgrades.message);
  const rows = upgrades.map(({ name, previous_version: previous, version }) => {
    const upgrade = () => install("upgrade", { names: [name] });
    const button = previous && actionButton("button.primary", name, upgrade, words.upgrade);
    const text = h(
      "span.row-text",
      h("span.row-title", name),
      h("small", `${previous ?? ""} → ${version}`),
    );
    return h("div.row", avatar(name), text, button);
  });
  return rows.length > 0 && h("div.card", h("h3.section", words.upgrades), rows);
}

function offerRow(listed, install) {
  const { name, version, author, description, index, signer } = listed;
  const present = overview.plugins.find((plugin) => plugin.name === name);
  const facts = [
    titleOf(listed) !== name && name,
    version,
    author,
    signer ? words.signed : words.unsigned,
  ];
  const text = h(
    "span.row-text",
    h(
      "span.row-title",
      titleOf(listed),
      h("small", { title: index }, facts.filter(Boolean).join(" · ")),
    ),
    h("small.wraps", description),
  );

  async function take() {
    const hint = present && h("p", words.replaceHint(present.version, version));
    if (present && !(await confirm(words.replaceQuestion(name), words.replace, hint))) return;
    await install("install", { names: [name], index, switch_index: Boolean(present) });
  }

  const end =
    present?.index === index
      ? badge("plain", words.hasVersion(present.version))
      : actionButton("button", name, take, present ? words.replace : words.install);
  return h("div.row", avatar(titleOf(listed)), text, end);
}

function indexRow(index, changed) {
  const remove = () => request("DELETE", "indexes", { body: { index } }).then(changed, showFailure);
  return h("div.row", h("code.row-text", index), iconButton("remove", words.removeIndex, remove));
}

function indexAdder(changed) {
  const address = field({
    label: words.indexAddress,
    hint: words.indexHint,
    placeholder: "https://…",
  });
  const button = h("button", icon("add"), words.addIndex);
  address.input.required = true;

  async function add() {
    try {
      await request("POST", "indexes", { body: { index: address.input.value.trim() } });
      address.input.value = "";
      await changed();
    } catch (error) {
      address.setProblem(error.message);
    }
  }

  return form("form", () => whileBusy(button, add), address.element, h("footer", button));
}
