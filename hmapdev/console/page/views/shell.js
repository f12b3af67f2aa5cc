// The frame around every view: navigation, connections and failed builds.
// A view is `(signal, ...path) => element`. Its signal aborts when another takes its place.

import { followTranscript } from "../chat/transcript.js";
import { chatView } from "../chat/view.js";
import { logOut } from "../lib/api.js";
import { toast, toasts } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { keepFresh, overview, watch } from "../lib/overview.js";
import { iconButton, notice, route } from "../lib/widgets.js";
import { words } from "../words/index.js";
import { installView } from "./install.js";
import { logsView } from "./log.js";
import { pluginsView } from "./plugins.js";
import { toolsView } from "./tools.js";

const VIEWS = new Map([
  ["chat", chatView],
  ["tools", toolsView],
  ["plugins", pluginsView],
  ["install", installView],
  ["logs", logsView],
]);

export function shell(signal) {
  const nav = h("nav.tabs");
  const main = h("main");
  let shown = new AbortController();

  function showView() {
    const [wanted, ...path] = currentPath();
    const name = VIEWS.has(wanted) ? wanted : "chat";
    shown.abort();
    shown = new AbortController();
    document.title = `${words[name]} · hmapdev`;
    fill(nav, [...VIEWS.keys()].map((each) => navLink(each, each === name)));
    if (overview.chat) fill(main, VIEWS.get(name)(shown.signal, ...path));
  }

  keepFresh(signal);
  followTranscript(signal);
  announceReloads(signal);
  watch(signal, () => overview.chat?.started, showView);
  addEventListener("hashchange", showView, { signal });
  signal.addEventListener("abort", () => shown.abort());

  const brand = h("div.brand", h("img", { src: "console/logo.svg", alt: "" }), "hmapdev");
  const end = h("div.bar-end", qqState(signal), iconButton("leave", words.logOut, logOut));
  return h("div.shell", h("header.bar", brand, nav, end), alerts(signal), main, toasts);
}

function currentPath() {
  try {
    return location.hash.slice("#/".length).split("/").map(decodeURIComponent);
  } catch {
    return [];
  }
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
    fill(element, chat && [h(accounts.length ? "i.dot.good" : "i.dot"), text]);
  });
  return element;
}

function alerts(signal) {
  const element = h("div.alerts");
  const select = () => [overview.online, overview.builds.filter((build) => build.error)];
  watch(signal, select, ([online, broken]) => {
    if (online) fill(element, broken.map(buildFailure));
    else fill(element, notice("warning", words.offline));
  });
  return element;
}

function buildFailure({ folder, error }) {
  const element = notice("bad", words.buildFailed(folder.split("/").pop()), error);
  // A traceback ends with what matters.
  requestAnimationFrame(() => element.querySelector("pre").scrollTo(0, Number.MAX_SAFE_INTEGER));
  return element;
}

function announceReloads(signal) {
  const lastTimes = new Map();
  watch(signal, () => overview.builds, (builds) => {
    for (const { folder, time, plugin } of builds) {
      if (plugin && time > lastTimes.get(folder)) toast(words.reloaded(plugin));
      lastTimes.set(folder, time);
    }
  });
}
