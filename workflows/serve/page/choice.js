// The choice of what to extract: a saved or ready-made schema, a learnt model, or fields that are typed here.
import { call } from "./api.js";
import { fill, h, option, problem, t } from "./dom.js";
import { draft, kept, setValue } from "./drafts.js";
import { parse } from "./json.js";

// `prefix` makes the ids of its fields unique.
export function schemaChoice(me, prefix = "") {
  const chosen = draft(me, `${prefix}schema`);
  const select = h("select", { id: `${prefix}schema`, onchange: () => choose(select.value) });
  const own = kept(
    me,
    h("textarea.code", { id: `${prefix}own-schema`, rows: 3, hint: "own_hint", label: "own_schema" }),
  );
  const threshold = kept(
    me,
    h("input", { id: `${prefix}threshold`, type: "number", min: 0, max: 100, step: "any", hint: "by_default" }),
  );
  const notice = h("div");

  function choose(value) {
    chosen.set(value);
    select.value = value;
    own.required = value === "own";
    own.hidden = !own.required;
  }

  function offer(saved, learnt) {
    const group = (title, kind, names) =>
      names.length > 0 && [
        option("", title, { disabled: true }),
        names.map((name) => h("option", { value: `${kind}=${name}` }, name)),
      ];
    fill(
      select,
      me.default_schema === "result"
        ? option("default", "default_schema")
        : h("option", { value: "default" }, me.default_schema),
      option("own", "own_schema"),
      group(
        "saved_schemas",
        "schema",
        saved.map(({ name }) => name),
      ),
      group(
        "learnt_models",
        "extractor",
        learnt.filter(({ status }) => status === "ready").map(({ name }) => name),
      ),
      group("ready_made", "schema", me.schemas),
    );
    select.required = true; // One that has been deleted leaves it empty, and is not replaced in silence.
    choose(chosen.get() ?? "default");
  }

  async function refresh() {
    try {
      offer(...(await Promise.all([call("schemas"), call("extractors")])));
      fill(notice);
    } catch (error) {
      fill(notice, problem(error));
    }
  }

  // The options of a request.
  function options() {
    const [kind, name] = select.value === "own" ? ["schema", own.value.trim()] : select.value.split("=");
    const schema = name ? { [kind]: name.startsWith("{") ? parse(name) : name } : {};
    return threshold.value ? { ...schema, min_confidence: threshold.value / 100 } : schema;
  }

  function useFields(fields) {
    setValue(own, fields);
    choose("own");
  }

  offer([], []);
  const pair = h("div.pair", h("label", t("schema"), select), h("label", t("threshold"), threshold));
  const element = h("div.stack", pair, own, suggestionsFor(own), notice);
  return { element, refresh, options, choose, useFields };
}

// "Did you mean", for the field list that is being typed into `field`.
export function suggestionsFor(field) {
  const element = h("div.stack", { role: "status" });
  let timer;
  function line({ entry, meant }) {
    const onclick = () => {
      setValue(
        field,
        field.value.replace(entry, () => meant),
      );
      field.focus();
    };
    return h(
      "p.reason",
      t("did_you_mean", "span", { entry, meant }),
      h("button.link", { type: "button", onclick }, t("use_it")),
    );
  }
  async function check() {
    const fields = field.value;
    // Half a list is often no list. Using it says what is wrong.
    const found = /^\s*(\{|$)/.test(fields) ? null : await call("fields", { fields }).catch(() => null);
    if (fields === field.value) fill(element, found?.suggestions.map(line));
  }
  field.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(check, 400);
  });
  check();
  return element;
}
