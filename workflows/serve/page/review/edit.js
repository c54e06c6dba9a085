// A reviewer's edit of one item. It is kept as a draft from the first key press until it is saved or discarded.
import { call } from "../api.js";
import { draft, draftNames } from "../drafts.js";
import { leaves, pointerOf, valueAt, withValue } from "../paths.js";
import { blankOf } from "./kinds.js";

const PREFIX = "review/";
const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

export const editedItems = (me) => draftNames(me, PREFIX);
export const keepAsEdit = (me, item) => draft(me, PREFIX + item.id).set(startOf(item));

// `notes` has what is known of each field, by its pointer: `span`, `isPointed`, `sure`, `doubt`, `isUnsourced`
// and `isOverruled`.
function startOf({ value, text, form, details, actions, status }) {
  const { sources = {}, pointed = {}, confidence = {}, review_reasons: doubts = [], unsourced = [] } = details;
  const notes = {};
  for (const { pointer } of leaves(value)) {
    const [start, end] = pointed[pointer] ?? [];
    notes[pointer] = pointer in pointed ? { span: { start, end }, isPointed: true } : { span: sources[pointer] };
    if (details.overruled?.includes(pointer)) notes[pointer] = { isOverruled: true };
    if (status === "corrected") continue;
    const doubt = doubts.find((one) => one.pointer === pointer)?.message;
    Object.assign(notes[pointer], { sure: confidence[pointer], doubt, isUnsourced: unsourced.includes(pointer) });
  }
  return {
    value: value ?? (status === "open" && !actions.includes("accept") ? blankOf(form) : null),
    text: text ?? "",
    notes,
  };
}

export class Edit {
  errors = [];
  #version = 0;

  constructor(me, item, onChange) {
    [this.item, this.onChange, this.stored] = [item, onChange, draft(me, PREFIX + item.id)];
    this.original = startOf(item);
    Object.assign(this, this.stored.get() ?? startOf(item));
    if (!this.isEdited) this.stored.clear();
  }

  get isEdited() {
    return !same([this.value, this.text], [this.original.value, this.original.text]);
  }

  // `span` is where the words were selected, if they were.
  set(path, leaf, span) {
    const pointer = pointerOf(path);
    this.value = withValue(this.value, path, leaf);
    this.#moveNotes((place) => (`${place}/`.startsWith(`${pointer}/`) ? null : place));
    this.notes[pointer] = { span, isPointed: Boolean(span) };
    this.#changed();
  }

  // The person says that the value is right, and that the text is wrong.
  overrule(path) {
    this.notes[pointerOf(path)] = { isOverruled: true };
    this.#changed();
  }

  setText(text) {
    this.text = text;
    this.#changed();
  }

  addRow(path, row) {
    const rows = valueAt(this.value, path);
    const place = [...path, Array.isArray(rows) ? rows.length : 0];
    this.set(place, row);
    return place;
  }

  // The notes of the rows below it move up with them.
  removeRow(path, index) {
    const list = `${pointerOf(path)}/`;
    this.value = withValue(this.value, path, valueAt(this.value, path).toSpliced(index, 1));
    this.#moveNotes((place) => {
      if (!place.startsWith(list)) return place;
      const [at, ...rest] = place.slice(list.length).split("/");
      return Number(at) === index ? null : list + [at > index ? at - 1 : at, ...rest].join("/");
    });
    this.#changed();
  }

  discard() {
    Object.assign(this, startOf(this.item));
    this.#changed();
  }

  // The edit is now the item's own value.
  saved(item) {
    [this.item, this.original] = [item, startOf(item)];
    this.discard();
  }

  body(isWanted) {
    const noted = Object.entries(this.notes).filter(([, note]) => note.span && isWanted(note));
    const sources = Object.fromEntries(noted.map(([pointer, { span }]) => [pointer, [span.start, span.end]]));
    const overrule = Object.keys(this.notes).filter((pointer) => this.notes[pointer].isOverruled);
    if (this.item.kind !== "unreadable") return { value: this.value, sources, overrule };
    // Without a text, every value is the person's own.
    if (!this.text.trim()) return { value: this.value, overrule: [""] };
    return { value: this.value, sources, overrule, text: this.text };
  }

  // Asks the server where the values stand and what is wrong. With `converts`, words become the numbers and dates
  // that they read as. False if the value has been changed meanwhile, and the answer is of no use.
  async check({ converts = false, selected = null } = {}) {
    const version = this.#version;
    const { value, sources, errors } = await call(`review/${this.item.id}/check`, {
      ...this.body(() => true),
      selected,
    });
    if (version !== this.#version) return false;
    this.errors = errors;
    for (const { pointer, leaf, path } of leaves(this.value)) {
      const note = this.notes[pointer] ?? {};
      const isUntouched = note.span && !note.isPointed && "sure" in note;
      this.notes[pointer] = { ...note, span: isUntouched ? note.span : sources[pointer] };
      if (converts && !same(leaf, valueAt(value, path))) this.value = withValue(this.value, path, valueAt(value, path));
    }
    this.#keep();
    return true;
  }

  #moveNotes(newPlace) {
    const moved = Object.entries(this.notes).map(([place, note]) => [newPlace(place), note]);
    this.notes = Object.fromEntries(moved.filter(([place]) => place !== null));
  }

  #changed() {
    this.#version++;
    this.errors = [];
    this.#keep();
  }

  #keep() {
    const { value, text, notes } = this;
    this.isKept = !this.isEdited || this.stored.set({ value, notes, text });
    if (!this.isEdited) this.stored.clear();
    this.onChange();
  }
}
