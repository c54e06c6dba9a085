// A tool's arguments as a form that a person can change.
import { h, named } from "./dom.js";
import { isLongNumber, numberIn, parse, pretty, shown } from "./json.js";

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
    element: h(
      "div.form",
      fields.map(({ label, input }) => h(input.matches("textarea") ? "label.wide" : "label", label, input)),
    ),
    changes: () => Object.fromEntries(edited().map(({ name, read }) => [name, read()])),
  };
}

function resolved(schema, root) {
  const branches = schema.anyOf?.filter((branch) => branch.type !== "null");
  if (branches?.length === 1) return resolved(branches[0], root);
  return schema.$ref?.startsWith("#/$defs/") ? root.$defs[schema.$ref.slice(8)] : schema;
}

function control(schema, value, key) {
  const choices = schema.enum ?? (schema.type === "boolean" ? [true, false] : null);
  if (choices) {
    const isChosen = (one) => pretty(one) === pretty(value);
    const all = choices.some(isChosen) ? choices : [value, ...choices];
    const input = h(
      "select",
      all.map((one) => named("option", `${key}.${shown(one)}`, shown(one ?? "—"))),
    );
    for (const option of input.options) option.value = option.index;
    input.selectedIndex = all.findIndex(isChosen);
    return { input, read: () => all[input.selectedIndex] };
  }
  if (["integer", "number"].includes(schema.type) && typeof value !== "string") {
    const step = schema.type === "integer" ? 1 : "any";
    const spinner = { type: "number", step, min: shown(schema.minimum), max: shown(schema.maximum) };
    // A number field's arrows would round a long number.
    const input = h("input", { ...(isLongNumber(value) ? {} : spinner), value: shown(value ?? "") });
    return { input, read: () => numberIn(input.value.trim()) };
  }
  if (typeof value === "string" || schema.type === "string") {
    // An input would hide line ends, and the person must see all that they approve.
    const isLong = value?.includes("\n") || value?.length > 24 || schema.maxLength > 60;
    const input = h(isLong ? "textarea" : "input", { value: value ?? "" });
    return { input, read: () => input.value };
  }
  const input = h("textarea.code", { value: pretty(value) });
  return { input, read: () => parse(input.value) };
}
