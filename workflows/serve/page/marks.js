// A text in which each value's words are lit, in the colour of its field.
import { h } from "./dom.js";

const HUES = [215, 32, 150, 285, 350, 185, 58, 250];

// Gives a function from a path to its colour. The same field has the same one in every row of a list.
export function palette() {
  const kinds = [];
  return (path) => {
    const kind = path.filter((key) => typeof key === "string").join("/");
    if (!kinds.includes(kind)) kinds.push(kind);
    return HUES[kinds.indexOf(kind) % HUES.length];
  };
}

// Each field has a `number`, a `hue` and perhaps a `span`.
// Offsets count characters, and JavaScript's strings count halves of an emoji.
export function marked(text, fields) {
  const characters = [...text];
  const found = fields.filter((field) => field.span);
  const cuts = new Set([0, characters.length, ...found.flatMap(({ span }) => [span.start, span.end])]);
  const edges = [...cuts].sort((a, b) => a - b);
  return edges.slice(1).map((end, index) => {
    const piece = characters.slice(edges[index], end).join("");
    const over = found.filter(({ span }) => span.start <= edges[index] && end <= span.end);
    if (!over.length) return piece;
    return h("mark", { "data-fields": over.map((one) => one.number).join(" "), style: `--hue: ${over[0].hue}` }, piece);
  });
}

// Brightens whatever below `root` belongs to one of these fields, and returns the first such element.
export function light(root, numbers) {
  for (const one of root.querySelectorAll("[data-fields]")) {
    const isLit = one.dataset.fields.split(" ").some((number) => numbers.includes(number));
    one.classList.toggle("lit", isLit);
  }
  return root.querySelector(".lit");
}
