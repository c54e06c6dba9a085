// One learnt model: how far it has come, then its scores and its mistakes.
import { call } from "../api.js";
import { attempt, chip, fill, h, named, t, working } from "../dom.js";
import { guessSources } from "../evidence.js";
import { shown } from "../json.js";
import { marked } from "../marks.js";
import { leaves } from "../paths.js";
import { word } from "../words.js";

const TONES = { ready: "good", failed: "bad", learning: "plain" };

export const extractorStatus = ({ status }) => chip(`extractor_${status}`, TONES[status]);

export function extractorCard(extractor, isTrainer, onDeleted) {
  const { name, status, report, error } = extractor;
  const [progress, notice] = [h("div.facts", { role: "status" }), h("div")];
  const isLearning = status === "learning";

  async function remove() {
    if (!confirm(word(isLearning ? "confirm_stop" : "delete_model", { name }))) return;
    await call(`extractors/${encodeURIComponent(name)}`, null, { method: "DELETE" });
    await onDeleted();
  }

  // False if it is now another card that is needed.
  function follow(latest) {
    if (!(isLearning && latest?.name === name && latest.status === status)) return false;
    const { stage, done, total } = latest.progress ?? {};
    fill(
      progress,
      stage
        ? [
            named("span", `stage_${stage}`, stage),
            h("progress", { value: done, max: total, label: "progress" }),
            `${done} / ${total}`,
          ]
        : working(),
    );
    return true;
  }

  const threshold = report?.min_confidence ? `&threshold=${+(report.min_confidence * 100).toFixed(1)}` : "";
  const use = () => location.assign(`#files/extractor=${encodeURIComponent(name)}${threshold}`);
  const actions = h(
    "div.actions",
    status === "ready" && h("button.primary", { onclick: use }, t("use_model")),
    isTrainer && h("button", { onclick: () => attempt(actions, notice, remove) }, t(isLearning ? "stop" : "delete")),
  );
  const about = t("learnt_from", "p.meta", { count: extractor.examples, schema: extractor.schema_name });
  const element = h(
    "section.card",
    h("div.head", h("div", h("div.facts", h("h2", name), extractorStatus(extractor)), about), actions),
    notice,
    isLearning && [progress, t("goes_on", "p.meta")],
    error && h("p.problem", error),
    report && [scores(report), mistakes(report)],
  );
  follow(extractor);
  return { element, follow };
}

function scores({ f1, fields, scored, method, reason, min_confidence: threshold }) {
  const figure = (score) =>
    h("td", score === null ? "—" : [h("meter", { value: score, label: "f1" }), score.toFixed(2)]);
  const row = (title, change) =>
    h(
      "tr",
      h("th", { scope: "row" }, title),
      h("td.number", change.values),
      figure(change.before),
      figure(change.after),
    );
  const head = h("tr", t("field", "th"), t("values", "th.number"), t("f1_before", "th"), t("f1_after", "th"));
  return [
    h(
      "table.scores",
      h("thead", head),
      h(
        "tbody",
        Object.entries(fields).map((pair) => row(...pair)),
      ),
      h("tfoot", row(t("all_fields"), f1)),
    ),
    !(f1.after > f1.before) && t("no_better", "p.reason"),
    t("scores_mean", "p.meta", { count: scored }),
    t(threshold ? "suggested" : "no_threshold", "p.meta", { percent: +(threshold * 100).toFixed(1) }),
    h("details", h("summary", t("method"), ": ", t(`method_${method}`)), h("p.meta", reason)),
  ];
}

function mistakes({ mistakes, wrong, scored }) {
  return mistakes && [t("mistakes", "h2", { wrong, scored }), mistakes.map(mistake)];
}

// In the text, the right words are green and the model's own are red.
function mistake({ text, expected, found, wrong_fields: names }) {
  const fieldOf = (path) => path.filter((key) => typeof key === "string").join(".") || "value";
  const wrongIn = (value) =>
    [...leaves(value)].filter(({ path, leaf }) => leaf !== null && names.includes(fieldOf(path)));
  const lit = (value, hue) => {
    const sources = guessSources(text, value);
    return wrongIn(value).map(({ pointer }, number) => ({ span: sources[pointer], hue, number }));
  };
  const listed = (value, name) =>
    wrongIn(value)
      .filter(({ path }) => fieldOf(path) === name)
      .map(({ leaf }) => shown(leaf))
      .join("; ") || "—";
  const row = (name) =>
    h(
      "tr",
      h("th", { scope: "row" }, name),
      h("td.right", t("should_be", "span.meta"), " ", listed(expected, name)),
      h("td.wrong", t("model_gave", "span.meta"), " ", listed(found, name)),
    );
  return h(
    "article.mistake",
    h("p.source", marked(text, [...lit(expected, 150), ...lit(found, 355)])),
    h("table.fields", h("tbody", names.map(row))),
  );
}
