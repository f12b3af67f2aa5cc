// The home's indexes, and the plugins that they offer.

import { act, actionButton, actionForm } from "../lib/action.js";
import { request } from "../lib/api.js";
import { confirm } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { field } from "../lib/fields.js";
import { icon } from "../lib/icons.js";
import { overview, watch } from "../lib/overview.js";
import { avatar, badge, emptyState, iconButton, notice } from "../lib/widgets.js";
import { titleOf, words } from "../words/index.js";

/** `install` takes the route, `install` or `upgrade`, and its body. */
export function catalogue(signal, install) {
  const query = h("input", {
    type: "search",
    placeholder: words.searchHint,
    "aria-label": words.search,
  });
  const searchButton = h("button", icon("search"), words.search);
  const searchForm = actionForm("form.inline", "search", load, query, searchButton);
  const offers = h("div.offers");
  const sources = h("div");
  let latestLoad = null;

  async function load() {
    // Requests that hang would use up the browser's few connections.
    latestLoad?.abort();
    const thisLoad = (latestLoad = new AbortController());
    const show = (content) => thisLoad === latestLoad && fill(offers, content);
    await showOffers(show, thisLoad.signal).catch((error) =>
      show(notice("bad", words.failed, error.message)),
    );
  }

  async function showOffers(show, aborted) {
    const indexes = await request("GET", "indexes");
    fill(
      sources,
      indexes.map((index) => indexRow(index, load)),
    );
    searchForm.hidden = !indexes.length;
    if (!indexes.length) {
      return show(emptyState("search", words.noIndexes, h("p", words.noIndexesHint)));
    }
    // Each is shown as it answers, so that one that hangs hides no other.
    const bound = overview.plugins.map(({ index }) => index).filter(Boolean);
    const all = [...new Set([...indexes, ...bound])];
    const answers = all.map(() => null);
    const asking = all.map(async (index, place) => {
      answers[place] = await ask(index, indexes.includes(index) ? query.value : null, aborted);
      show(offerCards(answers, install));
    });
    await Promise.any(asking);
  }

  signal.addEventListener("abort", () => latestLoad?.abort());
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

/** What an index has for the search, unless that is null, and for the installed plugins. */
async function ask(index, q, signal) {
  let found = [];
  try {
    if (q !== null) found = await request("GET", "search", { query: { q, index }, signal });
  } catch (error) {
    return { found, upgrades: [], problem: notice("bad", words.indexFailed, error.message) };
  }
  try {
    const upgrades = await request("POST", "upgrade", { body: { index, dry_run: true }, signal });
    return { found, upgrades };
  } catch (error) {
    const problem = notice("warning", words.upgradesUnknown, error.message);
    return { found, upgrades: error.body.results ?? [], problem };
  }
}

function offerCards(answers, install) {
  const gathered = (key) => answers.flatMap((answer) => answer?.[key] ?? []);
  const rows = gathered("found").map((listed) => offerRow(listed, install));
  const isWhole = answers.every((answer) => answer && !answer.problem);
  return [
    gathered("problem"),
    upgradeCard(gathered("upgrades"), install),
    rows.length ? h("div.card", rows) : isWhole && emptyState("search", words.nothingFound),
    answers.includes(null) && h("p", words.waitingForIndex),
  ];
}

function upgradeCard(upgrades, install) {
  const offered = upgrades.filter(({ status }) => status !== "failed");
  const rows = offered.map(({ name, previous_version: previous, version, reason }) => {
    const upgrade = () => install("upgrade", { names: [name] });
    const button = reason
      ? actionButton("button", name, upgrade, words.upgradeAnyway)
      : previous && actionButton("button.primary", name, upgrade, words.upgrade);
    const text = h(
      "span.row-text",
      h("span.row-title", name),
      h("small", reason ?? `${previous ?? ""} → ${version}`),
    );
    return h("div.row", avatar(name), text, button);
  });
  return rows.length > 0 && h("div.card", h("h3.section", words.upgrades), rows);
}

function offerRow(listed, install) {
  const { name, version, author, description, index, signer, deprecated } = listed;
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
  const retired = deprecated && badge("warning", words.deprecated);
  return h("div.row", avatar(titleOf(listed)), text, retired, end);
}

function indexRow(index, changed) {
  const remove = () =>
    act(index, () => request("DELETE", "indexes", { body: { index } }).then(changed));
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

  return actionForm("form", "add-index", add, address.element, h("footer", button));
}
