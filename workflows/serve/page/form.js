// A tool's arguments as a form that a person can change.
import { h } from "./dom.js";
import { has, word } from "./words.js";

// `changes()` gives only the arguments that were edited.
export function argumentForm({ name: tool, arguments: values, parameters }) {
  const names = new Set([...Object.keys(values), ...Object.keys(parameters.properties ?? {})]);
  const fields = [...names].map((name) => {
    const schema = resolved(parameters.properties?.[name] ?? {}, parameters);
    const field = control(schema, values[name] ?? null, `${tool}.${name}`);
    field.input.name = name;
    return { name, first: field.input.value, ...field, label: named("span", `${tool}.${name}`, name) };
  });
  const edited = () => fields.filter(({ input, first }) => input.value !== first);
  return {
    element: h("div.form", fields.map(({ label, input }) => h(input.matches("textarea") ? "label.wide" : "label", label, input))),
    changes: () => Object.fromEntries(edited().map(({ name, read }) => [name, read()])),
  };
}

export const named = (tag, key, otherwise) => (has(key) ? h(tag, { "data-word": key }, word(key)) : h(tag, otherwise));

function resolved(schema, root) {
  const branches = schema.anyOf?.filter((branch) => branch.type !== "null");
  if (branches?.length === 1) return resolved(branches[0], root);
  return schema.$ref?.startsWith("#/$defs/") ? root.$defs[schema.$ref.slice(8)] : schema;
}

function control(schema, value, key) {
  const choices = schema.enum ?? (schema.type === "boolean" ? [true, false] : null);
  if (choices) {
    const all = choices.includes(value) ? choices : [value, ...choices];
    const input = h("select", all.map((one) => named("option", `${key}.${one}`, String(one ?? "—"))));
    [...input.options].forEach((option, index) => (option.value = index));
    input.selectedIndex = all.indexOf(value);
    return { input, read: () => all[input.selectedIndex] };
  }
  if (["integer", "number"].includes(schema.type) && typeof value !== "string") {
    const step = schema.type === "integer" ? 1 : "any";
    const input = h("input", { type: "number", step, min: schema.minimum, max: schema.maximum, value: value ?? "" });
    return { input, read: () => (input.value === "" ? null : Number(input.value)) };
  }
  if (typeof value === "string" || schema.type === "string") {
    // An input would hide line ends, and the person must see all that they approve.
    const isLong = value?.includes("\n") || value?.length > 24 || schema.maxLength > 60;
    const input = h(isLong ? "textarea" : "input", { value: value ?? "" });
    return { input, read: () => input.value };
  }
  const input = h("textarea.code", { value: JSON.stringify(value, null, 2) });
  return { input, read: () => parsed(input.value) };
}

export function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    throw { word: "bad_json" };
  }
}
