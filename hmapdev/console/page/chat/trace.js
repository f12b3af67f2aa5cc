// Why a message was answered as it was: each step that was taken for it.

import { toolResult, valueBlock } from "../lib/content.js";
import { fill, h } from "../lib/dom.js";
import { duration } from "../lib/values.js";
import { badge, iconButton, notice } from "../lib/widgets.js";
import { words } from "../words/index.js";
import { quotation } from "./segments.js";
import { questionOf, transcript } from "./transcript.js";

export function totalSeconds(steps) {
  return Math.max(0, ...steps.map((step) => step.at + step.seconds));
}

export function tracePanel(signal) {
  const element = h("aside.trace", { hidden: true, tabIndex: -1, "aria-label": words.traceTitle });
  let opener = null;
  let awaited = null;

  function show(entry) {
    const question = questionOf(entry);
    awaited = question && !question.steps ? entry : null;
    const header = h("header", h("h2", words.traceTitle), iconButton("close", words.close, close));
    fill(element, header, h("div.trace-body", question ? account(question) : unasked(entry)));
  }

  function open(entry) {
    opener = document.activeElement;
    show(entry);
    element.hidden = false;
    element.focus();
  }

  function close() {
    element.hidden = true;
    opener?.focus();
  }

  element.addEventListener("keydown", (event) => event.key === "Escape" && close());
  const showIfHandled = () => awaited && questionOf(awaited)?.steps && show(awaited);
  transcript.addEventListener("change", showIfHandled, { signal });
  return { element, open };
}

function unasked({ requestId, action, params }) {
  return [notice("info", requestId ? words.traceGone : words.pushedHint), part(action, params)];
}

function account(question) {
  const asked = quotation(question);
  if (!question.steps) return [asked, notice("info", words.handling)];
  if (!question.steps.length) return [asked, notice("info", words.nobodyHandled)];
  const reasons = question.steps.filter(isReason);
  const steps = question.steps.filter((step) => !isReason(step));
  const total = totalSeconds(question.steps);
  const items = steps.map((step) => h("li", stepDetails(step, total)));
  const summary = h("p.hint", words.stepsTaken(steps.length, duration(total)));
  return [asked, reasons.map(reason), steps.length > 0 && [summary, h("ol.steps", items)]];
}

function isReason({ kind }) {
  return kind === "stop" || kind === "failure";
}

function reason({ cause, plugin, name, error }) {
  const title = [words.causes[cause] ?? words.error, plugin].filter(Boolean).join(" · ");
  const isOrdinary = cause === "unaddressed" || cause === "unmatched";
  return notice(error ? "bad" : isOrdinary ? "info" : "warning", title, error ?? name);
}

function stepDetails(step, total) {
  const hasFailed = Boolean(step.error) || step.success === false;
  const bar = h("i");
  bar.style.marginLeft = `${(98 * step.at) / total}%`;
  bar.style.width = `${2 + (98 * step.seconds) / total}%`;
  const parts = [step.plugin, step.name ?? step.answer?.model, step.declined && words.declined];
  const name = parts.filter(Boolean).join(" · ");
  const summary = h(
    "summary",
    badge(hasFailed ? "bad" : step.kind, words.stepKinds[step.kind] ?? step.kind),
    h("span.step-name", { title: name }, name),
    h("small", duration(step.seconds)),
    h("span.waterfall", bar),
  );
  return h(
    "details",
    { open: step.kind === "tool" || (hasFailed && step.kind === "model") },
    summary,
    h("p.hint", words.beganAt(duration(step.at))),
    part(words.error, step.error),
    part(words.arguments, step.arguments),
    part(words.result, step.result, toolResult),
    part(words.modelAnswer, step.answer?.text || step.answer?.response),
    part(words.reasoning, step.answer?.reasoning || undefined),
    part(words.modelRequest, step.request),
  );
}

function part(title, value, show = valueBlock) {
  return value !== undefined && [h("h3", title), show(value)];
}
