// Who is speaking, and with what rights.

import { fill, h } from "../lib/dom.js";
import { words } from "../words/index.js";
import {
  changeUser,
  chooseGroupSpeaker,
  groupSpeaker,
  numberOf,
  userNumbered,
  users,
} from "./people.js";

export function speakerControls(chat) {
  const element = h("div.speaker");
  const isGroup = chat.kind === "group";
  let user = isGroup ? groupSpeaker() : userNumbered(numberOf(chat.id));

  function choose(number) {
    chooseGroupSpeaker(Number(number));
    user = groupSpeaker();
    show();
  }

  function show() {
    const names = users().map(({ number, name }) => [number, name]);
    const roles = Object.entries(words.roles);
    const onchange = (event) => changeUser(user, { admin: event.target.checked });
    fill(
      element,
      h("span", words.speakAs),
      isGroup ? select(words.speakAs, names, user.number, choose) : h("b", user.name),
      isGroup && select(words.role, roles, user.role, (role) => changeUser(user, { role })),
      h("label", h("input", { type: "checkbox", checked: user.admin, onchange }), words.botAdmin),
    );
  }

  show();
  return { element, current: () => user };
}

function select(label, pairs, chosen, pick) {
  const options = pairs.map(([value, text]) => new Option(text, value, false, value === chosen));
  const onchange = (event) => pick(event.target.value);
  return h("select", { "aria-label": label, "data-key": label, onchange }, options);
}
