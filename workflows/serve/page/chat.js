// A conversation with the agent: its words as they come, its calls, and what it wants confirmed.
import { call, events } from "./api.js";
import { approvalCard, closeApproval } from "./approvals.js";
import { empty, fill, h, moment, named, problem, runLink, statusChip, submitting, t, working } from "./dom.js";
import { pretty, shown } from "./json.js";

export function chatView(me) {
  let conversation = sessionStorage.getItem("tenon.conversation");
  let leaving;
  const turns = new Map();
  const log = h("div.log", { role: "log" }, empty("chat_empty"));
  const tickets = h("div.stack", { id: "tickets" });
  const message = h("textarea", {
    id: "message",
    rows: 1,
    required: true,
    hint: "message_hint",
    label: "message_hint",
    onkeydown,
  });
  const send = h("button.primary", t("send"));
  const stop = h("button", { type: "button", hidden: true, onclick: () => leaving.abort() }, t("stop"));
  const mayDecide = ({ approvers, user }) =>
    approvers.length ? approvers.some((role) => me.roles.includes(role)) : user === me.user;

  function addTurn(said) {
    const turn = { calls: h("div.calls"), reply: h("p.bubble"), cards: h("div.stack"), foot: h("div.facts"), open: [] };
    log.querySelector(":scope > .empty")?.remove();
    log.append(h("article", h("p.bubble.own", said), turn.calls, turn.reply, turn.cards, turn.foot));
    return turn;
  }

  function showCall(turn, one) {
    const pairs = Object.entries(one.arguments ?? {}).map(([name, value]) => `${name}: ${shown(value)}`);
    const line = h(
      "details.call",
      { "data-call": one.id },
      h("summary", h("code", one.name), h("span.meta", pairs.join(", ")), statusChip(one.status ?? "pending")),
      h("pre", pretty({ arguments: one.arguments, result: one.result ?? undefined, reason: one.reason || undefined })),
    );
    const old = [...turn.calls.children].find((child) => child.dataset.call === one.id);
    old ? old.replaceWith(line) : turn.calls.append(line);
  }

  function showTurn(turn, { text, calls, run_id }) {
    // The agent's report of such a call says what its line and its form already show.
    const plain = calls.filter((one) => ["done", "waiting", "refused"].includes(one.status));
    const lines = text
      .split("\n")
      .filter((line) => !plain.some((one) => line.slice(0, one.name.length + 16).includes(`${one.name}(`)));
    fill(turn.reply, lines.join("\n").trim());
    for (const one of calls) showCall(turn, one);
    turn.open = calls.filter((one) => one.status === "waiting").map((one) => one.approval_id);
    for (const card of [...turn.cards.children]) {
      if (!turn.open.includes(card.dataset.id)) card.matches(".approval") ? closeApproval(card) : card.remove();
    }
    fill(turn.foot, runLink(run_id));
  }

  function offer(turn, approval) {
    if ([...turn.cards.children].some((card) => card.dataset.id === approval.id)) return;
    const note = h("p.meta", { "data-id": approval.id }, t("waits_for"), " ", approval.approvers.join(", "));
    function decided(decision) {
      if (decision.turn) showTurn(turn, decision.turn);
      showTickets();
    }
    turn.cards.append(mayDecide(approval) ? approvalCard(approval, decided) : note);
  }

  function hear(turn, event) {
    if (event.type === "start") sessionStorage.setItem("tenon.conversation", (conversation = event.conversation));
    if (event.type === "token") turn.reply.append(event.content);
    if (event.type === "withdraw") fill(turn.reply, turn.reply.textContent.slice(0, -event.content.length));
    if (event.type === "tool_call" || event.type === "tool_result") showCall(turn, event);
    if (event.type === "approval") offer(turn, event);
    if (event.type === "start") turns.set(event.run_id, turn);
    if (event.type === "done") showTurn(turn, event.result);
  }

  async function say() {
    if (send.disabled || !message.value.trim()) return;
    const said = message.value;
    const turn = addTurn(said);
    let begun = false;
    leaving = new AbortController();
    [message.value, send.disabled, stop.hidden] = ["", true, false];
    fill(turn.foot, working());
    log.scrollTop = log.scrollHeight;
    try {
      for await (const event of events("chat/stream", { message: said, conversation }, leaving.signal)) {
        const follows = log.scrollHeight - log.scrollTop - log.clientHeight < 80;
        begun = true;
        hear(turn, event);
        if (follows) log.scrollTop = log.scrollHeight;
      }
    } catch (error) {
      fill(turn.foot, leaving.signal.aborted ? t("stopped", "span.meta") : problem(error));
      if (!begun) message.value ||= said;
    } finally {
      [send.disabled, stop.hidden] = [false, true];
    }
  }

  // After a reload, or when someone else has decided, the server's copy of the conversation is the one to show.
  async function catchUp(all) {
    const exchanges = conversation ? await call(`conversations/${conversation}`).catch(() => []) : [];
    for (const { id, message: said, answer, calls } of exchanges) {
      const known = turns.get(id);
      if (all && !known) turns.set(id, addTurn(said));
      const isDecided = known?.open.some(
        (open) => !calls.some((one) => one.approval_id === open && one.status === "waiting"),
      );
      if (isDecided || (all && !known)) showTurn(turns.get(id), { text: answer, calls, run_id: id });
      if (isDecided) showTickets();
    }
  }

  async function showTickets() {
    const found = await call("tickets").catch(() => []);
    const one = (ticket) =>
      h(
        "div.ticket",
        h("b", `#${ticket.id} ${ticket.title}`),
        h(
          "span.meta",
          named("span", `create_ticket.category.${ticket.category}`, ticket.category),
          " · ",
          t("create_ticket.urgency"),
          ` ${ticket.urgency} · `,
          moment(new Date(ticket.created_at)),
        ),
      );
    fill(tickets, found.length ? found.map(one) : empty("tickets_empty"));
  }

  function restart() {
    leaving?.abort();
    sessionStorage.removeItem("tenon.conversation");
    conversation = null;
    turns.clear();
    fill(log, empty("chat_empty"));
  }

  async function update({ approvals }) {
    await restored;
    if ([...turns.values()].some((turn) => turn.open.length)) await catchUp(false);
    for (const turn of turns.values()) {
      for (const approval of approvals.filter(({ id }) => turn.open.includes(id))) offer(turn, approval);
    }
  }

  // An input method uses Enter to choose a word.
  function onkeydown(event) {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing && event.keyCode !== 229) submitting(say)(event);
  }

  const restored = catchUp(true);
  const talk = h(
    "section.card.talk",
    h("div.head", t("chat", "h2"), h("button.link", { onclick: restart }, t("new_conversation"))),
    log,
    h("form.line", { onsubmit: submitting(say) }, message, stop, send),
  );
  return { element: h("div.aside", talk, h("section.card", t("tickets", "h2"), tickets)), update, open: showTickets };
}
