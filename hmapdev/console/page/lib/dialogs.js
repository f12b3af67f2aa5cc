// What appears above the page.

import { words } from "../words/index.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { iconButton } from "./widgets.js";

const TOAST_MILLISECONDS = 3000;

export const toasts = h("div.toasts", { role: "status" });

export function toast(text) {
  const element = h("div.toast", icon("good"), text);
  toasts.replaceChildren(element);
  setTimeout(() => element.remove(), TOAST_MILLISECONDS);
}

function openDialog(title, ...children) {
  const close = iconButton("close", words.close, () => dialog.close());
  const dialog = h("dialog", { "aria-label": title }, h("header", h("h2", title), close), children);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function showDialog(title, ...content) {
  const dialog = openDialog(title, h("div.dialog-body", content));
  // Only the backdrop counts as the dialog itself.
  dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
}

export function showFailure(error) {
  showDialog(words.failed, h("pre.value", { role: "alert" }, error.message));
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
