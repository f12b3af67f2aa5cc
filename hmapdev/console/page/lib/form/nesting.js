// Fields, and the controls that hold others: lists and objects, to any depth.

import { words } from "../../words/index.js";
import { fill, h } from "../dom.js";
import { labelled } from "../fields.js";
import { iconButton } from "../widgets.js";
import { box, checkbox, choice, flag, json, number, text } from "./controls.js";
import { toItems } from "./reading.js";
import { isLineItem, kindOf, propertiesOf, simplified } from "./schema.js";

const CONTROLS = { text, number, json, flag, choice, list, record };
const EMPTY = { text: "", list: [] };
// Deeper objects open on request, since a schema may contain itself.
const OPEN_DEPTH = 6;

export class UnreadableError extends Error {}

/**
 * `spec` is as for `labelled`, with a `schema`. It may also have a `value`, a `placeholder`,
 * `secret`, `mayBeSecret`, and `keepsEmpty` if the field is never left out.
 */
export function valueField(spec, outer, name) {
  const element = h("div.field");
  const place = placeIn(outer, name, spec);
  let control, field, sendsEmpty;

  function draw() {
    control = CONTROLS[place.kind](place, change);
    // An empty control cannot tell an empty value from none.
    sendsEmpty = place.mayBeLeftOut && place.kind in EMPTY && emptyOffer(place, control.input);
    const aside = h("div.field-notes", control.notes, sendsEmpty?.element, spec.aside);
    field = labelled({ hint: place.schema.description, ...spec, aside }, control.input);
    fill(element, ...field.element.children);
  }

  /** For a change to which parts the control has. */
  function change(cell, value) {
    cell.set(value);
    draw();
    element.dispatchEvent(new Event("input", { bubbles: true }));
  }

  function point(problem) {
    field.setProblem(problem);
    field.input.focus({ preventScroll: true });
    element.scrollIntoView({ block: "center" });
  }

  /** Gives undefined for a value that is left out. */
  function read() {
    try {
      const value = control.read();
      const isLeftOut = place.mayBeLeftOut && !sendsEmpty?.input?.checked;
      return value !== undefined || isLeftOut ? value : emptyValue(place);
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      point(words.notJson);
      throw new UnreadableError();
    }
  }

  draw();
  return { element, read, point, setProblem: (problem) => field.setProblem(problem) };
}

/** Where a value is in a form, with all that its control needs to know. */
function placeIn(outer, name, spec) {
  const schema = simplified(spec.schema, outer.root);
  const path = [...outer.path, name];
  const value = spec.value ?? schema.default ?? undefined;
  const secret = outer.secret || spec.secret;
  return {
    root: outer.root,
    cellAt: outer.cellAt,
    placeholder: spec.placeholder,
    path,
    schema,
    secret,
    value,
    kind: kindOf(schema, value),
    mayBeLeftOut: !spec.required && !spec.keepsEmpty && value === undefined,
    cell: (part, initial) => outer.cellAt([...path, part], initial, secret || spec.mayBeSecret),
  };
}

function emptyOffer(place, control) {
  const input = checkbox(place.cell("empty", false));
  const element = h("label.tick", input, words.sendEmpty);
  const showIfEmpty = () => (element.hidden = Boolean(control.value ?? control.firstChild));
  control.addEventListener("input", showIfEmpty);
  showIfEmpty();
  return { element, input };
}

function emptyValue({ kind, schema }) {
  if (kind in EMPTY) return EMPTY[kind];
  if (schema.nullable) return null;
  return schema.type === "object" ? {} : undefined;
}

/** An item on each line, where lines can hold the items. Otherwise a field for each. */
function list(place, change) {
  const schema = simplified(place.schema.items, place.root);
  const given = place.value ?? [];
  const readBack = isLineItem(schema) && toItems(given.join("\n"), schema.type);
  const fitsLines = JSON.stringify(readBack) === JSON.stringify(given);
  const rows = place.cell("rows", fitsLines ? false : numbered(given));
  const control = (rows.get() ? itemFields : itemLines)(place, schema, rows, change);
  return { ...control, read: () => (control.read().length ? control.read() : undefined) };
}

function itemLines(place, schema, rows, change) {
  const input = box(place, (place.value ?? []).join("\n"), true, words.kinds.list);
  const read = () => toItems(input.value, schema.type);
  const count = h("span");
  const recount = () => (count.textContent = input.value && words.items(read().length));
  input.addEventListener("input", recount);
  recount();
  const toRows = link(rows, words.itemByItem, () => change(rows, numbered(read())));
  return { input, read, notes: [count, toRows] };
}

function itemFields(place, schema, rows, change) {
  const fields = rows
    .get()
    .map(({ id, value }, n) =>
      valueField({ label: words.item(n + 1), schema, value, keepsEmpty: true }, place, id),
    );
  const remove = (n) =>
    iconButton("close", words.removeItem, () => change(rows, rows.get().toSpliced(n, 1)));
  const add = () => change(rows, [...rows.get(), { id: `new ${Math.random()}` }]);
  return {
    input: group(fields.map(({ element }, n) => h("div.item", element, remove(n)))),
    read: () => fields.map((each) => each.read()).filter((value) => value !== undefined),
    notes: link(rows, words.addItem, add),
  };
}

function numbered(values) {
  return values.map((value, id) => ({ id, value }));
}

function record(place, change) {
  const opening = place.cell("open", !place.mayBeLeftOut && place.path.length < OPEN_DEPTH);
  const isOpen = opening.get();
  const fields = (isOpen ? propertiesOf(place.schema) : []).map(({ name, ...spec }) => ({
    name,
    ...valueField({ ...spec, label: name, value: place.value?.[name] }, place, name),
  }));
  const read = () => Object.fromEntries(fields.map((each) => [each.name, each.read()]));
  const toggle = link(opening, isOpen ? words.leaveOut : words.fillIn, () =>
    change(opening, !isOpen),
  );
  return {
    input: group(fields.map((each) => each.element)),
    read: isOpen ? read : () => place.value,
    notes: (place.mayBeLeftOut || !isOpen) && toggle,
  };
}

function group(children) {
  return h("div.parts", { role: "group", tabIndex: -1 }, children);
}

function link(cell, label, onclick) {
  return h("button.link", { type: "button", "data-key": cell.key, onclick }, label);
}
