// One row of a job in a dialog: its values lit in its text, and the way to correct it.
import { call } from "../api.js";
import { attempt, fill, h, message, problem, runLink, t, working } from "../dom.js";
import { evidence } from "../evidence.js";

export async function showRow(me, path, row, onQueued) {
  const [content, actions, notice] = [h("div.stack", working()), h("div.actions"), h("div")];
  const title = [row.file, row.line && t("row_number", "span", { number: row.line }), !row.file && String(row.id)];
  const close = h("button.quiet", { label: "close", onclick: () => dialog.close() }, "✕");
  const dialog = h(
    "dialog",
    { onclose: () => dialog.remove() },
    h("div.card", h("div.head", h("h2.facts", title), close), content, actions, notice),
  );
  const isReviewer = me.roles.includes("reviewer");
  document.body.append(dialog);
  dialog.showModal();
  addEventListener("hashchange", () => dialog.close(), { once: true });

  async function review() {
    const { items } = await call(`${path}/review`, { rows: [row.number], waits: !isReviewer });
    dialog.close();
    if (isReviewer) location.hash = `review/${items[0]}`;
    else await onQueued();
  }

  try {
    const record = await call(`${path}/rows/${row.number}`);
    const failed = [message(record.error ?? "", "p.problem"), h("p.source", record.text)];
    fill(content, record.error ? failed : evidence(record.text ?? "", record));
    const button = h(
      "button.primary",
      { onclick: () => attempt(actions, notice, review) },
      t(isReviewer ? (record.text ? "correct_row" : "type_row") : "send_row"),
    );
    const isDocument = row.file && row.line === null;
    const canReview = (record.text || isDocument) && (isReviewer || !record.review_item);
    fill(actions, canReview && button, runLink(record.run_id));
    if (canReview) button.focus({ preventScroll: true });
  } catch (error) {
    fill(content, problem(error));
  }
}
