// The Chat screen: sending a message, and following its turn across a reload or a broken connection.
import { call, events } from "../api.js";
import { failedTo, fill, h, problem, submitting, t, working } from "../dom.js";
import { draft, kept, setValue } from "../drafts.js";
import { historyList } from "./history.js";
import { conversationLog } from "./log.js";
import { ticketList } from "./tickets.js";
import { turnView } from "./turn.js";
import "./words.js";

const randomId = () => crypto.getRandomValues(new BigUint64Array(2)).reduce((id, part) => id + part.toString(36), "");

export function chatView(me) {
  // `request` is the last message whose fate is not known. Sent again with its key, it joins the same turn.
  const [chosen, request] = [draft(me, "chat/conversation"), draft(me, "chat/request")];
  const [log, history, tickets, notice] = [conversationLog(me, onDecided), historyList(), ticketList(), h("div")];
  const message = kept(
    me,
    h("textarea", { id: "message", rows: 1, required: true, hint: "message_hint", label: "message_hint", onkeydown }),
  );
  const send = h("button.primary", t("send"));
  const stop = h("button", { type: "button", hidden: true, onclick: () => live.leaving.abort() }, t("stop"));
  let live = null;

  // An input method uses Enter to choose a word.
  function onkeydown(event) {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing && event.keyCode !== 229) submitting(say)(event);
  }

  function say() {
    if (live || !message.value.trim()) return;
    const last = request.get();
    const conversation = chosen.get() ?? (last?.isFirst && !last.hasBegun ? last.body.conversation : randomId());
    const body = { message: message.value, conversation };
    const key = !last?.hasBegun && JSON.stringify(last?.body) === JSON.stringify(body) ? last.key : randomId();
    const isFirst = !chosen.get();
    if (isFirst) select(conversation);
    setValue(message, "");
    follow({ body, key, isFirst });
  }

  async function follow(sent, turn = turnView(sent.body.message, me, onDecided)) {
    const isShown = () => chosen.get() === sent.body.conversation;
    live = { sent, turn, leaving: new AbortController() };
    request.set({ ...sent, isOpen: true });
    [send.disabled, stop.hidden] = [true, false];
    fill(notice);
    turn.setStatus(working());
    if (isShown()) log.add(turn);
    log.scrollToEnd();
    const error = await listen(live, isShown).catch((error) => error);
    const isStopped = live.leaving.signal.aborted;
    if (isStopped)
      await call("chat/stop", {}, { idempotencyKey: sent.key }).catch((error) => fill(notice, problem(error)));
    await refresh();
    if (document.activeElement === stop) message.focus();
    [live, send.disabled, stop.hidden] = [null, false, true];
    if (!error || turn.isStored()) {
      request.clear();
      if (!turn.isStored()) turn.setStatus();
    } else if (sent.hasBegun && !isStopped && (!error.status || error.status === 401)) {
      turn.setStatus(problem(error), h("button.link", { onclick: () => live || follow(sent, turn) }, t("reconnect")));
    } else {
      takeBack(sent, turn, isStopped ? null : error);
    }
  }

  async function listen({ sent, turn, leaving }, isShown) {
    for await (const event of events("chat/stream", sent.body, leaving.signal, sent.key)) {
      if (event.type === "start") {
        request.set({ ...Object.assign(sent, { hasBegun: true, id: event.run_id }), isOpen: true });
        if (isShown()) log.add(turn, sent.id);
      }
      if (!turn.isStored()) log.keepingTheEndInView(() => turn.hear(event));
    }
  }

  // The message left no turn, so it is a draft again. It keeps its key if the server may yet have got it.
  function takeBack(sent, turn, error) {
    error && !error.status ? request.set(sent) : request.clear();
    turn.element.remove();
    if (chosen.get() === sent.body.conversation && sent.isFirst && log.isEmpty()) select(null);
    setValue(message, [sent.body.message, message.value].filter(Boolean).join("\n"));
    if (error) fill(notice, failedTo("message_unsent", error));
  }

  function select(id) {
    chosen.set(id);
    log.select(id);
    history.mark(id);
  }

  function refresh() {
    const pending = request.get();
    return Promise.all([
      log.refresh(pending?.body.conversation === chosen.get()),
      history.refresh(),
      tickets.refresh(),
    ]);
  }

  // The card goes away, so the keyboard's focus needs somewhere to be.
  async function onDecided() {
    await refresh();
    if (document.activeElement === document.body) message.focus({ preventScroll: true });
  }

  async function open(id) {
    const isOther = id && id !== chosen.get();
    if (isOther) select(id);
    await refresh();
    if (live?.sent.body.conversation === chosen.get()) log.add(live.turn, live.sent.id);
    if (isOther) message.focus();
    log.scrollToEnd();
  }

  function restart() {
    select(null);
    fill(notice);
    location.hash = "#chat";
    message.focus();
  }

  const talk = h(
    "section.card.talk",
    h("div.head", t("chat", "h2"), h("button.link", { onclick: restart }, t("new_conversation"))),
    log.elements,
    notice,
    h("form.line", { onsubmit: submitting(say) }, message, stop, send),
  );
  const element = h("div.chat", talk, history.element, tickets.element);

  // Tickets also come from other tabs and, for support staff, from other people.
  function update() {
    if (element.hidden) return;
    if (!live && (log.mayChange() || history.hasWaiting())) refresh();
    else tickets.refresh();
  }

  select(chosen.get());
  if (request.get()?.isOpen) log.refresh(true).then(() => follow(request.get()));
  return { element, open, update };
}
