// A value's fields beside the text in which their spans are lit.
import { h, named, t } from "./dom.js";
import { shown } from "./json.js";
import { light, marked, palette } from "./marks.js";
import { placeOf } from "./messages.js";
import { labelOf, leaves } from "./paths.js";

// A preview has no sources yet, so each string is looked up after the one before it.
export function guessSources(text, value) {
  const sources = {};
  let after = 0;
  for (const { pointer, leaf } of leaves(value)) {
    if (typeof leaf !== "string" || !leaf.trim()) continue;
    const at = [text.indexOf(leaf, after), text.indexOf(leaf)].find((index) => index >= 0);
    if (at === undefined) continue;
    const start = [...text.slice(0, at)].length;
    sources[pointer] = { start, end: start + [...leaf].length };
    after = at + leaf.length;
  }
  return sources;
}

export function evidence(text, record) {
  const { value, sources = {}, confidence = {}, unsourced = [], overruled = [] } = record;
  const hueOf = palette();
  const fields = [...leaves(value)].map((one, number) => ({
    ...one,
    number,
    span: sources[one.pointer],
    hue: hueOf(one.path),
  }));
  const noteOn = (pointer) =>
    (overruled.includes(pointer) && "overruled") || (unsourced.includes(pointer) && "unsourced");
  const rows = fields.map((field) => row(field, confidence[field.pointer], noteOn(field.pointer)));
  const onmouseover = ({ target }) => light(root, target.closest("[data-fields]")?.dataset.fields.split(" ") ?? []);
  const root = h(
    "div.evidence",
    { onmouseover },
    h("p.source", marked(text, fields)),
    h("table.fields", h("tbody", rows)),
    resultNotes(text, record),
  );
  return root;
}

// What Tenon left unread, or changed in the model's answer.
export function resultNotes(text, { value, adjustments = [], read = [] }) {
  const isPartlyRead = read.length > 0 && /\S/.test(unread(text, read));
  return [isPartlyRead && t("partly_read", "p.meta"), adjustments.map((one) => adjustmentNote(one, value))];
}

export const meter = (sure) =>
  sure != null && [h("meter", { value: sure, low: 0.5, high: 0.8, optimum: 1, label: "confidence" }), percent(sure)];

export const percent = (share) => (share == null ? "" : `${Math.floor(share * 100)}%`);

function unread(text, read) {
  const characters = [...text];
  for (const [start, end] of read) characters.fill(" ", start, end);
  return characters.join("");
}

// Its pointer is a field's, or that of a list from which an item was taken.
function adjustmentNote({ pointer, rule, old }, value) {
  const field = [...leaves(value)].find((one) => `${one.pointer}/`.startsWith(`${pointer}/`));
  const name = field ? labelOf(field.path.slice(0, pointer.split("/").length - 1)) : placeOf(pointer);
  const before = old != null && [" ", t("model_wrote"), " ", h("b", shown(old))];
  return h("p.reason.adjustment", name && [h("b", name), " · "], named("span", `adjustment_${rule}`, rule), before);
}

function row({ path, leaf, number, span, hue }, sure, note) {
  const value = h(span ? "span.found" : leaf === null ? "span.none" : "span", leaf === null ? "—" : shown(leaf));
  return h(
    "tr",
    { "data-fields": number, style: `--hue: ${hue}` },
    h("th", { scope: "row" }, labelOf(path)),
    h("td", value, note && [" ", t(note, "span.meta")]),
    h("td.sure", meter(sure)),
  );
}
