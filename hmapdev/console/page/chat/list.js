// The list of chats: those of our own users and groups, and any other that has a message.

import { confirm } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { field } from "../lib/fields.js";
import { listRow, route } from "../lib/navigation.js";
import { avatar, iconAvatar, iconButton } from "../lib/widgets.js";
import { words } from "../words/index.js";
import { mentionable } from "./mentions.js";
import { addGroup, addUser, chatTitle, groups, simulatedId, users } from "./people.js";
import { gist } from "./segments.js";
import { allChats, chatOf, transcript } from "./transcript.js";

export function chatList(signal, open) {
  const element = h("nav.list", { "aria-label": words.chats });

  function section(kind, numbers, title, addButton) {
    const ours = numbers.map((number) => chatOf(kind, simulatedId(number)));
    const others = allChats().filter((chat) => chat.kind === kind && chat.entries.length);
    addButton.dataset.key = kind;
    const rows = [...new Set([...ours, ...others])].map((chat) => chatRow(chat, chat === open));
    return [h("h2", title, addButton), rows];
  }

  function show() {
    open.unread = 0;
    const userNumbers = users().map((user) => user.number);
    fill(
      element,
      section(
        "user",
        userNumbers,
        words.privateChats,
        iconButton("add", words.addUser, askForUser),
      ),
      section(
        "group",
        groups(),
        words.groups,
        iconButton("add", words.addGroup, () => go("group", addGroup())),
      ),
    );
  }

  transcript.addEventListener("change", show, { signal });
  addEventListener("storage", show, { signal });
  show();
  return element;
}

export function chatPicture(chat) {
  return chat.kind === "group" ? iconAvatar("group") : avatar(chatTitle(chat));
}

function chatRow(chat, current) {
  const last = chat.entries.at(-1);
  return listRow({
    href: route("chat", chat.kind, chat.id),
    current,
    picture: chatPicture(chat),
    title: chatTitle(chat),
    subtitle: last && (last.segments ? gist(last.segments) : last.action),
    end: chat.unread > 0 && h("span.unread", { title: words.unread }, String(chat.unread)),
  });
}

async function askForUser() {
  const { element, input } = field({ label: words.nickname });
  Object.assign(input, { required: true, autofocus: true, maxLength: 24, pattern: ".*\\S.*" });
  input.addEventListener("input", () => {
    input.setCustomValidity(mentionable().has(`@${input.value.trim()}`) ? words.nameTaken : "");
  });
  if (await confirm(words.addUser, words.add, element))
    go("user", addUser(input.value.trim()).number);
}

function go(kind, number) {
  location.hash = route("chat", kind, simulatedId(number));
}
