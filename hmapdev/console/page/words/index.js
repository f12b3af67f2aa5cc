// What the page says, in the first of the browser's languages that it knows.

import { english } from "./en.js";
import { chinese } from "./zh.js";

const known = navigator.languages.find((language) => /^(zh|en)\b/i.test(language)) ?? "en";

export const words = known.toLowerCase().startsWith("zh") ? chinese : english;

/** A plugin's name for people. */
export function titleOf({ name, name_zh: inChinese, name_en: inEnglish }) {
  return (words === chinese ? inChinese || inEnglish : inEnglish || inChinese) || name;
}
