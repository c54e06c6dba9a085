// Ask the policy index, and read the clauses that answer.
import { call } from "./api.js";
import { attempt, chip, empty, fill, h, runLink, submitting, t, working } from "./dom.js";

export function askView(me) {
  if (!me.has_index) {
    const how = "python -m workflows.ask index FOLDER\npython -m workflows.serve";
    return { element: h("div.column", h("section.card", empty("no_index"), h("pre", how))) };
  }
  const question = h("input", {
    id: "question",
    required: true,
    maxLength: 2000,
    hint: "question_hint",
    label: "question",
  });
  const day = h("input", { type: "date", label: "day" });
  const out = h("div.stack", { id: "answer" }, empty("ask_empty"));

  async function run() {
    fill(out, working());
    fill(out, shownAnswer(await call("ask", { question: question.value, on: day.value || null })));
  }

  const form = h(
    "form.card.line",
    { onsubmit: submitting(() => attempt(form, out, run)) },
    question,
    day,
    h("button.primary", t("ask")),
  );
  return { element: h("div.column", form, out) };
}

function shownAnswer(answer) {
  const verdict = answer.answered ? chip("quoted", "good") : chip("declined", "warn");
  const lines = answer.answered ? [answer.wording, ...answer.findings, ...answer.unchecked] : [answer.text];
  return h(
    "section.card",
    h("div.head", t("answer", "h2"), h("div.facts", verdict, h("span.meta", answer.on), runLink(answer.run_id))),
    lines.filter(Boolean).map((line) => h("p.prose", line)),
    answer.quotes.map((quote) => {
      const where = [
        quote.document,
        quote.number || quote.headings.at(-1),
        quote.version,
        quote.page && `p. ${quote.page}`,
      ];
      return h("figure", h("blockquote", quote.text), h("figcaption", where.filter(Boolean).join(" · ")));
    }),
  );
}
