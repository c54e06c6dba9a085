// Paste a text, and watch its fields fill.
import { schemaChoice } from "./choice.js";
import { h, submitting, t } from "./dom.js";
import { kept, setValue } from "./drafts.js";
import { resultCard } from "./result.js";
import { word } from "./words.js";

export function extractView(me) {
  const text = kept(me, h("textarea", { id: "text", rows: 9, required: true, hint: "text_hint" }));
  const [choice, result] = [schemaChoice(me), resultCard("result", "extract")];

  function sample() {
    setValue(text, word("sample_text"));
    choice.useFields(word("sample_fields"));
  }

  const form = h(
    "form.card",
    { onsubmit: submitting(() => result.run(() => ({ text: text.value, ...choice.options() }))) },
    h(
      "div.head",
      h("label", { htmlFor: "text" }, t("text", "h2")),
      h("button.link", { type: "button", onclick: sample }, t("sample")),
    ),
    text,
    choice.element,
    h("div.actions", result.buttons),
  );
  return { element: h("div.split", form, result.element), open: choice.refresh };
}
