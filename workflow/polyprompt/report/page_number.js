// An opened number. The address says what is open: #ID, then perhaps &against=ID, &replicate=N, &show=FILTER and &item=ID.
const ITEMS_AT_ONCE = 25;
const dialog = element("cell");
let opened = null;

function address() {
  const [id, ...rest] = location.hash.slice(1).split(/&(?=(?:against|replicate|show|item)=)/);
  // An id may be pasted as it is, with its + and &. Unlike decodeURIComponent, this bears a stray %.
  const pasted = new URLSearchParams(`id=${id.replace(/[+&]/g, encodeURIComponent)}`);
  return { id: pasted.get("id"), ...Object.fromEntries(new URLSearchParams(rest.join("&"))) };
}

function hashOf({ id, ...rest }) {
  const readable = (own) => encodeURIComponent(own).replace(/%2F|%40/g, decodeURIComponent);
  const more = Object.entries(rest).filter(([, own]) => own).map(([name, own]) => `&${name}=${readable(own)}`);
  return `#${readable(id).replaceAll("%2B", "+")}${more.join("")}`;
}

// A browser tells of a closed dialog or an opened section later, and by then Back or Forward may have moved on.
function isAddressed(view) {
  return view === opened && view?.id === address().id;
}

function setAddress(view, changes) {
  if (isAddressed(view)) history.replaceState(null, "", hashOf({ ...address(), ...changes }));
}

function showError(error) {
  Object.assign(element("error"), { hidden: false, innerText: error.message });
}

function numberLink(id, title) {
  const link = make("button", "", title);
  link.dataset.id = id;
  return link;
}

function showNumber(cell) {
  const [status, said] = cell.status;
  const parts = cell.parts?.length ? [["The mean of", cell.parts.map((own) => numberLink(...own))]] : [];
  element("cell-title").textContent = cell.title;
  element("number").replaceChildren(make("div", "",
    make("p", "value", make("span", "", cell.label), make("b", "", cell.value || "–"), make("span", "", cell.interval), make("span", `tag ${status}`, said)),
    cell.notes.length > 0 && make("p", status === "measured" ? "note" : "warning", cell.notes.join("; ")),
    labelled([...cell.facts, ...parts, ["Id", address().id]]),
  ));
}

function showHistory(cell, ...stages) {
  const records = [cell, ...stages].map((own) => make("pre", "", own.record));
  const lines = stages.flatMap((own) => own.lines);
  element("history").replaceChildren(...[
    folded("How it was made: model, prompt, data and jobs", labelled(lines), folded("The whole record", records)),
    cell.departures.length > 0 && folded("Departures from the paper", make("ul", "", cell.departures.map((own) => make("li", "", own)))),
  ].filter(Boolean));
}

// By name: a label, and whether an item's position passes.
function filtersOf(view) {
  const { cell, run, baseline } = view;
  const metric = run.metrics.get(cell.metric);
  const flags = [...run.flagged].map(([flag, positions]) => [flag, [`flagged: ${settings.flags[flag]?.[0] ?? flag}`, (at) => positions.has(at)]]);
  return new Map([
    ["", ["all items", () => true]],
    ...(metric && baseline ? [
      ["improved", [`better than ${baseline.name}`, (at) => changeOf(view, at) > 0]],
      ["worsened", [`worse than ${baseline.name}`, (at) => changeOf(view, at) < 0]],
    ] : []),
    ...(metric?.words?.[0] === "wrong" ? [["wrong", ["wrong answers", (at) => !metric.values[at]]]] : []),
    ...flags,
  ]);
}

function covered({ cell, run, index }) {
  const leftOut = new Set([cell.metric, cell.subset].flatMap((name) => run.leftOut.get(name) ?? []));
  return [...index.keys()].filter((at) => !leftOut.has(at) && ["", "avg", "fitting", ...index[at][1]].includes(cell.subset));
}

