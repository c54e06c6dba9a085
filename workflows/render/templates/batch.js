"use strict";
{
  const PAGE = 100;
  const BINS = 20;
  const PREVIEW = 240;
  // In the order in which they need a look.
  const STATUS = {
    failed: ["low", "Failed", "失败"],
    review: ["mid", "Review", "待复核"],
    fixed: ["unknown", "Fixed", "已修复"],
    ok: ["high", "Valid", "有效"],
  };

  const byId = (id) => document.getElementById(id);
  const { rows, high, low } = JSON.parse(byId("records").textContent);
  const view = { status: "", search: "", sort: "urgency", direction: 1, page: 0 };
  const band = (score) => (score === null ? "unknown" : score >= high ? "high" : score >= low ? "mid" : "low");
  const grouped = (number) => number.toLocaleString("en");
  const folded = (text) => text.normalize("NFKC").toLowerCase();
  rows.forEach((row, number) => (row.number = number));

  const sortKeys = {
    // Failures, then the rows for review, then the rest. In each, the least sure come first.
    urgency: (row) => 3 * Math.min(sortKeys.status(row), 2) + (row.confidence ?? 2),
    number: (row) => row.number,
    status: (row) => Object.keys(STATUS).indexOf(row.status),
    confidence: (row) => (row.status === "failed" ? -1 : row.confidence),
    text: (row) => row.text,
    value: (row) => row.value,
  };

  function make(tag, className, ...children) {
    const element = Object.assign(document.createElement(tag), { className });
    element.append(...children);
    return element;
  }

  function phrase(english, chinese) {
    const element = make("bdi", "", english);
    element.dataset.zh = chinese;
    return element;
  }

  function meter(score) {
    if (score === null) return "–";
    const bar = make("b", "");
    bar.style.width = `${Math.floor(score * 100 + 1e-9)}%`;
    return make("span", `meter ${band(score)}`, make("i", "", bar), bar.style.width);
  }

  function line(row) {
    const [tone, ...label] = STATUS[row.status];
    const element = make("tr", "",
      make("td", "literal", row.id, make("div", "quiet", row.file)),
      make("td", "", make("span", `pill ${tone}`, phrase(...label))),
      make("td", "", meter(row.confidence)),
      make("td", "", row.text.slice(0, PREVIEW)),
      make("td", "", make("div", "literal", row.value.slice(0, PREVIEW)), make("div", `note ${tone}`, row.status === "fixed" && row.notes ? phrase("At first: ", "最初：") : "", row.notes)));
    element.tabIndex = 0;
    element.addEventListener("click", () => {
      const open = element.ariaExpanded === "true";
      element.ariaExpanded = String(!open);
      if (open) return element.nextSibling.remove();
      // The templates made this HTML and escaped every value in it.
      element.after(make("tr", "", Object.assign(make("td", "inside"), { colSpan: 5, innerHTML: row.html })));
      translate(element.nextSibling);
    });
    return element;
  }

  function compare(first, second) {
    const [a, b] = [first, second].map(sortKeys[view.sort]);
    if (a === null || b === null) return (a === null) - (b === null); // Unknown is last either way.
    return view.direction * ((a > b) - (a < b));
  }

  function matches(row) {
    if (view.status && row.status !== view.status) return false;
    return !view.search || (row.words ??= folded([row.id, row.file, row.text, row.value, row.notes, row.hidden].join("\n"))).includes(view.search);
  }

  function show(change) {
    Object.assign(view, { page: 0 }, change);
    const found = rows.filter(matches).sort(compare);
    const [first, last] = [view.page * PAGE, Math.min((view.page + 1) * PAGE, found.length)];
    byId("rows").replaceChildren(...found.slice(first, last).map(line));
    const [range, total] = [`${grouped(first + 1)}–${grouped(last)}`, grouped(found.length)];
    byId("shown").replaceChildren(last ? phrase(`${range} of ${total}`, `第 ${range} 行，共 ${total} 行`) : phrase("No rows", "没有符合的行"));
    translate(document);
    byId("previous").disabled = first === 0;
    byId("next").disabled = last === found.length;
    for (const tile of tiles) tile.ariaPressed = String(tile.dataset.status === view.status);
    for (const head of heads) {
      head.ariaSort = head.dataset.sort !== view.sort ? "none" : view.direction > 0 ? "ascending" : "descending";
    }
  }

  function histogram() {
    const bins = Array(BINS).fill(0);
    for (const { confidence } of rows) if (confidence !== null) bins[Math.min(Math.floor(confidence * BINS), BINS - 1)]++;
    if (!bins.some(Boolean)) return [phrase("The model gave no probabilities.", "模型没有给出概率。")];
    return bins.map((count, bin) => {
      const bar = make("i", band(bin / BINS));
      bar.style.height = count ? `max(2px, ${(100 * count) / Math.max(...bins)}%)` : "0";
      bar.title = `${(100 * bin) / BINS}–${(100 * (bin + 1)) / BINS}%: ${grouped(count)}`;
      return bar;
    });
  }

  const tiles = document.querySelectorAll("[data-status]");
  const heads = document.querySelectorAll("[data-sort]");
  for (const tile of tiles) {
    const { status } = tile.dataset;
    tile.firstChild.textContent = grouped(rows.filter((row) => !status || row.status === status).length);
    tile.addEventListener("click", () => show({ status }));
  }
  for (const head of heads) {
    const { sort } = head.dataset;
    head.addEventListener("click", () => show({ sort, direction: view.sort === sort ? -view.direction : 1 }));
  }
  byId("search").addEventListener("input", (event) => show({ search: folded(event.target.value.trim()) }));
  byId("previous").addEventListener("click", () => show({ page: view.page - 1 }));
  byId("next").addEventListener("click", () => show({ page: view.page + 1 }));
  byId("histogram").append(...histogram());
  show({});
}
