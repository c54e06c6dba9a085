// The kinds of field in an item's `form`: what each holds when it is blank, and what typed text means in it.
import { numberIn, parse } from "../json.js";
import { isContainer } from "../paths.js";

const OPEN = { kind: "", nullable: true, required: true };

// Where the schema does not say, or the value has more keys than it names, the value decides.
export function formFor(form, value) {
  if (form.kind === "object") {
    const keys = isContainer(value) && !Array.isArray(value) ? Object.keys(value) : [];
    const others = keys.filter((key) => !form.fields.some(({ name }) => name === key));
    return { ...form, fields: [...form.fields, ...others.map((name) => ({ kind: "", name }))] };
  }
  if (form.kind || form.choices?.length) return form;
  if (Array.isArray(value)) return { ...form, kind: "array", item: value.length ? formFor(OPEN, value[0]) : OPEN };
  if (isContainer(value))
    return { ...form, kind: "object", fields: Object.keys(value).map((name) => ({ ...OPEN, name })) };
  return { ...form, kind: typeof value === "string" ? "string" : "" };
}

export function blankOf(form) {
  if (form.kind !== "object") return form.kind === "array" ? [] : null;
  const present = form.fields.filter((field) => field.required || field.nullable);
  return Object.fromEntries(present.map((field) => [field.name, field.nullable ? null : blankOf(field)]));
}

export const choicesOf = (form) =>
  form.choices?.length ? form.choices : form.kind === "boolean" ? [true, false] : null;

// A key that may be left out, but may not be null, is left out.
export const nothing = (form) => (form.name !== undefined && !form.required && !form.nullable ? undefined : null);

// Words that are not yet a number stay as they are, and the server tries to read them.
export function typed(form, text) {
  if (!text.trim()) return nothing(form);
  try {
    if (form.kind === "") return parse(text);
    return ["integer", "number"].includes(form.kind) && /^-?\d+(\.\d+)?$/.test(text) ? numberIn(text) : text;
  } catch {
    return text;
  }
}
