// The question of a run that waits, with a form for the event that answers it.
import { call } from "../api.js";
import { closeCard, deciding, decisionButton, isOpen } from "../decisions.js";
import { attempt, chip, fill, h, runLink, t } from "../dom.js";
import { pretty } from "../json.js";
import { addWords, word } from "../words.js";
import { Edit } from "./edit.js";
import { valueForm } from "./form.js";
import { kindOf, originOf } from "./origin.js";

addWords({
  kind_question: ["A run waits for an answer", "有运行在等待回答"],
  send_answer: ["Send the answer", "提交回答"],
  review_answered: ["Answered", "已回答"],
  question_about: ["What the run says about it", "运行提供的相关信息"],
  dismiss_question: [
    "The run will be given up, and its row fails. Dismiss it?",
    "该运行将被放弃，对应的行会失败。确定忽略吗？",
  ],
});

export function questionCard(me, item, { onNext, onEdit, onSettled }) {
  const path = `review/${item.id}`;
  const notice = h("div");
  const state = h("div.facts");
  const edit = new Edit(me, item, onEdit);
  const form = valueForm(edit, { onFocus() {}, onEdit() {} });
  const act = (work) => () => attempt(actions, notice, work);
  const answer = decisionButton("button.primary", t("send_answer"), act(send));
  const dismiss = decisionButton("button", t("dismiss"), act(giveUp));
  const next = h("button.primary.next", { onclick: onNext }, t("next_item"));
  const actions = h("div.actions.decisions", answer, dismiss, h("span.grow"), next);
  const element = h("section.card", { tabIndex: -1 });
  const isClosed = () => "closed" in element.dataset;

  async function send() {
    const { errors } = await call(`${path}/check`, { value: edit.value });
    edit.errors = errors;
    form.update();
    if (errors.length) throw { word: "mend_first" };
    await settle({ action: "answer", value: edit.value });
  }

  async function giveUp() {
    if (confirm(word("dismiss_question"))) await settle({ action: "dismiss" });
  }

  async function settle(body) {
    const settled = await deciding(element, call(path, body)).catch((error) => {
      if (error.status === 409) checkStatus();
      throw error;
    });
    edit.saved(settled);
    close(settled, `review_${settled.status}`);
  }

  function close(settled, status) {
    closeCard(element);
    fill(state, chip(status, status === "no_longer_waiting" ? "warn" : "good"), h("span.meta", settled.settled_by));
    onSettled(settled);
  }

  // Someone else may have answered it.
  async function checkStatus() {
    const latest = isOpen(element) && (await call(path).catch(() => null));
    if (latest && latest.status !== "open" && isOpen(element)) close(latest, "no_longer_waiting");
  }

  function onkeydown(event) {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || event.repeat) return;
    event.preventDefault();
    if (isClosed()) onNext();
    else if (!answer.disabled) act(send)();
  }

  const { about } = item.details;
  const facts = Object.keys(about).length > 0 && [t("question_about", "p.meta"), h("pre", pretty(about))];
  fill(
    element,
    h(
      "div.head",
      h("h2", originOf(item) || kindOf(item)),
      h("div.facts", state, item.user === me.user && runLink(item.run_id)),
    ),
    h("p.reason", item.reason),
    h("div.editor", h("div.stack.tight.beside", h("p.source", item.text)), h("div.stack", facts, form.element)),
    notice,
    actions,
  );
  if (item.status !== "open") close(item, `review_${item.status}`);
  const focus = () => element.focus({ preventScroll: true });
  return { element, isClosed, checkStatus, onkeydown, focus, isEdited: () => edit.isEdited };
}
