"use strict";
{
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];

  document.getElementById("theme").addEventListener("click", () => {
    const style = document.documentElement.style;
    const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = dark ? "light" : "dark";
  });

  // A diagram taller than the window scrolls to its end before it stays put.
  for (const aside of all("aside")) {
    new ResizeObserver(() => (aside.style.top = `min(12px, 100vh - ${aside.offsetHeight + 12}px)`)).observe(aside);
  }

  // A node of the diagram shows its card and marks its steps in the timeline. Choosing it again clears both.
  function choose(node) {
    const name = node.classList.contains("chosen") ? null : node.dataset.node;
    for (const other of all("[data-node]")) other.classList.toggle("chosen", other.dataset.node === name);
    for (const card of all("[data-about]")) card.hidden = card.dataset.about !== name;
    for (const step of all("[data-nodes]")) step.classList.toggle("chosen", JSON.parse(step.dataset.nodes).includes(name));
    document.querySelector("[data-hint]").hidden = name !== null;
    document.querySelector("[data-nodes].chosen")?.scrollIntoView({ block: "nearest" });
  }
  for (const node of all("[data-node]")) node.addEventListener("click", () => choose(node));

  document.addEventListener("keydown", (event) => {
    const chosen = document.querySelector("[data-node].chosen");
    if (event.key === "Escape" && chosen) choose(chosen);
    if (["Enter", " "].includes(event.key) && event.target.matches("[tabindex]")) {
      event.preventDefault();
      event.target.dispatchEvent(new MouseEvent("click", { bubbles: true }));
    }
  });

  // A field's row and its span light up together, and a click on the row brings the span into view.
  function partners(target) {
    const start = target.closest("[data-fields]");
    const numbers = start?.dataset.fields.split(" ") ?? [];
    return numbers.flatMap((number) => all(`[data-fields~="${number}"]`, start.closest(".extraction")));
  }
  document.addEventListener("mouseover", (event) => {
    for (const lit of all(".lit")) lit.classList.remove("lit");
    for (const partner of partners(event.target)) partner.classList.add("lit");
  });
  document.addEventListener("click", (event) => {
    partners(event.target).find((partner) => partner.matches("mark"))?.scrollIntoView({ block: "nearest" });
  });
}
