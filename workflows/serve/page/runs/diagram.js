// One run's page, in a frame. It is drawn again when a run that was under way has moved on.
import { call, page } from "../api.js";
import { failedTo, fill, h, t, working } from "../dom.js";

const root = document.documentElement;

export function runDiagram() {
  const [download, body] = [h("a", t("download")), h("div.stack")];
  let current = null;

  function open(id) {
    const run = (current = id ? { id, status: "running" } : null);
    download.hidden = true;
    fill(body, run && working());
    update();
  }

  async function update() {
    const run = current;
    if (!run || !["running", "paused"].includes(run.status)) return;
    const path = `runs/${encodeURIComponent(run.id)}`;
    try {
      const { status } = await call(path);
      if (run.html && status === run.status) return;
      Object.assign(run, { html: await page(`${path}/diagram`), status });
      if (run === current) show();
    } catch (error) {
      if (run === current && !run.html) fill(body, failedTo("run_failed", error, update));
    }
  }

  // The frame takes this page's language and theme. The file that is downloaded follows its reader's.
  function show() {
    if (!current?.html) return;
    const { id, html } = current;
    Object.assign(download, {
      hidden: false,
      download: `${id}.html`,
      href: `data:text/html;charset=utf-8,${encodeURIComponent(html)}`,
    });
    const scheme = root.style.colorScheme ? `style="color-scheme:${root.style.colorScheme}"` : "";
    const srcdoc = html.replace("<html ", `<html data-language="${root.lang}" ${scheme} `);
    fill(body, h("iframe", { sandbox: "allow-scripts", srcdoc, title: id }));
  }

  new MutationObserver(show).observe(root, { attributeFilter: ["lang", "style"] });
  return {
    element: h("div.stack", h("div.head", h("a", { href: "#runs" }, "← ", t("all_runs")), download), body),
    open,
    update,
  };
}
