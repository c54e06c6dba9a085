// The list of waiting or settled items, in the order that the reviewer chooses.
import { call } from "../api.js";
import { chip, fill, h, moment, option, problem, t } from "../dom.js";
import { draft } from "../drafts.js";
import { percent } from "../evidence.js";
import { editedItems } from "./edit.js";
import { kindOf, originOf } from "./origin.js";

const LISTS = ["oldest", "doubt", "teaching", "settled"];
const LIMIT = 200;

export function queueList(me, onChoose, onChange) {
  const stored = draft(me, "review-order");
  const order = h(
    "select",
    { id: "order", label: "order" },
    LISTS.map((key) => option(key, `order_${key}`)),
  );
  const [list, notes, failure] = [h("div.list"), h("div.stack.tight"), h("div")];
  let [items, job, chosen, following, asked] = [[], null, null, [], 0];
  order.value = stored.get() ?? LISTS[0];
  order.addEventListener("change", () => {
    stored.set(order.value);
    onChange();
  });

  // False if a later call has taken its place.
  async function load() {
    const which = order.value === "settled" ? { status: "settled" } : { order: order.value };
    const number = ++asked;
    const found = await call(`review?${new URLSearchParams({ ...which, limit: LIMIT, ...(job && { job }) })}`).catch(
      (error) => error,
    );
    if (number !== asked) return false;
    fill(failure, !Array.isArray(found) && problem(found));
    if (Array.isArray(found)) items = found;
    draw();
    return true;
  }

  function draw() {
    const [edited, focused] = [
      editedItems(me),
      list.contains(document.activeElement) && document.activeElement.dataset.id,
    ];
    fill(
      list,
      items.map((item) => entry(item, edited.includes(item.id))),
    );
    [...list.children].find((button) => button.dataset.id === focused)?.focus();
    const elsewhere = edited.filter((id) => id !== chosen && !items.some((item) => item.id === id));
    fill(
      notes,
      job && h("p.meta", t("one_job"), " ", h("a", { href: "#review" }, t("show_all"))),
      items.length === LIMIT && t("first_items", "p.meta", { count: LIMIT }),
      elsewhere.map((id) => h("button.link", { onclick: () => onChoose(id) }, t("edit_elsewhere"))),
    );
  }

  // The list is one stop for the Tab key, and the arrows move within it.
  function entry(item, isEdited) {
    const isStop = item.id === (items.find(({ id }) => id === chosen) ?? items[0]).id;
    const about = item.settled_at
      ? [t(`review_${item.status}`), item.settled_by, moment(new Date(item.settled_at * 1000))]
      : [
          item.confidence === null ? kindOf(item) : percent(item.confidence),
          originOf(item) || moment(new Date(item.created_at * 1000)),
        ];
    return h(
      "button",
      {
        "data-id": item.id,
        ariaCurrent: String(item.id === chosen),
        tabIndex: isStop ? 0 : -1,
        onclick: () => onChoose(item.id),
        onkeydown,
      },
      h("b", item.preview),
      h(
        "span.meta.facts",
        about.filter(Boolean).map((part) => h("span", part)),
        isEdited && chip("not_saved", "warn"),
      ),
    );
  }

  function onkeydown(event) {
    const sibling = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
    if (!sibling) return;
    event.preventDefault();
    event.target[sibling]?.focus();
  }

  return {
    element: h("div.stack.tight", order, notes, failure, list),
    load,
    draw,
    hasFailed: () => failure.hasChildNodes() && h("span"),
    whyEmpty: () =>
      !me.roles.includes("reviewer") ? "not_reviewer" : order.value === "settled" ? "none_settled" : "review_empty",
    address: (id) => (job ? `job=${job}${id ? `&item=${id}` : ""}` : (id ?? "")),
    mark(id) {
      chosen = id;
      following = items.slice(items.findIndex((item) => item.id === id) + 1).map((item) => item.id);
      draw();
    },
    remove(id) {
      if (order.value !== "settled") items = items.filter((item) => item.id !== id);
      draw();
    },
    // The item that stood below `id` when it was chosen, or else the first.
    after(id) {
      const others = items.map((item) => item.id).filter((other) => other !== id);
      return (id && following.find((other) => others.includes(other))) ?? others[0] ?? null;
    },
    // Keeps the list to one job's items, or with null to none. True if that is a change.
    keepTo(wanted) {
      const hasMoved = wanted !== job;
      job = wanted;
      if (job && hasMoved && order.value === "settled") order.value = LISTS[0];
      return hasMoved;
    },
  };
}
