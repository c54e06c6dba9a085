// The card in which one extraction's fields fill as the model writes them.
import { events } from "./api.js";
import { chip, empty, fill, h, problem, runLink, t, working } from "./dom.js";
import { evidence, guessSources } from "./evidence.js";
import { pretty } from "./json.js";
import { addWords } from "./words.js";

addWords({
  run_waits: ["The run waits for an answer, and then goes on by itself.", "该运行在等待回答，得到回答后会自动继续。"],
  open_question: ["Open the question", "查看问题"],
});

// `buttons` belong in the form, whose submit calls `run` with a function that makes the request.
export function resultCard(id, action) {
  const go = h("button.primary", t(action));
  const stop = h("button", { type: "button", hidden: true, onclick: () => leaving.abort() }, t("stop"));
  const result = h("div.result", { id }, empty("extract_empty"));
  const facts = h("div.facts");
  let leaving;

  function showWaiting(record) {
    fill(result, t("run_waits", "p.reason"), h("a", { href: `#review/${record.waiting[0]}` }, t("open_question")));
    fill(facts, chip("needs_review", "warn"), runLink(record.run_id));
  }

  function show(text, { result: record, cached }) {
    if (record.waiting) return showWaiting(record);
    fill(result, evidence(text, record), h("details", h("summary", "JSON"), h("pre", pretty(record.value))));
    const verdict = record.needs_review ? chip("needs_review", "warn") : chip("valid", "good");
    const origin = record.review_status
      ? chip(`review_${record.review_status}`)
      : record.was_fixed && chip("corrected");
    fill(facts, verdict, origin, cached && chip("cached"), runLink(record.run_id));
  }

  async function run(request) {
    leaving = new AbortController();
    [go.disabled, stop.hidden] = [true, false];
    fill(facts, working());
    try {
      const body = request();
      fill(result, h("p.source", body.text));
      for await (const event of events("extract/stream", body, leaving.signal)) {
        if (event.type === "partial")
          fill(result, evidence(body.text, { ...event, sources: guessSources(body.text, event.value) }));
        if (event.type === "done") show(body.text, event);
      }
    } catch (error) {
      fill(result, leaving.signal.aborted ? empty("stopped") : problem(error)); // A preview is not a result.
      fill(facts, runLink(error.run_id));
    } finally {
      [go.disabled, stop.hidden] = [false, true];
    }
  }

  return { element: h("section.card", h("div.head", t("result", "h2"), facts), result), buttons: [go, stop], run };
}
