// Install from a dropped file or an index, and upgrade.

import { act, standFor } from "../lib/action.js";
import { request } from "../lib/api.js";
import { confirm } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { route } from "../lib/navigation.js";
import { refresh } from "../lib/live.js";
import { notice } from "../lib/widgets.js";
import { words } from "../words/index.js";
import { catalogue } from "./catalogue.js";

export function installView(signal) {
  const outcome = h("div.outcome");

  /** `send` is given the terms that the user has agreed to, and gives a list of installs. */
  async function install(send) {
    try {
      const answers = await withConsent(send, {});
      outcome.append(...answers.map(installedNotice));
    } catch (error) {
      const done = error.body?.results?.filter(({ status }) => status === "installed") ?? [];
      outcome.append(...done.map(installedNotice));
      outcome.append(notice("bad", words.notInstalled, error.message));
    }
    outcome.scrollIntoView({ block: "nearest" });
    await refresh();
  }

  async function installFiles(files) {
    fill(outcome);
    for (const body of files) {
      await install(async (query) => [await request("POST", "plugins", { body, query })]);
    }
  }

  async function installFromIndex(action, wanted) {
    fill(outcome);
    await install((terms) => request("POST", action, { body: { ...wanted, ...terms } }));
  }

  const content = [dropZone(installFiles), outcome, catalogue(signal, installFromIndex)];
  return h("section.page.centred", h("h1", words.install), h("p.lead", words.installHint), content);
}

/** Where the runtime refuses for want of consent, asks for it and tries again. */
async function withConsent(send, terms) {
  try {
    return await send(terms);
  } catch (error) {
    const { action, name, current, version } = error.body;
    if (action === "remove_first" && !terms.overwrite) {
      const text = h("p", words.replaceHint(current, version));
      const agreed = await confirm(words.replaceQuestion(name), words.replace, text);
      return agreed ? withConsent(send, { ...terms, overwrite: true }) : [];
    }
    if (action === "accept_signer" && !terms.accept_signer) {
      const text = [h("p", words.signerHint), h("pre.value", error.body.error)];
      const agreed = await confirm(words.signerQuestion, words.installAnyway, text);
      return agreed ? withConsent(send, { ...terms, accept_signer: true }) : [];
    }
    throw error;
  }
}

function installedNotice({ name, version, waiting_for: lacking, reason, warnings = [] }) {
  const state = lacking ? words.waitsFor(lacking.join(", ")) : reason;
  const remarks = [state, ...warnings].filter(Boolean);
  const tone = remarks.length ? "warning" : "good";
  const element = notice(tone, words.didInstall(name, version), remarks.join("\n"));
  element.append(h("a", { href: route("plugins", name) }, words.open));
  return element;
}

function dropZone(installFiles) {
  const take = (files) => act("drop", () => installFiles([...files]));
  const picker = h("input", { type: "file", accept: ".hmap", multiple: true, hidden: true });
  picker.addEventListener("change", () => take(picker.files).then(() => (picker.value = "")));
  const zone = h(
    "button.drop",
    {
      onclick: () => picker.click(),
      ondragover: () => zone.classList.add("over"),
      ondragleave: () => zone.classList.remove("over"),
      ondrop: (event) => {
        zone.classList.remove("over");
        take(event.dataTransfer.files);
      },
    },
    h("span.emblem", icon("install")),
    h("strong", words.dropHere),
    h("small", words.orChoose),
  );
  return [standFor("drop", zone), picker];
}
