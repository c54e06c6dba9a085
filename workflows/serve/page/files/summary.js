// A job in a few words.
import { h, statusChip, t } from "../dom.js";

export function jobName({ name, files, total }) {
  if (!name) return t("some_texts", "span", { count: total });
  return files > 1 ? t("and_more", "span", { name, count: files - 1 }) : name;
}

export function jobProgress({ status, total, succeeded, failed, extractor, schema_name: schema }) {
  const done = succeeded + failed;
  return h(
    "div.facts",
    statusChip(status),
    status === "running" && h("progress", { value: done, max: total, label: "progress" }),
    t("rows_done", "span.meta", { done: done.toLocaleString(), total: total.toLocaleString() }),
    failed > 0 && t("rows_failed", "span.meta", { count: failed.toLocaleString() }),
    schema && h("span.meta", schema),
    extractor && t("by_model", "span.meta", { name: extractor }),
  );
}
