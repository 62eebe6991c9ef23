"""What the page loads when a number is opened: its facts, its run's history, and the items in blocks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from polyprompt.core.errors import UserError
from polyprompt.core.files import digest, read_jsonl
from polyprompt.core.items import Fields, Item, references_in
from polyprompt.inference.corpus import Corpus
from polyprompt.numbers.history import history_of, measured_by
from polyprompt.numbers.number import Labels, Number
from polyprompt.records import layout
from polyprompt.records.results import Results
from polyprompt.report import page_words as words
from polyprompt.report.explain import as_text, departures_of
from polyprompt.report.notes import merged
from polyprompt.scoring.metrics import METRICS
from polyprompt.scoring.scores import FITTING, ScoredRun, Scores
from polyprompt.study.methods import DIRECT, METHODS, Method
from polyprompt.study.runs import RunSpec, Sample, Version

ITEMS_PER_BLOCK = 250
_SETUP = TypeAdapter(RunSpec)
# The stages whose files say how each output was read.
_READERS = ("score", "score_comet")

# A key, and what the page gets for it.
Script = tuple[str, Any]


def _key(kind: str, name: object) -> str:
    return f"{kind}-{digest(name)[:16]}"


def _job(run: str) -> str:
    return run.rpartition("/")[0]


def _outline(record: Mapping[str, Any]) -> str:
    return "\n".join(as_text(record))


@dataclass(frozen=True)
class _Given:
    """A version, as a method shows it."""

    version: Version
    how: Method

    @property
    def key(self) -> str | None:
        """None for the original."""
        is_original = not (self.version.recipe or self.version.supplied)
        return None if is_original else _key("version", (self.version, self.how.fields))

    def texts(self, corpus: Corpus, sample: Sample, item: Item) -> dict[str, Any] | None:
        """One that came with the data may hold the references in its own language."""
        if (fields := corpus.fields(sample, item, self.version)) is None:
            return None
        fields = self.how.partly(item.fields, fields) if self.how.fields else fields
        texts = {name: text for name, text in fields.items() if not references_in({name: text})}
        return _texts(texts, references_in(fields))


class PageData:
    """Its parts come in the order of their worth to a reader, and only one file's lines are held at a time."""

    def __init__(self, results: Results, numbers: Sequence[Number], labels: Mapping[str, Labels]) -> None:
        self._results, self._numbers = results, numbers
        self._titles = {number.id: words.title_of(number, labels[number.artifact]) for number in numbers}
        self._setups: dict[str, RunSpec] = {}
        self._imported: set[str] = set()
        self._sources: dict[str, dict[str, None]] = defaultdict(dict)  # by job
        for number in numbers:
            if number.run and self._add(number.run):
                self._sources[_job(number.run)][str(number.source)] = None
                for run in filter(None, chain.from_iterable(self._pairs(number))):
                    self._add(run)

    def _add(self, run: str) -> bool:
        name = layout.generations(_job(run))
        if run not in self._setups and (self._results.folder / name).exists():
            record = self._results.record(name.as_posix())
            self._setups[run] = setup = _SETUP.validate_python(record["spec"]["runs"][run])
            self._imported.update(record["details"].get("imported", ()))
            for voter in setup.voters:
                self._add(voter)
        return run in self._setups

    def _pairs(self, number: Number) -> list[tuple[str, str | None]]:
        """Each replicate with the run that it is set against."""
        if not number.replicates:
            return [(str(number.run), number.baseline)]
        baselines = self._results.record(str(number.source))["spec"]["baselines"]
        return [(run, number.baseline and baselines.get(run)) for run in number.replicates]

    def _given(self, run: str) -> list[_Given]:
        """What a run's prompts took of an item, where we made them."""
        setup = self._setups[run]
        if setup.voters or run in self._imported:
            return []
        try:
            how = setup.how
        except UserError:  # a plugin's method, which need not be installed to read its results
            how = METHODS[DIRECT]
        # Where the original is repeated, the translations only set the prompt's length.
        return [_Given(version, how) for version in setup.versions[: 1 if how.repeats else None]]

    def histories(self) -> Iterator[Script]:
        cells: dict[str, dict[str, Any]] = defaultdict(dict)
        for number in self._numbers:
            cells[number.artifact][number.id] = self._cell(number)
        yield from cells.items()
        yield from ((_key("run", run), self._run(run, setup)) for run, setup in self._setups.items())
        for source in (source for own in self._sources.values() for source in own):
            measured = measured_by(self._results, source)
            lines = list(words.measuring_lines(measured))
            yield _key("source", source), {"lines": lines, "record": _outline(measured)}

    def items(self) -> Iterator[Script]:
        samples: dict[str, dict[str, RunSpec]] = defaultdict(dict)
        for run, setup in self._setups.items():
            samples[setup.sample.name][run] = setup
        for setups in samples.values():
            yield from self._sample(setups)

    def _cell(self, number: Number) -> dict[str, Any]:
        metric = METRICS[number.place["metric"]]
        cell: dict[str, Any] = {
            "title": self._titles[number.id],
            "label": metric.label,
            "value": "" if number.value is None else number.text(number.value),
            "interval": number.interval(number.ci_low, number.ci_high),
            "status": (number.status, words.STATUSES[number.status]),
            "notes": merged(number.notes),
            "parts": [(part, self._titles[part]) for part in number.parts],
            "facts": list(words.facts_of(number)),
            "departures": departures_of(self._results, number.place),
            "record": _outline(number.model_dump(exclude={"id", "artifact", "place", "decimals"})),
        }
        if number.run in self._setups:
            cell |= {
                "runs": [[run and _key("run", run) for run in pair] for pair in self._pairs(number)],
                "source": _key("source", number.source),
                "metric": metric.increase_of or number.place["metric"],
                "better": 1 if metric.higher_is_better else -1,
                "subset": number.place["subset"],
            }
        return cell

    def _run(self, run: str, setup: RunSpec) -> dict[str, Any]:
        history = history_of(self._results, run, shown_items=0)
        back = _way_back(setup)
        return {
            "id": run,
            "name": words.run_name(run, setup),
            "lines": list(words.history_lines(history)),
            "record": _outline(history),
            "sample": _key("items", setup.sample.name),
            "original": words.version_name(Version(setup.sample.language)),
            "answers": _key("lines", layout.generations(_job(run))),
            "scores": _key("scores", run),
            "versions": [_described(given, setup.sample) for given in self._given(run)],
            "back": back and _key("lines", back),
            "voters": [_key("run", voter) for voter in setup.voters],
            "is_imported": run in self._imported,
        }

    def _sample(self, setups: Mapping[str, RunSpec]) -> Iterator[Script]:
        """The items with their versions, each job's outputs and scores, and then what the translators wrote."""
        corpus, sample = Corpus(self._results.folder), next(iter(setups.values())).sample
        items, key = corpus.items(sample), _key("items", sample.name)
        versions = {given.key: given for run in setups for given in self._given(run) if given.key}
        yield key, [[item.id, [item.subject, *item.categories]] for item in items]
        for block, start in enumerate(range(0, len(items), ITEMS_PER_BLOCK)):
            rows = (
                {
                    **_texts(item.fields, item.references),
                    "versions": {name: given.texts(corpus, sample, item) for name, given in versions.items()},
                }
                for item in items[start : start + ITEMS_PER_BLOCK]
            )
            yield f"{key}-{block}", list(rows)
        for job in dict.fromkeys(map(_job, setups)):
            yield from self._answers(job, [run for run in setups if _job(run) == job], items)
        files: dict[Path, set[str]] = defaultdict(set)
        for step in (step for given in versions.values() for step in _steps(given.version)):
            files[layout.translations(str(step.translator), sample)].add(step.key)
        for run, setup in setups.items():
            if back := _way_back(setup):
                files[back].add(run)
        for file, wanted in files.items():
            yield from self._lines(file, "version", wanted, items, {})

    def _answers(self, job: str, runs: Sequence[str], items: Sequence[Item]) -> Iterator[Script]:
        files = [Scores.read(self._results.folder / source) for source in sorted(self._sources[job])]
        read: dict[tuple[str, str], str] = {}
        for run in runs:
            own = [scores for scores in files if run in scores.runs]
            read |= {(run, item): text for scores in own for item, text in scores.runs[run].read.items()}
            yield _key("scores", run), _scores(run, own)
        yield from self._lines(layout.generations(job), "run", set(runs), items, read)

    def _lines(
        self,
        file: Path,
        by: str,
        wanted: set[str],
        items: Sequence[Item],
        read: Mapping[tuple[str, str], str],
    ) -> Iterator[Script]:
        """Prompts share their instructions, examples and texts, so a block holds each line of them once."""
        places = {item.id: divmod(position, ITEMS_PER_BLOCK) for position, item in enumerate(items)}
        pools: dict[int, dict[str, int]] = {block: {} for block, _ in places.values()}
        rows: dict[int, Any] = {block: defaultdict(lambda: defaultdict(list)) for block in pools}
        for line in read_jsonl(self._results.folder / file):
            if line[by] not in wanted or line["item"] not in places:
                continue
            block, offset = places[line["item"]]
            pool = pools[block]
            prompt = [pool.setdefault(part, len(pool)) for part in line["prompt"].split("\n")]
            kept = {"prompt": prompt, "output": line["output"]}
            kept |= {key: line[key] for key in ("field", "ranked", "imported_from") if line.get(key)}
            if line["finish_reason"] != "stop":
                kept["ended"] = line["finish_reason"]
            if (text := read.get((line[by], line["item"]))) is not None:
                kept["read"] = text
            rows[block][line[by]][offset].append(kept)
        for block, pool in pools.items():
            yield f"{_key('lines', file)}-{block}", {"pool": list(pool), "rows": rows[block]}


