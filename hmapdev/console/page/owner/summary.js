// The first page: the accounts, whatever needs attention, and how much the bot has done.

import { request, requestLines } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { route } from "../lib/navigation.js";
import { follow, overview, watch } from "../lib/overview.js";
import { badge, notice } from "../lib/widgets.js";
import { logRow, logsLink } from "../views/log.js";
import { titleOf, words } from "../words/index.js";
import { backupButton } from "./backup.js";
import { chart } from "./charts.js";
import { grantButton } from "./grants.js";

const DAYS = 30;
const LATEST_ENTRIES = 5;
const DAY_MILLISECONDS = 24 * 3600 * 1000;
const FRESH_MILLISECONDS = 15_000;

const ACCOUNT_TONES = { connected: "good", posting: "plain" };
const UNTROUBLED = ["running", "stopped", "disabled"];

export function summaryView(signal) {
  const [accounts, attention] = [h("div.accounts"), h("div.attention")];
  const [charts, logged] = [h("div.charts"), h("div.card.recent")];
  watch(
    signal,
    () => overview.chat.accounts,
    (all) => fill(accounts, all.length ? all.map(account) : h("p.hint", words.noAccounts)),
  );
  watch(signal, concerns, (all) =>
    fill(attention, all.length ? all.map(concern) : notice("good", words.allIsWell)),
  );
  const round = () => [overview.online, Math.floor(Date.now() / FRESH_MILLISECONDS)];
  follow(signal, round, async () => fill(charts, await chartsByDay(signal)));
  follow(signal, round, async () => fill(logged, await latestTroubles(signal)));
  return h(
    "section.page.wide",
    h("header.heading", h("h1", words.overview), backupButton()),
    accounts,
    h("h2", words.needsAttention),
    attention,
    h("h2", words.byDay),
    charts,
    h("h2.spread", words.latestTroubles, logsLink("warning", words.seeAll)),
    logged,
  );
}

function account({ platform, id, state }) {
  const name = h("b", `${platform === "qq" ? "QQ" : platform} ${id}`);
  return h("div.card", name, badge(ACCOUNT_TONES[state] ?? "bad", words.accountStates[state]));
}

/** The worst first. */
function concerns() {
  const lost = overview.chat.accounts.filter(({ state }) => !ACCOUNT_TONES[state]);
  const others = overview.status.warnings.filter(
    (text) => !lost.some(({ id }) => text.includes(id)),
  );
  const all = [
    ...lost.map(({ id, state }) => ({ tone: "bad", title: words.accountTroubles[state](id) })),
    ...others.map((title) => ({ tone: "bad", title })),
    ...overview.plugins.flatMap(concernsOf),
  ];
  return all.sort((a, b) => Number(b.tone === "bad") - Number(a.tone === "bad"));
}

function concernsOf(plugin) {
  const { name, state, reason, crash_count: crashes, wanted_grants: wanted = {} } = plugin;
  const about = (what, more) => ({
    tone: "warning",
    name,
    title: `${titleOf(plugin)} · ${what}`,
    ...more,
  });
  const lines = (texts) => ({ details: texts.join("\n") });
  const settings = plugin.setting_problems ?? [];
  const triggers = plugin.trigger_problems ?? [];
  const tone = state === "failed" ? "bad" : "warning";
  const details = plugin.last_error;
  return [
    !UNTROUBLED.includes(state) && about(words[state], { tone, details: reason }),
    state === "running" && crashes > 0 && about(`${words.crashes}: ${crashes}`, { details }),
    state === "running" && settings.length > 0 && about(words.badSettings, lines(settings)),
    triggers.length > 0 && about(words.badTriggers, lines(triggers)),
    ...Object.entries(wanted).map(([grant, what]) =>
      about(words.lacksGrant(grant, what), { grant }),
    ),
  ].filter(Boolean);
}

function concern({ tone, title, details, name, grant }) {
  const element = notice(tone, title, details);
  if (grant) element.append(grantButton(name, grant));
  else if (name) element.append(h("a.button", { href: route("plugins", name) }, words.open));
  return element;
}

async function chartsByDay(signal) {
  const read = (path) => request("GET", path, { query: { days: DAYS }, signal });
  const [traffic, usage] = await Promise.all([read("traffic"), read("usage")]);
  const { unpriced_calls: unpriced, estimated_calls: estimated } = usage.total;
  const messages = { received: words.received, sent: words.sent };
  const tokens = { input_tokens: words.inputTokens, output_tokens: words.outputTokens };
  const cost = { known_cost: unpriced ? words.knownCost : words.cost };
  return [
    chart(words.realMessages, traffic, DAYS, messages),
    chart(words.modelTokens, usage, DAYS, tokens, estimated && words.estimatedCalls(estimated)),
    chart(words.modelCost, usage, DAYS, cost, unpriced && words.unpricedCalls(unpriced)),
  ];
}

async function latestTroubles(signal) {
  const since = new Date(Date.now() - DAY_MILLISECONDS).toISOString();
  const query = { level: "warning", lines: LATEST_ENTRIES, since };
  const entries = await requestLines("logs", { query, signal });
  if (!entries.length) return h("p.hint", words.noTroubles);
  return entries.reverse().map((entry) => logRow({ ...entry, text: gist(entry.text) }, true));
}

/** A traceback ends with what matters. */
function gist(text) {
  const lines = text.split("\n");
  return text.includes("Traceback (most") ? lines.at(-1) : lines[0];
}
