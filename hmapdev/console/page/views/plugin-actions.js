// What can be done to an installed plugin.

import { actionButton, answered } from "../lib/action.js";
import { pluginPath, request } from "../lib/api.js";
import { confirm } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { tick } from "../lib/fields.js";
import { icon } from "../lib/icons.js";
import { refresh } from "../lib/live.js";
import { overview } from "../lib/overview.js";
import { notice } from "../lib/widgets.js";
import { words } from "../words/index.js";

export function pluginActions({ name, state, previous_version: previous }) {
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
  const withData = tick(words.withData);
  const content = [h("p", words.rollBackHint(previous)), withData.element];
  if (!(await confirm(words.rollBackQuestion(name), words.rollBack, content))) return;
  const answer = await post(name, "rollback", { with_data: withData.input.checked });
  return answered(words.rolledBack(name, answer.version), answer);
}

async function remove(name) {
  const content = [h("p", words.removeHint), dependents(name)];
  if (!(await confirm(words.removeQuestion(name), words.remove, content))) return;
  return answered(words.removed(name), await request("DELETE", pluginPath(name)).finally(refresh));
}

function dependents(name) {
  const others = overview.plugins.filter(({ requires = {} }) => Object.hasOwn(requires, name));
  const names = others.map((plugin) => plugin.name).join(", ");
  return names && notice("warning", words.requiredBy(names));
}

/** The plugins that were built into this one, as NoneBot's are. A change builds it again. */
export function memberRows(set, source) {
  const members = Object.entries(source?.members ?? {}).filter(([name]) => name !== set);
  return members.map(([name, { version }]) => {
    const change = (path, question, label, done) => {
      async function work() {
        if (!(await confirm(question, label, h("p", words.memberHint(set))))) return;
        const [answer] = await request("POST", path, { body: { names: [name] } }).finally(refresh);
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
