// The owner's rules: where each plugin is on, who is heard, and how much.

import { act, actionButton, actionForm } from "../lib/action.js";
import { request } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { dropDraft, drafted } from "../lib/drafts.js";
import { field } from "../lib/fields.js";
import { readFields, schemaField } from "../lib/form/index.js";
import { icon } from "../lib/icons.js";
import { refresh } from "../lib/live.js";
import { route } from "../lib/navigation.js";
import { overview, watch } from "../lib/overview.js";
import { words } from "../words/index.js";
import { gridPanel } from "./grid.js";

const PANELS = new Map([
  ["groups", gridPanel],
  ["users", usersPanel],
  ["limits", limitsPanel],
]);

export function rulesView(signal, wanted) {
  const tab = PANELS.has(wanted) ? wanted : "groups";
  const tabs = [...PANELS.keys()].map((each) =>
    h("a", { href: route("rules", each), "aria-current": each === tab }, words.ruleTabs[each]),
  );
  const page = tab === "groups" ? "section.page.tall" : "section.page";
  return h(page, h("h1", words.rules), h("nav.subtabs", tabs), PANELS.get(tab)(signal));
}

function usersPanel(signal) {
  const blocked = h("div.blocked");
  const { element, input } = field({ label: words.blockedUsers, hint: words.blockedHint });
  drafted("block", input).required = true;

  async function block() {
    const users = input.value;
    await change("POST", "access/block", { users: [users], blocked: true });
    if (input.value === users) {
      input.value = "";
      dropDraft("block");
    }
    return { tone: "good", title: words.blocked(users) };
  }

  const select = () => overview.access.blocked_users.map(String).sort();
  watch(signal, select, (users) => fill(blocked, users.map(unblockButton)));
  const footer = h("footer", h("button.primary", words.block));
  return h(
    "div.rules",
    privateChats(signal),
    actionForm("form.card", "block", block, element, footer, blocked),
  );
}

function unblockButton(user) {
  async function unblock() {
    await change("POST", "access/block", { users: [user], blocked: false });
    return { tone: "good", title: words.unblocked(user) };
  }
  const button = actionButton("button", `unblock:${user}`, unblock, user, icon("close"));
  button.ariaLabel = button.title = words.unblock(user);
  return button;
}

function privateChats(signal) {
  const options = Object.entries(words.privateKinds).map(([kind, text]) => new Option(text, kind));
  const choice = h("select", { id: "private-chats" }, options);
  const select = () => overview.access.private;
  const show = () => (choice.value = select());

  async function save() {
    await change("PATCH", "access", { private: choice.value });
    return { tone: "good", title: words.saved };
  }

  choice.addEventListener("change", () => act("private", save).then(show));
  watch(signal, select, show);
  const label = h("label.field-about", { htmlFor: choice.id }, words.whoInPrivate);
  return h("div.card", h("div.field", label, choice));
}

function limitsPanel(signal) {
  const panel = h("div.rules");

  function draw() {
    const fields = Object.entries(overview.limits).map(([name, value]) => {
      const [label, hint] = words.limitKinds[name] ?? [name];
      const spec = { label, hint, value, placeholder: words.noLimit, schema: { type: "integer" } };
      return schemaField("limits", name, spec);
    });
    const rows = fields.map(({ element }) => element);
    const footer = h("footer", h("button.primary", words.save));
    const submit = () => save(fields.filter((each) => each.isChanged()));
    fill(panel, actionForm("form.card", "limits", submit, rows, footer));
  }

  async function save(edited) {
    const values = readFields(edited);
    if (!values) return;
    const discards = edited.map((each) => each.handOver());
    const limits = edited.map(({ name }) => [name, values[name] ?? null]);
    try {
      await change("PATCH", "limits", Object.fromEntries(limits));
    } catch (error) {
      const refused = edited.find(({ name }) => error.message.includes(`$.${name}`));
      if (!refused) throw error;
      refused.point(words.limitHint);
      return { tone: "bad", title: words.notSaved };
    }
    for (const discard of discards) discard();
    draw();
    return { tone: "good", title: words.saved };
  }

  watch(signal, () => overview.limits, draw);
  return panel;
}

function change(method, path, body) {
  return request(method, path, { body }).finally(refresh);
}
