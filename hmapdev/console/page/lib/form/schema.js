// Which control suits a JSON Schema and a value. A plugin may have put anything in either.

const LINE_TYPES = ["string", "integer", "number"];
const DEEPEST_REFERENCE = 16;

/** Follows a reference into `root`, and takes a type that may be null as its other type. */
export function simplified(given, root, depth = 0) {
  if (!isObject(given) || depth > DEEPEST_REFERENCE) return {};
  const { $ref, anyOf, oneOf, allOf, ...own } = given;
  const types = Array.isArray(own.type) ? own.type.map((type) => ({ type })) : undefined;
  const members = [$ref ? referent(String($ref), root) : (anyOf ?? oneOf ?? allOf ?? types ?? [])];
  const others = members.flat().filter((each) => each?.type !== "null");
  if (types) delete own.type;
  const inner = others.length === 1 ? simplified(others[0], root, depth + 1) : {};
  return { nullable: others.length < members.flat().length, ...inner, ...own };
}

function referent(reference, root) {
  const names = reference.split("/").slice(1);
  return names.reduce((schema, name) => schema?.[name], root) ?? {};
}

/** A value that its control could not hold unchanged is shown as JSON. */
export function kindOf(schema, value) {
  const { type, properties } = schema;
  if (Array.isArray(schema.enum)) return "choice";
  if (type === "boolean") return "flag";
  if (type === "array") return Array.isArray(value ?? []) ? "list" : "json";
  if (isObject(properties) && Object.keys(properties).length) {
    const given = value ?? {};
    const fits =
      isObject(given) && Object.keys(given).every((key) => Object.hasOwn(properties, key));
    return fits ? "record" : "json";
  }
  if (!LINE_TYPES.includes(type) || isObject(value) || Array.isArray(value)) return "json";
  return type === "string" ? "text" : "number";
}

export function isLineItem(schema) {
  return LINE_TYPES.includes(schema.type) && !schema.enum;
}

/** Gives each one's `name` and `schema`, and whether it is `required`. */
export function propertiesOf({ properties, required }) {
  return Object.entries(isObject(properties) ? properties : {}).map(([name, schema]) => ({
    name,
    schema,
    required: [required].flat().includes(name),
  }));
}

function isObject(value) {
  return Boolean(value) && Object.getPrototypeOf(value) === Object.prototype;
}
