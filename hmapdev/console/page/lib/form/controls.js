// The controls for single values. Each takes a `Place`, and gives its `input` and `read`, which
// gives undefined while it is empty.

import { words } from "../../words/index.js";
import { h, isPlainEnter } from "../dom.js";
import { toJson, toNumber, toText } from "./reading.js";

const TALLEST_ROWS = 12;

export function text(place) {
  const { multiline } = place.schema;
  const input = box(place, String(place.value ?? ""), multiline);
  return { input, read: () => (multiline ? input.value : toText(input.value)) || undefined };
}

export function number(place) {
  const input = box(place, String(place.value ?? ""), false, words.kinds[place.schema.type]);
  return { input, read: () => (input.value.trim() ? toNumber(input.value) : undefined) };
}

export function json(place) {
  const { value = null, schema } = place;
  const shown = value === null ? "" : JSON.stringify(value, null, 2);
  const input = box(place, shown, Boolean(schema.type), words.kinds[schema.type ? "json" : "any"]);
  return { input, read: () => (input.value.trim() ? toJson(input.value, schema.type) : undefined) };
}

export function flag(place) {
  // A switch could not be left out.
  if (place.mayBeLeftOut) return choice({ ...place, schema: { enum: [true, false] } });
  const input = checkbox(place.cell("flag", place.value === true));
  input.setAttribute("role", "switch");
  return { input, read: () => input.checked };
}

export function choice({ schema, value, cell }) {
  const labels = schema.enum.map((each) => JSON.stringify(each));
  const initial = labels[schema.enum.findIndex((each) => String(each) === String(value))] ?? "";
  const chosen = cell("choice", initial);
  const options = schema.enum.map((each, n) => new Option(String(each), labels[n]));
  const input = h("select", !initial && new Option(words.notSet, ""), options);
  return {
    input: bound(input, "value", chosen),
    read: () => schema.enum[labels.indexOf(input.value)],
  };
}

export function checkbox(cell) {
  return bound(h("input", { type: "checkbox" }), "checked", cell);
}

/** Always a `textarea`, since an `input` drops the line breaks of what is pasted. */
export function box({ cell, secret, placeholder }, initial, multiline, hint = "") {
  const input = h("textarea", { spellcheck: false, autocapitalize: "off", autocomplete: "off" });
  input.placeholder = placeholder ?? hint;
  input.classList.toggle("code", Boolean(multiline));
  input.classList.toggle("secret", Boolean(secret));
  const fit = () => {
    input.rows = Math.min(
      Math.max(input.value.split("\n").length, multiline ? 3 : 1),
      TALLEST_ROWS,
    );
  };
  bound(input, "value", cell("text", initial));
  fit();
  input.addEventListener("input", fit);
  input.addEventListener("keydown", (event) => {
    if (multiline || input.value.includes("\n") || !isPlainEnter(event)) return;
    event.preventDefault();
    input.form.requestSubmit();
  });
  return input;
}

function bound(input, property, cell) {
  input[property] = cell.get();
  input.dataset.key = cell.key;
  input.addEventListener("input", () => cell.set(input[property]));
  return input;
}
