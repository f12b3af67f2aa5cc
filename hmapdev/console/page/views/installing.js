// Installing, from a file or an index: what is asked first, and what is said afterwards.

import { answered, failure } from "../lib/action.js";
import { request } from "../lib/api.js";
import { announce, confirm } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { tick } from "../lib/fields.js";
import { refresh } from "../lib/live.js";
import { route } from "../lib/navigation.js";
import { pluginNamed } from "../lib/overview.js";
import { notice } from "../lib/widgets.js";
import { words } from "../words/index.js";

export function installFile(body) {
  return install(async (query) => [await request("POST", "plugins", { body, query })], body.name);
}

/** `action` is `install` or `upgrade`. The runtime's plan is shown, unless it is just `offered`. */
export async function installFromIndex(action, wanted, offered) {
  const post = (terms) => request("POST", action, { body: { ...wanted, ...terms } });
  const plan = await post({ dry_run: true });
  if (!plan.length) return { tone: "info", title: words.upToDate };
  const isPlain = (each) => each.version === offered && !each.notice;
  const isReplacing = wanted.switch_index;
  const [name] = wanted.names;
  const set = plan.find((each) => each.joins)?.joins;
  const apart = tick(words.apart(set));
  if (isReplacing || plan.length > 1 || !plan.every(isPlain)) {
    const warning = isReplacing && notice("warning", words.otherSource);
    const content = [plan.map(planned), warning, set && apart.element];
    if (!(await confirm(words.installQuestion(name), words.install, content))) return;
  }
  return install((terms) => post({ ...terms, apart: apart.input.checked }), name);
}

function planned({ name, version, previous_version: previous, notice: caution }) {
  const change = previous ? words.replaceHint(previous, version) : version;
  return [h("p", h("b", name), " ", change), caution && h("pre.value", caution)];
}

/** `send` is given the terms that the user has agreed to, and gives a list of installs. */
async function install(send, subject) {
  try {
    (await withConsent(send, {}).finally(refresh)).forEach(announceInstalled);
  } catch (error) {
    const { results = [], installed } = error.body ?? {};
    results.filter(({ status }) => status === "installed").forEach(announceInstalled);
    // A first version that fails to start stays, since a setting may cure it.
    const kept = pluginNamed(installed);
    if (!kept) return failure(error, words.notInstalled(subject));
    const title = words.butItIs(words.didInstall(kept.name, kept.version), kept.state);
    return { tone: "bad", title, details: error.body.details, link: linkTo(kept.name) };
  }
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

function announceInstalled(answer) {
  const { name, set = name, version } = answer;
  const outcome = answered(words.didInstall(name, version), answer);
  announce(`installed:${name}`, { ...outcome, link: linkTo(set) });
}

function linkTo(name) {
  return h("a", { href: route("plugins", name) }, words.open);
}
