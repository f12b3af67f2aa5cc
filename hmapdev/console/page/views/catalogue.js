// The plugins that the home's indexes offer. Each index is drawn as it answers.

import { actionButton } from "../lib/action.js";
import { request } from "../lib/api.js";
import { fill, form, h } from "../lib/dom.js";
import { drafted } from "../lib/drafts.js";
import { icon } from "../lib/icons.js";
import { overview, watch } from "../lib/overview.js";
import { avatar, badge, emptyState, notice } from "../lib/widgets.js";
import { titleOf, words } from "../words/index.js";
import { indexList } from "./indexes.js";
import { installFromIndex } from "./installing.js";

const PAGE_SIZE = 30;

export function catalogue(signal) {
  const box = { type: "search", placeholder: words.searchHint, "aria-label": words.search };
  const query = drafted("catalogue", h("input", box));
  const searchForm = form("form.inline", load, query, h("button", icon("search"), words.search));
  const offers = h("div.offers");
  const sources = indexList(load);
  // What each index last said stays on the page until it answers again.
  const searches = new Map();
  const upgrades = new Map();
  let latest = new AbortController();
  let shownCount = PAGE_SIZE;

  function showMore() {
    shownCount += PAGE_SIZE;
    draw();
  }

  function draw() {
    fill(offers, offerCards([...searches.values()], [...upgrades.values()], shownCount, showMore));
  }

  async function load() {
    latest.abort();
    const { signal } = (latest = new AbortController());
    const asked = ["indexes", "registries"].map((path) => request("GET", path, { signal }));
    const { list, error } = await listOf(Promise.all(asked));
    if (signal.aborted) return;
    if (error) return fill(offers, notice("bad", words.failed, error));
    const [indexes, registries] = list;
    sources.show(indexes, registries);
    searchForm.hidden = !indexes.length;

    const search = (index) =>
      request("GET", "search", { query: { q: query.value, index }, signal });
    const plan = (wanted) =>
      request("POST", "upgrade", { body: { ...wanted, dry_run: true }, signal });
    askEach(searches, new Map(indexes.map((index) => [index, index])), search, signal);
    askEach(upgrades, upgradable(), plan, signal);
    draw();
  }

  function askEach(answers, questions, ask, signal) {
    for (const source of answers.keys()) if (!questions.has(source)) answers.delete(source);
    questions.forEach(async (question, source) => {
      answers.set(source, { list: [], ...answers.get(source), source, isAwaited: true });
      const answer = await listOf(ask(question));
      if (signal.aborted) return;
      answers.set(source, { ...answer, source });
      draw();
    });
  }

  signal.addEventListener("abort", () => latest.abort());
  watch(signal, () => [overview.online, installed()], load);
  return [h("h2", words.fromIndex), searchForm, offers, h("h2", words.indexes), sources.element];
}

async function listOf(answer) {
  try {
    return { list: await answer, error: "" };
  } catch (error) {
    return { list: error.body.results ?? [], error: error.message };
  }
}

function offerCards(searches, upgrades, shownCount, showMore) {
  const found = searches.flatMap((answer) => answer.list);
  const failed = searches.filter((answer) => answer.error);
  const awaited = searches.filter((answer) => answer.isAwaited);
  const isTold = ({ source }) => failed.some((answer) => answer.source === source);
  const unknown = upgrades.filter((answer) => answer.error && !isTold(answer));
  const rest = found.length - shownCount;
  const more =
    rest > 0 &&
    h("footer", h("button", { "data-key": "more", onclick: showMore }, words.showMore(rest)));
  const nothing = searches.length
    ? emptyState("search", words.nothingFound)
    : emptyState("search", words.noIndexes, h("p", words.noIndexesHint));
  return [
    failed.map(({ error }) => notice("bad", words.indexFailed, error)),
    unknown.map(({ error }) => notice("warning", words.upgradesUnknown, error)),
    upgradeCard(upgrades.flatMap((answer) => answer.list)),
    found.length > 0 && h("div.card", found.slice(0, shownCount).map(offerRow), more),
    !(found.length || failed.length || awaited.length) && nothing,
    awaited.map(({ source }) => h("p.hint", words.waitingFor(source))),
  ];
}

function upgradeCard(upgrades) {
  // A plugin that is only required by an upgrade comes with that.
  const offered = upgrades.filter((each) => each.previous_version || each.reason);
  const rows = offered.map(({ name, previous_version: previous, version, reason }) => {
    const upgrade = () => installFromIndex("upgrade", { names: [name] }, version);
    const button = reason
      ? actionButton("button", `upgrade:${name}`, upgrade, words.upgradeAnyway)
      : actionButton("button.primary", `upgrade:${name}`, upgrade, words.upgrade);
    const change = h("small.wraps", reason ?? `${previous} → ${version}`);
    return h(
      "div.row",
      avatar(name),
      h("span.row-text", h("span.row-title", name), change),
      button,
    );
  });
  return rows.length > 0 && h("div.card", h("h3.section", words.upgrades), rows);
}

function offerRow(listed) {
  const { name, version, author, description, index, signer, source, deprecated } = listed;
  const facts = [
    titleOf(listed) !== name && name,
    version,
    author,
    !source && (signer ? words.signed : words.unsigned),
  ];
  const text = h(
    "span.row-text",
    h(
      "span.row-title",
      titleOf(listed),
      h("small", { title: index }, facts.filter(Boolean).join(" · ")),
    ),
    h("small.wraps", description),
    source && h("small.wraps.from-source", words.fromSource(source)),
  );
  const present = installed().find((each) => each.name === name);
  const wanted = { names: [name], index, switch_index: Boolean(present) };
  const take = () => installFromIndex("install", wanted, version);
  const end =
    present?.index === index
      ? badge("plain", words.hasVersion(present.version))
      : actionButton(
          "button",
          `install:${index}:${name}`,
          take,
          present ? words.replace : words.install,
        );
  return h(
    "div.row",
    avatar(titleOf(listed)),
    text,
    deprecated && badge("warning", words.deprecated),
    end,
  );
}

/** With the members of sets. */
function installed() {
  return overview.plugins.flatMap(({ name, version, index, pinned, source }) => [
    ...Object.entries(source?.members ?? {}).map(([name, member]) => ({ name, ...member })),
    { name, version, index, pinned, repository: source?.address, commit: source?.commit },
  ]);
}

/** What to ask `upgrade` about, for each index or repository that a plugin came from. */
function upgradable() {
  const questions = new Map();
  for (const { name, index, repository, pinned } of installed()) {
    if (index) questions.set(index, { index });
    else if (repository && !pinned) questions.set(repository, { names: [name] });
  }
  return questions;
}
