// Calls that wait for a person.
import { call } from "./api.js";
import { attempt, chip, empty, fill, h, moment, statusChip, submitting, t } from "./dom.js";
import { argumentForm, named } from "./form.js";

export function approvalCard(approval, onDecided) {
  const fields = argumentForm(approval);
  const reason = h("input", { maxLength: 2000, hint: "reason_hint", label: "reason_hint" });
  const notice = h("div");
  const state = h("div.facts", h("span.meta", t("until"), " ", moment(new Date(approval.expires_at))));
  const decide = (approved) =>
    attempt(card, notice, async () => {
      const edits = approved ? fields.changes() : {};
      card.dataset.deciding = "";
      const decision = await call(`approvals/${approval.id}`, { approved, edits, reason: reason.value }).catch((error) => {
        delete card.dataset.deciding;
        throw error;
      });
      actions.remove();
      for (const input of card.elements) input.disabled = true;
      fill(state, decision.status ? statusChip(decision.status) : chip(approved ? "approved" : "status_refused"));
      dispatchEvent(new Event("settled"));
      onDecided?.(decision);
    });
  const actions = h(
    "div.actions",
    h("button.primary", t(approval.approvers.length ? "approve" : "confirm")),
    h("button", { type: "button", onclick: () => decide(false) }, t("refuse")),
    reason,
  );
  const card = h(
    "form.card.approval",
    { onsubmit: submitting(() => decide(true)), "data-id": approval.id },
    h("div.head", h("div", named("h2", approval.name, approval.name), h("span.meta", t("asked_by"), " ", approval.user)), state),
    fields.element,
    notice,
    actions,
  );
  // Enter in a field must not approve: it may be the reason for a refusal.
  card.onkeydown = (event) => event.key === "Enter" && event.target.matches("input") && event.preventDefault();
  return card;
}

export function approvalsView() {
  const list = h("div.column");
  function update({ approvals }) {
    const cards = [...list.querySelectorAll("[data-id]")];
    for (const card of cards) {
      if (!("deciding" in card.dataset || approvals.some(({ id }) => id === card.dataset.id))) card.remove();
    }
    const fresh = approvals.filter(({ id }) => !cards.some((card) => card.dataset.id === id));
    list.querySelector(".empty")?.remove();
    list.append(...fresh.map((approval) => approvalCard(approval)));
    if (!list.children.length) list.append(empty("approvals_empty"));
  }
  const open = () => list.querySelectorAll("[data-deciding]").forEach((card) => card.remove());
  return { element: list, update, open };
}
