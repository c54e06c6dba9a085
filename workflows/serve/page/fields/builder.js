// A list of fields that a person edits in place. A field of rows holds another such list.
import { fill, h, option, t } from "../dom.js";
import { canBeQuoted, isNumber, newField, TYPES } from "./conversion.js";

export function builder(fields, onChange, isInner = false) {
  const list = h("div.stack");
  const add = h(
    "button",
    { type: "button", onclick: () => change(fields.push(newField()) - 1, "input") },
    t(isInner ? "add_column" : "add_field"),
  );

  // Draws the list again, and gives the keyboard's focus to a part of the field at `index`.
  function change(index, part) {
    draw();
    (
      list.children[index]?.querySelector(`${part}:enabled`) ??
      list.children[index]?.querySelector("input") ??
      add
    ).focus();
    onChange();
  }

  function tools(index) {
    function moveUp() {
      fields.splice(index - 1, 0, ...fields.splice(index, 1));
      change(index - 1, ".up");
    }
    function remove() {
      fields.splice(index, 1);
      change(index, "input");
    }
    return h(
      "div.line.field-tools",
      h("button.quiet.up", { type: "button", label: "move_up", disabled: index === 0, onclick: moveUp }, "↑"),
      h("button.quiet", { type: "button", label: "remove_field", onclick: remove }, "✕"),
    );
  }

  const draw = () =>
    fill(
      list,
      fields.map((field, index) => fieldEditor(field, onChange, isInner, tools(index))),
    );
  draw();
  return h("div.stack.builder", list, h("div.actions", add));
}

function fieldEditor(field, onChange, isInner, tools) {
  const bound = (key, property = "value") => ({
    [property]: field[key] ?? "",
    oninput({ target }) {
      field[key] = target[property];
      if (key === "type") showParts();
      onChange();
    },
  });
  const types = TYPES.filter((type) => !(isInner && type === "rows" && field.type !== "rows"));
  const type = h(
    "select",
    bound("type"),
    types.map((one) => option(one, `type_${one}`, { selected: one === field.type })),
  );
  const quoted = h("label.check", h("input", { type: "checkbox", ...bound("quoted", "checked") }), t("quoted_field"));
  const parts = h("div.wide");

  function showParts() {
    quoted.hidden = !canBeQuoted(field);
    if (field.type === "rows" && !field.fields.length) field.fields.push(newField());
    fill(
      parts,
      field.type === "choice" && h("label", t("choices"), h("textarea", { rows: 3, ...bound("choices") })),
      isNumber(field) &&
        h("label", t("equals"), h("textarea.equals", { rows: 1, hint: "equals_hint", ...bound("equals") })),
      field.type === "rows" && builder(field.fields, onChange, true),
    );
  }

  showParts();
  return h(
    "div.field-editor",
    { role: "group" },
    h("label", t("field_name"), h("input", { maxLength: 200, ...bound("name") })),
    h("label", t("field_type"), type),
    tools,
    h("input.about", { hint: "description_hint", label: "description_hint", ...bound("description") }),
    quoted,
    parts,
  );
}
