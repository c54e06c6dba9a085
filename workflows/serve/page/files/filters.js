// Searching a job's rows, and keeping those in one state. The choices are still there after a visit to Review.
import { fill, h, option, t } from "../dom.js";
import { draft } from "../drafts.js";
import { cellText } from "./table.js";

const STATES = {
  all: () => true,
  needs_review: ({ state }) => state === "needs_review",
  failed: ({ state }) => state === "failed",
  valid: ({ state }) => state === "valid",
  reviewed: ({ state }) => ["accepted", "corrected", "retried", "dismissed"].includes(state),
};
const folded = (text) => text.normalize("NFKC").toLowerCase();

export function filters(me, job, fields, onChange) {
  const stored = draft(me, `filters/${job}`);
  const search = h("input", { id: "search", type: "search", hint: "search_rows", label: "search_rows" });
  const where = h(
    "select",
    { label: "search_in" },
    option("", "everywhere"),
    fields.map((name, at) => h("option", { value: at }, name)),
  );
  const state = h(
    "select",
    { id: "state", label: "status" },
    Object.keys(STATES).map((key) => option(key, `rows_${key}_only`)),
  );
  const count = h("span.meta", { id: "row-count", role: "status" });
  [search.value, where.value, state.value] = stored.get() ?? ["", "", "all"];

  function oninput() {
    stored.set([search.value, where.value, state.value]);
    onChange();
  }

  function textOf(row) {
    if (where.value) return folded(cellText(row.values[where.value]));
    row.searched ??= folded([row.id, row.file, row.text, row.error, ...row.values.map(cellText)].join("\n"));
    return row.searched;
  }

  // A row matches if it has every word.
  function apply(rows) {
    const words = folded(search.value).split(/\s+/).filter(Boolean);
    const found = rows.filter(STATES[state.value]).filter((row) => words.every((word) => textOf(row).includes(word)));
    fill(count, t("rows_shown", "span", { count: found.length.toLocaleString() }));
    return found;
  }

  return { element: h("div.filters", { oninput }, search, where, state, count), apply };
}
