// The review queue: look at the evidence, then accept, correct or dismiss.
import { call } from "./api.js";
import { closeCard, deciding, decisionButton, isOpen } from "./decisions.js";
import { attempt, chip, empty, fill, h, moment, named, problem, runLink, t } from "./dom.js";
import { evidence, guessSources } from "./evidence.js";
import { parse, pretty } from "./json.js";

const kindOf = (item) => named("span", `kind_${item.kind}`, item.kind);

// The item that is shown changes only when the reviewer asks for another.
export function reviewView(me) {
  const list = h("div.list");
  const detail = h("div");
  const element = h("div");
  let [items, chosen] = [null, null];

  async function choose(item) {
    chosen = item?.id;
    for (const button of list.children) button.ariaCurrent = String(button.dataset.id === chosen);
    fill(detail);
    if (!item) return fill(element, empty(me.roles.includes("reviewer") ? "review_empty" : "not_reviewer"));
    if (!detail.isConnected) fill(element, h("div.master", list, detail));
    const next = () => choose(items.find((one) => one.created_at > item.created_at) ?? items.find(({ id }) => id !== item.id));
    const card = await call(`review/${item.id}`).then((whole) => itemCard(whole, me, next), problem);
    if (chosen !== item.id) return;
    fill(detail, card);
    if (document.activeElement === document.body) card.focus({ preventScroll: true });
  }

  function update({ review }) {
    if (review.map(({ id }) => id).join() === items?.map(({ id }) => id).join()) return;
    items = review;
    const entry = (item) =>
      h(
        "button",
        { "data-id": item.id, ariaCurrent: String(item.id === chosen), onclick: () => choose(item) },
        h("b", item.preview),
        h("span.meta", kindOf(item), " · ", moment(new Date(item.created_at * 1000))),
      );
    fill(list, items.map(entry));
    const card = detail.querySelector(".card");
    if (!chosen) choose(items[0]);
    else if (card && isOpen(card) && !items.some(({ id }) => id === chosen)) showSettled(card, "no_longer_waiting");
  }

  const open = () => detail.querySelector("[data-closed]") && choose(items[0]);
  return { element, update, open };
}

function showSettled(card, status) {
  closeCard(card);
  card.querySelector(".facts").prepend(chip(status));
}

function itemCard(item, me, onNext) {
  const hasValue = item.text !== null;
  const original = pretty(item.value);
  // Accepting would drop an edit, so the button gives way to the one that saves it.
  const oninput = () => (accept.hidden = !(correct.hidden = value.value === original));
  const value = h("textarea.code", { id: "value", value: original, oninput });
  const notice = h("div");
  const next = h("button.next", { onclick: onNext }, t("next_item"));
  const settle = (action) => async () => {
    await attempt(card, notice, async () => {
      const body = action === "correct" ? { action, value: parse(value.value) } : { action };
      const settled = await deciding(card, call(`review/${item.id}`, body));
      if (action === "correct") value.value = pretty(settled.value);
      showSettled(card, `review_${settled.status}`);
    });
    next.focus({ preventScroll: true });
  };
  const accept = decisionButton("button.primary", t("accept"), settle("accept"));
  const correct = Object.assign(decisionButton("button.primary", t("correct"), settle("correct")), { hidden: true });
  const sources = item.details.sources ?? (hasValue && guessSources(item.text, item.value));
  const about = [item.user && h("span.meta", item.user), item.user === me.user && runLink(item.run_id)];
  const card = h(
    "section.card",
    { tabIndex: -1 },
    h("div.head", h("h2", kindOf(item)), h("div.facts", about)),
    h("p.reason", item.reason),
    item.failed_checks.length > 0 && h("p.problem", t("failed_checks"), "\n", item.failed_checks.join("\n")),
    hasValue ? evidence(item.text, { ...item.details, value: item.value, sources }) : h("pre", pretty(item.details)),
    hasValue && h("label", t("edit_value"), value),
    h("div.actions", accept, correct, decisionButton("button", t("dismiss"), settle("dismiss")), next),
    notice,
  );
  if (item.status !== "open") showSettled(card, "no_longer_waiting");
  return card;
}
