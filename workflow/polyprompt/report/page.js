// The page around the numbers: addresses, contents, wide tables and the plots of differences.
function reveal(target) {
  for (let around = target; around; around = around.parentElement) {
    if (around.matches("details")) around.open = true;
  }
}

function followAddress() {
  const wanted = address();
  if (!wanted.id.includes("/")) {
    opened = null;
    dialog.close();
    const target = element(wanted.id);
    if (target?.matches("tr, nav")) target.querySelector("details").open = true;
    return;
  }
  // Closing the number then leaves the reader at its place in the page.
  const button = buttonOf(wanted.id);
  if (button && !dialog.open && document.activeElement.dataset.id !== wanted.id) {
    reveal(button);
    button.focus({ preventScroll: true });
    button.scrollIntoView({ block: "center", inline: "center" });
  }
  openNumber(wanted);
}

function go(hash) {
  history.pushState(null, "", hash);
  followAddress();
}

// The plot is drawn from the text beside it, which the audit checks, so the two cannot disagree.
function plotGaps(table) {
  const cells = [...table.querySelectorAll("td.gap")];
  const gaps = cells.map((cell) => (cell.textContent.match(/[-+]?\d+(\.\d+)?/g) ?? []).map(Number));
  const [least, most] = [Math.min(0, ...gaps.flat()), Math.max(0, ...gaps.flat())];
  if (least === most) return;
  const share = (value) => (100 * (value - least)) / (most - least);
  const mark = (tag, className, from, to, ...children) => {
    const made = make(tag, className, children);
    made.style.left = `${share(from)}%`;
    if (to !== undefined) made.style.width = `${share(to) - share(from)}%`;
    return made;
  };
  const plot = (tag, marks) => Object.assign(make(tag, "plot", marks.length > 0 && make("div", "", marks)), { ariaHidden: "true" });
  table.tHead.rows[0].cells[cells[0].cellIndex].after(plot("th", [mark("b", "", 0, undefined, "0")]));
  cells.forEach((cell, at) => {
    const [value, low, high] = gaps[at];
    const range = high !== undefined && mark("i", "range", low, high);
    cell.after(plot("td", value === undefined ? [] : [mark("i", "zero", 0), range, mark("i", "point", value)]));
  });
}

// On a narrow screen each cell carries its column's title. A column with nothing in it takes no room.
function labelCells(table) {
  for (const title of table.tHead.rows[0].cells) {
    const cells = [...table.rows].slice(1).map((row) => row.cells[title.cellIndex]);
    title.hidden = cells.every((cell) => !cell.textContent);
    cells.forEach((cell) => (Object.assign(cell, { hidden: title.hidden }).dataset.label = title.textContent));
  }
  for (const flags of table.querySelectorAll("td.flags:not(:empty)")) flags.parentElement.cells[0].dataset.flagged = flags.textContent;
}

// The last row labels stay in view, as many as leave half the width for numbers. No focus may hide under them.
function fitTables(frames) {
  const measured = frames.map((frame) => {
    const { tHead, offsetWidth } = frame.firstElementChild;
    const room = frame.parentElement.clientWidth;
    const widths = [...tHead.lastElementChild.querySelectorAll(".stub")].map((cell) => cell.getBoundingClientRect().width);
    return { frame, widths, room, top: tHead.offsetHeight, isWide: offsetWidth > room };
  });
  for (const { frame, widths, room, top, isWide } of measured) {
    const sum = (from, to) => widths.slice(from, to).reduce((total, width) => total + width, 0);
    const first = [...widths.keys(), widths.length].find((at) => sum(at) <= room / 2);
    frame.classList.toggle("fits", !isWide);
    frame.previousElementSibling.hidden = !isWide;
    frame.tabIndex = isWide ? 0 : -1;
    frame.style.setProperty("--under-labels", `${top + 4}px 4px 4px ${sum(first) + 4}px`);
    for (const cell of isWide ? frame.querySelectorAll(".stub") : []) {
      Object.assign(cell.style, { position: cell.cellIndex < first ? "" : "sticky", left: `${sum(first, cell.cellIndex)}px` });
    }
  }
}

function watchTables() {
  const observer = new ResizeObserver((entries) => fitTables([...new Set(entries.map(({ target }) => target.closest(".tall")))]));
  for (const frame of document.querySelectorAll(".tall")) {
    // On a narrow screen, labels that all rows share stand above the table, and leave room for its numbers.
    const titles = frame.querySelector("thead").lastElementChild.cells;
    const shared = [...frame.querySelectorAll("tbody tr:first-child .shared:not(:empty)")].map((cell) => `${titles[cell.cellIndex].textContent}: ${cell.textContent}`);
    if (shared.length) frame.before(make("p", "shared-labels", shared.join(" · ")));
    frame.before(Object.assign(make("p", "hint", "Scroll the table sideways for more columns →"), { hidden: true }));
    Object.assign(frame, { role: "region", ariaLabel: frame.closest("section").firstElementChild.textContent });
    frame.addEventListener("focusin", ({ target }) => {
      if (!target.matches("[data-id]:focus-visible")) return;
      if (!frame.matches(".fits")) frame.scrollIntoView({ block: "nearest" });
      // The browser takes a cell under a label to be in view.
      target.scrollIntoView({ block: "nearest", inline: "nearest" });
    });
    observer.observe(frame);
    observer.observe(frame.firstElementChild);
  }
}

function watchContents() {
  const links = new Map([...element("contents").querySelectorAll("a")].map((link) => [link.getAttribute("href").slice(1), link]));
  const mark = ({ target, isIntersecting }) => (links.get(target.id).ariaCurrent = isIntersecting ? "true" : null);
  const observer = new IntersectionObserver((entries) => entries.forEach(mark), { rootMargin: "-15% 0px -84% 0px" });
  document.querySelectorAll("main section").forEach((section) => observer.observe(section));
  const beside = matchMedia("(min-width: 1100px)");
  beside.onchange = () => (element("contents").firstElementChild.open = beside.matches);
  beside.onchange();
}

document.addEventListener("click", (event) => {
  const { id, against } = event.target.closest("[data-id]")?.dataset ?? {};
  if (id) go(hashOf({ id, against }));
  // A link to the present address changes nothing, but must still open what it names.
  else if (event.target.closest("a")?.hash === location.hash) followAddress();
});
document.addEventListener("change", ({ target }) => {
  if (target.matches(".views input")) target.closest("section").dataset.view = target.value;
});
dialog.addEventListener("close", () => {
  if (!dialog.open && isAddressed(opened)) go(`#${document.activeElement.closest("section")?.id ?? ""}`);
});
addEventListener("hashchange", followAddress);
document.querySelectorAll(".rows").forEach(labelCells);
document.querySelectorAll(".rows").forEach(plotGaps);
watchTables();
watchContents();
// Only once the images are there does each number have its place.
addEventListener("load", () => dialog.open || followAddress());
