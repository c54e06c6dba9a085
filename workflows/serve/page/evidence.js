// A value's fields beside the text in which their spans are lit.
import { h, named, t } from "./dom.js";
import { isLongNumber, shown } from "./json.js";

const HUES = [215, 32, 150, 285, 350, 185, 58, 250];

// In a path, a place in a list is a number and a field's name is a string, even if it is "2023".
function* leaves(value, path = []) {
  const isLeaf = value === null || typeof value !== "object" || isLongNumber(value) || !Object.keys(value).length;
  if (isLeaf) yield { path, pointer: path.map((key) => `/${String(key).replaceAll("~", "~0").replaceAll("/", "~1")}`).join(""), leaf: value };
  else for (const [key, item] of Array.isArray(value) ? value.entries() : Object.entries(value)) yield* leaves(item, [...path, key]);
}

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

export function evidence(text, { value, sources = {}, confidence = {}, adjustments = [], unsourced = [], read = [] }) {
  const kinds = [];
  const fields = [...leaves(value)].map(({ path, pointer, leaf }, number) => {
    const kind = path.filter((key) => typeof key === "string").join("/");
    if (!kinds.includes(kind)) kinds.push(kind);
    return { path, pointer, leaf, number, span: sources[pointer], hue: HUES[kinds.indexOf(kind) % HUES.length] };
  });
  const rows = fields.map((field) => row(field, confidence[field.pointer], unsourced.includes(field.pointer)));
  const isPartlyRead = read.length > 0 && /\S/.test(unread(text, read));
  const notes = [isPartlyRead && t("partly_read", "p.meta"), adjustments.map((one) => adjustmentNote(one, fields))];
  function onmouseover({ target }) {
    const numbers = target.closest("[data-fields]")?.dataset.fields.split(" ") ?? [];
    for (const one of root.querySelectorAll("[data-fields]")) {
      one.classList.toggle("lit", one.dataset.fields.split(" ").some((number) => numbers.includes(number)));
    }
  }
  const root = h("div.evidence", { onmouseover }, h("p.source", marked(text, fields)), h("table.fields", h("tbody", rows)), notes);
  return root;
}

const label = (path) => path.map((key) => (typeof key === "number" ? key + 1 : key)).join(" › ");

function unread(text, read) {
  const characters = [...text];
  for (const [start, end] of read) characters.fill(" ", start, end);
  return characters.join("");
}

// Its pointer is a field's, or that of a list from which an item was taken.
function adjustmentNote({ pointer, rule, old }, fields) {
  const field = fields.find((one) => `${one.pointer}/`.startsWith(`${pointer}/`));
  const name = field ? label(field.path.slice(0, pointer.split("/").length - 1)) : pointer;
  const before = old != null && [" ", t("model_wrote"), " ", h("b", shown(old))];
  return h("p.reason.adjustment", name && [h("b", name), " · "], named("span", `adjustment_${rule}`, rule), before);
}

function row({ path, leaf, number, span, hue }, sure, isUnsourced) {
  const meter = sure != null && [
    h("meter", { value: sure, low: 0.5, high: 0.8, optimum: 1, label: "confidence" }),
    `${Math.floor(sure * 100)}%`,
  ];
  return h(
    "tr",
    { "data-fields": number, style: `--hue: ${hue}` },
    h("th", { scope: "row" }, label(path)),
    h("td", h(span ? "span.found" : leaf === null ? "span.none" : "span", leaf === null ? "—" : shown(leaf)), isUnsourced && [" ", t("unsourced", "span.meta")]),
    h("td.sure", meter),
  );
}

// Offsets count characters, and JavaScript's strings count halves of an emoji.
function marked(text, fields) {
  const characters = [...text];
  const found = fields.filter((field) => field.span);
  const cuts = new Set([0, characters.length, ...found.flatMap(({ span }) => [span.start, span.end])]);
  const edges = [...cuts].sort((a, b) => a - b);
  return edges.slice(1).map((end, index) => {
    const piece = characters.slice(edges[index], end).join("");
    const over = found.filter(({ span }) => span.start <= edges[index] && end <= span.end);
    if (!over.length) return piece;
    return h("mark", { "data-fields": over.map((one) => one.number).join(" "), style: `--hue: ${over[0].hue}` }, piece);
  });
}
