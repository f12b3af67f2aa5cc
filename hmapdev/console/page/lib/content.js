// The one way to show content, be it a message's or a tool's: text of any length, data, pictures.

import { words } from "../words/index.js";
import { fill, h } from "./dom.js";
import { picture, voice } from "./media.js";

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

/** What a tool gave, and the blocks that came with it: pictures, sounds and text. */
export function toolResult(result, blocks = []) {
  const keys = result?.constructor === Object ? Object.keys(result).join() : "";
  const text = ["content", "error", "content,isError"].includes(keys) && Object.values(result)[0];
  const shown = typeof text === "string" ? text : result;
  return [blocks.map(block), (shown || !blocks.length) && valueBlock(shown)];
}

function block(given) {
  if (given?.type === "image_url") return picture({ file: given.image_url?.url });
  if (given?.type === "audio_url") return voice({ file: given.audio_url?.url });
  return valueBlock(given?.text ?? given);
}
