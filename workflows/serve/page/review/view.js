// The review queue beside the item that is being looked at, which changes only when the reviewer asks for another.
import { call } from "../api.js";
import { empty, fill, h, problem } from "../dom.js";
import { unsavedChecks } from "../drafts.js";
import { itemCard } from "./card.js";
import { editedItems } from "./edit.js";
import { questionCard } from "./question.js";
import { queueList } from "./queue.js";
import "./words.js";

export function reviewView(me) {
  const queue = queueList(me, choose, () => refresh(true));
  const detail = h("div");
  const element = h("div.master", queue.element, detail);
  let [chosen, card, waiting] = [null, null, null];

  async function choose(id) {
    [chosen, card] = [id, null];
    queue.mark(id);
    if (location.hash.startsWith("#review")) history.replaceState(null, "", `#review/${queue.address(id)}`);
    if (!id) return fill(detail, queue.hasFailed() || empty(queue.whyEmpty()));
    fill(detail);
    const item = await call(`review/${encodeURIComponent(id)}`).catch((error) => ({ error }));
    if (chosen !== id) return;
    if (item.error) return fill(detail, problem(item.error));
    show(item);
  }

  function show(item) {
    const cardFor = item.kind === "question" ? questionCard : itemCard;
    card = cardFor(me, item, {
      onNext: () => choose(queue.after(item.id)),
      onEdit: queue.draw,
      onSettled,
      onReopened,
    });
    fill(detail, card.element);
    if (!document.activeElement.matches("#order")) card.focus();
  }

  function onSettled(item) {
    queue.remove(item.id);
  }

  function onReopened(item) {
    if (chosen === item.id) show(item);
    refresh();
  }

  async function refresh(fromTheTop) {
    if (!(await queue.load())) return;
    if (!chosen || (fromTheTop && !card?.isEdited())) await choose(queue.after(null));
  }

  // The poll has only the oldest items. When they change, so has the queue.
  function update({ review }) {
    const ids = review.map(({ id }) => id);
    if (element.hidden) return;
    if (ids.join() !== waiting || queue.hasFailed()) refresh();
    waiting = ids.join();
    if (!ids.includes(chosen)) card?.checkStatus();
  }

  // `address` is an item's id, "job=ID", or "job=ID&item=ID".
  function open(address = "") {
    const wanted = new URLSearchParams(address.includes("=") ? address : { item: address });
    const hasMoved = queue.keepTo(wanted.get("job"));
    if (wanted.get("item")) choose(wanted.get("item"));
    else if (hasMoved || card?.isClosed()) chosen = null;
    refresh();
  }

  // The item's keys work wherever the focus is, such as in the list from which it was chosen.
  addEventListener("keydown", (event) => element.offsetParent && card?.onkeydown(event));
  unsavedChecks.add(() => editedItems(me).length > 0 || card?.isEdited());
  return { element, update, open };
}
