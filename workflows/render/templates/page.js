"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// Language. Each phrase carries its Chinese in data-zh, or in data-zh-NAME for an attribute.
const root = document.documentElement;
let isChinese = (root.dataset.language ?? navigator.language).startsWith("zh");

function translate(within) {
  root.lang = isChinese ? "zh-CN" : "en";
  for (const one of all("[data-zh]", within)) {
    one.dataset.en ??= one.textContent;
    one.textContent = isChinese ? one.dataset.zh : one.dataset.en;
  }
  for (const name of ["title", "placeholder", "aria-label"]) {
    for (const one of all(`[data-zh-${name}]`, within)) {
      if (!one.hasAttribute(`data-en-${name}`)) one.setAttribute(`data-en-${name}`, one.getAttribute(name));
      one.setAttribute(name, one.getAttribute(`data-${isChinese ? "zh" : "en"}-${name}`));
    }
  }
}

{
  const on = (type, selector, act, options) =>
    document.addEventListener(type, (event) => {
      const found = event.target.closest?.(selector);
      if (found) act(found, event);
    }, options);

  on("click", "#language", () => {
    isChinese = !isChinese;
    translate(document);
  });
  on("click", "#theme", () => {
    const { style } = root;
    const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = dark ? "light" : "dark";
  });

  function prepare() {
    translate(document);
    // A diagram taller than the window scrolls to its end before it stays put.
    for (const aside of all("aside")) {
      new ResizeObserver(() => (aside.style.top = `min(12px, 100vh - ${aside.offsetHeight + 12}px)`)).observe(aside);
    }
  }

  // The other runs of a resumed turn wait in templates, and change places with the one that is shown.
  function showRun(id) {
    const waiting = all("template").find(({ content }) => content.lastElementChild.dataset.run === id)?.content;
    if (!waiting) return;
    const shown = [document.querySelector("header .facts"), document.querySelector(".columns")];
    [...waiting.children].forEach((element, index) => shown[index].replaceWith(element));
    waiting.append(...shown);
    prepare();
    all("[data-link]").find((link) => link.dataset.link === shown[1].dataset.run)?.focus();
  }
  on("click", "[data-link]", (link, event) => {
    event.preventDefault();
    showRun(link.dataset.link);
  });

  // A node of the diagram shows its card and marks its steps in the timeline. Choosing it again clears both.
  function choose(node) {
    const name = node.classList.contains("chosen") ? null : node.dataset.node;
    for (const other of all("[data-node]")) other.classList.toggle("chosen", other.dataset.node === name);
    for (const card of all("[data-about]")) card.hidden = card.dataset.about !== name;
    for (const step of all("[data-nodes]")) step.classList.toggle("chosen", JSON.parse(step.dataset.nodes).includes(name));
    document.querySelector("[data-hint]").hidden = name !== null;
    const isBeside = getComputedStyle(document.querySelector("aside")).position === "sticky";
    document.querySelector(isBeside ? "[data-nodes].chosen" : "[data-about]:not([hidden])")?.scrollIntoView({ block: "nearest" });
  }
  on("click", "[data-node]", choose);

  // Zooming keeps the middle of what is in view where it is.
  function zoom(canvas, factor) {
    const viewport = canvas.querySelector(".viewport");
    const diagram = all(".diagram", viewport).find((one) => one.getClientRects().length);
    const [natural, before] = [diagram.viewBox.baseVal.width, diagram.getBoundingClientRect().width];
    const fitted = Math.min(viewport.clientWidth, natural);
    const width = factor === "fit" ? fitted : Math.min(Math.max(before * factor, fitted / 2), natural * 4);
    const [x, y] = [viewport.scrollLeft + viewport.clientWidth / 2, viewport.scrollTop + viewport.clientHeight / 2];
    const middle = [x / viewport.scrollWidth, y / viewport.scrollHeight];
    Object.assign(diagram.style, { width: `${width}px`, maxWidth: "none" });
    viewport.classList.toggle("zoomed", factor !== "fit");
    viewport.scrollTo(middle[0] * viewport.scrollWidth - viewport.clientWidth / 2, middle[1] * viewport.scrollHeight - viewport.clientHeight / 2);
  }
  on("click", "[data-zoom]", (button) => zoom(button.closest(".canvas"), button.dataset.zoom));
  on("keydown", ".canvas", (canvas, { key, ctrlKey, metaKey }) => {
    const factor = { "+": 1.25, "=": 1.25, "-": 0.8, 0: "fit" }[key];
    if (factor && !ctrlKey && !metaKey) zoom(canvas, factor);
  });
  on("wheel", ".canvas", (canvas, event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    zoom(canvas, 1.002 ** -event.deltaY);
  }, { passive: false });
  on("mousemove", ".zoomed", (viewport, { buttons, movementX, movementY }) => {
    if (buttons === 1) viewport.scrollBy(-movementX, -movementY);
  });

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

  prepare();
  showRun(decodeURIComponent(location.hash.slice(1)));
}
