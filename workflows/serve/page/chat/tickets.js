// The tickets that the user may see.
import { call } from "../api.js";
import { empty, failedTo, fill, h, moment, named, t } from "../dom.js";

export function ticketList() {
  const list = h("div.stack", { id: "tickets" });
  async function refresh() {
    try {
      const tickets = await call("tickets");
      fill(list, tickets.length ? tickets.map(entry) : empty("tickets_empty"));
    } catch (error) {
      fill(list, failedTo("tickets_failed", error, refresh));
    }
  }
  return { element: h("section.card.tickets", t("tickets", "h2"), list), refresh };
}

function entry({ id, title, category, urgency, created_at: at }) {
  const kind = named("span", `create_ticket.category.${category}`, category);
  const facts = h("span.meta", kind, " · ", t("create_ticket.urgency"), ` ${urgency} · `, moment(new Date(at)));
  return h("div.ticket", h("b", `#${id} ${title}`), facts);
}
