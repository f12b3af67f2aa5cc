// The simulated users and groups. They are known by small numbers, to which the runtime adds
// `first_id`. A chat is named by its kind and the id that plugins see.

import { overview } from "../lib/overview.js";
import { recall, remember } from "../lib/storage.js";
import { words } from "../words/index.js";

const FIRST_USER = 10001;
// Random, so that users who are added in two browsers share no id, and so no session.
const ADDED_USERS = [100_000, 1_000_000_000];

/** Read each time, since another tab may have changed it. */
function cast() {
  return recall("cast", {
    users: words.someNames.map((name, n) => newUser(FIRST_USER + n, name)),
    groups: [1],
    speaker: FIRST_USER,
  });
}

function changeCast(changes) {
  remember("cast", { ...cast(), ...changes });
}

function newUser(number, name) {
  return { number, name, role: "member", admin: false };
}

export function users() {
  return cast().users;
}

export function groups() {
  return cast().groups;
}

export function addUser(name) {
  const [least, end] = ADDED_USERS;
  const user = newUser(least + Math.floor(Math.random() * (end - least)), name);
  changeCast({ users: [...users(), user] });
  return user;
}

export function addGroup() {
  const number = groups().length + 1;
  changeCast({ groups: [...groups(), number] });
  return number;
}

/** Who speaks in groups. */
export function groupSpeaker() {
  return userNumbered(cast().speaker);
}

export function chooseGroupSpeaker(number) {
  changeCast({ speaker: number });
}

export function changeUser(user, changes) {
  Object.assign(user, changes);
  changeCast({ users: users().map((each) => (each.number === user.number ? user : each)) });
}

/** One that another program spoke as is made up on the spot. */
export function userNumbered(number) {
  return users().find((user) => user.number === number) ?? newUser(number, `user${number}`);
}

export function simulatedId(number) {
  return String(overview.chat.first_id + number);
}

/** Null for the id of somebody real. */
export function numberOf(id) {
  const number = Number(id) - overview.chat.first_id;
  return number > 0 ? number : null;
}

export function botName() {
  return overview.chat.bot_name || words.bot;
}

export function nameOf(id) {
  if (id === "all") return words.everyone;
  if (Number(id) === overview.chat.bot_id) return botName();
  return numberOf(id) ? userNumbered(numberOf(id)).name : String(id);
}

export function chatTitle({ kind, id }) {
  return kind === "group" ? words.groupNamed(numberOf(id) ?? id) : nameOf(id);
}
