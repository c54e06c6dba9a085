// A tool call as one line, and what became of it in plain words.
import { h, named, statusChip, t } from "../dom.js";
import { pretty, shown } from "../json.js";
import { has } from "../words.js";

// For these causes, the reason is a sentence that the tool's or the guard's author wrote for people.
const EXPLAINED = ["declined", "unavailable", "guard"];

export function callLine(call) {
  return h(
    "details.call",
    { "data-call": call.id },
    h(
      "summary",
      h("code", call.name),
      h("span.meta", argumentsLine(call.arguments ?? {})),
      statusChip(call.status ?? "pending"),
    ),
    h("pre", pretty({ arguments: call.arguments, result: call.result ?? undefined, reason: call.reason || undefined })),
  );
}

// The arguments of a call that could not be read are whatever the model wrote.
function argumentsLine(given) {
  if (given.constructor !== Object) return shown(given);
  return Object.entries(given)
    .map(([name, value]) => `${name}: ${shown(value)}`)
    .join(", ");
}

export function callNotes(calls, me) {
  const note = (call, tone, words) => h(`p.outcome.${tone}`, named("b", call.name, call.name), " ", spaced(words));
  return calls.flatMap((call, index) => [
    call.approval_reason && note(call, "plain", approvalWithReason(call, me)),
    Object.keys(call.edits).length > 0 && note(call, "plain", changes(call, me)),
    isLeftUndone(call, calls.slice(index + 1)) &&
      note(call, ["failed", "unknown"].includes(call.status) ? "bad" : "warn", whyUndone(call, me)),
  ]);
}

export const spaced = (parts) => parts.filter(Boolean).flatMap((part) => [part, " "]);

// A slip that the assistant then put right, or a failure that a fallback made up for, needs no word.
function isLeftUndone(call, later) {
  if (["done", "waiting", "pending"].includes(call.status) || call.cause?.startsWith("repeat")) return false;
  const mayBeRedone = (call.status === "blocked" && !call.approval_id) || call.risk === "read";
  const makesUp = (one) =>
    one.fallback_for === (call.fallback_for ?? call.id) || (mayBeRedone && one.name === call.name);
  return !later.some((one) => ["done", "waiting"].includes(one.status) && makesUp(one));
}

export function whyUndone({ status, cause, reason, answered_by: person }, me) {
  const quoted = reason && t("call_reason", "span", { reason });
  if (status === "refused")
    return [t(person === me.user ? "call_refused_by_you" : "call_refused", "span", { person }), quoted];
  if (status === "expired") return [t("call_expired")];
  const why = has(`cause_${cause}`) && t(`cause_${cause}`);
  if (status === "unknown") return [why, t("call_unknown")];
  return [cause !== "already_requested" && t("call_not_done"), why, EXPLAINED.includes(cause) && quoted];
}

function approvalWithReason({ approval_reason: reason, answered_by: person }, me) {
  const who = t(person === me.user ? "call_approved_by_you" : "call_approved", "span", { person });
  return [who, t("call_reason", "span", { reason })];
}

function changes({ name: tool, edits, replaced, answered_by: person }, me) {
  const value = (tag, name, one) => named(tag, `${tool}.${name}.${shown(one)}`, shown(one ?? "—"));
  const change = ([name, now]) =>
    h(
      "span.change",
      named("span", `${tool}.${name}`, name),
      " ",
      name in replaced && value("del", name, replaced[name]),
      " → ",
      value("ins", name, now),
    );
  return [
    t(person === me.user ? "call_changed_by_you" : "call_changed", "span", { person }),
    ...Object.entries(edits).map(change),
  ];
}
