// The Runs screen: the list at #runs, and one run at #runs/ID.
import { h } from "../dom.js";
import { runDiagram } from "./diagram.js";
import { runList } from "./list.js";
import "./words.js";

export function runsView(me) {
  const [list, diagram] = [runList(me), runDiagram()];
  const element = h("div.stack", list.element, diagram.element);

  function open(id) {
    [list.element.hidden, diagram.element.hidden] = [Boolean(id), !id];
    diagram.open(id);
    if (!id) list.refresh();
  }

  return { element, open, update: () => element.hidden || (list.element.hidden ? diagram : list).update() };
}
