// An item's text, with its values lit, in which words are selected by mouse, by touch or with the keyboard.
import { fill, h, t } from "../dom.js";
import { marked } from "../marks.js";

const length = (text) => [...text].length;

// `onSelect` gets a span. `onLeave` is for the Escape key.
export function textPanel(text, { onSelect, onLeave }) {
  // Only an editable element has a caret. No edit is let through, but one by an input method cannot be stopped.
  const source = h("p.source", {
    contentEditable: "true",
    spellcheck: false,
    inputMode: "none",
    role: "textbox",
    ariaReadOnly: "true",
    label: "text",
    onbeforeinput: (event) => event.preventDefault(),
    oncompositionend: () => fill(source, marked(text, lit)),
    onpointerdown: ({ pointerType, button }) =>
      pointerType !== "touch" && !button && addEventListener("mouseup", () => setTimeout(take), { once: true }),
    onkeydown,
  });
  const use = h(
    "button.touch-only",
    { onpointerdown: (event) => event.preventDefault(), onclick: take },
    t("use_selection"),
  );
  let [lit, drawn] = [[], null];

  function onkeydown(event) {
    if (event.key === "Escape") onLeave();
    if (event.key !== "Enter" || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    take();
  }

  // A drag that ends outside the text counts up to the text's edge.
  function take() {
    const selection = getSelection();
    if (selection.isCollapsed || !source.contains(selection.anchorNode)) return;
    const range = selection.getRangeAt(0);
    const [start, end] = [
      offsetOf(range.startContainer, range.startOffset),
      offsetOf(range.endContainer, range.endOffset),
    ];
    const words = text.slice(start, end);
    const first = length(text.slice(0, start + words.length - words.trimStart().length));
    if (words.trim()) onSelect({ start: first, end: first + length(words.trim()) });
  }

  function offsetOf(node, offset) {
    const before = document.createRange();
    before.selectNodeContents(source);
    before.setEnd(node, offset);
    return before.toString().length;
  }

  function show(fields) {
    const spans = JSON.stringify(fields.map(({ span, hue }) => [span?.start, span?.end, hue]));
    if (spans !== drawn) fill(source, marked(text, fields));
    [lit, drawn] = [fields, spans];
  }

  // The caret begins at the field's own words, if it has any.
  function focus() {
    source.focus();
    getSelection().collapse(source.querySelector(".lit") ?? source, 0);
  }

  return { element: h("div.stack.tight", source, use), scroller: source, show, focus };
}
