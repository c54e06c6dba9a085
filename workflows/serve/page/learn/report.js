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
    fill(progress, latest.progress ? progressOf(latest.progress) : working());
    return true;
  }

  const use = () => location.assign(`#files/extractor=${encodeURIComponent(name)}`);
  const actions = h(
    "div.actions",
    status === "ready" && h("button.primary", { onclick: use }, t("use_model")),
    isTrainer && h("button", { onclick: () => attempt(actions, notice, remove) }, t(isLearning ? "stop" : "delete")),
  );
  const { files, schema_name: schema } = extractor;
  const about = t(files ? "learnt_from_files" : "learnt_from", "p.meta", {
    count: extractor.examples - files,
    files,
    schema,
  });
  const element = h(
    "section.card",
    h("div.head", h("div", h("div.facts", h("h2", name), extractorStatus(extractor)), about), actions),
    notice,
    isLearning && [progress, t("goes_on", "p.meta")],
    error && h("p.problem", error),
    report && [scores(report), matched(report), mistakes(report)],
  );
  follow(extractor);
  return { element, follow };
}

function progressOf({ stage, done, total, model }) {
  if (model) return t("stage_downloading", "span.working", { model, size: total });
  const bar = h("progress", { value: done, max: total, label: "progress" });
  return [named("span", `stage_${stage}`, stage), bar, `${done} / ${total}`];
}

function thresholdOf(threshold) {
  if (!threshold?.is_suggested) return t("no_threshold", "p.meta");
  return t("suggested", "p.meta", {
    percent: +(threshold.min_confidence * 100).toFixed(1),
    passing: Math.round((1 - threshold.review_share) * 100),
    right: Math.floor(threshold.least_precision * 100),
  });
}

// The values that are not in their files, and the rows whose files are not there.
function matched({ matching }) {
  if (!matching) return null;
  const count = (kinds) =>
    Object.values(matching.counts)
      .flatMap(Object.entries)
      .reduce((sum, [kind, number]) => sum + (kinds.includes(kind) ? number : 0), 0);
  const numbers = {
    exact: count(["exact"]),
    loose: count(["respelled", "similar"]),
    unknown: count(["apart", "not found", "invalid"]),
  };
  const row = ({ where, field, value, kind }) =>
    h("tr", h("td", where), h("td", field), h("td", shown(value)), t(`match_${kind.replace(" ", "_")}`, "td"));
  const summary = t("values_matched", numbers.unknown ? "summary" : "p.meta", numbers);
  return [
    numbers.unknown
      ? h("details.unmatched", summary, h("table.fields", h("tbody", matching.unmatched.map(row))))
      : numbers.loose > 0 && summary,
    matching.left_out.length > 0 &&
      h(
        "details",
        t("rows_left_out", "summary", { count: matching.left_out.length }),
        matching.left_out.map((why) => h("p.meta", why)),
      ),
  ];
}

function scores({ f1, fields, scored, method, reason, threshold, unlearnt }) {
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
    f1.before !== null && !(f1.after > f1.before) && t("no_better", "p.reason"),
    unlearnt.length > 0 && t("unlearnt", "p.reason", { fields: unlearnt.join(", ") }),
    t(f1.before === null ? "score_means" : "scores_mean", "p.meta", { count: scored }),
    thresholdOf(threshold),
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
