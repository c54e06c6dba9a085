// Signing in, the tabs, the language, and polling for what waits.
import { call, key } from "./api.js";
import { approvalsView } from "./approvals.js";
import { askView } from "./ask.js";
import { chatView } from "./chat/view.js";
import { failedTo, fill, h, problem, t } from "./dom.js";
import { hasUnsavedWork, unsavedChecks } from "./drafts.js";
import { extractView } from "./extract.js";
import { fieldsView } from "./fields/view.js";
import { filesView } from "./files/view.js";
import { learnView } from "./learn/view.js";
import { reviewView } from "./review/view.js";
import { runsView } from "./runs/view.js";
import { signInForm } from "./sign-in.js";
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
let [views, user] = [null, null];

// The link that the server prints has the owner's key after "#key=". It must not stay in the address bar.
function takeKeyFromLink() {
  const found = /^#key=([!-~]+)$/.exec(location.hash);
  if (!found) return false;
  key.set(found[1]);
  history.replaceState(null, "", location.pathname + location.search);
  return true;
}

function start() {
  call("me").then(enter, (error) => error.status === 401 || fill($("main"), problem(error)));
}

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
  if (!views || $(".sign-in")) return;
  const found = await Promise.all([call("approvals"), call("review")]).catch((error) => error);
  if (number !== polls || $(".sign-in")) return;
  if (!Array.isArray(found)) return pollFailed(found);
  const [approvals, review] = found;
  fill($("#notice"));
  for (const [name, { length }] of Object.entries({ approvals, review })) {
    fill($(`nav [href="#${name}"] .count`), length >= 100 ? "99+" : length || "");
  }
  for (const view of Object.values(views)) view.update?.({ approvals, review });
}

function pollFailed(error) {
  if (!$("#notice .problem")) fill($("#notice"), failedTo("poll_failed", error));
  for (const view of Object.values(views)) view.fail?.();
}

function signOut() {
  if (hasUnsavedWork() && !confirm(word("sign_out_unsaved"))) return;
  unsavedChecks.clear();
  key.forget();
  location.reload();
}

// After a revoked key, the same user goes on where they were. Anybody else, or other roles, start with new screens.
function enter(me) {
  fill($("#notice"));
  if (views) return JSON.stringify([me.user, me.roles]) === user ? route() : location.reload();
  user = JSON.stringify([me.user, me.roles]);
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
  fill($("#who"), name, h("button.quiet", { onclick: signOut }, t("sign_out")));
  route();
}

function signIn() {
  if ($(".sign-in")) return;
  fill($("#notice"), signInForm(enter));
  $("#key").focus();
}

const style = document.documentElement.style;
style.colorScheme = localStorage.getItem("tenon.theme") ?? "";
$("#theme").addEventListener("click", () => {
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("tenon.theme", (style.colorScheme = dark ? "light" : "dark"));
});
fill($("#language"), t("other_language")).addEventListener("click", switchLanguage);
translate();
addEventListener("hashchange", () => (takeKeyFromLink() ? start() : route()));
addEventListener("settled", poll);
addEventListener("signedout", signIn);
setInterval(() => document.hidden || poll(), 3000);
takeKeyFromLink();
start();
poll();
