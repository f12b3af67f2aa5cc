// Where a message is written: text with mentions, pictures and a quote.

import { failure } from "../lib/action.js";
import { request } from "../lib/api.js";
import { announce } from "../lib/dialogs.js";
import { fill, form, h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { overview } from "../lib/overview.js";
import { iconButton } from "../lib/widgets.js";
import { words } from "../words/index.js";
import { mentionable, withMentions } from "./mentions.js";
import { numberOf } from "./people.js";
import { quotation } from "./segments.js";
import { speakerControls } from "./speaker.js";

// A draft outlasts a look at another view, and a restart of the runtime.
const drafts = new Map();

export function composer(chat, onSend) {
  if (!drafts.has(chat.key)) drafts.set(chat.key, { text: "", pictures: [], quoted: null });
  const draft = drafts.get(chat.key);
  const speaker = speakerControls(chat);
  const extras = h("div.extras");
  const choices = h("div.chips");
  const picker = h("input", { type: "file", accept: "image/*", multiple: true, hidden: true });
  const input = h("textarea", {
    rows: 1,
    value: draft.text,
    placeholder: chat.kind === "group" ? words.writeInGroup : words.write,
    "aria-label": words.message,
  });

  function change(changes) {
    Object.assign(draft, changes);
    if (input.value !== draft.text) input.value = draft.text;
    fill(choices);
    fill(extras, draftExtras(draft, edit));
  }

  function edit(changes) {
    change(changes);
    input.focus();
  }

  async function send() {
    const sent = { ...draft };
    if (!sent.text.trim() && !sent.pictures.length) return;
    const { number: user, name: nickname, role, admin } = speaker.current();
    const group = chat.kind === "group" ? numberOf(chat.id) : null;
    const body = { message: segmentsOf(sent), user, nickname, role, admin, group };
    edit({ text: "", pictures: [], quoted: null });
    onSend();
    try {
      await request("POST", "chat/messages", { body });
    } catch (error) {
      if (!draft.text && !draft.pictures.length) change(sent);
      announce("send", failure(error));
    }
  }

  async function attach(files) {
    const pictures = [...files].filter((file) => file.type.startsWith("image/"));
    const urls = await Promise.all(pictures.map(dataUrl));
    picker.value = "";
    edit({ pictures: [...draft.pictures, ...urls] });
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

  input.addEventListener("input", () => (draft.text = input.value));
  input.addEventListener("paste", (event) => attach(event.clipboardData.files));
  input.addEventListener("keydown", (event) => {
    // Enter also picks a word in a Chinese input method. Safari tells that only by the key code.
    const isComposing = event.isComposing || event.keyCode === 229;
    if (event.key !== "Enter" || event.shiftKey || isComposing) return;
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
  change({});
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
