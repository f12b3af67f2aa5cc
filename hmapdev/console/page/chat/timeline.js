// A chat's messages. Only the latest are in the page, so a long chat is as quick as a short one.

import { valueBlock } from "../lib/content.js";
import { showDialog } from "../lib/dialogs.js";
import { fill, followEnd, h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { clockTime, duration } from "../lib/values.js";
import { avatar, badge, iconAvatar, iconButton } from "../lib/widgets.js";
import { words } from "../words/index.js";
import { authorOf, bubble } from "./segments.js";
import { totalSeconds } from "./trace.js";
import { transcript } from "./transcript.js";

const PAGE_SIZE = 100;

/** `explain` and `quote` are given an entry. */
export function timeline(signal, chat, { empty, explain, quote }) {
  const list = h("div.messages", { role: "log", "aria-label": words.messages });
  const earlier = h("button.earlier", { onclick: showEarlier }, words.earlier);
  const content = h("div.timeline-content", earlier, list, empty);
  const box = h("div.timeline", { tabIndex: 0 }, content);
  const end = followEnd(box, content);
  // The entries in the page, in order, and the buttons of those that may yet be answered.
  const shown = [];
  const unsettled = new Map();

  function draw(entry) {
    if (!entry.segments) return actionNote(entry);
    const why = h("button.link.why", { onclick: () => explain(entry) }, whyLabel(entry));
    if (entry.sender && !isSettled(entry)) unsettled.set(entry, why);
    const quoteButton = quote && iconButton("quote", words.quote, () => quote(entry));
    return message(entry, h("footer", why, quoteButton));
  }

  function update() {
    const last = shown.at(-1)?.number ?? 0;
    let fresh = chat.entries.filter((entry) => entry.number > last);
    if (fresh.length > PAGE_SIZE) {
      fresh = fresh.slice(-PAGE_SIZE);
      dropOldest(shown.length);
    }
    shown.push(...fresh);
    list.append(...fresh.map(draw));
    if (end.isFollowing()) {
      dropOldest(shown.length - PAGE_SIZE);
      end.toEnd();
    }
    for (const [entry, why] of unsettled) {
      fill(why, whyLabel(entry));
      if (isSettled(entry)) unsettled.delete(entry);
    }
    earlier.hidden = !unshown().length;
  }

  function dropOldest(count) {
    for (const entry of shown.splice(0, count)) {
      list.firstChild.remove();
      unsettled.delete(entry);
    }
  }

  function unshown() {
    return chat.entries.filter((entry) => entry.number < shown[0].number);
  }

  function showEarlier() {
    const entries = unshown().slice(-PAGE_SIZE);
    const fromEnd = box.scrollHeight - box.scrollTop;
    shown.unshift(...entries);
    list.prepend(...entries.map(draw));
    earlier.hidden = !unshown().length;
    box.scrollTop = box.scrollHeight - fromEnd;
  }

  transcript.addEventListener("change", update, { signal });
  update();
  return { element: box, toEnd: end.toEnd };
}

/** A reply may come after the handlers have returned. */
function isSettled({ steps, isAnswered }) {
  return Boolean(steps && isAnswered);
}

function message(entry, footer) {
  const { sender, chat } = entry;
  const hasRank = chat.kind === "group" && sender && sender.role !== "member";
  const header = h(
    "header",
    h("span", authorOf(entry)),
    hasRank && badge("plain", words.roles[sender.role]),
    clockTime(entry.time),
  );
  const picture = sender ? avatar(sender.nickname) : iconAvatar("bot");
  const said = h("div.said", header, bubble(entry.segments), footer);
  return h(sender ? "article.message.mine" : "article.message", picture, said);
}

function whyLabel({ sender, steps, isAnswered, requestId }) {
  if (!sender) return requestId ? words.why : words.pushed;
  if (!steps) return words.handling;
  if (steps.some((step) => step.error)) return h("span.failed", icon("bad"), words.failed);
  return isAnswered ? duration(totalSeconds(steps)) : words.noReply;
}

function actionNote({ action, params }) {
  const onclick = () => showDialog(action, valueBlock(params));
  return h("button.action-note", { onclick }, words.botDid(action));
}
