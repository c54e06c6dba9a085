// Paste a text, and watch its fields fill.
import { events } from "./api.js";
import { chip, empty, fill, h, problem, runLink, submitting, t, working } from "./dom.js";
import { evidence, guessSources } from "./evidence.js";
import { parse, pretty } from "./json.js";
import { word } from "./words.js";

export function extractView(me) {
  const text = h("textarea", { id: "text", rows: 9, required: true, hint: "text_hint" });
  const own = h("textarea.code", { id: "own-schema", rows: 3, hidden: true, hint: "own_hint", label: "own_schema" });
  const option = (value, key) => Object.assign(t(key, "option"), { value });
  const schema = h(
    "select",
    { id: "schema", onchange: showOwnSchema },
    me.default_schema === "result" ? option("", "default_schema") : h("option", { value: "" }, me.default_schema),
    me.schemas.filter((name) => name !== me.default_schema).map((name) => h("option", { value: name }, name)),
    option("own", "own_schema"),
  );
  const threshold = h("input", { id: "threshold", type: "number", min: 0, max: 100, step: 1, hint: "never" });
  const go = h("button.primary", t("extract"));
  const stop = h("button", { type: "button", hidden: true, onclick: () => leaving.abort() }, t("stop"));
  const result = h("div", { id: "result" }, empty("extract_empty"));
  const facts = h("div.facts");
  let leaving;

  function showOwnSchema() {
    own.required = schema.value === "own";
    own.hidden = !own.required;
  }

  function sample() {
    [text.value, own.value, schema.value] = [word("sample_text"), word("sample_fields"), "own"];
    showOwnSchema();
  }

  function request() {
    const body = { text: text.value };
    const named = schema.value === "own" ? own.value.trim() : schema.value;
    if (named) body.schema = named.startsWith("{") ? parse(named) : named;
    if (threshold.value) body.min_confidence = threshold.value / 100;
    return body;
  }

  function show(source, { result: record, cached }) {
    const json = h("details", h("summary", "JSON"), h("pre", pretty(record.value)));
    fill(result, evidence(source, record), json);
    const verdict = record.needs_review ? chip("needs_review", "warn") : chip("valid", "good");
    const origin = record.review_status ? chip(`review_${record.review_status}`) : record.was_fixed && chip("corrected");
    fill(facts, verdict, origin, cached && chip("cached"), runLink(record.run_id));
  }

  async function run() {
    leaving = new AbortController();
    [go.disabled, stop.hidden] = [true, false];
    fill(facts, working());
    try {
      const body = request();
      fill(result, evidence(body.text, { value: {} }).firstChild);
      for await (const event of events("extract/stream", body, leaving.signal)) {
        if (event.type === "partial") fill(result, evidence(body.text, { ...event, sources: guessSources(body.text, event.value) }));
        if (event.type === "done") show(body.text, event);
      }
    } catch (error) {
      fill(result, leaving.signal.aborted ? empty("stopped") : problem(error)); // A preview is not a result.
      fill(facts, runLink(error.run_id));
    } finally {
      [go.disabled, stop.hidden] = [false, true];
    }
  }

  const form = h(
    "form.card",
    { onsubmit: submitting(run) },
    h("div.head", h("label", { htmlFor: "text" }, t("text", "h2")), h("button.link", { type: "button", onclick: sample }, t("sample"))),
    text,
    h("div.pair", h("label", t("schema"), schema), h("label", t("threshold"), threshold)),
    own,
    h("div.actions", go, stop),
  );
  return { element: h("div.split", form, h("section.card", h("div.head", t("result", "h2"), facts), result)) };
}
