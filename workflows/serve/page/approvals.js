// Calls that wait for a person.
import { call } from "./api.js";
import { spaced, whyUndone } from "./chat/calls.js";
import { closeCard, deciding, decisionButton, isOpen } from "./decisions.js";
import { attempt, chip, empty, fill, h, moment, named, statusChip, t } from "./dom.js";
import { draft } from "./drafts.js";
import { argumentForm } from "./form.js";

const SECONDS_BETWEEN_LOOKS = 2;
const isBrokenConnection = (error) => !error.status || error.status === 502 || error.status === 504;

// A decision may have arrived although its answer did not, so the server is asked what it has.
async function sendDecision(id, body, notice) {
  try {
    return await call(`approvals/${id}`, body);
  } catch (error) {
    if (!isBrokenConnection(error)) throw error;
  }
  fill(notice, h("p.outcome.warn", { role: "status" }, t("decision_unknown")));
  const decision = await decisionOnce(id, () => true);
  if (decision.status === "waiting") throw Object.assign(new Error(), { word: "decision_lost" });
  return decision;
}

async function decisionOnce(id, isEnough) {
  for (;;) {
    try {
      const decision = await call(`approvals/${id}`);
      if (isEnough(decision)) return decision;
    } catch (error) {
      if (error.status && error.status < 500 && error.status !== 429) throw error;
    }
    await new Promise((resolve) => setTimeout(resolve, SECONDS_BETWEEN_LOOKS * 1000));
  }
}

export function approvalCard(me, approval, onDecided) {
  const fields = argumentForm(approval);
  const reason = h("input", { maxLength: 2000, hint: "reason_hint", label: "reason_hint" });
  const notice = h("div");
  const state = h("div.facts", h("span.meta", t("until"), " ", moment(new Date(approval.expires_at))));
  const decide = (approved) =>
    attempt(card, notice, async () => {
      const body = { approved, edits: approved ? fields.changes() : {}, reason: reason.value };
      let decision = await deciding(card, sendDecision(approval.id, body, notice));
      typed.clear();
      show(decision);
      if (!decision.status) {
        decision = await decisionOnce(approval.id, ({ status }) => status);
        show(decision);
      }
      onDecided?.(decision);
    });

  function show({ approved, status, cause, reason, decided_by: person }) {
    fill(state, status ? statusChip(status) : chip(approved ? "approved" : "status_refused"));
    const isUndone = approved && status && status !== "done";
    fill(
      notice,
      person && person !== me.user && h("p.outcome.warn", t("decision_other", "span", { person })),
      isUndone && h("p.outcome.bad", spaced(whyUndone({ status, cause, reason }, me))),
    );
  }

  const approve = () => [...card.querySelectorAll("input")].every((input) => input.reportValidity()) && decide(true);
  // Not a form: Enter in a field would submit it, and the field may hold the reason for a refusal.
  const card = h(
    "section.card.approval",
    { "data-id": approval.id },
    h(
      "div.head",
      h("div", named("h2", approval.name, approval.name), h("span.meta", t("asked_by"), " ", approval.user)),
      state,
    ),
    fields.element,
    h(
      "div.actions",
      decisionButton("button.primary", t(approval.approvers.length ? "approve" : "confirm"), approve),
      decisionButton("button", t("refuse"), () => decide(false)),
      reason,
    ),
    notice,
  );
  const [typed, inputs] = [draft(me, `approval/${approval.id}`), [...card.querySelectorAll("input, textarea, select")]];
  for (const [index, value] of (typed.get() ?? []).entries()) inputs[index].value = value;
  card.addEventListener("input", () => typed.set(inputs.map((input) => input.value)));
  return card;
}

// For a card whose call someone else has decided, or that has expired.
export function closeApproval(card) {
  if (!isOpen(card)) return;
  closeCard(card);
  fill(card.querySelector(".facts"), chip("no_longer_waiting"));
}

export function approvalsView(me) {
  const list = h("div.column");
  function update({ approvals }) {
    const cards = [...list.querySelectorAll(".approval")];
    cards.filter((card) => !approvals.some(({ id }) => id === card.dataset.id)).forEach(closeApproval);
    const fresh = approvals.filter(({ id }) => !cards.some((card) => card.dataset.id === id));
    list.querySelector(".empty")?.remove();
    list.append(...fresh.map((approval) => approvalCard(me, approval)));
    if (!list.children.length) list.append(empty("approvals_empty"));
  }
  function open() {
    for (const card of list.querySelectorAll("[data-closed]")) card.remove();
  }
  return { element: list, update, open, fail: () => list.querySelector(".empty")?.remove() };
}
