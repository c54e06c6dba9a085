// The review queue: look at the evidence, then accept, correct or dismiss.
import { call } from "./api.js";
import { attempt, empty, fill, h, moment, problem, runLink, t } from "./dom.js";
import { evidence, guessSources } from "./evidence.js";
import { named, parsed } from "./form.js";

const kindOf = (item) => named("span", `kind_${item.kind}`, item.kind);

export function reviewView(me) {
  const list = h("div.list");
  const detail = h("div");
  const element = h("div");
  let [items, chosen] = [[], null];

  async function choose(item) {
    chosen = item?.id;
    for (const button of list.children) button.ariaCurrent = String(button.dataset.id === chosen);
    fill(detail);
    if (!item) return;
    const settled = () => update({ review: items.filter(({ id }) => id !== item.id) });
    const card = await call(`review/${item.id}`).then((whole) => itemCard(whole, me, settled), problem);
    if (chosen === item.id) fill(detail, card);
  }

  function update({ review }) {
    if (element.firstChild && review.map(({ id }) => id).join() === items.map(({ id }) => id).join()) return;
    items = review;
    const entry = (item) =>
      h(
        "button",
        { "data-id": item.id, ariaCurrent: String(item.id === chosen), onclick: () => choose(item) },
        h("b", item.preview),
        h("span.meta", kindOf(item), " · ", moment(new Date(item.created_at * 1000))),
      );
    fill(list, items.map(entry));
    if (!items.some(({ id }) => id === chosen)) choose(items[0]);
    if (!items.length) fill(element, empty(me.roles.includes("reviewer") ? "review_empty" : "not_reviewer"));
    else if (!detail.isConnected) fill(element, h("div.master", list, detail));
  }
  return { element, update };
}

function itemCard(item, me, onSettled) {
  const hasValue = item.text !== null;
  const value = h("textarea.code", { id: "value", value: JSON.stringify(item.value, null, 2) });
  const notice = h("div");
  const settle = (action) => () =>
    attempt(card, notice, async () => {
      await call(`review/${item.id}`, action === "correct" ? { action, value: parsed(value.value) } : { action });
      onSettled();
      dispatchEvent(new Event("settled"));
    });
  const accept = h("button.primary", { onclick: settle("accept") }, t("accept"));
  const correct = h("button.primary", { onclick: settle("correct"), hidden: true }, t("correct"));
  const first = value.value;
  value.oninput = () => (accept.hidden = !(correct.hidden = value.value === first)); // Accepting would drop the edit.
  const sources = item.details.sources ?? (hasValue && guessSources(item.text, item.value));
  const about = [item.user && h("span.meta", item.user), item.user === me.user && runLink(item.run_id)];
  const card = h(
    "section.card",
    h("div.head", h("h2", kindOf(item)), h("div.facts", about)),
    h("p.reason", item.reason),
    hasValue ? evidence(item.text, item.value, sources, item.details.confidence) : h("pre", JSON.stringify(item.details, null, 2)),
    hasValue && h("label", t("edit_value"), value),
    notice,
    h("div.actions", accept, correct, h("button", { onclick: settle("dismiss") }, t("dismiss"))),
  );
  return card;
}
