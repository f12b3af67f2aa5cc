// The one way to show content, be it a message's or a tool's: text of any length, data, pictures.

import { words } from "../words/index.js";
import { fill, h } from "./dom.js";
import { file, picture, voice } from "./media.js";

// A browser takes seconds to lay out a few megabytes of text.
const FIRST_CHARACTERS = 20_000;

/** Gives children: the text, or its start and a button for the rest. */
export function longText(text) {
  if (text.length <= FIRST_CHARACTERS) return text;
  const onclick = () => fill(element, text);
  const more = h("button.link", { type: "button", onclick }, words.showAll(text.length));
  const element = h("span", text.slice(0, FIRST_CHARACTERS), "… ", more);
  return element;
}

/** Text as it is, and anything else as JSON. */
export function valueBlock(value) {
  const text = typeof value === "string" ? value : JSON.stringify(value ?? null, null, 2);
  return h("pre.value", { tabIndex: 0 }, longText(text));
}

/** What a tool gave: its content, block by block, and then whatever else it holds. */
export function toolResult(result) {
  const { content, ...rest } = result?.constructor === Object ? result : { content: undefined };
  const blocks = typeof content === "string" ? [{ type: "text", text: content }] : content;
  if (!Array.isArray(blocks) || !blocks.every((each) => each?.type)) return valueBlock(result);
  delete rest.isError;
  return [blocks.map(block), Object.keys(rest).length > 0 && valueBlock(rest)];
}

function block(given) {
  const data = { file: given.data ? `base64://${given.data}` : given.url, name: given.name };
  if (given.type === "text") return valueBlock(given.text);
  if (!data.file) return valueBlock(given);
  return given.type === "image" ? picture(data) : given.type === "audio" ? voice(data) : file(data);
}
