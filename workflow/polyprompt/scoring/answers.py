"""The outputs of one answering job, and their readings."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from polyprompt.core.errors import UserError
from polyprompt.core.files import read_jsonl
from polyprompt.core.items import Fields, Item, references_in
from polyprompt.inference.corpus import Corpus, read_translations
from polyprompt.prompts.builder import frame_of
from polyprompt.reading.answers import Answer, is_right, lenient_rules, read_answer
from polyprompt.reading.ranked import likeliest, winner
from polyprompt.reading.spans import nearest_span
from polyprompt.reading.step import Reader, Reading
from polyprompt.reading.translation_faults import faults_of
from polyprompt.reading.worked import read_as_clp, read_worked
from polyprompt.records import layout
from polyprompt.scoring.manner import OTHER_SNAPSHOT, with_stock_phrase
from polyprompt.scoring.metrics import is_spaced
from polyprompt.scoring.scores import MeasureSpec, ScoredRun
from polyprompt.study.runs import ANSWER, RunSpec, Version, job_of
from polyprompt.study.tasks import PASSAGE, TASKS

Line = dict[str, Any]
# Only its end can open a model's reasoning.
_PROMPT_KEPT = 200


def read_lines(folder: Path, job: str, runs: Collection[str], items: Sequence[Item]) -> dict[str, list[Line]]:
    """By run and in the order of the items, with only the end of each prompt."""
    path = folder / layout.generations(job)
    found: dict[str, dict[str, Line]] = defaultdict(dict)
    for line in read_jsonl(path):
        if line["run"] in runs:
            found[line["run"]][line["item"]] = line | {"prompt": line["prompt"][-_PROMPT_KEPT:]}
    for run in runs:
        if unanswered := [item.id for item in items if item.id not in found[run]]:
            raise UserError(f"{path}: run {run} has no line for item {unanswered[0]}")
    return {run: [found[run][item.id] for item in items] for run in runs}


def _flags_of(line: Mapping[str, Any]) -> list[str]:
    """What is irregular about a line, before it is read."""
    of_output = {
        "overlong": line["overlong"],
        "unknown_characters": line["unknown_characters"],
        "hit_token_limit": line["finish_reason"] == "length",
        "empty_output": not line["output"].strip() and "ranked" not in line,
    }
    return [*line["flags"], *(flag for flag, applies in of_output.items() if applies)]


class Answers:
    """A reading's flags are all that is irregular about the item in that run, its translations included."""

    def __init__(self, spec: MeasureSpec, folder: Path) -> None:
        self._spec, self.corpus = spec, Corpus(folder)
        self.items = self.corpus.items(spec.sample)
        self._votes = {run: setup.voters for run, setup in spec.runs.items() if len(setup.voters) > 1}
        asking = [run for run, setup in spec.runs.items() if not setup.voters]
        self.lines = read_lines(folder, spec.job, asking, self.items)
        for run, setup in spec.runs.items():
            if len(setup.voters) == 1:  # a translator by itself, in a job of its own
                (other,) = setup.voters
                self.lines[run] = read_lines(folder, job_of(other), [other], self.items)[other]
        self._back = cache(lambda by: read_translations(folder / layout.back_translations(by, spec.job)))
        # A service may put a new model behind an old name.
        returned = (line["details"].get("model") for run in asking for line in self.lines[run])
        self._snapshots = [name for name, _ in Counter(filter(None, returned)).most_common()]
        self._faults = cache(self._faults_of)
        self.readings = {run: list(self._read(run, spec.runs[run])) for run in self.lines}
        for run, voters in self._votes.items():
            self._count_votes(run, voters)
        for run, readings in self.readings.items():
            if spec.readings.get(run) and not TASKS[spec.task].is_parsed:
                self._flag_stock_phrases(readings)

    def texts(self, run: str) -> list[str]:
        return [reading.text for reading in self.readings[run]]

    def references(self, run: str) -> list[list[str]]:
        """A run that is shown only the data's own translation of a passage is scored on that one's spans."""
        supplied = self._spec.runs[run].versions[0].supplied
        if not supplied or ANSWER not in supplied.fields:
            return [item.references for item in self.items]
        return [references_in(item.versions[supplied.key] or {}) or item.references for item in self.items]

    def language(self, run: str) -> str:
        """Of the texts that are scored."""
        setup = self._spec.runs[run]
        return setup.sample.target if setup.back else setup.output_language

    def verdicts(self, run: str) -> list[bool | None]:
        """Whether each answer is right, or None where there is none."""
        task, rules = self._spec.task, self._spec.readings.get(run)
        return [
            is_right(task, reading.answer, item.references[0], rules) if reading.answer else None
            for reading, item in zip(self.readings[run], self.items, strict=True)
        ]

    def lenient_verdicts(self, run: str) -> list[bool]:
        """As the lenient parser would have them, whatever the study's."""
        task = self._spec.task
        rules = lenient_rules(task, self._spec.runs[run].answer_languages, {})
        return [
            is_right(task, answer, item.references[0], rules)
            for answer, item in zip(self._lenient_answers(run), self.items, strict=True)
        ]

    def scored_run(self, run: str) -> ScoredRun:
        """All that a scores file keeps of a run, but its metrics."""
        flags, snapshots, read = defaultdict(list), defaultdict(list), {}
        for line, reading in zip(self.lines[run], self.readings[run], strict=True):
            for flag in reading.flags:
                flags[flag].append(line["item"])
            if len(self._snapshots) > 1 and (snapshot := line["details"].get("model")):
                snapshots[snapshot].append(line["item"])
            text = " or ".join(reading.answer) if TASKS[self._spec.task].is_parsed else reading.text
            if self._spec.runs[run].voters or text.strip() != line["output"].strip():
                read[line["item"]] = text
        return ScoredRun(metrics={}, flags=flags, read=read, snapshots=snapshots)

    def _read(self, run: str, setup: RunSpec) -> Iterator[Reading]:
        spec, corpus = self._spec, self.corpus
        frame = frame_of(setup, spec.templates, spec.task, list(self.items[0].fields))
        reader = Reader(spec.task, setup.output_language, spec.readings.get(run), frame)
        faults = [self._faults(version) for version in setup.versions if version.recipe]
        # F1 by English words is on another scale than F1 by Chinese characters.
        language, target = self.language(run), spec.sample.target
        has_other_units = language != target and is_spaced(language) != is_spaced(target)
        for item, line in zip(self.items, self.lines[run], strict=True):
            reading = self._reading(reader, setup, line, corpus.versions(setup, item))
            text, flags = reading.text, [*_flags_of(line), *reading.flags]
            if line["details"].get("model") in self._snapshots[1:]:
                flags.append(OTHER_SNAPSHOT)
            if has_other_units:
                flags.append("other_units")
            flags += (fault for own in faults for fault in own.get(item.id, ()))
            if setup.back and (back := self._back(setup.back.translator).get((run, item.id))):
                text, flags = back[ANSWER].text or "", [*flags, *back[ANSWER].flaws]
                if TASKS[spec.task].answer == "span":
                    text = nearest_span(reading.text, text, item.fields[PASSAGE])
            yield Reading(text, reading.answer, tuple(dict.fromkeys(flags)))

    def _reading(self, reader: Reader, setup: RunSpec, line: Line, shown: Sequence[Fields]) -> Reading:
        if "ranked" in line:
            answer = likeliest(line["ranked"], setup.ranking.per if setup.ranking else "option")
            return Reading(answer, (answer,), ())
        if self._spec.parser == "clp" and TASKS[self._spec.task].answer == "number":
            return read_as_clp(reader, line, shown)
        return read_worked(reader, line, shown) if setup.how.reasons_in else reader.read(line, shown)

    def _count_votes(self, run: str, voters: Sequence[str]) -> None:
        """Each item takes the line and the reading of the earliest run that gave the winning answer."""
        ballots = zip(*(self.readings[voter] for voter in voters), strict=True)
        winners = [voters[winner([reading.answer for reading in ballot])] for ballot in ballots]
        self.lines[run] = [self.lines[voter][at] for at, voter in enumerate(winners)]
        self.readings[run] = [self.readings[voter][at] for at, voter in enumerate(winners)]

    def _lenient_answers(self, run: str) -> list[Answer]:
        task, setup = self._spec.task, self._spec.runs[run]
        if run in self._votes:
            ballots = zip(*map(self._lenient_answers, setup.voters), strict=True)
            return [ballot[winner(ballot)] for ballot in ballots]
        rules = lenient_rules(task, setup.answer_languages, {})
        return [
            read_answer(
                task,
                reading.text,
                rules,
                self.corpus.versions(setup, item),
                "hit_token_limit" in reading.flags,
            )
            for item, reading in zip(self.items, self.readings[run], strict=True)
        ]

    def _flag_stock_phrases(self, readings: list[Reading]) -> None:
        texts = ["" if {"refused", "hit_token_limit"} & {*one.flags} else one.text for one in readings]
        for at in with_stock_phrase(texts, [item.references[0] for item in self.items]):
            readings[at] = replace(readings[at], flags=(*readings[at].flags, "scored_verbatim"))

    def _faults_of(self, version: Version) -> dict[str, list[str]]:
        """By item, what is wrong with a model's translation of it."""
        made = ((item, self.corpus.fields(self._spec.sample, item, version)) for item in self.items)
        return {item.id: faults_of(self._spec.task, item.fields, fields) for item, fields in made if fields}
