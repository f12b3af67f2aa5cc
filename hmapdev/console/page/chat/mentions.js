// In a draft, a mention is written `@name`.

import { overview } from "../lib/overview.js";
import { botName, numberOf, users } from "./people.js";

/** The number of whoever each `@name` means. */
export function mentionable() {
  const bot = { name: botName(), number: numberOf(overview.chat.bot_id) };
  return new Map([bot, ...users].map(({ name, number }) => [`@${name}`, number]));
}

export function withMentions(text) {
  const numbers = mentionable();
  const longestFirst = [...numbers.keys()].sort((a, b) => b.length - a.length);
  const names = longestFirst.map((name) => name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  // Not inside an address such as me@Bob.example, nor at the start of a longer name.
  const mention = new RegExp(`(?<!\\w)(${names.join("|")})(?!\\w)`);
  return text
    .split(mention)
    .filter(Boolean)
    .map((part) => {
      if (numbers.has(part)) return { type: "at", data: { qq: String(numbers.get(part)) } };
      return { type: "text", data: { text: part } };
    });
}
