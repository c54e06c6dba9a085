// The caller's runs, and one run's diagram.
import { call, page } from "./api.js";
import { empty, fill, h, moment, named, problem, statusChip, t, working } from "./dom.js";

export function runsView() {
  const element = h("div.stack");
  let latest;
  async function open(id) {
    fill(element, working());
    const shown = (latest = (id ? diagram(id) : table()).catch(problem));
    const content = await shown;
    if (shown === latest) fill(element, content);
  }
  return { element, open };
}

async function table() {
  const runs = await call("runs");
  const row = (run) =>
    h(
      "tr",
      h("td.preview", h("a", { href: `#runs/${run.id}` }, run.preview || run.id)),
      h("td.spare", named("span", `workflow_${run.workflow}`, run.workflow)),
      h("td", statusChip(run.status)),
      h("td.spare", moment(new Date(run.started_at * 1000))),
      h("td.number", run.ended_at && (run.ended_at - run.started_at).toFixed(1)),
      h("td.number.spare", run.tokens),
    );
  const heads = [
    t("input", "th"),
    t("workflow", "th.spare"),
    t("status", "th"),
    t("started", "th.spare"),
    t("seconds", "th.number"),
    t("tokens", "th.number.spare"),
  ];
  return runs.length
    ? h("section.card", h("table.runs", h("thead", h("tr", heads)), h("tbody", runs.map(row))))
    : empty("runs_empty");
}

async function diagram(id) {
  const html = await page(`runs/${encodeURIComponent(id)}/diagram`);
  const href = `data:text/html;charset=utf-8,${encodeURIComponent(html)}`;
  return [
    h(
      "div.head",
      h("a", { href: "#runs" }, "← ", t("all_runs")),
      h("a", { href, download: `${id}.html` }, t("download")),
    ),
    h("iframe", { sandbox: "allow-scripts", srcdoc: html, title: id }),
  ];
}
