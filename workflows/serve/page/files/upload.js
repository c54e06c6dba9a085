// The form that starts a job: files, a table's column, and what to extract.
import { call } from "../api.js";
import { schemaChoice } from "../choice.js";
import { attempt, fill, h, option, problem, submitting, t, working } from "../dom.js";
import { droppedFiles } from "./dropping.js";

const TABLE = /\.(csv|tsv|xlsx|xlsm|xls|ods|parquet|jsonl|ndjson|json)$/i;
const NAMES_SHOWN = 5;

export function uploadForm(me) {
  const choice = schemaChoice(me, "job-");
  const input = h("input.unseen", {
    id: "files",
    type: "file",
    multiple: true,
    onchange: () => take([...input.files]),
  });
  const column = h("select", { id: "column", required: true, onchange: () => showSample() });
  const sheet = h("select", { id: "sheet", onchange: () => preview(sheet.value) });
  const header = h("select", { id: "header", onchange: () => preview(sheet.value || null, header.value) });
  const [names, table, sample, notice] = [h("p.meta"), h("div.stack"), h("div.stack"), h("div")];
  const limits = { size: me.max_upload_bytes / 2 ** 20, count: me.max_upload_files };
  let [files, previewed, asked] = [[], null, 0];
  let isHeaderChosen = false;

  function take(chosen) {
    const isTooMuch =
      chosen.length > limits.count || chosen.reduce((sum, file) => sum + file.size, 0) > me.max_upload_bytes;
    files = isTooMuch ? [] : chosen;
    input.value = ""; // So that the same file can be chosen again once it has been mended.
    const more = files.length > NAMES_SHOWN && t("and_more", "span", { name: "", count: files.length - NAMES_SHOWN });
    fill(
      names,
      files
        .slice(0, NAMES_SHOWN)
        .map((file) => file.name)
        .join(", "),
      more,
    );
    preview();
    if (isTooMuch) fill(notice, problem({ word: "too_much", values: limits }));
  }

  // Several tables must have the same column, so the first stands for all.
  async function preview(sheetName, headerLine) {
    const isNewFile = !sheetName && !headerLine;
    const [file, number] = [files.find(({ name }) => TABLE.test(name)), ++asked];
    previewed = null;
    isHeaderChosen = Boolean(headerLine);
    fill(notice);
    fill(sample);
    if (isNewFile) fill(table, file && working());
    if (!file) return;
    const found = await call("columns", formData([file], { sheet: sheetName, header: headerLine })).catch((error) => ({
      error,
    }));
    if (number !== asked) return;
    if (isNewFile) fill(table);
    if (found.error) return fill(notice, problem(found.error));
    previewed = found;
    fill(
      column,
      found.columns.map((name) => h("option", { value: name }, name)),
    ).selectedIndex = likeliestColumn(found);
    const choices = found.header_choices.map(([line, cells]) => h("option", { value: line }, `${line}: ${cells}`));
    fill(header, option(0, "no_header"), choices).value = found.header;
    if (isNewFile) {
      fill(
        sheet,
        found.sheets.map((name) => h("option", { value: name, selected: name === found.sheet }, name)),
      );
      fill(
        table,
        h("div.pair", h("label", t("column"), column), found.sheets.length > 1 && h("label", t("sheet"), sheet)),
        choices.length > 0 && h("label", t("header"), header),
        sample,
      );
    }
    showSample();
  }

  function showSample() {
    const texts = previewed?.rows.slice(0, 3).map((row) => h("p.sample", row[column.selectedIndex] || "—"));
    fill(sample, texts && [t("first_rows", "p.meta", { count: previewed.total.toLocaleString() }), h("div", texts)]);
  }

  async function start() {
    if (!files.length) throw { word: "no_files" };
    const reading = previewed && { column: column.value, sheet: previewed.sheets.length > 1 ? sheet.value : null };
    // Other tables of the same job may have their header on another line, unless a person has said where it is.
    if (previewed && isHeaderChosen) reading.header = header.value;
    fill(notice, t("uploading", "p.working"));
    const job = await call("jobs", formData(files, { ...choice.options(), ...reading }));
    take([]);
    location.hash = `files/${job.id}`;
  }

  const zone = h("label.drop", input, t("drop_files", "b"), t("file_limits", "span", limits));
  const form = h(
    "form.card",
    { onsubmit: submitting(() => attempt(form, notice, start)) },
    t("new_job", "h2"),
    zone,
    names,
    table,
    choice.element,
    h("div.actions", h("button.primary", t("start_job"))),
    notice,
  );

  // A file that is dropped beside the zone would otherwise be opened by the browser, in this page's place.
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      zone.classList.toggle("over", type === "dragover");
      if (type !== "drop" || !form.offsetParent) return;
      droppedFiles(event.dataTransfer).then(take, (error) => fill(notice, problem(error)));
    });
  }

  function open(wanted) {
    for (const kind of ["schema", "extractor"]) if (wanted.has(kind)) choice.choose(`${kind}=${wanted.get(kind)}`);
    if (wanted.size) history.replaceState(null, "", "#files");
    choice.refresh();
  }

  return { element: form, open };
}

function formData(files, options) {
  const form = new FormData();
  for (const [name, value] of Object.entries(options)) {
    if (value != null) form.append(name, typeof value === "string" ? value : JSON.stringify(value));
  }
  for (const file of files) form.append("file", file, file.name);
  return form;
}

// The one named "text", or else the one with the most text.
function likeliestColumn({ columns, rows }) {
  const lengths = columns.map((name, at) =>
    name.toLowerCase() === "text" ? Infinity : rows.map((row) => row[at]).join("").length,
  );
  return lengths.indexOf(Math.max(...lengths));
}
