// The caller's runs, a page at a time.
import { call } from "../api.js";
import { empty, failedTo, fill, h, moment, named, option, statusChip, t } from "../dom.js";
import { draft } from "../drafts.js";

const PAGE = 25;
const STATUSES = ["running", "paused", "resumed", "done", "stopped", "failed", "timed_out", "cancelled"];

export function runList(me) {
  // `cursors` has the last run of each page before this one, so that new runs do not shift an older page.
  const saved = draft(me, "runs/filter");
  const filter = saved.get() ?? { search: "", status: "", cursors: [] };
  const search = h("input", {
    type: "search",
    maxLength: 200,
    value: filter.search,
    hint: "runs_search",
    label: "runs_search",
    oninput,
  });
  const options = [option("", "any_status"), ...STATUSES.map((name) => option(name, `status_${name}`))];
  const status = h(
    "select",
    { label: "status", onchange: () => change({ status: status.value, cursors: [] }) },
    options,
  );
  const newer = pager("runs_newer", () => filter.cursors.slice(0, -1));
  const older = pager("runs_older", () => [...filter.cursors, runs[PAGE - 1].id]);
  const [notice, table, place] = [h("div"), h("div"), h("span.meta")];
  let [runs, requests, typing, isLoading] = [[], 0, null, false];
  status.value = filter.status;

  // Not `disabled`, which would take the keyboard's focus away on the last page.
  function pager(label, cursors) {
    const button = h(
      "button",
      { ariaDisabled: "true", onclick: () => button.ariaDisabled || change({ cursors: cursors() }) },
      t(label),
    );
    return button;
  }

  function oninput() {
    clearTimeout(typing);
    typing = setTimeout(() => change({ search: search.value, cursors: [] }), 250);
  }

  function change(changes) {
    saved.set(Object.assign(filter, changes));
    older.ariaDisabled = "true";
    refresh();
  }

  async function refresh() {
    const number = ++requests;
    const query = { limit: PAGE + 1, search: filter.search, status: filter.status, before: filter.cursors.at(-1) };
    isLoading = true;
    try {
      const latest = await call(`runs?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`);
      if (number === requests) show(latest);
    } catch (error) {
      if (number !== requests) return;
      if (error.status === 404 && query.before) return change({ cursors: filter.cursors.slice(0, -1) }); // It was deleted.
      fill(notice, failedTo("runs_failed", error, refresh));
      fill(table);
      runs = [];
    } finally {
      isLoading = number !== requests && isLoading;
    }
  }

  function show(latest) {
    fill(notice);
    fill(place, t("runs_page", "span", { number: filter.cursors.length + 1 }));
    newer.ariaDisabled = filter.cursors.length ? null : "true";
    older.ariaDisabled = latest.length > PAGE ? null : "true";
    if (latest.length && JSON.stringify(latest) === JSON.stringify(runs)) return;
    runs = latest;
    const focused = table.contains(document.activeElement) && document.activeElement.hash;
    const isFiltered = filter.search || filter.status || filter.cursors.length;
    fill(table, runs.length ? tableOf(runs.slice(0, PAGE)) : empty(isFiltered ? "runs_unmatched" : "runs_empty"));
    [...table.querySelectorAll("a")].find((link) => link.hash === focused)?.focus();
  }

  const element = h(
    "section.card",
    h("div.run-filter", search, status, h("div.facts", place, newer, older)),
    notice,
    table,
  );
  return { element, refresh, update: () => isLoading || refresh() };
}

function tableOf(runs) {
  const row = (run) =>
    h(
      "tr",
      h("td.preview", h("a", { href: `#runs/${run.id}` }, run.preview || run.id)),
      h("td.spare", named("span", `workflow_${run.workflow}`, run.workflow)),
      h("td", statusChip(run.status)),
      h("td", moment(new Date(run.started_at * 1000))),
      h("td.number.spare", run.ended_at && (run.ended_at - run.started_at).toFixed(1)),
      h("td.number.spare", run.tokens),
    );
  const heads = [
    t("input", "th"),
    t("workflow", "th.spare"),
    t("status", "th"),
    t("started", "th"),
    t("seconds", "th.number.spare"),
    t("tokens", "th.number.spare"),
  ];
  return h("table.runs", h("thead", h("tr", heads)), h("tbody", runs.map(row)));
}
