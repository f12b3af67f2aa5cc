// Pictures, voice, video and files in a message.

import { showDialog } from "./dialogs.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { recall, remember } from "./storage.js";
import { words } from "../words/index.js";

const INLINE = "base64://";
const STICKER = 1;

export function picture(data) {
  return media(data, "image/png", "picture", (src, onerror) => {
    const onclick = () => showDialog(words.picture, h("img.enlarged", { src, alt: words.picture }));
    const selector = data.sub_type === STICKER ? "button.picture.sticker" : "button.picture";
    return h(selector, { onclick }, h("img", { src, alt: words.picture, onerror }));
  });
}

export function voice(data) {
  return media(data, "audio/wav", "voice", (src, onerror) =>
    h("audio", { src, controls: true, "aria-label": words.voice, onerror }),
  );
}

export function video(data) {
  return media(data, "video/mp4", "file", (src, onerror) =>
    h("video", { src, controls: true, "aria-label": words.video, onerror }),
  );
}

export function file(data) {
  return attachment(data, "file", String(data.name ?? words.file));
}

/** A browser goes by the content, so `type` only has to be of the right kind. */
function media(data, type, iconName, player) {
  const holder = h("span.media");
  const content = inlineContent(data);
  const url = webAddress(data);
  const giveUp = () => holder.replaceChildren(attachment(data, iconName, words.cannotShow));
  const show = (src) => holder.replaceChildren(player(src, giveUp));

  if (content) show(`data:${type};base64,${content}`);
  else if (!url) giveUp();
  else if (recall("hosts", []).includes(url.host)) show(url.href);
  else {
    // Otherwise a plugin could have this browser call any address that it can reach.
    const onclick = () => {
      remember("hosts", [...recall("hosts", []), url.host]);
      show(url.href);
    };
    holder.append(h("button.attachment", { onclick }, icon(iconName), words.loadFrom(url.host)));
  }
  return holder;
}

function attachment(data, iconName, label) {
  const content = inlineContent(data);
  if (content) {
    const href = `data:application/octet-stream;base64,${content}`;
    const link = { href, download: String(data.name ?? iconName) };
    return h("a.attachment", link, icon(iconName), h("span", label, h("small", words.download)));
  }
  return h("span.attachment", icon(iconName), h("span", label, h("small", source(data))));
}

function source(data) {
  return String(data.file ?? data.url ?? "");
}

function inlineContent(data) {
  const text = source(data);
  if (text.startsWith(INLINE)) return text.slice(INLINE.length);
  return text.startsWith("data:") ? text.slice(text.indexOf(",") + 1) : "";
}

function webAddress(data) {
  const found = [data.file, data.url].find((text) => /^https?:/i.test(text) && URL.canParse(text));
  return found && new URL(found);
}