def _way_back(setup: RunSpec) -> Path | None:
    return layout.back_translations(str(setup.back.translator), setup.job) if setup.back else None


def _steps(version: Version) -> list[Version]:
    """Those that a model made on the way to this one, which comes last."""
    return [*_steps(version.recipe.origin), version] if version.recipe else []


def _described(given: _Given, sample: Sample) -> dict[str, Any]:
    return {
        "name": words.version_name(given.version),
        "key": given.key,
        "steps": [
            {
                "name": words.version_name(step),
                "file": _key("lines", layout.translations(str(step.translator), sample)),
                "version": step.key,
            }
            for step in _steps(given.version)
        ],
    }


def _texts(fields: Fields, references: Sequence[str]) -> dict[str, Any]:
    return {"fields": list(fields.items()), "references": references}


def _scores(run: str, files: Sequence[Scores]) -> dict[str, Any]:
    """Items are named by their positions."""
    metrics: dict[str, dict[str, Any]] = {}
    flags: dict[str, list[int]] = {}
    left_out: dict[str, list[int]] = {}
    for scores in files:
        scored, positions = scores.runs[run], {item.id: at for at, item in enumerate(scores.items)}
        metrics |= dict(_per_item(scored))
        flags |= {flag: [positions[item] for item in items] for flag, items in scored.flags.items()}
        left_out |= {name: own.left_out for name, own in scored.metrics.items() if own.left_out}
        if overlong := set(positions.values()).difference(scores.positions(FITTING)):
            left_out[FITTING] = sorted(overlong)
    # 0.2.0 did not keep what it read.
    is_read = any(
        "read" in scored.model_fields_set and METRICS[name].stage in _READERS
        for scored in (scores.runs[run] for scores in files)
        for name in scored.metrics
    )
    return {
        "metrics": list(metrics.items()),
        "flags": list(flags.items()),
        "left_out": list(left_out.items()),
        "is_read": is_read,
    }


def _per_item(scored: ScoredRun) -> Iterable[tuple[str, dict[str, Any]]]:
    for name, measured in scored.metrics.items():
        if rows := measured.paired or measured.statistics:
            metric = METRICS[name]
            is_yes_or_no = all(row in ([0, 1], [1, 1]) and isinstance(row[0], int) for row in rows)
            said = ("wrong", "right") if metric.is_quality else ("no", "yes")
            values = [row[0] if is_yes_or_no else round(metric.value(row), 2) for row in rows]
            label = metric.label.removesuffix(" %") if is_yes_or_no else metric.label
            yield name, {"label": label, "values": values, "words": said if is_yes_or_no else None}
