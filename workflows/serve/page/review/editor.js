// The text or the page beside the form. Words that are selected on the left go into the active field on the right.
import { fill, h, placedMessage, problem, t } from "../dom.js";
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
  let panel = null;
  let active = (doubtfulFields()[0] ?? leastSure(form.fields, edit.notes))?.pointer;
  let timer = 0;
  const activeField = () => form.fields.find(({ pointer }) => pointer === active);

  // In the form's order. A doubt about a whole row or list counts for its first field.
  function doubtfulFields() {
    const doubts = (item.status === "open" && item.details.review_reasons) || [];
    const wide = doubts.filter(({ pointer }) => pointer).map(({ pointer }) => `${pointer}/`);
    const firsts = wide.map((place) => form.fields.find(({ pointer }) => pointer.startsWith(place)));
    const isWrong = ({ pointer }) => edit.errors.some((error) => error.pointer === pointer);
    return form.fields.filter((field) => edit.notes[field.pointer]?.doubt || isWrong(field) || firsts.includes(field));
  }

  // `step` is 1 for the next doubtful field and -1 for the one before. From the last it goes round to the first.
  function goToDoubt(step) {
    const fields = step > 0 ? doubtfulFields() : doubtfulFields().reverse();
    const from = activeField()?.number ?? -1;
    const next = fields.find(({ number }) => (number - from) * step > 0) ?? fields[0];
    next?.input.focus();
  }

  // False if no field is in doubt. On a phone, focus would open the keyboard over the text.
  function focusFirstDoubt() {
    const [first] = doubtfulFields();
    if (!first || isLocked() || isTouchScreen()) return false;
    first.input.focus();
    return true;
  }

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

  // The bars that stick can cover a field that is inside the window.
  function isInSight({ input }) {
    const { left, top, height } = input.getBoundingClientRect();
    return document.elementFromPoint(left + 8, top + Math.min(height / 2, 16)) === input;
  }

  function onSelect(span) {
    const field = activeField();
    if (isLocked() || !field?.takesWords) return;
    if (!isInSight(field)) {
      getSelection().removeAllRanges(); // Or the next press on these words would drag them.
      field.input.scrollIntoView({ block: "center" });
      fill(hint, t("select_again", "span", { name: labelOf(field.path) }));
      return;
    }
    edit.set(field.path, [...item.text].slice(span.start, span.end).join(""), span);
    update();
    if (!isTouchScreen()) field.input.focus({ preventScroll: true });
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
      others.map((error) => placedMessage(error, "p.problem")),
    );
    lightActive();
  }

  // What stands in the way of saving is thrown.
  async function finish() {
    if (!json.validity.valid) throw { word: "bad_json" };
    await check({ converts: true });
    form.fields.find(({ input }) => input.ariaInvalid)?.input.focus();
    if (edit.errors.length) throw { word: "mend_first" };
  }

  function onkeydown(event) {
    if (isLocked() || !["F2", "F8"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "F8") return goToDoubt(event.shiftKey ? -1 : 1);
    if (!text) return typedText.focus();
    activeField()?.input.scrollIntoView({ block: "nearest" });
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

  return { element, finish, redraw, update, onkeydown, focusFirstDoubt };
}

const isTouchScreen = () => matchMedia("(pointer: coarse)").matches;

function leastSure(fields, notes) {
  const rank = ({ pointer }) => notes[pointer]?.sure ?? 1;
  return fields.filter((field) => field.takesWords).toSorted((one, other) => rank(one) - rank(other))[0];
}
