// The runtime's transcript, sorted into chats. An entry is a message, or some other action.

import { request } from "../lib/api.js";
import { follow, overview, watchWithSignal } from "../lib/overview.js";

// As many as the runtime keeps lines.
const KEPT_ENTRIES = 5000;

const chats = new Map();
const byMessageId = new Map();
const byRequestId = new Map();
const oldestFirst = [];

/** Has a `change` event after each batch of lines. */
export const transcript = new EventTarget();

export function chatOf(kind, id) {
  const key = `${kind}:${id}`;
  if (!chats.has(key)) chats.set(key, { key, kind, id: String(id), entries: [], unread: 0 });
  return chats.get(key);
}

export function allChats() {
  return [...chats.values()];
}

export function messageWithId(id) {
  return byMessageId.get(String(id));
}

/** The user's message that an entry is, or answers. It gets `steps` once it has been handled. */
export function questionOf(entry) {
  return byRequestId.get(entry.requestId);
}

export function followTranscript(signal) {
  watchWithSignal(
    signal,
    () => overview.chat?.started,
    (signal, started) => {
      for (const table of [chats, byMessageId, byRequestId]) table.clear();
      oldestFirst.length = 0;
      if (started) followLines(signal);
    },
  );
}

function followLines(signal) {
  let after = 0;
  let isBacklog = true;
  follow(
    signal,
    () => overview.said,
    async () => {
      const { lines } = await request("GET", "chat/messages", { query: { after }, signal });
      after = lines.at(-1)?.number ?? after;
      for (const line of lines) take(line, isBacklog);
      isBacklog = false;
      transcript.dispatchEvent(new Event("change"));
    },
  );
}

function take(line, isRead) {
  if (line.kind === "trace") {
    const question = byRequestId.get(line.request_id);
    if (question) question.steps = line.steps;
    return;
  }
  const entry = {
    number: line.number,
    time: new Date(line.time * 1000),
    requestId: line.request_id,
    ...(line.kind === "message" ? fromUser(line) : fromBot(line)),
  };
  entry.chat.entries.push(entry);
  if (!isRead) entry.chat.unread++;
  byMessageId.set(entry.id, entry);
  if (line.kind === "message") byRequestId.set(entry.requestId, entry);
  else if (questionOf(entry) && !/^(get|can)_/.test(line.action))
    questionOf(entry).isAnswered = true;
  oldestFirst.push(entry);
  if (oldestFirst.length > KEPT_ENTRIES) forget(oldestFirst.shift());
}

function forget(entry) {
  entry.chat.entries.shift();
  byMessageId.delete(entry.id);
  if (entry.sender) byRequestId.delete(entry.requestId);
}

function fromUser({ event }) {
  const chat = event.group_id ? chatOf("group", event.group_id) : chatOf("user", event.user_id);
  return { chat, id: String(event.message_id), sender: event.sender, segments: event.message };
}

function fromBot(line) {
  const { action, params } = line;
  const id = String(overview.chat.first_id + line.number);
  return { chat: addressee(line), id, action, params, segments: segmentsOf(action, params) };
}

function addressee({ action, params, request_id: requestId }) {
  const isPrivate = action.includes("private") || params.message_type === "private";
  if (params.group_id && !isPrivate) return chatOf("group", params.group_id);
  if (params.user_id) return chatOf("user", params.user_id);
  const cause = messageWithId(params.message_id) ?? byRequestId.get(requestId);
  return cause?.chat ?? chatOf("user", overview.chat.bot_id);
}

/** Null for an action that sends no message, such as a ban. */
function segmentsOf(action, params) {
  if (/^upload_\w+_file$/.test(action)) return [{ type: "file", data: params }];
  const message = params.messages ?? params.message;
  if (!action.startsWith("send_") || !Array.isArray(message)) return null;
  if (action.includes("forward")) return [{ type: "forward", data: { content: message } }];
  return segmentsIn(message);
}

/** Without whatever is not a segment. */
export function segmentsIn(content) {
  const isSegment = (item) => typeof item?.type === "string" && item.data;
  return Array.isArray(content) ? content.filter(isSegment) : [];
}
