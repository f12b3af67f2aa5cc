// The one way to do an action: it shows that it is under way, cannot be sent twice, and then
// says what the runtime answered. `key` names the action, whichever button stands for it.

import { words } from "../words/index.js";
import { ApiError } from "./api.js";
import { announce } from "./dialogs.js";
import { form, h } from "./dom.js";

/** @typedef {import("./dialogs.js").Outcome} Outcome */
/** @typedef {() => Promise<Outcome | void>} Work */

const underWay = new Set();

/**
 * Announces the outcome that `work` gives, if any, or the failure that it throws.
 * @param {string} key
 * @param {Work} work
 */
export async function act(key, work) {
  if (underWay.has(key)) return;
  setUnderWay(key, true);
  try {
    announce(key, null);
    announce(key, (await work()) || null);
  } catch (error) {
    announce(key, failure(error));
  } finally {
    setUnderWay(key, false);
  }
}

/** A button is never disabled, which would lose the focus. */
function setUnderWay(key, isUnderWay) {
  if (isUnderWay) underWay.add(key);
  else underWay.delete(key);
  for (const control of document.querySelectorAll(`[data-action="${CSS.escape(key)}"]`)) {
    standFor(key, control);
  }
}

/** Makes a control look busy while the action is under way, even one that is drawn meanwhile. */
export function standFor(key, control) {
  Object.assign(control.dataset, { key, action: key });
  if (underWay.has(key)) control.setAttribute("aria-busy", "true");
  else control.removeAttribute("aria-busy");
  return control;
}

/** @type {(selector: string, key: string, work: Work, ...label: any[]) => any} */
export function actionButton(selector, key, work, ...label) {
  return standFor(key, h(selector, { type: "button", onclick: () => act(key, work) }, label));
}

/** @type {(selector: string, key: string, work: Work, ...children: any[]) => any} */
export function actionForm(selector, key, work, ...children) {
  const element = form(selector, () => act(key, work), ...children);
  standFor(key, element.querySelector("button:not([type=button])"));
  return element;
}

/**
 * `title`, as a warning if the answer has warnings, or leaves its plugin other than `wanted`.
 * @returns {Outcome}
 */
export function answered(title, answer, wanted = "running") {
  const { state = wanted, reason, hint, waiting_for: lacking, warnings = [] } = answer;
  const why = lacking?.length ? [words.waitsFor(lacking.join(", "))] : [reason, hint];
  const remarks = [...(state === wanted ? [] : why), ...warnings].filter(Boolean);
  return {
    tone: state === wanted && !remarks.length ? "good" : "warning",
    title: state === wanted ? title : words.butItIs(title, state),
    details: remarks.join("\n"),
  };
}

/** @returns {Outcome} */
export function failure(error, title = words.failed) {
  if (!(error instanceof ApiError)) reportError(error);
  if (error.status !== 0) return { tone: "bad", title, details: error.message };
  return { tone: "warning", title: words.outcomeUnknown, details: words.outcomeUnknownHint };
}
