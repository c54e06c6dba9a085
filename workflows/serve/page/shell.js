// Signing in, the tabs, the language, and polling for what waits.
import { call, key } from "./api.js";
import { approvalsView } from "./approvals.js";
import { askView } from "./ask.js";
import { chatView } from "./chat.js";
import { attempt, fill, h, problem, submitting, t } from "./dom.js";
import { hasUnsavedWork, unsavedChecks } from "./drafts.js";
import { extractView } from "./extract.js";
import { fieldsView } from "./fields/view.js";
import { filesView } from "./files/view.js";
import { learnView } from "./learn/view.js";
import { reviewView } from "./review/view.js";
import { runsView } from "./runs.js";
import { switchLanguage, translate, word } from "./words.js";

const VIEWS = {
  extract: extractView,
  fields: fieldsView,
  files: filesView,
  review: reviewView,
  learn: learnView,
  ask: askView,
  chat: chatView,
  approvals: approvalsView,
  runs: runsView,
};
const $ = (selector) => document.querySelector(selector);
let views = null;

function route() {
  if (!views) return;
  const [asked, id] = location.hash.slice(1).split("/");
  const name = Object.hasOwn(views, asked) ? asked : "extract";
  for (const [other, view] of Object.entries(views)) view.element.hidden = other !== name;
  for (const link of $("nav").children) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  views[name].open?.(id);
  poll();
}

let polls = 0;
async function poll() {
  const number = ++polls;
  const { status } = await fetch("health")
    .then((answer) => answer.json())
    .catch(() => ({ status: "offline" }));
  fill($("#status"), t(`health_${status}`, status === "ready" ? "span.dot.good" : "span.dot.warn"));
  if (!views || status === "offline") return;
  const [approvals, review] = await Promise.all([call("approvals"), call("review")]).catch(() => []);
  if (!approvals || number !== polls) return;
  for (const [name, { length }] of Object.entries({ approvals, review })) {
    fill($(`nav [href="#${name}"] .count`), length >= 100 ? "99+" : length || "");
  }
  for (const view of Object.values(views)) view.update?.({ approvals, review });
}

function signOut() {
  if (hasUnsavedWork() && !confirm(word("sign_out_unsaved"))) return;
  unsavedChecks.clear();
  key.forget();
  location.reload();
}

function enter(me) {
  views = Object.fromEntries(Object.entries(VIEWS).map(([name, make]) => [name, make(me)]));
  fill(
    $("main"),
    Object.entries(views).map(([name, view]) => Object.assign(view.element, { id: `view-${name}` })),
  );
  fill(
    $("nav"),
    Object.keys(views).map((name) => h("a", { href: `#${name}` }, t(`tab_${name}`), h("span.count"))),
  );
  const name = h("span.meta", { title: me.roles.join(", ") }, me.user);
  fill($("#who"), me.signed_in && [name, h("button.quiet", { onclick: signOut }, t("sign_out"))]);
  route();
}

function signIn() {
  const secret = h("input", {
    id: "key",
    type: "password",
    required: true,
    autocomplete: "off",
    placeholder: "tenon_…",
  });
  const notice = h("div");
  async function check() {
    if (!/^[!-~]+$/.test(secret.value.trim())) throw { word: "bad_key" };
    key.set(secret.value.trim());
    const me = await call("me").catch((error) => {
      key.forget();
      throw error.status === 401 ? { word: "bad_key" } : error;
    });
    enter(me);
  }
  const form = h(
    "form.card.sign-in",
    { onsubmit: submitting(() => attempt(form, notice, check)) },
    t("sign_in", "h2"),
    h("label", t("key"), secret),
    notice,
    h("button.primary", t("sign_in")),
    h("p.meta", t("key_hint"), h("br"), h("code", "python -m workflows.serve keys add USER")),
  );
  fill($("main"), form);
  secret.focus();
}

const style = document.documentElement.style;
style.colorScheme = localStorage.getItem("tenon.theme") ?? "";
$("#theme").addEventListener("click", () => {
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("tenon.theme", (style.colorScheme = dark ? "light" : "dark"));
});
fill($("#language"), t("other_language")).addEventListener("click", switchLanguage);
translate();
addEventListener("hashchange", route);
addEventListener("settled", poll);
addEventListener("signedout", () => views && signOut());
setInterval(() => document.hidden || poll(), 3000);
call("me").then(enter, (error) => (error.status === 401 ? signIn() : fill($("main"), problem(error))));
poll();
