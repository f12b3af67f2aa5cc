// The frame around every view: navigation, connections and failed builds.
// A view is `(signal, ...path) => element`. Its signal aborts when another takes its place.

import { followTranscript } from "../chat/transcript.js";
import { chatView } from "../chat/view.js";
import { announce, toasts } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { keepFresh } from "../lib/live.js";
import { currentPath, route } from "../lib/navigation.js";
import { overview, watch } from "../lib/overview.js";
import { notice } from "../lib/widgets.js";
import { rulesView } from "../owner/rules.js";
import { summaryView } from "../owner/summary.js";
import { words } from "../words/index.js";
import { installView } from "./install.js";
import { logsView } from "./log.js";
import { logOutButton } from "./login.js";
import { pluginsView } from "./plugins.js";
import { toolsView } from "./tools.js";

const VIEWS = new Map([
  ["overview", summaryView],
  ["chat", chatView],
  ["tools", toolsView],
  ["plugins", pluginsView],
  ["install", installView],
  ["rules", rulesView],
  ["logs", logsView],
]);

export function shell(signal) {
  const nav = h("nav.tabs");
  const main = h("main");
  let shown = new AbortController();

  function showView() {
    const [wanted, ...path] = currentPath();
    // An author, whose projects are watched, has come to try them.
    const first = overview.builds.length ? "chat" : "overview";
    const name = VIEWS.has(wanted) ? wanted : first;
    shown.abort();
    shown = new AbortController();
    document.title = `${words[name]} · hmapdev`;
    const links = [...VIEWS.keys()].map((each) => navLink(each, each === name));
    fill(nav, links);
    if (overview.chat) fill(main, VIEWS.get(name)(shown.signal, ...path));
  }

  keepFresh(signal);
  followTranscript(signal);
  announceReloads(signal);
  watch(signal, () => Boolean(overview.chat), showView);
  addEventListener("hashchange", showView, { signal });
  signal.addEventListener("abort", () => shown.abort());

  const brand = h("div.brand", h("img", { src: "console/logo.svg", alt: "" }), "hmapdev");
  const end = h("div.bar-end", qqState(signal), logOutButton());
  return h("div.shell", h("header.bar", brand, nav, end), alerts(signal), main, toasts);
}

function navLink(name, current) {
  const link = { href: route(name), "data-key": name, "aria-current": current };
  return h("a", link, icon(name), words[name]);
}

function qqState(signal) {
  const element = h("span.qq", { role: "status" });
  const select = () => overview.online && overview.chat;
  watch(signal, select, (chat) => {
    const accounts = chat?.connected_accounts ?? [];
    let text = chat?.sends_by_http ? words.qqByHttp : words.qqAway;
    if (accounts.length) text = words.qqConnected(accounts.filter(Boolean).join(", "));
    let dot = accounts.length ? "i.dot.good" : "i.dot";
    if (chat?.logged_out?.length) {
      text = words.qqLoggedOut(chat.logged_out.join(", "));
      dot = "i.dot.bad";
    }
    fill(element, chat && [h(dot), h("span", { title: text }, text)]);
  });
  return element;
}

function alerts(signal) {
  const element = h("div.alerts");
  const hasProblem = (build) => build.error || build.waiting;
  const select = () => [overview.online, overview.builds.filter(hasProblem)];
  watch(signal, select, ([online, broken]) => {
    if (online) fill(element, broken.map(buildFailure));
    else fill(element, notice("warning", words.offline));
  });
  return element;
}

function buildFailure({ folder, error, place, waiting }) {
  if (waiting) return notice("warning", waiting);
  const title = words.buildFailed(folder.split("/").pop());
  return notice("bad", title, place ? `${place}: ${error}` : error);
}

function announceReloads(signal) {
  const lastTimes = new Map();
  const select = () => overview.builds;
  watch(signal, select, (builds) => {
    for (const { folder, time, plugin, waiting } of builds) {
      if (plugin && !waiting && time > lastTimes.get(folder))
        announce(folder, { tone: "good", title: words.reloaded(plugin) });
      lastTimes.set(folder, time);
    }
  });
}
