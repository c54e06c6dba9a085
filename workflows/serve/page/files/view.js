// Bring files, and find one's jobs again.
import { call } from "../api.js";
import { empty, fill, h, moment, problem, t, whileShown } from "../dom.js";
import { jobPanel } from "./job.js";
import { jobName, jobProgress } from "./summary.js";
import { uploadForm } from "./upload.js";
import "./words.js";

export function filesView(me) {
  const upload = uploadForm(me);
  const jobs = h("div.list.jobs");
  const home = h("div.split.even", upload.element, h("section.card", t("your_jobs", "h2"), jobs));
  const element = h("div");
  let [shown, isRunning] = [null, false];

  async function listJobs() {
    try {
      const found = await call("jobs?limit=200");
      isRunning = found.some((job) => job.status === "running");
      if (JSON.stringify(found) === shown) return;
      shown = JSON.stringify(found);
      const focused = jobs.contains(document.activeElement) && document.activeElement.hash;
      fill(jobs, found.length ? found.map(entry) : empty("jobs_empty"));
      [...jobs.children].find((link) => link.hash === focused)?.focus();
    } catch (error) {
      [shown, isRunning] = [null, true];
      fill(jobs, problem(error));
    }
  }

  // `id` is a job's, or says what the next job is to use, as in "schema=invoices&threshold=80".
  function open(id) {
    if (id && !id.includes("=")) return fill(element, jobPanel(me, id));
    fill(element, home);
    upload.open(new URLSearchParams(id));
    listJobs();
  }

  whileShown(element, () => home.isConnected && isRunning && listJobs());
  return { element, open };
}

const entry = (job) =>
  h(
    "a",
    { href: `#files/${job.id}` },
    h("div.head", h("b", jobName(job)), h("span.meta", moment(new Date(job.created_at * 1000)))),
    jobProgress(job),
  );
