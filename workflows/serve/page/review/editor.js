// The text or the page beside the form. Words that are selected on the left go into the active field on the right.
import { fill, h, problem, t } from "../dom.js";
import { resultNotes } from "../evidence.js";
import { parse, pretty } from "../json.js";
import { light } from "../marks.js";
import { labelOf } from "../paths.js";
import { valueForm } from "./form.js";
import { pagePanel } from "./pages.js";
import { textPanel } from "./text.js";

const PAUSE_MS = 300;

export function itemEditor(edit, isLocked) {
  const { item } = edit;
  const [hint, problems, shown, tools] = [h("p.meta"), h("div.stack.tight"), h("div"), h("div.facts")];
  const form = valueForm(edit, { onFocus: activate, onEdit });
  const text = item.text !== null && textPanel(item.text, { onSelect, onLeave: () => activeField()?.input.focus() });
  const pages = item.pages.length > 0 && pagePanel(item, { onSelect, onDrawn: scrollToActive });
  const json = h("textarea.code", { id: "value", label: "as_json", oninput: onJson });
  let [panel, active, timer] = [null, mostDoubtful(form.fields, edit.notes)?.pointer, 0];
  const activeField = () => form.fields.find(({ pointer }) => pointer === active);

  function showPanel(wanted) {
    panel = wanted;
    const other = h(
      "button.link",
      { onclick: () => showPanel(panel === text ? pages : text) },
      t(panel === text ? "show_page" : "show_text"),
    );
    fill(tools, panel.tools, pages && other);
    fill(shown, panel.element);
    update();
    reveal();
  }

  function activate(field) {
    active = field.pointer;
    reveal();
  }

  // Gives the first of the active field's marks.
  function lightActive() {
    const field = activeField();
    const numbers = field ? [String(field.number)] : [];
    light(form.element, numbers);
    fill(
      hint,
      !isLocked() && (field?.takesWords ? t("select_for", "span", { name: labelOf(field.path) }) : t("choose_field")),
    );
    return panel && light(panel.element, numbers);
  }

  // Not `scrollIntoView`, which would move the whole page too.
  function scrollToActive() {
    const [mark, frame] = [lightActive(), panel?.scroller].map((one) => one?.getBoundingClientRect());
    if (mark && (mark.top < frame.top || mark.bottom > frame.bottom))
      panel.scroller.scrollTop += mark.top - frame.top - frame.height / 3;
  }

  function reveal() {
    panel?.turnTo?.(activeField()?.span);
    scrollToActive();
  }

  function onSelect(span) {
    const field = activeField();
    if (isLocked() || !field?.takesWords) return;
    edit.set(field.path, [...item.text].slice(span.start, span.end).join(""), span);
    update();
    if (!matchMedia("(pointer: coarse)").matches) field.input.focus({ preventScroll: true });
    check({ converts: true, selected: field.pointer });
  }

  function onEdit(isFinal) {
    clearTimeout(timer);
    if (isFinal) check({ converts: true });
    else timer = setTimeout(check, PAUSE_MS);
  }

  function onJson() {
    try {
      edit.set([], parse(json.value));
      json.setCustomValidity("");
      form.draw();
      onEdit(false);
    } catch (error) {
      json.setCustomValidity("JSON");
      fill(problems, problem(error));
    }
  }

  // The words of a selection must be read before anything else is, so checks take turns.
  let checking = Promise.resolve();
  function check(options) {
    clearTimeout(timer);
    checking = checking
      .then(() => edit.check(options))
      .then(
        (isFresh) => isFresh && update(),
        (error) => fill(problems, problem(error)),
      );
    return checking;
  }

  function update() {
    form.update();
    panel?.show(form.fields);
    if (document.activeElement !== json) {
      json.value = pretty(edit.value);
      json.setCustomValidity("");
    }
    const others = edit.errors.filter((error) => !form.fields.some(({ pointer }) => pointer === error.pointer));
    fill(
      problems,
      others.map(({ pointer, message }) => h("p.problem", pointer && `${pointer}: `, message)),
    );
    lightActive();
  }

  // What stands in the way of saving is thrown.
  async function finish() {
    if (!json.validity.valid) throw { word: "bad_json" };
    if (!edit.text) throw { word: "need_text" };
    await check({ converts: true });
    form.fields.find(({ input }) => input.ariaInvalid)?.input.focus();
    if (edit.errors.length) throw { word: "mend_first" };
  }

  function onkeydown(event) {
    if (event.key !== "F2" || !text || isLocked()) return;
    event.preventDefault();
    if (panel !== text) showPanel(text);
    text.focus();
  }

  const typedText = h("textarea", {
    rows: 12,
    value: edit.text,
    hint: "type_text_hint",
    label: "text",
    oninput: () => edit.setText(typedText.value),
  });
  const element = h(
    "div.editor",
    { onkeydown },
    h("div.stack.tight.beside", text ? [h("div.head", hint, tools), shown] : typedText),
    h(
      "div.stack",
      form.element,
      problems,
      resultNotes(item.text ?? "", { ...item.details, value: item.value }),
      h("details", t("as_json", "summary"), json),
    ),
  );
  if (text) showPanel(pages || text);
  else update();
  if (text) check().then(scrollToActive);

  function redraw() {
    typedText.value = edit.text;
    json.blur();
    form.draw();
    update();
    if (text) check();
  }

  return { element, finish, redraw, update };
}

function mostDoubtful(fields, notes) {
  const rank = ({ pointer }) => (notes[pointer]?.sure ?? 1) - (notes[pointer]?.doubt ? 1 : 0);
  return fields.filter((field) => field.takesWords).toSorted((one, other) => rank(one) - rank(other))[0];
}
