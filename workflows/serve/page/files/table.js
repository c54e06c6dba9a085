// A job's rows, to sort and to walk through. Only those in view are drawn, so 10,000 scroll as quickly as ten.
import { chip, fill, h, t } from "../dom.js";
import { percent } from "../evidence.js";
import { shown } from "../json.js";
import { isContainer } from "../paths.js";

const ROW_HEIGHT = 38; // As in the style sheet.
const SPARE_ROWS = 10;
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
  const body = h("tbody");
  const width = columns.reduce((sum, column) => sum + column.width, 0);
  const table = h(
    "table",
    { role: "grid", tabIndex: 0, label: "results", style: `min-width: ${width}px`, onkeydown },
    h("thead", h("tr", heads)),
    body,
  );
  const none = t("no_rows", "p.empty");
  const element = h("div.results", { onscroll: () => draw() }, table, none);
  let [given, rows, order, active, drawn] = [[], [], null, 0, null];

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

  // The same rows are not drawn again: a click would be lost if its row were replaced under the pointer.
  function draw(isStale) {
    const first = Math.max(Math.floor(element.scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0);
    if (first === drawn && !isStale) return;
    drawn = first;
    const some = rows.slice(first, first + Math.ceil(innerHeight / ROW_HEIGHT) + 2 * SPARE_ROWS);
    const gap = (count) => count > 0 && h("tr.gap", { ariaHidden: "true", style: `height: ${count * ROW_HEIGHT}px` });
    fill(
      body,
      gap(first),
      some.map((row, at) => line(row, first + at)),
      gap(rows.length - first - some.length),
    );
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

function columnsFor(fields, showsFiles) {
  const text = (title, width, key, selector = () => "td") => ({
    title,
    width,
    key,
    cell: (row) => h(selector(row), { title: key(row).slice(0, 500) }, key(row).slice(0, 200)),
  });
  const tint = (row, at) =>
    !row.marked.includes(at) ? "td" : row.state === "needs_review" ? "td.tinted.warn" : "td.tinted.good";
  const stateChip = ({ state }) => chip(state in TONES ? `row_${state}` : `review_${state}`, TONES[state] ?? "good");
  const place = (row) => (showsFiles ? [row.file, row.line].filter(Boolean).join(" : ") : String(row.line ?? row.id));
  return [
    text(t(showsFiles ? "file" : "row"), showsFiles ? 200 : 70, place),
    { title: t("status"), width: 160, key: (row) => row.state, cell: (row) => h("td", stateChip(row)) },
    ...fields.map((name, at) =>
      text(
        name,
        150,
        (row) => cellText(row.values[at]),
        (row) => tint(row, at),
      ),
    ),
    {
      title: t("confidence"),
      width: 110,
      key: (row) => row.confidence ?? "",
      cell: (row) => h("td", percent(row.confidence)),
    },
    text(
      t("text_or_error"),
      340,
      (row) => row.error ?? row.text,
      (row) => (row.error ? "td.error" : "td.none"),
    ),
  ];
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
