// What an item is, and where it came from.
import { named, t } from "../dom.js";

export const kindOf = (item) => named("span", `kind_${item.kind}`, item.kind);

export function originOf({ file, row }) {
  const line = row !== null && (/^\d+$/.test(row) ? t("row_number", "span", { number: row }) : String(row));
  return file && line ? [file, " · ", line] : file || line;
}
