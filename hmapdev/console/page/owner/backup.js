// Downloading a backup. It has every secret, so it takes the management token again.

import { actionButton, answered } from "../lib/action.js";
import { request } from "../lib/api.js";
import { confirm } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/fields.js";
import { icon } from "../lib/icons.js";
import { words } from "../words/index.js";

export function backupButton() {
  return actionButton("button", "backup", backUp, icon("install"), words.downloadBackup);
}

async function backUp() {
  const { takes_token: hasToken } = await request("GET", "sessions/terms");
  if (!hasToken) return { tone: "warning", title: words.backupNeedsToken };
  const { element, input } = field({ label: words.token, hint: words.tokenHint, secret: true });
  Object.assign(input, { required: true, autofocus: true, autocomplete: "current-password" });
  const about = h("p", words.backupHint);
  if (!(await confirm(words.downloadBackup, words.download, about, element))) return;
  const answer = await request("POST", "backups", { body: { token: input.value.trim() } });
  // The browser fetches it by itself, so it never has to fit in memory.
  h("a", { href: answer.download, download: "" }).click();
  return answered(words.backupMade, answer);
}
