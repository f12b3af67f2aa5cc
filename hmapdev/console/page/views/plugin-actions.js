// What can be done to an installed plugin.

import { actionButton, answered } from "../lib/action.js";
import { pluginPath, request } from "../lib/api.js";
import { confirm } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { tick } from "../lib/fields.js";
import { icon } from "../lib/icons.js";
import { refresh } from "../lib/live.js";
import { overview, pluginNamed } from "../lib/overview.js";
import { notice } from "../lib/widgets.js";
import { words } from "../words/index.js";

/** A NoneBot plugin that runs apart is a set of one, whose own version only counts its changes. */
export function versionOf({ name, version, source }) {
  return source?.members[name]?.version ?? version;
}

export function pluginActions(plugin) {
  const { name, state, previous_version: version, previous_source: source } = plugin;
  const previous = versionOf({ name, version, source });
  const isOff = ["disabled", "stopped"].includes(state);
  const button = (iconName, label, work) =>
    actionButton(
      "button",
      `${iconName}:${name}`,
      () => work(name, previous),
      icon(iconName),
      label,
    );
  return h(
    "div.actions",
    !isOff && button("restart", words.restart, restart),
    isOff ? button("power", words.enable, enable) : button("power", words.disable, disable),
    previous && button("undo", words.rollBackTo(previous), rollBack),
    button("remove", words.remove, remove),
  );
}

function post(name, action, query = undefined) {
  return request("POST", `${pluginPath(name)}/${action}`, { query }).finally(refresh);
}

async function restart(name) {
  return answered(words.restarted(name), (await post(name, "restart")).runtime);
}

async function enable(name) {
  return answered(words.enabled(name), await post(name, "enable"));
}

async function disable(name) {
  const warning = dependents(name);
  if (warning && !(await confirm(words.disableQuestion(name), words.disable, warning))) return;
  return answered(words.didDisable(name), await post(name, "disable"), "disabled");
}

async function rollBack(name, previous) {
  const changes = memberChanges(name, pluginNamed(name).previous_source);
  const withData = tick(words.withData);
  const content = [h("p", words.rollBackHint(previous)), changes, withData.element];
  if (!(await confirm(words.rollBackQuestion(name), words.rollBack, content))) return;
  const answer = await post(name, "rollback", { with_data: withData.input.checked });
  const version = versionOf({ ...pluginNamed(name), version: answer.version });
  return answered(words.rolledBack(name, version), answer);
}

async function remove(name) {
  const content = [h("p", words.removeHint), memberChanges(name, null), dependents(name)];
  if (!(await confirm(words.removeQuestion(name), words.remove, content))) return;
  return answered(words.removed(name), await request("DELETE", pluginPath(name)).finally(refresh));
}

function dependents(name) {
  const others = overview.plugins.filter(({ requires = {} }) => Object.hasOwn(requires, name));
  const names = others.map((plugin) => plugin.name).join(", ");
  return names && notice("warning", words.requiredBy(names));
}

/** What becomes of a set's members if it is replaced by one built from `source`. */
function memberChanges(set, source) {
  const sides = [pluginNamed(set).source, source].map((each) => each?.members ?? {});
  const lines = Object.keys({ ...sides[0], ...sides[1] }).flatMap((name) => {
    const [now, then] = sides.map((members) => members[name]?.version ?? words.absent);
    return name === set || now === then ? [] : `${name}: ${now} → ${then}`;
  });
  return lines.length > 0 && h("pre.value", lines.join("\n"));
}

/** The plugins that were built into this one, as NoneBot's are. A change builds it again. */
export function memberRows(set, source) {
  const members = Object.entries(source?.members ?? {}).filter(([name]) => name !== set);
  return members.map(([name, { version }]) => {
    const change = (path, question, label, done) => {
      async function work() {
        const post = (terms) => request("POST", path, { body: { names: [name], ...terms } });
        const [plan] = await post({ dry_run: true });
        const effect = h("pre.value", `${name}: ${version} → ${plan.version || words.absent}`);
        if (!(await confirm(question, label, effect, h("p", words.memberHint(set))))) return;
        const [answer] = await post({}).finally(refresh);
        return answered(done(answer), answer);
      }
      return actionButton("button", `${path}:${name}`, work, label);
    };
    return h(
      "div.row",
      h("span.row-text", h("span.row-title", name), h("small", version)),
      change("rollback", words.rollBackQuestion(name), words.rollBack, (answer) =>
        words.rolledBack(name, answer.version),
      ),
      change("remove", words.removeQuestion(name), words.remove, () => words.removed(name)),
    );
  });
}
