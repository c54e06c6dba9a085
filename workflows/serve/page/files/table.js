// A job's rows, to sort and to walk through. Only those in view are drawn, so 10,000 scroll as quickly as ten.
import { chip, h, message, t } from "../dom.js";
import { percent } from "../evidence.js";
import { shown } from "../json.js";
import { isContainer } from "../paths.js";

const ROW_HEIGHT = 38; // As in the style sheet.
const SPARE_ROWS = 5;
const TONES = { valid: "plain", needs_review: "warn", failed: "bad" };
const collator = new Intl.Collator(undefined, { numeric: true });

export function cellText(value) {
  if (!isContainer(value)) return value == null ? "" : shown(value);
  return Object.values(value)
    .map(cellText)
    .filter(Boolean)
    .join(Array.isArray(value) ? "; " : " · ");
}

export function resultsTable(fields, showsFiles, onOpen) {
  const columns = columnsFor(fields, showsFiles);
  const heads = columns.map((column) =>
    h("th", { style: `width: ${column.width}px` }, h("button", { onclick: () => sortBy(column) }, column.title)),
  );
  const [above, below, lines] = [h("tr.gap", { ariaHidden: "true" }), h("tr.gap", { ariaHidden: "true" }), new Map()];
  const body = h("tbody", above, below);
  const width = columns.reduce((sum, column) => sum + column.width, 0);
  const table = h(
    "table",
    { role: "grid", tabIndex: 0, label: "results", style: `min-width: ${width}px`, onkeydown },
    h("thead", h("tr", heads)),
    body,
  );
  const none = t("no_rows", "p.empty");
  const element = h("div.results", { onscroll: () => draw() }, table, none);
  let [given, rows, order, active] = [[], [], null, 0];

  function show(next, fromTheTop) {
    given = next;
    rows = order ? sorted(given, order) : given;
    if (fromTheTop) [active, element.scrollTop] = [0, 0];
    [none.hidden, table.ariaRowCount] = [rows.length > 0, rows.length + 1];
    draw(true);
  }

  function sortBy(column) {
    order = { column, sign: order?.column === column ? -order.sign : 1 };
    for (const [at, head] of heads.entries()) {
      head.ariaSort = columns[at] !== column ? null : order.sign > 0 ? "ascending" : "descending";
    }
    show(given, true);
  }

  // Scrolling keeps the lines that stay in view. Two empty ones stand for all that are above and below.
  function draw(isStale) {
    const first = Math.max(Math.floor(element.scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0);
    const end = Math.min(first + Math.ceil(innerHeight / ROW_HEIGHT) + SPARE_ROWS, rows.length);
    for (const [at, drawn] of lines) {
      if (!isStale && first <= at && at < end) continue;
      drawn.remove();
      lines.delete(at);
    }
    for (let at = end - 1; at >= first; at--) {
      if (lines.has(at)) continue;
      lines.set(at, line(rows[at], at));
      (lines.get(at + 1) ?? below).before(lines.get(at));
    }
    above.style.height = `${Math.min(first, end) * ROW_HEIGHT}px`;
    below.style.height = `${(rows.length - end) * ROW_HEIGHT}px`;
    table.setAttribute("aria-activedescendant", `result-${active}`);
  }

  function line(row, at) {
    function onclick() {
      active = at;
      draw(true);
      table.focus({ preventScroll: true });
      onOpen(row);
    }
    const about = { id: `result-${at}`, ariaRowIndex: at + 2, ariaSelected: String(at === active), onclick };
    return h(
      "tr",
      about,
      columns.map((column) => column.cell(row)),
    );
  }

  function onkeydown(event) {
    if (event.target !== table || !rows.length) return;
    const page = Math.floor(element.clientHeight / ROW_HEIGHT) - 1;
    const step = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      Home: -rows.length,
      End: rows.length,
      Enter: 0,
    }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    active = Math.min(Math.max(active + step, 0), rows.length - 1);
    const top = active * ROW_HEIGHT;
    element.scrollTop = Math.min(Math.max(element.scrollTop, top + 2 * ROW_HEIGHT - element.clientHeight), top);
    draw(true);
    if (event.key === "Enter") onOpen(rows[active]);
  }

  return { element, show };
}

const textCell = (selector, text, more) => h(selector, { title: text.slice(0, 500), ...more }, text.slice(0, 200));

// Each has a `key` to sort a row by, and draws the row's `cell`.
function columnsFor(fields, showsFiles) {
  const place = (row) => (showsFiles ? [row.file, row.line].filter(Boolean).join(" : ") : String(row.line ?? row.id));
  const stateChip = ({ state }) =>
    chip(
      state in TONES ? `row_${state}` : `review_${state}`,
      TONES[state] ?? (state === "dismissed" ? "plain" : "good"),
    );
  const column = (title, width, key, cell = (row) => textCell("td", key(row))) => ({ title, width, key, cell });
  const [state, sure, text] = [(row) => row.state, (row) => row.confidence ?? "", (row) => row.text];
  const field = (name, at) =>
    column(
      name,
      Math.min(Math.max(name.length * 9 + 36, 150), 300),
      (row) => cellText(row.values[at]),
      (row) => valueCell(row, at),
    );
  return [
    column(t(showsFiles ? "file" : "row"), showsFiles ? 200 : 70, place),
    column(t("status"), 160, state, (row) => h("td", stateChip(row))),
    ...fields.map(field),
    column(t("confidence"), 110, sure, (row) => h("td", percent(row.confidence))),
    column(t("text"), 340, text, (row) => textCell("td.none", row.text)),
  ];
}

// A row that failed has its reason in the place of its values.
function valueCell({ values, marked, state, error }, at) {
  if (error) return at === 0 && h("td.error", { colSpan: values.length, title: error }, message(error));
  const tint = state === "needs_review" ? "td.tinted.warn" : "td.tinted.good";
  return textCell(marked.includes(at) ? tint : "td", cellText(values[at]));
}

// Numbers by their size, then words, and empty cells last whichever way.
function sorted(rows, { column, sign }) {
  const keyed = rows.map((row) => ({ row, key: String(column.key(row)) }));
  const numbers = keyed.filter(({ key }) => key.trim() && Number.isFinite(Number(key)));
  const words = keyed.filter(({ key }) => key.trim() && !Number.isFinite(Number(key)));
  numbers.sort((one, other) => sign * (one.key - other.key));
  words.sort((one, other) => sign * collator.compare(one.key, other.key));
  return [...numbers, ...words, ...keyed.filter(({ key }) => !key.trim())].map(({ row }) => row);
}
