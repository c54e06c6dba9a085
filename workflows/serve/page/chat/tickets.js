// The tickets that the user may see.
import { call } from "../api.js";
import { empty, failedTo, fill, h, moment, named, t } from "../dom.js";

export function ticketList() {
  const list = h("div.stack", { id: "tickets" });
  let shown = null;
  let requests = 0;

  async function refresh() {
    const number = ++requests;
    try {
      const tickets = await call("tickets");
      if (number !== requests || JSON.stringify(tickets) === shown) return;
      shown = JSON.stringify(tickets);
      fill(list, tickets.length ? tickets.map(entry) : empty("tickets_empty"));
    } catch (error) {
      if (number !== requests) return;
      shown = null;
      if (!list.querySelector(".problem")) fill(list, failedTo("tickets_failed", error, refresh));
    }
  }
  return { element: h("section.card.tickets", t("tickets", "h2"), list), refresh };
}

function entry({ id, title, category, urgency, created_at: at }) {
  const kind = named("span", `create_ticket.category.${category}`, category);
  const facts = h("span.meta", kind, " · ", t("create_ticket.urgency"), ` ${urgency} · `, moment(new Date(at)));
  return h("div.ticket", h("b", `#${id} ${title}`), facts);
}
