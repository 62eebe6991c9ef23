// One item: its texts, each run's output, and on request every prompt that led there.
const ENDINGS = { length: "It was cut at the limit of new tokens.", skipped: "It was not asked." };

// Some scripts run from right to left.
function text(tag, className, ...children) {
  return Object.assign(make(tag, className, children), { dir: "auto" });
}

function part(title, ...children) {
  return make("div", "", make("h5", "", title), children);
}

function fieldsOf({ fields }, references) {
  const isOption = (name) => /^[A-Z]$/.test(name);
  const needsNames = fields.filter(([name]) => !isOption(name)).length > 1;
  const lines = fields.map(([name, own]) => {
    if (isOption(name)) return text("div", references.includes(name) && "answer-key", `${name}. ${own}`);
    return text("div", "", needsNames && make("span", "name", `${name}: `), own);
  });
  return make("div", "said", lines);
}

function textsOf(item, run) {
  const given = run.versions.filter((version) => version.key).map((version) => [version.name, item.versions[version.key]]);
  const isReplaced = given.length === run.versions.length && given.some(([, own]) => own);
  const references = (isReplaced && given[0][1]?.references.length ? given[0][1] : item).references;
  const missing = () => make("p", "note", "It is missing, and was left out of the prompt.");
  return make("div", "columns texts",
    part(run.original + (isReplaced ? `, not given to ${run.name}` : ""), fieldsOf(item, references)),
    given.map(([name, own]) => part(`${isReplaced ? "Given instead" : "Also given"}: ${name}`, own ? fieldsOf(own, references) : missing())),
    part(references.length > 1 ? "References" : "Reference", make("div", "said", references.map((one) => text("div", "", one)))),
  );
}

function scoreOf(metric, position) {
  const value = metric.values[position];
  return metric.words ? metric.words[value] : String(value);
}

function flagsOf(run, position) {
  return [...run.flagged].filter(([, positions]) => positions.has(position)).map(([flag]) => settings.flags[flag] ?? [flag, flag]);
}

function outputOf(run, line, position, metricName, className) {
  const metric = run.metrics.get(metricName);
  // A vote or a ranking gives an answer without any text.
  const isText = !run.voters.length && !line.ranked;
  return make("div", className,
    make("h5", "", `${isText ? "Output" : "Answer"} of ${run.name}`),
    text("samp", "said", isText ? line.output : (line.read ?? line.output) || "no answer"),
    isText && "read" in line && make("p", "read", "Read as: ", text("span", "said", line.read || "no answer")),
    make("p", "score",
      flagsOf(run, position).map(([short]) => make("span", "tag flag", short)),
      metric && `${metric.label} of this item: ${scoreOf(metric, position)}`,
    ),
  );
}

function rankingOf(ranked) {
  const row = (tag, ...texts) => make("tr", "", texts.map((own) => make(tag, "", own)));
  return make("table", "", row("th", "Answer", "Text scored", "Log-probability"), ranked.map((one) => row("td", one.answer, one.text, one.logprob?.toFixed(3) ?? "")));
}

function requestsOf(title, lines) {
  const requests = lines.map((line) => [
    make("h5", "", lines.length > 1 ? `Prompt for ${line.field}` : "Prompt"), text("pre", "", line.prompt),
    make("h5", "", "Raw output"), text("pre", "", line.output),
    line.ended && make("p", "note", ENDINGS[line.ended] ?? `It ended with: ${line.ended}.`),
  ]);
  return lines.length > 0 && folded(title, requests);
}

function readingOf(run, line, position) {
  const scores = [...run.metrics].filter(([name]) => !run.leftOut.get(name)?.includes(position));
  const flags = flagsOf(run, position).map(([short, meaning]) => `${short} (such items ${meaning})`);
  const unchanged = run.is_read ? (line.output.trim() ? "the whole output" : "no answer") : "these results do not say";
  return labelled([
    ["Read as", text("span", "", "read" in line ? line.read || "no answer" : unchanged)],
    ["Flags", flags.join("\n") || "none"],
    ...scores.map(([, metric]) => [metric.label, scoreOf(metric, position)]),
  ]);
}

async function exchangeOf(run, position) {
  const [line] = await loadLines(run.answers, run.id, position);
  const steps = new Map(run.versions.flatMap((version) => version.steps).map((step) => [step.file + step.version, step]));
  const translations = await Promise.all([...steps.values()].map(async (step) =>
    requestsOf(`${step.name}: the translator's prompt and raw output`, await loadLines(step.file, step.version, position))));
  const back = run.back && requestsOf("Translated back: the translator's prompt and raw output", await loadLines(run.back, run.id, position));
  const voters = await Promise.all(run.voters.map(async (key) => exchangeOf(await loadRun(key), position)));
  const asked = [
    line.imported_from && make("p", "note", `Imported from ${line.imported_from}.`),
    make("h5", "", "Prompt, as the model got it"),
    line.prompt || !run.is_imported ? text("pre", "prompt", line.prompt) : make("p", "note", "The imported file holds no prompt."),
    line.ranked ? [make("h5", "", "Likelihood of each option"), rankingOf(line.ranked)] : [make("h5", "", "Raw output"), text("pre", "raw", line.output)],
    line.ended && make("p", "note", ENDINGS[line.ended] ?? `It ended with: ${line.ended}.`),
  ];
  const voted = make("p", "note", `No model was asked. The answer comes from ${voters.length > 1 ? "these runs" : "this run"}:`);
  return make("div", "exchange",
    make("h4", "", run.name),
    voters.length ? [readingOf(run, line, position), voted, voters] : [translations, asked, back, readingOf(run, line, position)],
  );
}

async function itemCard(view, position) {
  const { cell, run, baseline } = view;
  const runs = [baseline, run].filter(Boolean);
  const [item, ...lines] = await Promise.all([loadItem(run, position), ...runs.map((one) => loadLines(one.answers, one.id, position))]);
  const [id, [subject]] = view.index[position];
  const [change, said] = { 1: ["best", "improved"], "-1": ["loss", "worsened"] }[changeOf(view, position)] ?? [];
  const details = folded("Prompts, raw outputs and how they were read");
  const card = make("article", "item",
    make("h4", "", `Item ${id}`, subject && make("span", "tag", subject), change && make("span", `tag ${change}`, said)),
    textsOf(item, run),
    make("div", "columns outputs", runs.map((one, at) => outputOf(one, lines[at][0], position, cell.metric, one === run && change))),
    details,
  );
  card.dataset.item = id;
  details.addEventListener("toggle", () => {
    if (details.open || address().item === id) setAddress(view, { item: details.open && id });
    if (!details.open || details.children.length > 1) return;
    const columns = details.appendChild(make("div", "columns"));
    Promise.all(runs.map((one) => exchangeOf(one, position))).then(
      (exchanges) => columns.append(...exchanges),
      (error) => columns.append(make("p", "warning", error.message)),
    );
  });
  return card;
}

// +1 where the run did better on the item than the one that it is set against.
function changeOf({ cell, run, baseline }, position) {
  const [ours, theirs] = [run, baseline].map((one) => one?.metrics.get(cell.metric)?.values[position]);
  return ours === undefined || theirs === undefined ? 0 : Math.sign(ours - theirs) * cell.better;
}
