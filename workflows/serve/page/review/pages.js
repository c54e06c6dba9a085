// A PDF's or a scan's own page, with the values lit on it. A click or a drag selects words.
import { call } from "../api.js";
import { fill, h, problem, t, working } from "../dom.js";

export function pagePanel(item, { onSelect, onDrawn }) {
  const [marks, selection, position] = [h("div"), h("div"), h("span.meta")];
  const image = h("img", { alt: "", draggable: false, onload: onDrawn });
  const sheet = h(
    "div.sheet",
    { onpointerdown, onpointermove, onpointerup, onpointercancel: () => drag(null) },
    image,
    marks,
    selection,
  );
  const scroller = h("div.paper", { tabIndex: 0 });
  const turn = (label, sign, step) => h("button.quiet", { label, onclick: () => open(number + step) }, sign);
  const [back, forward] = [turn("previous_page", "‹", -1), turn("next_page", "›", 1)];
  const zoom = h("button.quiet", { onclick: () => sheet.classList.toggle("zoomed") }, t("zoom"));
  const loaded = new Map();
  let [number, words, fields, anchor] = [0, [], [], null];

  async function open(wanted) {
    if (wanted === number || wanted < 1 || wanted > item.pages.length) return;
    [number, words] = [wanted, []];
    fill(position, t("page_of", "span", { number, count: item.pages.length }));
    fill(scroller, working());
    try {
      const page = loaded.get(wanted) ?? (await call(`review/${item.id}/pages/${wanted}`));
      loaded.set(wanted, page);
      if (wanted !== number) return;
      words = page.words.map(([start, end, left, top, right, bottom]) => ({ start, end, left, top, right, bottom }));
      image.src = page.image;
      fill(scroller, sheet);
      show(fields);
    } catch (error) {
      if (wanted === number) fill(scroller, problem(error));
    }
  }

  function show(latest) {
    fields = latest;
    const lit = fields.filter((field) => field.span);
    fill(
      marks,
      lit.map(({ span, hue, number }) => boxes(span, { "data-fields": number }, `--hue: ${hue}`)),
    );
  }

  // One box for each line that a span touches.
  function boxes({ start, end }, properties, style) {
    const lines = [];
    for (const word of words.filter((word) => word.start < end && start < word.end)) {
      const line = lines.at(-1);
      const continues =
        line && word.top < line.bottom && line.top < word.bottom && Math.abs(word.left - line.right) < 0.03;
      if (continues)
        Object.assign(line, {
          right: word.right,
          top: Math.min(line.top, word.top),
          bottom: Math.max(line.bottom, word.bottom),
        });
      else lines.push({ ...word });
    }
    const inset = ({ top, right, bottom, left }) =>
      [top, 1 - right, 1 - bottom, left].map((edge) => `${edge * 100}%`).join(" ");
    return lines.map((line) => h("mark", { ...properties, style: `inset: ${inset(line)}; ${style}` }));
  }

  // The nearest word within `reach` pixels.
  function wordAt({ clientX, clientY }, reach) {
    const { left, top, width, height } = sheet.getBoundingClientRect();
    const [x, y] = [(clientX - left) / width, (clientY - top) / height];
    const away = (word) =>
      Math.hypot(
        Math.max(word.left - x, x - word.right, 0) * width,
        Math.max(word.top - y, y - word.bottom, 0) * height,
      );
    return words.reduce((best, word) => (away(word) < (best ? away(best) : reach) ? word : best), null);
  }

  // The span from the word where the drag began to `word`. Null ends the drag.
  function drag(word) {
    const span = word && { start: Math.min(anchor.start, word.start), end: Math.max(anchor.end, word.end) };
    fill(selection, span && boxes(span, { className: "lit" }, "--hue: 215"));
    if (!word) anchor = null;
    return span;
  }

  function onpointerdown(event) {
    anchor = event.button ? null : wordAt(event, 12);
    if (!anchor) return;
    event.preventDefault();
    sheet.setPointerCapture(event.pointerId);
    drag(anchor);
  }

  function onpointermove(event) {
    if (anchor) drag(wordAt(event, Infinity));
  }

  function onpointerup(event) {
    const span = anchor && drag(wordAt(event, Infinity));
    drag(null);
    if (span) onSelect(span);
  }

  const turnTo = (span) => open(span ? item.pages.findLastIndex((start) => start <= span.start) + 1 : number || 1);
  const tools = h("div.facts", item.pages.length > 1 && [back, position, forward], zoom);
  return { element: scroller, scroller, tools, show, turnTo };
}
