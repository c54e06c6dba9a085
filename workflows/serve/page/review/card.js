// One item, with the decisions that can be made about it.
import { call } from "../api.js";
import { closeCard, deciding, decisionButton, isOpen } from "../decisions.js";
import { attempt, chip, fill, h, message, placedMessage, problem, runLink, t } from "../dom.js";
import { pretty } from "../json.js";
import { fieldErrorIn } from "../messages.js";
import { leaves } from "../paths.js";
import { word } from "../words.js";
import { Edit, keepAsEdit } from "./edit.js";
import { itemEditor } from "./editor.js";
import { kindOf, originOf } from "./origin.js";

export function itemCard(me, given, { onNext, onEdit, onSettled, onReopened }) {
  let item = given;
  const path = `review/${item.id}`;
  const [notice, state] = [h("div"), h("div.facts")];
  const act = (work) => () =>
    attempt(actions, notice, work).then(() => isClosed() && next.focus({ preventScroll: true }));
  const decision = (selector, action) =>
    decisionButton(
      selector,
      t(action),
      act(() => settle(action)),
    );
  const [accept, correct, dismiss] = [
    decision("button.primary", "accept"),
    decision("button.primary", "correct"),
    decision("button", "dismiss"),
  ];
  const discard = h("button.link", { onclick: discardEdit }, t("discard"));
  const undo = h("button", { onclick: () => attempt(actions, notice, reopen) }, t("undo"));
  const next = h("button.primary.next", { onclick: onNext }, t("next_item"));
  const actions = h("div.actions.decisions", accept, correct, dismiss, discard, h("span.grow"), undo, next);
  const element = h("section.card", { tabIndex: -1 });
  const isClosed = () => "closed" in element.dataset;
  const edit = item.form && new Edit(me, item, showActions);
  const editor = edit && itemEditor(edit, isClosed);
  let wasEdited = Boolean(edit?.isEdited);

  // Accepting would drop an edit, so that button gives way to the one that saves it.
  function showActions() {
    const can = (action) => item.actions.includes(action);
    const isEdited = Boolean(edit?.isEdited);
    if (!isClosed()) {
      accept.hidden = !can("accept") || isEdited;
      correct.hidden = !can("correct") || !accept.hidden;
    }
    [discard.hidden, undo.hidden] = [!isEdited, !can("reopen")];
    if (edit?.isKept === false) fill(notice, problem({ word: "edit_not_kept" }));
    if (isEdited !== wasEdited) onEdit();
    wasEdited = isEdited;
  }

  async function settle(action) {
    if (action === "dismiss" && edit?.isEdited && !confirm(word("dismiss_edited"))) return;
    if (action === "correct") await editor.finish();
    const body = action === "correct" ? { action, ...edit.body((note) => note.isPointed) } : { action };
    const settled = await deciding(element, call(path, body)).catch((error) => {
      if (error.status === 409) checkStatus();
      throw error;
    });
    edit?.saved(settled);
    editor?.update();
    close(settled, `review_${settled.status}`);
  }

  function close(settled, status) {
    item = settled;
    closeCard(element);
    for (const button of element.querySelectorAll(".value-form button")) button.disabled = true;
    fill(state, chip(status, status === "no_longer_waiting" ? "warn" : "good"), h("span.meta", item.settled_by));
    showActions();
    if (edit?.isEdited) fill(notice, t("edit_kept", "p.reason"));
    onSettled(item);
  }

  // An undone correction comes back as an edit, so that one slip in it does not cost all the rest.
  async function reopen() {
    const reopened = await call(path, { action: "reopen" });
    if (item.status === "corrected" && !edit.isEdited) keepAsEdit(me, item);
    dispatchEvent(new Event("settled"));
    onReopened(reopened);
  }

  function discardEdit() {
    edit.discard();
    editor.redraw();
    fill(notice);
    if (isClosed()) close(item, `review_${item.status}`);
    element.focus({ preventScroll: true });
  }

  // Someone else may have settled it.
  async function checkStatus() {
    const latest = isOpen(element) && (await call(path).catch(() => null));
    if (latest && latest.status !== "open" && isOpen(element)) close(latest, "no_longer_waiting");
  }

  // A button's pause guards against a stray click. A key press is aimed at no place, so it need not wait.
  function onkeydown(event) {
    editor?.onkeydown(event);
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || event.repeat || !edit) return;
    event.preventDefault();
    const button = isClosed() ? next : [accept, correct].find((one) => !one.hidden);
    if (!button || button.disabled) return;
    if (button === next) onNext();
    else act(() => settle(button === correct ? "correct" : "accept"))();
  }

  const focus = () => editor?.focusFirstDoubt() || element.focus({ preventScroll: true });

  const isOwn = item.user === me.user;
  const table = isOwn && item.job && h("a", { href: `#files/${item.job}` }, t("open_table"));
  fill(
    element,
    h(
      "div.head",
      h("h2", originOf(item) || kindOf(item)),
      h("div.facts", state, !isOwn && h("span.meta", item.user), table, isOwn && runLink(item.run_id)),
    ),
    reasonsFor(item),
    editor ? editor.element : h("pre", pretty(item.details)),
    notice,
    actions,
    editor && t("review_keys", "p.meta.keys"),
  );
  showActions();
  if (item.status !== "open") close(item, `review_${item.status}`);
  return { element, isClosed, checkStatus, onkeydown, focus, isEdited: () => Boolean(edit?.isEdited) };
}

// A doubt about one value stands beside that value.
function reasonsFor({ kind, reason, details, failed_checks: failed, value }) {
  const checks = failed.map((check) => placedMessage(fieldErrorIn(check), "div"));
  if (failed.length) return h("div.problem", t("failed_checks"), checks);
  if (kind !== "needs_review" || !details.review_reasons) return message(reason, "p.reason");
  const places = new Set([...leaves(value)].map(({ pointer }) => pointer));
  const general = details.review_reasons.filter(({ pointer }) => !places.has(pointer));
  return general.map((doubt) => placedMessage(doubt, "p.note.warn"));
}
