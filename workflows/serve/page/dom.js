// Elements are built from nodes and never from markup, so a user's or a model's text stays text.
import { placeOf, wordsFor } from "./messages.js";
import { has, word } from "./words.js";

// h("button.primary", { onclick }, children...). `hint` and `label` name words, which follow the language.
// Handlers are added as listeners: as a property, one that returns false would cancel its key press or click.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const { hint, label, ...properties } = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-")) element.setAttribute(name, value);
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== undefined) element[name] = value;
  }
  if (hint) element.placeholder = word((element.dataset.hint = hint));
  if (label) element.ariaLabel = word((element.dataset.label = label));
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export function t(key, selector = "span", values = undefined) {
  return h(selector, { "data-word": key, ...(values && { "data-values": JSON.stringify(values) }) }, word(key, values));
}

export const option = (value, key, properties) => Object.assign(t(key, "option"), { value }, properties);
export const chip = (key, tone = "plain") => t(key, `span.chip.${tone}`);
export const named = (tag, key, otherwise) => (has(key) ? t(key, tag) : h(tag, otherwise));
export const problem = (error) =>
  h("p.problem", { role: "alert" }, error.word ? t(error.word, "span", error.values) : message(error.message ?? ""));

export function message(said, selector = "span") {
  const { key, values, text } = wordsFor(said);
  return key ? t(key, selector, values) : h(selector, text);
}

// An error about a field that has no box of its own, so that its place has to be named.
export const placedMessage = (error, selector) =>
  h(selector, error.pointer && [h("b", placeOf(error.pointer)), " "], message(error.message));

// Says what could not be done and why, in the place of a list that would otherwise look empty.
export function failedTo(key, error, retry) {
  const notice = problem(error);
  notice.prepend(t(key), " ");
  if (retry) notice.append(h("button.link", { type: "button", onclick: () => retry() }, t("try_again")));
  return notice;
}

export const runLink = (id) => id && h("a", { href: `#runs/${id}` }, t("open_run"));
export const empty = (key) => t(key, "p.empty");
export const working = () => h("p.working", t("working"));

export function moment(date) {
  const two = (number) => String(number).padStart(2, "0");
  const day = `${date.getFullYear()}-${two(date.getMonth() + 1)}-${two(date.getDate())}`;
  return h("time", { dateTime: date.toISOString() }, `${day} ${two(date.getHours())}:${two(date.getMinutes())}`);
}

const TONES = {
  done: "good",
  failed: "bad",
  unknown: "bad",
  timed_out: "bad",
  waiting: "warn",
  paused: "warn",
  stopped: "warn",
  refused: "warn",
  expired: "warn",
};
export const statusChip = (status) => chip(`status_${status}`, TONES[status]);

// Runs `work` with the buttons of `area` off, and shows what goes wrong in `notice`.
export async function attempt(area, notice, work) {
  const buttons = [...area.querySelectorAll("button:enabled")];
  for (const button of buttons) button.disabled = true;
  fill(notice);
  try {
    await work();
  } catch (error) {
    fill(notice, problem(error));
  } finally {
    for (const button of buttons) button.disabled = false;
  }
}

export function submitting(work) {
  return (event) => {
    event.preventDefault();
    work(event);
  };
}

// Runs `work` about once a second while `element` can be seen, until it is taken out of the page.
export function whileShown(element, work) {
  setTimeout(async () => {
    if (!element.isConnected) return;
    if (element.offsetParent && !document.hidden) await work();
    whileShown(element, work);
  }, 1000);
}
