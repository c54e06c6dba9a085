// The form that takes an API key. If the tab already has one, the server has stopped accepting it.
import { call, key } from "./api.js";
import { attempt, h, problem, submitting, t } from "./dom.js";

export function signInForm(onSignedIn) {
  const secret = h("input", {
    id: "key",
    type: "password",
    required: true,
    autocomplete: "off",
    placeholder: "tenon_…",
  });
  const before = key.get() ?? "";
  const notice = h("div", before && problem({ word: "key_revoked" }));
  async function check() {
    if (!/^[!-~]+$/.test(secret.value.trim())) throw { word: "bad_key" };
    key.set(secret.value.trim());
    const me = await call("me").catch((error) => {
      key.set(before);
      throw error.status === 401 ? { word: "bad_key" } : error;
    });
    onSignedIn(me);
  }
  const form = h(
    "form.card.sign-in",
    { onsubmit: submitting(() => attempt(form, notice, check)) },
    t("sign_in", "h2"),
    h("label", t("key"), secret),
    notice,
    h("button.primary", t("sign_in")),
    h("p.meta", t("owner_key_hint"), h("br"), h("code", "python -m workflows.serve keys owner")),
    h("p.meta", t("key_hint"), h("br"), h("code", "python -m workflows.serve keys add USER")),
  );
  return form;
}
