// The user's conversations, each with what last came of it.
import { call } from "../api.js";
import { empty, failedTo, fill, h, moment, named, statusChip, t } from "../dom.js";

const PAGE = 30;
const MOST = 1000;

export function historyList() {
  const search = h("input", {
    type: "search",
    maxLength: 200,
    hint: "conversations_search",
    label: "conversations_search",
    oninput,
  });
  const [notice, list] = [h("div"), h("div.conversations")];
  const more = h("button.link", { hidden: true, onclick: showMore }, t("conversations_more"));
  let [limit, found, current, requests, typing] = [PAGE, null, null, 0, null];

  function oninput() {
    clearTimeout(typing);
    limit = PAGE;
    typing = setTimeout(refresh, 250);
  }

  function showMore() {
    limit = Math.min(limit + PAGE, MOST);
    refresh();
  }

  async function refresh() {
    const number = ++requests;
    try {
      const latest = await call(`conversation-summaries?${new URLSearchParams({ limit, search: search.value })}`);
      if (number !== requests) return;
      fill(notice);
      more.hidden = latest.length < limit || limit === MOST;
      if (latest.length && JSON.stringify(latest) === JSON.stringify(found)) return;
      found = latest;
      const focused = list.contains(document.activeElement) && document.activeElement.hash;
      fill(
        list,
        found.length ? found.map(entry) : empty(search.value ? "conversations_unmatched" : "conversations_empty"),
      );
      [...list.children].find((link) => link.hash === focused)?.focus();
      mark(current);
    } catch (error) {
      if (number !== requests) return;
      fill(notice, failedTo("conversations_failed", error, refresh));
      list.querySelector(".empty")?.remove();
    }
  }

  function mark(id) {
    current = id;
    for (const link of list.querySelectorAll("a")) link.ariaCurrent = link.hash === `#chat/${id}` ? "true" : null;
  }

  return {
    element: h("section.card.history", t("conversations", "h2"), search, notice, list, more),
    refresh,
    mark,
    hasWaiting: () => found?.some(({ status }) => status === "waiting") ?? true,
  };
}

function entry({ id, title, updated_at: at, status, tool }) {
  const outcome = (tool || status !== "done") && [tool && named("span", tool, tool), statusChip(status)];
  return h("a", { href: `#chat/${id}` }, h("b", title), h("span.meta", moment(new Date(at * 1000)), outcome));
}
