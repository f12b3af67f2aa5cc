// What appears above the page.

import { words } from "../words/index.js";
import { h } from "./dom.js";
import { iconButton, notice } from "./widgets.js";

const TOAST_MILLISECONDS = 4000;

/** @typedef {{tone: string, title: string, details?: string, link?: Element}} Outcome */

// Both are seen however far the page is scrolled. What stays has its own room, and covers nothing.
const fading = h("div.toasts.fading");
const staying = h("div.toasts.staying");
export const toasts = [fading, staying];
const toastsByKey = new Map();

/**
 * Takes the place of the last outcome with this key. Warnings and failures stay until closed.
 * @param {string} key
 * @param {Outcome | null} outcome
 */
export function announce(key, outcome) {
  toastsByKey.get(key)?.remove();
  toastsByKey.delete(key);
  if (!outcome) return;
  const element = notice(outcome.tone, outcome.title, outcome.details);
  const close = () => toastsByKey.get(key) === element && announce(key, null);
  element.append(outcome.link ?? "", iconButton("close", words.close, close));
  outcome.link?.addEventListener("click", close);
  toastsByKey.set(key, element);
  const fades = ["good", "info"].includes(outcome.tone);
  (fades ? fading : staying).prepend(element);
  if (fades) setTimeout(close, TOAST_MILLISECONDS * (outcome.link ? 3 : 1));
}

function openDialog(title, ...children) {
  const close = iconButton("close", words.close, () => dialog.close());
  const dialog = h("dialog", { "aria-label": title }, h("header", h("h2", title), close), children);
  dialog.addEventListener("close", () => dialog.remove());
  addEventListener("hashchange", () => dialog.close(), { once: true });
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function showDialog(title, ...content) {
  const dialog = openDialog(title, h("div.dialog-body", content));
  // Only the backdrop counts as the dialog itself.
  dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
}

/** Resolves to whether the user chose `action`. */
export function confirm(title, action, ...content) {
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, words.cancel);
  const buttons = h("footer", cancel, h("button.primary", { value: "yes" }, action));
  const dialog = openDialog(title, h("form.dialog-body", { method: "dialog" }, content, buttons));
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"));
  });
}
