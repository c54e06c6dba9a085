// The turns of the conversation that is open. It shows what the server has stored, so a reload shows the same.
import { call } from "../api.js";
import { empty, failedTo, fill, h } from "../dom.js";
import { turnView } from "./turn.js";

export function conversationLog(me, onDecided) {
  const [list, notice] = [h("div.log", { role: "log" }), h("div")];
  const turns = new Map();
  let [conversation, requests, isStale] = [null, 0, false];

  function select(id) {
    [conversation, isStale] = [id, false];
    requests++;
    turns.clear();
    fill(notice);
    fill(list, !id && empty("chat_empty"));
  }

  // A conversation is stored only when its first turn ends. Until then, `mayBeNew` makes its absence no error.
  async function refresh(mayBeNew) {
    const number = ++requests;
    try {
      const exchanges = conversation ? await call(`conversations/${encodeURIComponent(conversation)}`) : [];
      if (number !== requests) return;
      keepingTheEndInView(() => {
        // A turn that is still under way is not among these, and stays below them however early it was added.
        for (const [index, exchange] of exchanges.entries()) {
          const turn = turns.get(exchange.id) ?? add(turnView(exchange.message, me, onDecided), exchange.id);
          if (list.children[index] !== turn.element) list.insertBefore(turn.element, list.children[index]);
          turn.show(exchange);
        }
      });
      isStale = false;
      fill(notice);
    } catch (error) {
      if (number !== requests || (error.status === 404 && mayBeNew)) return;
      isStale = error.status !== 404;
      fill(
        notice,
        failedTo("conversation_failed", error, () => refresh(mayBeNew)),
      );
    }
  }

  function add(turn, id) {
    list.querySelector(":scope > .empty")?.remove();
    if (!list.contains(turn.element)) list.append(turn.element);
    if (turns.get(id) !== turn) turns.get(id)?.element.remove();
    if (id) turns.set(id, turn);
    return turn;
  }

  function keepingTheEndInView(change) {
    const follows = list.scrollHeight - list.scrollTop - list.clientHeight < 80;
    change();
    if (follows) list.scrollTop = list.scrollHeight;
  }

  return {
    elements: [list, notice],
    select,
    refresh,
    add,
    keepingTheEndInView,
    scrollToEnd: () => list.scrollTo(0, list.scrollHeight),
    isEmpty: () => list.children.length === 0,
    mayChange: () => isStale || [...turns.values()].some((turn) => turn.isWaiting()),
  };
}