async function showMore(view) {
  const { waiting } = view;
  element("more").hidden = true;
  const cards = await Promise.all(waiting.splice(0, ITEMS_AT_ONCE).map((position) => itemCard(view, position)));
  if (view !== opened || waiting !== view.waiting) return [];
  element("items").append(...cards);
  element("more").hidden = !waiting.length;
  return cards;
}

async function showItems(view, item) {
  const [, passes] = view.filters.get(element("filter").value);
  const found = view.covered.filter(passes);
  const at = found.findIndex((position) => view.index[position][0] === item);
  // An item that the address names comes first if it would lie beyond the first page.
  view.waiting = at < ITEMS_AT_ONCE ? [...found] : [found[at], ...found.filter((_, other) => other !== at)];
  element("count").textContent = `${found.length.toLocaleString("en")} of ${view.covered.length.toLocaleString("en")} items`;
  element("items").replaceChildren();
  const card = (await showMore(view)).find((own) => own.dataset.item === item);
  if (!card) return;
  card.lastChild.open = true;
  card.lastChild.firstChild.focus({ preventScroll: true });
  card.scrollIntoView();
}

async function openNumber({ id, against, replicate, show, item }) {
  const view = (opened = { id });
  element("cell-title").textContent = id;
  element("number").replaceChildren(make("p", "note", "Loading…"));
  element("history").replaceChildren();
  element("items").replaceChildren();
  element("error").hidden = element("of-run").hidden = true;
  if (!dialog.open) dialog.showModal();
  element("cell-body").focus();
  // What arrives for a number that is no longer the open one is dropped.
  const current = async (loading) => {
    const content = await loading;
    return view === opened ? content : new Promise(() => {});
  };
  try {
    const cell = (view.cell = await current(loadCell(id)));
    showNumber(cell);
    const runs = cell.runs ?? [];
    const at = runs[replicate - 1] ? replicate - 1 : 0;
    const [run, direct] = runs[at] ?? [];
    showHistory(cell, ...(await current(Promise.all([run, cell.source].filter(Boolean).map(load)))));
    if (!run) return;
    element("replicate").replaceChildren(...runs.map((_, own) => new Option(`${own + 1} of ${runs.length}`, own + 1, false, own === at)));
    element("replicate").parentElement.hidden = runs.length < 2;
    view.run = await current(loadRun(run));
    const rivals = against && ((await current(loadCell(against))).runs ?? [[]]);
    const [rival] = rivals ? rivals[at] ?? rivals[0] : [direct];
    const baseline = rival && rival !== run && (await current(loadRun(rival)));
    // Only runs on the same items stand side by side.
    view.baseline = baseline?.sample === view.run.sample ? baseline : null;
    view.index = await current(load(view.run.sample));
    Object.assign(view, { covered: covered(view), filters: filtersOf(view) });
    const options = [...view.filters].map(([name, [label, passes]]) => new Option(`${label} (${view.covered.filter(passes).length.toLocaleString("en")})`, name));
    element("filter").replaceChildren(...options);
    element("filter").value = view.filters.has(show) ? show : "";
    element("of-run").hidden = false;
    await showItems(view, item);
  } catch (error) {
    if (view !== opened) return;
    if (!view.cell) element("number").replaceChildren(make("p", "value", make("b", "", buttonOf(id)?.innerText.split("\n")[0] ?? "")));
    showError(error);
  }
}

function buttonOf(id) {
  return [...(element(id.split("/")[0])?.querySelectorAll("[data-id]") ?? [])].find((button) => button.dataset.id === id);
}

element("filter").addEventListener("change", (event) => {
  setAddress(opened, { show: event.target.value, item: "" });
  element("error").hidden = true;
  showItems(opened).catch(showError);
});
element("replicate").addEventListener("change", async ({ target }) => {
  setAddress(opened, { replicate: target.value });
  await openNumber(address());
  target.focus();
});
// The button may now be hidden, so the focus moves on to what it brought.
element("more").addEventListener("click", () => showMore(opened).then(([card]) => card?.lastChild.firstChild.focus(), showError));
