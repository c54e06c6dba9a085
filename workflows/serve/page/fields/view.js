// Build a schema in a form, try it on a text, and save it under a name.
import { call } from "../api.js";
import { suggestionsFor } from "../choice.js";
import { attempt, chip, fill, h, option, problem, submitting, t } from "../dom.js";
import { draft, kept, setValue, unsavedChecks } from "../drafts.js";
import { parse, pretty } from "../json.js";
import { resultCard } from "../result.js";
import { word } from "../words.js";
import { builder } from "./builder.js";
import { fieldsOf, newField, schemaOf } from "./conversion.js";
import "./words.js";

// `fields` is null for a schema that the form cannot hold, which is edited as `json`.
const blank = () => ({ opened: "", name: "", fields: [newField()], json: "", isChanged: false });

export function fieldsView(me) {
  const stored = draft(me, "fields");
  let state = stored.get() ?? blank();
  let saved = [];
  const picker = h("select", { id: "saved-schema", label: "saved_schemas", onchange: () => openSaved(picker.value) });
  const name = h("input", {
    id: "schema-name",
    required: true,
    maxLength: 64,
    oninput: () => change({ name: name.value }),
  });
  const remove = h("button", { type: "button", onclick: () => attempt(form, notice, deleteSchema) }, t("delete"));
  const [editor, status, notice] = [h("div"), h("div.facts", { role: "status" }), h("div")];
  const schema = () => (state.fields ? schemaOf(state.fields) : parse(state.json));
  const path = (name) => `schemas/${encodeURIComponent(name)}`;

  function change(changes = {}) {
    stored.set(Object.assign(state, { isChanged: true }, changes));
    remove.hidden = !state.opened;
    const use = h("a", { href: `#files/schema=${encodeURIComponent(state.opened)}` }, t("use_on_files"));
    fill(status, state.isChanged ? chip("not_saved", "warn") : state.opened && [chip("saved", "good"), use]);
  }

  function show(next) {
    state = next;
    name.value = state.name;
    const oninput = ({ target }) => change({ json: target.value });
    const json = [
      t("json_only", "p.meta"),
      h("textarea.code", { rows: 18, value: state.json, label: "schema", oninput }),
    ];
    fill(editor, state.fields ? builder(state.fields, change) : json);
    change({ isChanged: state.isChanged });
  }

  const contents = (schema) => ({ fields: fieldsOf(schema), json: pretty(schema) });

  function openSaved(wanted) {
    const found = saved.find((one) => one.name === wanted);
    if (state.isChanged && !confirm(word("drop_changes"))) picker.value = state.opened;
    else show({ ...blank(), ...(found && { opened: wanted, name: wanted, ...contents(found.schema) }) });
    fill(notice);
  }

  async function refresh() {
    saved = await call("schemas");
    fill(
      picker,
      option("", "new_schema"),
      saved.map((one) => h("option", { value: one.name }, one.name)),
    );
    picker.value = state.opened;
  }

  async function save() {
    const [wanted, body] = [state.name.trim(), { schema: schema() }];
    if (!/^[\p{L}\p{N}_]([\p{L}\p{M}\p{N}_ -]*[\p{L}\p{M}\p{N}_])?$/u.test(wanted)) throw { word: "bad_name" };
    await refresh();
    const isTaken = wanted !== state.opened && saved.some((one) => one.name === wanted);
    if (isTaken && !confirm(word("replace_schema", { name: wanted }))) return;
    await call(path(wanted), body, { method: "PUT" });
    change({ opened: wanted, isChanged: false });
    await refresh();
  }

  async function deleteSchema() {
    if (!confirm(word("delete_schema", { name: state.opened }))) return;
    await call(path(state.opened), null, { method: "DELETE" });
    show(blank());
    await refresh();
  }

  function paste(schema) {
    if (state.isChanged && hasFields(state) && !confirm(word("drop_changes"))) return false;
    show({ ...state, ...contents(schema), isChanged: true });
    return true;
  }

  const form = h(
    "form.card",
    { onsubmit: submitting(() => attempt(form, notice, save)) },
    h("div.head", t("tab_fields", "h2"), picker),
    editor,
    h("div.line", h("label.grow", t("schema_name"), name), h("button.primary", t("save")), remove),
    status,
    notice,
    pasteBox(me, paste),
  );
  show(state);
  unsavedChecks.add(() => state.isChanged && hasFields(state));
  const open = () => refresh().catch((error) => fill(notice, problem(error)));
  return { element: h("div.split.even", form, trial(me, schema)), open };
}

const hasFields = ({ fields }) => fields === null || fields.some((field) => field.name);

function pasteBox(me, onSchema) {
  const text = kept(me, h("textarea.code", { id: "field-list", rows: 3, hint: "own_hint", label: "paste_fields" }));
  const notice = h("div");
  async function read() {
    const schema = text.value.trim().startsWith("{")
      ? parse(text.value)
      : (await call("fields", { fields: text.value })).schema;
    if (!onSchema(schema)) return;
    setValue(text, "");
    box.open = false;
  }
  const use = h("button", { type: "button", onclick: () => attempt(box, notice, read) }, t("fill_form"));
  const box = h(
    "details",
    { open: Boolean(text.value) },
    t("paste_fields", "summary"),
    h("div.stack", text, suggestionsFor(text), h("div.actions", use), notice),
  );
  return box;
}

function trial(me, schema) {
  const text = kept(me, h("textarea", { id: "trial-text", rows: 6, required: true, hint: "text_hint" }));
  const result = resultCard("trial-result", "try_it");
  const form = h(
    "form.card",
    { onsubmit: submitting(() => result.run(() => ({ text: text.value, schema: schema() }))) },
    h("label", { htmlFor: text.id }, t("try_on_text", "h2")),
    text,
    h("div.actions", result.buttons),
  );
  return h("div.stack", form, result.element);
}
