// The simulated chat, put together.

import { fill, h } from "../lib/dom.js";
import { backLink, route, split } from "../lib/navigation.js";
import { overview, watch, watchWithSignal } from "../lib/overview.js";
import { emptyState } from "../lib/widgets.js";
import { words } from "../words/index.js";
import { composer } from "./composer.js";
import { chatList, chatPicture } from "./list.js";
import { chatTitle, numberOf, simulatedId, users } from "./people.js";
import { timeline } from "./timeline.js";
import { tracePanel } from "./trace.js";
import { chatOf } from "./transcript.js";

const SUGGESTED_COMMANDS = 6;
// On a narrow screen the list has an address of its own.
const LIST = "list";

let lastOpened = null;

export function chatView(signal, kind, id) {
  if (id && ["user", "group"].includes(kind)) lastOpened = [kind, id];
  const view = h("div.fills");
  // A runtime that has restarted has a new transcript.
  const show = (signal) => fill(view, chatPage(signal, kind === LIST));
  watchWithSignal(signal, () => overview.chat.started, show);
  // On a phone, this would bring up the keyboard.
  if (matchMedia("(hover: hover)").matches) {
    queueMicrotask(() => view.querySelector("textarea")?.focus());
  }
  return view;
}

function chatPage(signal, showsList) {
  const chat = chatOf(...(lastOpened ?? ["user", simulatedId(users()[0].number)]));
  const isSimulated = Boolean(numberOf(chat.id));
  const trace = tracePanel(signal);
  const writer = isSimulated && composer(signal, chat, () => messages.toEnd());
  const messages = timeline(signal, chat, {
    empty: writer && suggestions(signal, chat, writer.insert),
    explain: trace.open,
    quote: writer && writer.quote,
  });

  const subtitle = h("small", isSimulated ? words.simulated(chat.id) : words.realId);
  const title = h("div.row-text", h("h1", chatTitle(chat)), subtitle);
  const conversation = h(
    "section.conversation",
    { ondrop: writer ? (event) => writer.attach(event.dataTransfer.files) : null },
    h("header", backLink(route("chat", LIST)), chatPicture(chat), title),
    messages.element,
    writer && writer.element,
  );
  return split(chatList(signal, chat), h("div.chat", conversation, trace.element), !showsList);
}

function suggestions(signal, chat, insert) {
  const element = h("div.suggestions");
  const hint = chat.kind === "group" ? words.emptyGroupHint : words.emptyChatHint;
  const suggestion = ({ text, help, plugin }) =>
    h("button", { onclick: () => insert(`${text} `) }, h("code", text), h("small", help || plugin));
  const select = () => overview.chat.commands.slice(0, SUGGESTED_COMMANDS);
  watch(signal, select, (commands) => fill(element, commands.map(suggestion)));
  return emptyState("chat", words.emptyChat, h("p", hint), element);
}
