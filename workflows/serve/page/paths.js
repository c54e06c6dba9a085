// Places in a value. In a path, a place in a list is a number and a field's name is a string, even if it is "2023".
import { isLongNumber } from "./json.js";

export const isContainer = (value) => value !== null && typeof value === "object" && !isLongNumber(value);
export const pointerOf = (path) =>
  path.map((key) => `/${String(key).replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
export const labelOf = (path) => path.map((key) => (typeof key === "number" ? key + 1 : key)).join(" › ");
export const childOf = (value, key) => (isContainer(value) && Object.hasOwn(value, key) ? value[key] : undefined);
export const valueAt = (value, path) => path.reduce(childOf, value);

export function* leaves(value, path = []) {
  if (!isContainer(value) || !Object.keys(value).length) return yield { path, pointer: pointerOf(path), leaf: value };
  for (const [key, item] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    yield* leaves(item, [...path, key]);
  }
}

// A copy of `value` with `item` at `path`. What is missing on the way there is made.
export function withValue(value, [key, ...rest], item) {
  if (key === undefined) return item;
  const inner = withValue(childOf(value, key), rest, item);
  if (typeof key === "number") return Object.assign(Array.isArray(value) ? [...value] : [], { [key]: inner });
  return { ...(isContainer(value) && !Array.isArray(value) ? value : {}), [key]: inner };
}
