// One message and what follows from it: first as it streams, and then as the server has stored it.
import { approvalCard } from "../approvals.js";
import { fill, h, moment, runLink, t } from "../dom.js";
import { has } from "../words.js";
import { callLine, callNotes } from "./calls.js";

export function turnView(message, me, onDecided) {
  const [calls, reply, notes, cards, foot] = ["div.calls", "p.bubble", "div.notes", "div.stack", "div.facts"].map(
    (one) => h(one),
  );
  const element = h("article", h("p.bubble.own", message), calls, reply, notes, cards, foot);
  let stored = null;

  function hear(event) {
    if (event.type === "start") for (const part of [calls, reply]) fill(part); // A stream that is joined again starts over.
    if (event.type === "token") reply.append(event.content);
    if (event.type === "withdraw") fill(reply, reply.textContent.slice(0, -event.content.length));
    if (event.type === "done") fill(reply, event.result.text);
    if (event.type === "tool_call" || event.type === "tool_result") {
      const old = [...calls.children].find((line) => line.dataset.call === event.id);
      old ? old.replaceWith(callLine(event)) : calls.append(callLine(event));
    }
  }

  function show(exchange) {
    if (JSON.stringify(exchange) === JSON.stringify(stored)) return;
    stored = exchange;
    fill(calls, exchange.calls.map(callLine));
    fill(reply, exchange.reply);
    fill(notes, callNotes(exchange.calls, me), endingNote(exchange));
    showApprovals(exchange.approvals);
    fill(
      foot,
      exchange.started_at && h("span.meta", moment(new Date(exchange.started_at * 1000))),
      runLink(exchange.run_id),
    );
  }

  // A card that still waits is left alone, since somebody may be typing in it.
  function showApprovals(approvals) {
    for (const card of [...cards.children]) {
      if (!approvals.some(({ id }) => id === card.dataset.id)) card.remove();
    }
    const fresh = approvals.filter(({ id }) => ![...cards.children].some((card) => card.dataset.id === id));
    cards.append(...fresh.map(offer));
  }

  function offer(approval) {
    const hasRole = approval.approvers.length === 0 || approval.approvers.some((role) => me.roles.includes(role));
    if (hasRole && approval.self_approval) return approvalCard(me, approval, onDecided);
    const roles = approval.approvers.join(", ");
    return h(
      "p.outcome.warn",
      { "data-id": approval.id },
      t(hasRole ? "waits_for_other" : "waits_for", "span", { roles }),
    );
  }

  return {
    element,
    hear,
    show,
    setStatus: (...parts) => fill(foot, parts),
    isStored: () => stored !== null,
    isWaiting: () => stored?.calls.some((call) => call.status === "waiting") ?? false,
  };
}

function endingNote({ status, reason, calls }) {
  if (!has(`ending_${reason}`)) return null;
  const isSubmitted = calls.some((call) => call.risk === "submit" && ["done", "unknown"].includes(call.status));
  const tone = status === "failed" && reason !== "hung_up" ? "bad" : "warn";
  return h(`p.outcome.${tone}`, t(`ending_${reason}`), " ", !isSubmitted && t("nothing_submitted"));
}
