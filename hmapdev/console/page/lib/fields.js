// A labelled form control for a value of some type. Settings and tools' arguments share it.
// Whether a value is allowed is for the runtime to say: this only turns text into the type.

import { words } from "../words/index.js";
import { h } from "./dom.js";
import { jsonOrText, parseJson } from "./json.js";

let count = 0;

/**
 * Takes `label`, `kind`, `value`, `hint`, `aside`, `options`, `placeholder`, `required`, `secret`.
 * `read` gives undefined for an empty control, and throws if its JSON is broken.
 */
export function field(spec) {
  const id = `field-${++count}`;
  const { input, read } = controlFor(spec);
  const problem = h("p.problem", { id: `${id}-problem`, role: "alert" });
  const label = h("label", { htmlFor: id }, spec.label);
  const mark = spec.required && h("span.required", words.required);
  const hint = spec.hint && h("p.hint", { id: `${id}-hint` }, spec.hint);
  input.id = id;
  input.setAttribute("aria-describedby", `${id}-hint ${id}-problem`);
  input.setAttribute("aria-required", Boolean(spec.required));
  if (spec.placeholder) input.setAttribute("placeholder", spec.placeholder);

  const state = () => (input.type === "checkbox" ? input.checked : input.value);
  const initial = state();
  const setProblem = (text) => {
    problem.textContent = text;
    input.setAttribute("aria-invalid", Boolean(text));
  };
  input.addEventListener("input", () => setProblem(""));
  const about = h("div.field-about", h("div", label, mark), hint);
  const element = h("div.field", about, h("div.field-control", input, problem, spec.aside));
  return { element, input, read, setProblem, isChanged: () => state() !== initial };
}

/** Takes `[key, field]` pairs and gives `[key, value]` ones, or null if a field cannot be read. */
export function readFields(fields) {
  const values = [];
  for (const [key, { read, setProblem, input }] of fields) {
    try {
      values.push([key, read()]);
    } catch {
      setProblem(words.notJson);
      input.focus();
      return null;
    }
  }
  return values;
}

function controlFor({ kind, value, options, secret }) {
  // A password box would drop the line breaks of a long secret.
  if (secret && kind !== "text")
    return typed(h("input", { type: "password", autocomplete: "new-password" }), String);
  if (options?.length && kind !== "list") return choice(options, value);
  if (kind === "bool") return toggle(value);
  if (kind === "int" || kind === "float") return typed(line(value), toNumber);
  if (kind === "list") return typed(area(value?.join("\n")), toLines);
  if (kind === "json") return typed(area(toJson(value)), parseJson);
  const isLong = kind === "text" || String(value).includes("\n");
  return typed(isLong ? area(value) : line(value), String);
}

function line(value) {
  return h("input", { value: value ?? "", autocomplete: "off", spellcheck: false });
}

function area(value) {
  return h("textarea.code", { value: value ?? "", rows: 3, spellcheck: false });
}

function typed(input, convert) {
  return { input, read: () => (input.value === "" ? undefined : convert(input.value)) };
}

function toggle(value) {
  const input = h("input", { type: "checkbox", role: "switch", checked: value === true });
  return { input, read: () => input.checked };
}

function choice(options, value) {
  const chosen = options.findIndex((option) => String(option) === String(value));
  const items = options.map((option, n) => new Option(option, n, false, n === chosen));
  const input = h("select", chosen < 0 && new Option(words.notSet, ""), items);
  return { input, read: () => options[input.value] };
}

/** What is no number stays text, for the runtime to refuse. */
function toNumber(text) {
  const number = text.trim() ? Number(text) : NaN;
  return Math.abs(number) <= Number.MAX_SAFE_INTEGER ? number : jsonOrText(text);
}

function toLines(text) {
  return text.split("\n").filter((item) => item.trim());
}

function toJson(value) {
  return value === undefined || value === null ? "" : JSON.stringify(value, null, 2);
}
