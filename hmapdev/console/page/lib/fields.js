// A control with its label, its hint and what is wrong with it.

import { words } from "../words/index.js";
import { h } from "./dom.js";

let count = 0;

/** `spec` has `label`, and perhaps `hint`, `required` and `aside`, which goes under the control. */
export function labelled(spec, input) {
  const id = `field-${++count}`;
  const problem = h("p.problem", { id: `${id}-problem`, role: "alert" });
  const label = h("label", { id: `${id}-label`, htmlFor: id }, spec.label);
  const mark = spec.required && h("span.required", words.required);
  const hint = spec.hint && h("p.hint", { id: `${id}-hint` }, String(spec.hint));
  input.id = id;
  input.setAttribute("aria-labelledby", label.id);
  input.setAttribute("aria-describedby", `${id}-hint ${id}-problem`);
  input.setAttribute("aria-required", Boolean(spec.required));

  const setProblem = (text) => {
    problem.textContent = text;
    input.setAttribute("aria-invalid", Boolean(text));
  };
  input.addEventListener("input", () => setProblem(""));
  const about = h("div.field-about", h("div", label, mark), hint);
  const element = h("div.field", about, h("div.field-control", input, problem, spec.aside));
  return { element, input, setProblem };
}

/** One line of text. As `labelled`, and `spec` may also have `placeholder` and `secret`. */
export function field(spec) {
  const { secret, placeholder } = spec;
  const type = secret ? "password" : "text";
  return labelled(spec, h("input", { type, placeholder, autocomplete: "off", spellcheck: false }));
}

/** A box to tick, as in a question. */
export function tick(text) {
  const input = h("input", { type: "checkbox" });
  return { element: h("label.tick", input, text), input };
}
