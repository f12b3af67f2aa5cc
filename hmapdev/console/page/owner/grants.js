// What a plugin may do beyond sending and reading, and the buttons that give it or take it back.

import { actionButton } from "../lib/action.js";
import { pluginPath, request } from "../lib/api.js";
import { confirm } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { refresh } from "../lib/live.js";
import { pluginNamed, watch } from "../lib/overview.js";
import { badge } from "../lib/widgets.js";
import { words } from "../words/index.js";

export function grantsPanel(signal, name) {
  const card = h("div.card");
  const select = () => [pluginNamed(name)?.grants ?? [], pluginNamed(name)?.wanted_grants ?? {}];
  watch(signal, select, ([held, wanted]) => {
    const rows = [...new Set([...Object.keys(words.grantKinds), ...held])].map((grant) => {
      const isHeld = held.includes(grant);
      const state = isHeld
        ? badge("good", words.granted)
        : wanted[grant] && badge("warning", words.wasRefused(wanted[grant]));
      const about = h("small.wraps", words.grantKinds[grant] ?? words.noSuchGrant);
      const text = h("span.row-text", h("span.grant", h("b", grant), state), about);
      return h("div.row", text, (isHeld ? revokeButton : grantButton)(name, grant));
    });
    fill(card, rows);
  });
  return card;
}

export function grantButton(name, grant) {
  async function give() {
    const about = h("p", words.grantKinds[grant]);
    if (!(await confirm(words.grantQuestion(name, grant), words.grant, about))) return;
    return change(name, { add: [grant] });
  }
  return actionButton("button", `grant:${name}:${grant}`, give, words.grant);
}

function revokeButton(name, grant) {
  const revoke = () => change(name, { remove: [grant] });
  return actionButton("button", `grant:${name}:${grant}`, revoke, words.revoke);
}

async function change(name, body) {
  const { grants } = await request("POST", `${pluginPath(name)}/grants`, { body }).finally(refresh);
  return { tone: "good", title: words.grantsNow(name, grants) };
}
