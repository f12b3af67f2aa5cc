// In a draft, a mention is written `@name`.

import { overview } from "../lib/overview.js";
import { botName, numberOf, users } from "./people.js";

// As in me@Bob.example.
const NOT_AN_ADDRESS = "(?!(?<=\\w)@[\\w-]+\\.\\w)";

/** The number of whoever each `@name` means. */
export function mentionable() {
  const bot = { name: botName(), number: numberOf(overview.chat.bot_id) };
  return new Map([bot, ...users()].map(({ name, number }) => [`@${name}`, number]));
}

export function withMentions(text) {
  const numbers = mentionable();
  const longestFirst = [...numbers.keys()].sort((a, b) => b.length - a.length);
  const names = longestFirst.map((mention) => patternOf(mention.slice(1)));
  // A Chinese keyboard types a wide @. Splitting leaves a name at every other place.
  const parts = text.split(new RegExp(`${NOT_AN_ADDRESS}[@＠](${names.join("|")})`));
  return parts.flatMap((part, n) => {
    if (n % 2) return [{ type: "at", data: { qq: String(numbers.get(`@${part}`)) } }];
    return part ? [/** @type {any} */ ({ type: "text", data: { text: part } })] : [];
  });
}

/** Not the start of a longer word or number. Chinese has no spaces to tell that by. */
function patternOf(name) {
  const escaped = name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  if (/[a-z]$/i.test(name)) return `${escaped}(?![A-Za-z_])`;
  return /\d$/.test(name) ? `${escaped}(?!\\d)` : escaped;
}
