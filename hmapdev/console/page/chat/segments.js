// OneBot segments, drawn as QQ draws them. A plugin may have put anything in a segment's data.

import { longText, valueBlock } from "../lib/content.js";
import { showDialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { file, picture, video, voice } from "../lib/media.js";
import { avatar } from "../lib/widgets.js";
import { words } from "../words/index.js";
import { botName, nameOf } from "./people.js";
import { messageWithId, segmentsIn } from "./transcript.js";

const PREVIEWED_NODES = 3;

const DRAWERS = new Map([
  ["text", (data) => longText(String(data.text ?? ""))],
  ["at", (data) => h("span.mention", `@${nameOf(data.qq)}`)],
  ["reply", quote],
  ["image", picture],
  ["record", voice],
  ["video", video],
  ["file", file],
  ["forward", forward],
]);
// Alone in a message, these need no bubble around them.
const BARE = ["image", "record", "video", "forward"];

export function bubble(given) {
  const segments = foldNodes(given);
  const isBare = segments.length === 1 && BARE.includes(segments[0].type);
  return h(isBare ? "div.bubble.bare" : "div.bubble", segments.map(draw));
}

export function authorOf(entry) {
  return entry.sender?.nickname ?? botName();
}

export function quotation(entry) {
  return h("blockquote", h("b", authorOf(entry)), h("span", gist(entry.segments)));
}

/** One line of text, as in a list of chats. */
export function gist(segments) {
  const parts = foldNodes(segments).map(({ type, data }) => {
    if (type === "text") return String(data.text ?? "");
    if (type === "at") return `@${nameOf(data.qq)}`;
    return type === "reply" ? "" : `[${words.segments.get(type) ?? type}]`;
  });
  return parts.join("").slice(0, 120);
}

/** Nodes in a message are a forward of their own. */
function foldNodes(segments) {
  const isForward = segments.some((segment) => segment.type === "node");
  return isForward ? [{ type: "forward", data: { content: segments } }] : segments;
}

function draw({ type, data }) {
  if (DRAWERS.has(type)) return DRAWERS.get(type)(data);
  const onclick = () => showDialog(type, valueBlock(data));
  return h("button.link", { onclick }, gist([{ type, data }]));
}

function quote(data) {
  const quoted = messageWithId(data.id);
  return quoted?.segments ? quotation(quoted) : h("blockquote", words.quoteGone);
}

function forward(data) {
  const nodes = segmentsIn(data.content).map(readNode);
  const preview = nodes
    .slice(0, PREVIEWED_NODES)
    .map(({ name, segments }) => h("small", `${name}: ${gist(segments)}`));
  const onclick = () => showDialog(words.chatHistory, nodes.map(forwardedMessage));
  const count = h("span.count", words.forwarded(nodes.length));
  return h("button.forward", { onclick }, h("strong", words.chatHistory), preview, count);
}

/** A node has content of its own, or names an earlier message. */
function readNode({ data }) {
  const earlier = messageWithId(data.id);
  if (earlier?.segments) return { name: authorOf(earlier), segments: earlier.segments };
  return { name: String(data.nickname || botName()), segments: segmentsIn(data.content) };
}

function forwardedMessage({ name, segments }) {
  return h("article.message", avatar(name), h("div.said", h("header", name), bubble(segments)));
}
