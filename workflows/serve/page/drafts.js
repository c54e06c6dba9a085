// Typed work, kept for its user until the tab is closed, so that a reload loses nothing.
import { parse } from "./json.js";

const PREFIX = "tenon.draft.";

export function draft(me, name) {
  const key = `${PREFIX}${encodeURIComponent(me.user)}/${name}`;
  return {
    get: () => parse(sessionStorage.getItem(key) ?? "null"),
    clear: () => sessionStorage.removeItem(key),
    // False if the browser has no room for it.
    set(value) {
      try {
        sessionStorage.setItem(key, JSON.stringify(value));
        return true;
      } catch {
        return false;
      }
    },
  };
}

// The rest of the name of each of the user's drafts that begins with `start`.
export function draftNames(me, start) {
  const prefix = `${PREFIX}${encodeURIComponent(me.user)}/${start}`;
  const keys = Object.keys(sessionStorage).filter((key) => key.startsWith(prefix));
  return keys.map((key) => key.slice(prefix.length));
}

// Makes a field keep what is typed into it, under its id.
export function kept(me, field) {
  const saved = draft(me, field.id);
  field.value = saved.get() ?? field.value;
  field.addEventListener("input", () => saved.set(field.value));
  return field;
}

export function setValue(field, value) {
  field.value = value;
  field.dispatchEvent(new Event("input"));
}

// Each screen can add a function that tells whether leaving would lose work.
export const unsavedChecks = new Set();
export const hasUnsavedWork = () => [...unsavedChecks].some((check) => check());
addEventListener("beforeunload", (event) => hasUnsavedWork() && event.preventDefault());
