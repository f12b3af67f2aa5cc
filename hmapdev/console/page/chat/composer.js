// Where a message is written: text with mentions, pictures and a quote.

import { failure } from "../lib/action.js";
import { request } from "../lib/api.js";
import { announce } from "../lib/dialogs.js";
import { fill, form, h, isPlainEnter } from "../lib/dom.js";
import { draft, drafted, keepDraft } from "../lib/drafts.js";
import { icon } from "../lib/icons.js";
import { overview } from "../lib/overview.js";
import { iconButton } from "../lib/widgets.js";
import { words } from "../words/index.js";
import { mentionable, withMentions } from "./mentions.js";
import { numberOf } from "./people.js";
import { quotation } from "./segments.js";
import { speakerControls } from "./speaker.js";
import { messageWithId } from "./transcript.js";

// In base64, more than this would be over the runtime's limit on a request.
const MAX_PICTURE_MIB = 20;

// Tells the composer in the page that its draft has been changed, perhaps by an earlier one.
const drafts = new EventTarget();

function draftOf({ key }) {
  const { pictures, quoted } = draft(`attached:${key}`, { pictures: [], quoted: null });
  // After a restart, the id of a quoted message is another's.
  const isThere = quoted && messageWithId(quoted.id) === quoted;
  return { text: draft(`message:${key}`, ""), pictures, quoted: isThere ? quoted : null };
}

function changeDraft(chat, changes) {
  const { text, ...attached } = { ...draftOf(chat), ...changes };
  keepDraft(`message:${chat.key}`, text);
  // Only until a reload: the pictures are too large for the browser's storage.
  keepDraft(`attached:${chat.key}`, attached, { secret: true });
  drafts.dispatchEvent(new Event(chat.key));
}

export function composer(signal, chat, onSend) {
  const speaker = speakerControls(chat);
  const extras = h("div.extras");
  const choices = h("div.chips");
  const picker = h("input", { type: "file", accept: "image/*", multiple: true, hidden: true });
  const input = h("textarea", {
    rows: 1,
    placeholder: chat.kind === "group" ? words.writeInGroup : words.write,
    "aria-label": words.message,
  });

  function show() {
    const current = draftOf(chat);
    if (input.value !== current.text) input.value = current.text;
    fill(choices);
    fill(extras, draftExtras(current, edit));
  }

  function edit(changes) {
    changeDraft(chat, changes);
    input.focus();
  }

  async function send() {
    const sent = draftOf(chat);
    if (!sent.text.trim() && !sent.pictures.length) return;
    const { number: user, name: nickname, role, admin } = speaker.current();
    const group = chat.kind === "group" ? numberOf(chat.id) : null;
    const body = { message: segmentsOf(sent), user, nickname, role, admin, group };
    edit({ text: "", pictures: [], quoted: null });
    onSend();
    try {
      await request("POST", "chat/messages", { body });
    } catch (error) {
      const since = draftOf(chat);
      const text = [sent.text, since.text].filter(Boolean).join("\n");
      const pictures = [...sent.pictures, ...since.pictures];
      changeDraft(chat, { text, pictures, quoted: since.quoted ?? sent.quoted });
      announce("send", failure(error));
    }
  }

  async function attach(files) {
    const chosen = [...files].filter((file) => file.type.startsWith("image/"));
    const urls = await Promise.all(chosen.map(dataUrl));
    const pictures = [...draftOf(chat).pictures, ...urls];
    const bytes = pictures.reduce((total, url) => total + url.length * 0.75, 0);
    picker.value = "";
    if (bytes <= MAX_PICTURE_MIB << 20) edit({ pictures });
    else announce("send", { tone: "bad", title: words.picturesTooLarge(MAX_PICTURE_MIB) });
  }

  function insert(text) {
    input.setRangeText(text, input.selectionStart, input.selectionEnd, "end");
    edit({ text: input.value });
  }

  function offer(texts) {
    const chips = texts.map((text) =>
      h("button.chip", { type: "button", onclick: () => insert(`${text} `) }, text),
    );
    fill(choices, !choices.firstChild && (chips.length ? chips : h("small", words.noCommands)));
    choices.querySelector("button")?.focus();
  }

  drafted(`message:${chat.key}`, input);
  drafts.addEventListener(chat.key, show, { signal });
  input.addEventListener("paste", (event) => attach(event.clipboardData.files));
  input.addEventListener("keydown", (event) => {
    if (!isPlainEnter(event)) return;
    event.preventDefault();
    send();
  });
  choices.addEventListener("keydown", (event) => event.key === "Escape" && edit({}));
  picker.addEventListener("change", () => attach(picker.files));

  const tools = h(
    "div.composer-tools",
    iconButton("command", words.commands, () =>
      offer(overview.chat.commands.map((each) => each.text)),
    ),
    iconButton("mention", words.mention, () => offer([...mentionable().keys()])),
    iconButton("picture", words.addPicture, () => picker.click()),
    h("button.primary", icon("send"), words.send),
  );
  const box = h("div.composer-box", extras, input, choices, tools, picker);
  const element = form("form.composer", send, speaker.element, box);
  show();
  return { element, attach, insert, quote: (entry) => edit({ quoted: entry }) };
}

function draftExtras({ quoted, pictures }, edit) {
  const thumbnails = pictures.map((src, n) => {
    const remove = () => edit({ pictures: pictures.toSpliced(n, 1) });
    return h(
      "div.thumbnail",
      h("img", { src, alt: words.picture }),
      iconButton("close", words.remove, remove),
    );
  });
  const unquote = iconButton("close", words.remove, () => edit({ quoted: null }));
  return [quoted && h("div.quoting", quotation(quoted), unquote), thumbnails];
}

function segmentsOf({ text, pictures, quoted }) {
  const image = (url) => ({ type: "image", data: { file: `base64://${url.split(",")[1]}` } });
  const quote = quoted ? [{ type: "reply", data: { id: quoted.id } }] : [];
  return [...quote, ...withMentions(text), ...pictures.map(image)];
}

function dataUrl(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}
