// What the page says, in the first of the browser's languages that it knows.

import * as chat from "./chat.js";
import * as common from "./common.js";
import * as forms from "./forms.js";
import * as install from "./install.js";
import * as login from "./login.js";
import * as logs from "./logs.js";
import * as owner from "./owner.js";
import * as plugins from "./plugins.js";

const known = navigator.languages.find((language) => /^(zh|en)\b/i.test(language)) ?? "en";
const language = known.toLowerCase().startsWith("zh") ? "zh" : "en";

export const words = {
  ...chat[language],
  ...common[language],
  ...forms[language],
  ...install[language],
  ...login[language],
  ...logs[language],
  ...owner[language],
  ...plugins[language],
};

/** A plugin's name for people. */
export function titleOf({ name, name_zh: inChinese, name_en: inEnglish }) {
  return (language === "zh" ? inChinese || inEnglish : inEnglish || inChinese) || name;
}
