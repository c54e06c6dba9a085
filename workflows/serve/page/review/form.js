// An item's value as a form: a box for each value, a list for each choice, and rows to add and remove.
import { fill, h, message, option, t } from "../dom.js";
import { meter } from "../evidence.js";
import { pretty, shown } from "../json.js";
import { palette } from "../marks.js";
import { isAboutTheText } from "../messages.js";
import { childOf, labelOf, pointerOf, valueAt } from "../paths.js";
import { blankOf, choicesOf, formFor, nothing, typed } from "./kinds.js";

// `fields` has an entry for each box. `onEdit(isFinal)` is told of each key press, and of leaving a changed box.
export function valueForm(edit, { onFocus, onEdit }) {
  const [element, fields, hueOf] = [h("div.stack.value-form"), [], palette()];

  function draw(focus) {
    fields.length = 0;
    fill(element, part(edit.item.form, edit.value, []));
    update();
    if (!focus) return;
    const place = pointerOf(focus);
    const add = [...element.querySelectorAll("[data-adds]")].find((button) => button.dataset.adds === place);
    (add ?? fields.find(({ pointer }) => `${pointer}/`.startsWith(`${place}/`))?.input)?.focus();
  }

  function restructure(focus) {
    draw(focus);
    onEdit(false);
  }

  function part(given, value, path) {
    const form = formFor(given, value);
    if (form.kind === "array") return rows(form, Array.isArray(value) ? value : [], path);
    if (form.kind !== "object") return box(form, path);
    const inner = form.fields.map((field) => part(field, childOf(value, field.name), [...path, field.name]));
    if (typeof path.at(-1) !== "string") return inner;
    function clear() {
      edit.set(path, null);
      restructure(path);
    }
    return h(
      "fieldset",
      h("legend", path.at(-1), form.nullable && h("button.link", { onclick: clear }, t("clear"))),
      inner,
    );
  }

  function rows(form, values, path) {
    function row(value, index) {
      function remove() {
        edit.removeRow(path, index);
        restructure(path);
      }
      const button = h("button.quiet", { label: "remove_row", onclick: remove }, "✕");
      return h("div.row", h("div.stack.tight", part(form.item, value, [...path, index])), button);
    }
    const add = () => restructure(edit.addRow(path, blankOf(form.item)));
    const button = h("button.link", { "data-adds": pointerOf(path), onclick: add }, "+ ", t("add_row"));
    return h(
      "fieldset",
      { title: form.description ?? "" },
      h("legend", labelOf(path.slice(-1))),
      values.map(row),
      button,
    );
  }

  function box(form, path) {
    const control = choicesOf(form) ? choiceList(form) : textBox(form);
    const field = {
      ...control,
      path,
      pointer: pointerOf(path),
      number: fields.length,
      hue: hueOf(path),
      sure: h("span.sure"),
      note: h("div"),
    };
    const { input } = field;
    input.ariaLabel = labelOf(path) || "value";
    input.addEventListener("focus", () => onFocus(field));
    input.addEventListener("change", () => onEdit(true));
    input.addEventListener("input", () => {
      edit.set(path, field.read());
      onEdit(false);
    });
    fields.push(field);
    const title = h("span.title", h("span", { title: form.description ?? "" }, labelOf(path.slice(-1))), field.sure);
    field.element = h(
      "div.value",
      { "data-fields": field.number, style: `--hue: ${field.hue}` },
      h("label", title, input),
      field.note,
    );
    return field.element;
  }

  // The press must not take the focus from the box: leaving it would redraw this button before the click.
  function overruleButton(field) {
    function onclick() {
      edit.overrule(field.path);
      onEdit(true);
      field.input.focus();
    }
    field.overrule ??= h("button.link", { onclick, onpointerdown: (event) => event.preventDefault() }, t("overrule"));
    return field.overrule;
  }

  // Shows the edit's values, confidences and errors, and leaves alone a box that already means its value.
  function update() {
    for (const field of fields) {
      const value = valueAt(edit.value, field.path);
      const note = edit.notes[field.pointer] ?? {};
      const errors = edit.errors.filter(({ pointer }) => pointer === field.pointer);
      if (pretty(field.read() ?? null) !== pretty(value ?? null)) field.write(value);
      field.span = note.span;
      field.input.ariaInvalid = errors.length ? "true" : null;
      fill(field.sure, meter(note.sure));
      fill(
        field.note,
        errors.slice(0, 1).map((error) => message(error.message, "p.note.bad")),
        errors.some(isAboutTheText) && overruleButton(field),
        note.isOverruled && t("overruled", "p.note.plain"),
        note.doubt && message(note.doubt, "p.note.warn"),
        note.isUnsourced && t("unsourced", "p.note.plain"),
      );
    }
  }

  draw();
  return { element, fields, draw, update };
}

function textBox(form) {
  const input =
    form.kind === "string"
      ? h("textarea", { rows: 1 })
      : h("input", { placeholder: form.kind === "date" ? "YYYY-MM-DD" : "" });
  const write = (value) => {
    input.value = value == null ? "" : shown(value);
  };
  return { input, write, read: () => typed(form, input.value), takesWords: true };
}

// A value that is not among the choices shows as no choice at all.
function choiceList(form) {
  const choices = choicesOf(form);
  const entry = (choice, at) =>
    typeof choice === "boolean" ? option(at, choice ? "yes" : "no") : h("option", { value: at }, shown(choice));
  const input = h("select", h("option", { value: "" }, "—"), choices.map(entry));
  const write = (value) => {
    input.selectedIndex = choices.findIndex((choice) => pretty(choice) === pretty(value)) + 1;
  };
  return { input, write, read: () => (input.value ? choices[input.value] : nothing(form)), takesWords: false };
}
