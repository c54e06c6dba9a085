// Start learning from a schema's corrections, and see the models that have been learnt.
import { call } from "../api.js";
import { attempt, empty, fill, h, moment, option, problem, submitting, t, whileShown } from "../dom.js";
import { draft } from "../drafts.js";
import { folderChoice } from "./folder.js";
import { extractorCard, extractorStatus } from "./report.js";
import "./words.js";

const METHODS = ["auto", "crf", "encoder", "lora"];
const PRECISIONS = [0.9, 0.95, 0.99];

export function learnView(me) {
  const isTrainer = me.roles.includes("trainer");
  const form = isTrainer ? startForm(me) : { element: h("section.card", t("not_trainer", "p.meta")) };
  const [list, detail] = [h("div.list"), h("div")];
  const element = h("div.master", h("div.stack", form.element, list), detail);
  let [wanted, isBusy, listed, shown] = [null, false, null, null];

  async function refresh() {
    try {
      const all = await call("extractors");
      const chosen = all.find(({ name }) => name === wanted) ?? all[0];
      const whole = chosen && (await call(`extractors/${encodeURIComponent(chosen.name)}`));
      isBusy = all.some(({ status }) => status === "learning");
      const [summary, contents] = [
        JSON.stringify([chosen?.name, all.map(({ name, status }) => [name, status])]),
        JSON.stringify([whole]),
      ];
      if (summary !== listed)
        fill(
          list,
          all.map((one) => entry(one, one === chosen)),
        );
      if (contents !== shown) showCard(whole);
      [listed, shown] = [summary, contents];
    } catch (error) {
      [isBusy, shown] = [true, null];
      fill(detail, problem(error));
    }
  }

  // While only its progress changes, the card stays, and so does the focus on its button.
  let card;
  function showCard(extractor) {
    if (shown && card?.follow(extractor)) return;
    card = extractor && extractorCard(extractor, isTrainer, refresh);
    fill(detail, card ? card.element : empty("learn_empty"));
  }

  function open(name) {
    wanted = new URLSearchParams(`name=${name ?? ""}`).get("name");
    form.refresh?.();
    refresh();
  }

  whileShown(element, () => isBusy && refresh());
  return { element, open };
}

const address = (name) => `#learn/${encodeURIComponent(name)}`;

const entry = (extractor, isChosen) =>
  h(
    "a",
    { href: address(extractor.name), ariaCurrent: String(isChosen) },
    h("b", extractor.name),
    h("span.meta.facts", extractorStatus(extractor), moment(new Date(extractor.created_at * 1000))),
  );

function startForm(me) {
  const chosen = draft(me, "learn-schema");
  const schema = h("select", { id: "learn-schema", required: true, onchange: count });
  const method = h(
    "select",
    { id: "method" },
    METHODS.map((key) => option(key, `method_${key}`)),
  );
  const precision = h(
    "select",
    { id: "precision" },
    PRECISIONS.map((value) => h("option", { value, selected: value === 0.95 }, `${value * 100}%`)),
  );
  const folder = folderChoice(me, () => count());
  const name = h("input", { id: "model-name", maxLength: 64, hint: "automatic_name" });
  const [examples, notice] = [h("p.meta", { role: "status" }), h("div")];
  const go = h("button.primary", { disabled: true }, t("start_learning"));

  async function count() {
    const asked = schema.value;
    chosen.set(asked);
    const found = await call(`schemas/${encodeURIComponent(asked)}/examples`).catch((error) => ({ error }));
    if (asked !== schema.value) return;
    const isEnough = found.examples >= found.needed;
    const hasFiles = folder.files().length > 0;
    go.disabled = !(isEnough || hasFiles);
    const words = hasFiles ? "examples_too" : isEnough ? "enough_examples" : "too_few_examples";
    fill(examples, found.error ? problem(found.error) : t(words, "span", found));
  }

  async function refresh() {
    try {
      const names = [...(await call("schemas")).map((one) => one.name), ...me.schemas];
      fill(
        schema,
        names.map((one) => h("option", { value: one, selected: one === chosen.get() }, one)),
      );
      await count();
    } catch (error) {
      fill(examples, problem(error));
    }
  }

  async function start() {
    const options = { schema: schema.value, method: method.value, precision: Number(precision.value) };
    if (name.value.trim()) options.name = name.value.trim();
    if (folder.files().length) fill(notice, t("sending_files", "p.working"));
    const started = await call("extractors", folder.files().length ? folder.formWith(options) : options);
    fill(notice);
    folder.clear();
    name.value = "";
    if (location.hash === address(started.name)) dispatchEvent(new Event("hashchange"));
    location.hash = address(started.name);
  }

  const element = h(
    "form.card",
    { onsubmit: submitting(() => attempt(element, notice, start)) },
    t("learn_title", "h2"),
    h("label", t("schema"), schema),
    folder.element,
    examples,
    h("label", t("method"), method),
    h("label", t("wanted_precision"), precision),
    h("label", t("model_name"), name),
    go,
    notice,
  );
  return { element, refresh };
}
