// The form's fields as a JSON Schema, and back. As in a field list, every field may be null.
const VERBATIM = "x-verbatim";
const EQUALS = "x-equals";
const SCALARS = {
  text: { type: "string" },
  int: { type: "integer" },
  float: { type: "number" },
  decimal: { type: "string", format: "decimal" },
  date: { type: "string", format: "date" },
  bool: { type: "boolean" },
};

export const TYPES = [...Object.keys(SCALARS), "choice", "list", "rows"];
export const canBeQuoted = ({ type }) => !["bool", "choice", "rows"].includes(type);
export const isNumber = ({ type }) => ["int", "float", "decimal"].includes(type);
export const newField = () => ({
  name: "",
  type: "text",
  description: "",
  quoted: true,
  choices: "",
  equals: "",
  fields: [],
});

// A field that was left wholly blank is passed over. Any other fault is thrown, with the words for it.
export function schemaOf(fields) {
  const used = fields.filter((field) => field.name.trim() || field.description.trim() || field.type !== "text");
  const names = used.map((field) => field.name.trim());
  const twice = names.find((name, index) => names.indexOf(name) < index);
  if (!used.length) throw { word: "no_fields" };
  if (names.includes("")) throw { word: "no_name" };
  if (twice) throw { word: "name_twice", values: { name: twice } };
  const properties = Object.fromEntries(used.map((field, index) => [names[index], nodeOf(field)]));
  return { type: "object", properties, required: names, additionalProperties: false };
}

function nodeOf(field) {
  const quote = field.quoted && canBeQuoted(field) ? { [VERBATIM]: true } : {};
  const node = typeOf(field, quote);
  const description = field.description.trim();
  const sums = isNumber(field) ? linesOf(field.equals ?? "") : [];
  return {
    ...node,
    type: [node.type, "null"],
    ...(description && { description }),
    ...(sums.length && { [EQUALS]: sums }),
  };
}

const linesOf = (text) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

function typeOf(field, quote) {
  if (field.type === "rows") return { type: "array", items: schemaOf(field.fields) };
  if (field.type === "list") return { type: "array", items: { ...SCALARS.text, ...quote } };
  if (field.type !== "choice") return { ...SCALARS[field.type], ...quote };
  const choices = linesOf(field.choices);
  if (!choices.length) throw { word: "no_choices", values: { name: field.name } };
  return { type: "string", enum: [...new Set(choices), null] };
}

// Null if the form could not give the same schema back, and so would lose a part of it.
export function fieldsOf(schema) {
  try {
    const fields = readFields(schema);
    return sorted(schemaOf(fields)) === sorted(schema) ? fields : null;
  } catch {
    return null;
  }
}

function readFields({ properties, required }) {
  return required.map((name) => {
    const { type, format, items, enum: choices, description = "", [VERBATIM]: quoted } = properties[name];
    const equals = (properties[name][EQUALS] ?? []).join("\n");
    const field = { ...newField(), name, description, equals, quoted: Boolean(quoted ?? items?.[VERBATIM]) };
    if (items?.properties) return { ...field, type: "rows", fields: readFields(items) };
    if (items) return { ...field, type: "list" };
    if (choices) return { ...field, type: "choice", choices: choices.filter(Boolean).join("\n") };
    return { ...field, type: TYPES.find((one) => SCALARS[one].type === type[0] && SCALARS[one].format === format) };
  });
}

const byKey = ([one], [other]) => (one < other ? -1 : 1);
const sorted = (schema) =>
  JSON.stringify(schema, (_, node) =>
    node?.constructor === Object ? Object.fromEntries(Object.entries(node).sort(byKey)) : node,
  );
