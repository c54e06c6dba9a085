// JSON without rounding. A number too long for JavaScript is kept as its own digits, which JSON.stringify writes back.
export const isLongNumber = (value) => JSON.isRawJSON?.(value) ?? false;

function keepDigits(_key, value, context) {
  if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
  if (!context?.source) throw { word: "old_browser" };
  return JSON.rawJSON(context.source);
}

export function parse(text) {
  try {
    return JSON.parse(text, keepDigits);
  } catch (error) {
    throw error.word ? error : { word: "bad_json" };
  }
}

export const pretty = (value) => JSON.stringify(value, null, 2);
export const shown = (value) => (typeof value === "string" ? value : JSON.stringify(value));

export function numberIn(text) {
  if (/^-?\d+$/.test(text)) return parse(String(BigInt(text)));
  if (!Number.isFinite(Number(text))) throw { word: "bad_number" };
  return text ? Number(text) : null;
}
