// One job: its progress, its results as they come, and what can be done with them.
import { blob, call } from "../api.js";
import { attempt, fill, h, problem, t, whileShown, working } from "../dom.js";
import { word } from "../words.js";
import { filters } from "./filters.js";
import { showRow } from "./row.js";
import { jobName, jobProgress } from "./summary.js";
import { resultsTable } from "./table.js";

const FORMATS = { xlsx: "Excel", csv: "CSV", jsonl: "JSONL", parquet: "Parquet" };
const MAX_TO_REVIEW = 1000;

export function jobPanel(me, id) {
  const path = `jobs/${encodeURIComponent(id)}`;
  const [title, progress, notice, failure, results] = [
    h("h2"),
    h("div"),
    h("div"),
    h("div"),
    h("div.stack", working()),
  ];
  const button = (selector, label, work) => h(selector, { onclick: () => attempt(actions, notice, work) }, label);
  const cancel = button("button", t("cancel_job"), () => call(`${path}/cancel`, {}).then(load));
  const review = h("a", { href: `#review/job=${id}` });
  const send = button("button.link", null, sendToReview);
  const rows = []; // By number, with holes for those that are not done.
  let [job, table, filter, matching] = [];

  async function load() {
    try {
      const latest = await call(path);
      fill(failure);
      if (JSON.stringify(latest) === JSON.stringify(job)) return;
      const missing = rows.findIndex((row) => !row);
      const found = await call(`${path}/table?offset=${missing < 0 ? rows.length : missing}`);
      for (const row of found.rows) rows[row.number] = row;
      job = latest;
      if (!table) addTable(found.fields);
      fill(title, jobName(job));
      fill(progress, jobProgress(job));
      [actions.hidden, cancel.hidden] = [false, job.status !== "running"];
      showRows();
    } catch (error) {
      if (!table) fill(results);
      fill(failure, problem(error));
    }
  }

  function addTable(fields) {
    table = resultsTable(fields, job.files > 1 || rows.some((row) => row.file && row.line === null), (row) =>
      showRow(me, path, row, reload),
    );
    filter = filters(me, id, fields, () => showRows(true));
    fill(results, h("div.toolbar", filter.element, h("div.facts", send, review)), table.element);
  }

  function showRows(fromTheTop) {
    const done = rows.filter(Boolean);
    matching = filter.apply(done);
    table.show(matching, fromTheTop);
    const [waiting, unqueued] = [done.filter((row) => row.is_queued).length, toQueue().length];
    fill(
      review,
      waiting > 0 && me.roles.includes("reviewer") && t("review_rows", "span", { count: waiting.toLocaleString() }),
    );
    fill(send, t("send_rows", "span", { count: unqueued })).hidden = !unqueued || unqueued > MAX_TO_REVIEW;
  }

  const toQueue = () => matching.filter((row) => row.state === "valid");

  async function sendToReview() {
    const numbers = toQueue().map((row) => row.number);
    if (!confirm(word("confirm_send", { count: numbers.length }))) return;
    await call(`${path}/review`, { rows: numbers });
    await reload();
  }

  function reload() {
    [rows.length, job] = [0, null];
    return load();
  }

  async function download(format) {
    fill(notice, working());
    const href = URL.createObjectURL(await blob(`${path}/export?format=${format}`));
    h("a", { href, download: `${(job.name ?? id).replace(/\.\w+$/, "")}-results.${format}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    fill(notice);
  }

  async function remove() {
    if (!confirm(word("delete_job"))) return;
    try {
      await call(path, null, { method: "DELETE" });
    } catch (error) {
      if (error.status !== 409) throw error;
      if (!confirm(word("delete_corrections"))) return;
      await call(`${path}?force=true`, null, { method: "DELETE" });
    }
    location.hash = "files";
  }

  const downloads = Object.entries(FORMATS).map(([format, name], at) =>
    button(at ? "button" : "button.primary", name, () => download(format)),
  );
  const actions = h(
    "div.actions",
    { hidden: true },
    cancel,
    t("download", "span.meta"),
    downloads,
    button("button.quiet", t("delete"), remove),
  );
  const element = h(
    "section.card",
    h(
      "div.head",
      h("div.stack.tight", h("a.meta", { href: "#files" }, "← ", t("your_jobs")), title, progress),
      actions,
    ),
    notice,
    failure,
    results,
  );
  // A cancelled job still ends the rows that it had begun.
  load().then(() => whileShown(element, () => job?.status !== "done" && load()));
  return element;
}
