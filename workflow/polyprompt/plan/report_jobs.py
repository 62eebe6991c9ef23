"""The jobs that measure runs, and those that turn the measurements into tables and figures."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from polyprompt.numbers.claims.groups import ClaimSpec, compared_cells
from polyprompt.numbers.number import KEY_DIMENSIONS, Cell, Drawing, NumbersSpec
from polyprompt.plan.artifacts import Planned, labels_of
from polyprompt.plan.expand import Runs
from polyprompt.plan.job_list import JobList
from polyprompt.plan.model_jobs import ModelJobs
from polyprompt.reading.answers import lenient_rules
from polyprompt.records import layout
from polyprompt.report.manifest import Manifest, read_by_report
from polyprompt.scoring.metrics import METRICS, WITH_WEIGHTS, is_spaced
from polyprompt.scoring.scores import ALL_ITEMS, MeasureSpec
from polyprompt.study.artifacts import COUNT_KINDS, STATE_KINDS, Figure, Table
from polyprompt.study.methods import METHODS
from polyprompt.study.runs import Supplied, Version
from polyprompt.study.tasks import TASKS


def _what(cell: Cell) -> tuple[object, ...]:
    """Cells that are alike in this have the same value."""
    return cell.candidates, cell.contest, cell.place["metric"], cell.place["subset"] or ALL_ITEMS


def _shown(artifacts: Sequence[Planned]) -> dict[tuple[object, ...], str]:
    """The first cell that shows each value."""
    cells = [cell for planned in artifacts for cell in planned.cells if cell.candidates]
    return {_what(cell): cell.id for cell in reversed(cells)}


def _table_files(name: str) -> list[Path]:
    return [layout.table(name, form) for form in (*layout.TABLE_FORMATS, layout.TABLE_FONT)]


class ReportJobs:
    def __init__(self, runs: Runs, jobs: JobList, model_jobs: ModelJobs) -> None:
        self._study, self._context, self._jobs, self._models = runs.study, runs.context, jobs, model_jobs
        self._runs = {run.id: run for run in runs.by_setup.values()}
        # By stage and job, the metrics that some cell wants of each run.
        self._wanted: dict[tuple[str, str], dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        # Outputs of the study that this run's settings prevent.
        self.left_out = [layout.submission(run.id) for run in self._runs.values() if run.not_run]

    def plan(self, artifacts: Sequence[Planned], claims: tuple[ClaimSpec, ...], title: str) -> Manifest:
        artifacts = [*artifacts, *self._table_of_claims(artifacts, claims)]
        shown = _shown(artifacts)
        claims = tuple(
            replace(
                claim, shown_as={cell.id: shown[key] for cell in claim.cells if (key := _what(cell)) in shown}
            )
            for claim in claims
        )
        made = [path for planned in artifacts for path in self._plan_artifact(planned)]
        numbers = tuple(layout.numbers(planned.drawing.id) for planned in artifacts)
        self._jobs.add(
            "gather_numbers", (self._jobs.folder.name, numbers), numbers, layout.NUMBERS, *layout.LATEX
        )
        measured = [path for claim in claims for cell in claim.cells for path in self._measurements(cell)]
        self._jobs.add("judge_claims", claims, measured, *layout.CLAIMS)
        made += [layout.NUMBERS, *layout.LATEX, *layout.CLAIMS, *self._plan_submissions()]
        if self._study.published:
            self._jobs.add("compare_with_paper", numbers, numbers, *layout.SUMMARY)
            made += layout.SUMMARY
        for (stage, job), wanted in self._wanted.items():
            self._plan_measuring(stage, job, wanted)
        setups = (setup for spec in self._models.answering.values() for setup in spec.runs.values())
        made += dict.fromkeys(self._models.answers(setups))
        drawings = tuple(planned.drawing for planned in artifacts)
        manifest = Manifest(title, self._study.description, drawings, self._study.departures, tuple(made))
        self._jobs.add("write_report", manifest, read_by_report(manifest), layout.REPORT, after=made)
        return manifest

    def _table_of_claims(
        self, artifacts: Sequence[Planned], claims: Sequence[ClaimSpec]
    ) -> Iterator[Planned]:
        """Every cell that a claim compares needs a number, which `explain` and the report can open."""
        taken = {planned.drawing.id for planned in artifacts}
        name = next(
            name for count in itertools.count() if f"table-{(name := 'claims' + '_' * count)}" not in taken
        )
        shown, cells = _shown(artifacts), dict[object, Cell]()
        for cell in (cell for claim in claims for cell in compared_cells(claim)):
            if _what(cell) not in shown:
                cells.setdefault(
                    _what(cell), replace(cell, id=f"table-{name}/{cell.id.partition('/')[2]}", published=None)
                )
        if own := list(cells.values()):
            table = Table(
                title="Further numbers that the claims compare",
                select=tuple(selection for claim in claims for selection in claim.claim.select),
                rows=tuple(
                    one for one in KEY_DIMENSIONS if one != "metric" and any(cell.place[one] for cell in own)
                ),
                columns=("metric",),
            )
            labels = labels_of(own, self._study)
            yield Planned(Drawing(name, f"table-{name}", table, labels, self._jobs.folder.name), own)
        elif not all(cell.candidates for claim in claims for cell in claim.cells):
            self.left_out += [layout.numbers(f"table-{name}"), *_table_files(name)]

    def _want(self, stage: str, job: str, runs: Sequence[str | None], metric: str) -> Path:
        for run in filter(None, runs):
            self._wanted[stage, job][run].add(metric)
        return layout.measurements(stage, job)

    def _measurements(self, cell: Cell) -> Iterator[Path]:
        metric = METRICS[cell.place["metric"]].increase_of or cell.place["metric"]
        for one in (one for candidate in cell.candidates for one in candidate.averaged):
            yield self._want(METRICS[metric].stage, one.job, (one.run, one.baseline), metric)
        if contest := cell.contest:
            for judge in (one for own in contest.judges for one in own.averaged):
                yield self._want(METRICS[contest.metric].stage, judge.job, (judge.run,), contest.metric)

    def _plan_artifact(self, planned: Planned) -> list[Path]:
        drawing, cells = planned.drawing, tuple(planned.cells)
        artifact = drawing.artifact
        inputs = [path for cell in cells for path in self._measurements(cell)]
        setups = {c.run: self._runs[c.run].setup for cell in cells for c in cell.candidates}
        for run, setup in setups.items():
            if artifact.kind in COUNT_KINDS:
                counts = self._want("count_activations", setup.job, [run], "activation_pct")
                inputs += [counts, layout.tensors("count_activations", setup.job)]
            if artifact.kind in STATE_KINDS:
                inputs += [
                    self._want("read_states", setup.job, [run], "shift_corrected"),
                    layout.tensors("read_states", setup.job),
                    layout.items(setup.sample),
                ]
            if artifact.cases:
                inputs += [*self._models.answers([setup]), *self._models.read([setup])]
        numbers = layout.numbers(drawing.id)
        self._jobs.add("compute_numbers", NumbersSpec.of(drawing, cells, setups), inputs, numbers)
        if isinstance(artifact, Table):
            outputs = _table_files(drawing.name)
            self._jobs.add("render_table", drawing, [numbers], *outputs)
        else:
            assert isinstance(artifact, Figure)
            outputs = [layout.figure(drawing.name, form) for form in layout.FIGURE_FORMATS]
            diagram = [artifact.diagram] if artifact.diagram else []
            self._jobs.add("draw_figure", drawing, [numbers], *outputs, shared=diagram, watched=diagram)
        return [numbers, *outputs]

    def _plan_measuring(self, stage: str, job: str, wanted: dict[str, set[str]]) -> None:
        answering = self._models.answering[job]
        voters = {voter for run in wanted for voter in answering.runs[run].voters}
        setups = {run: setup for run, setup in answering.runs.items() if run in wanted or run in voters}
        sample = next(iter(setups.values())).sample
        study = self._study
        dataset = study.datasets[sample.dataset]
        with_model = stage in WITH_WEIGHTS
        own = {
            (sample, Version(v.language, supplied=Supplied(v.language, dataset.translator)))
            for run, setup in setups.items()
            for v in setup.versions
            if v.recipe and any(METRICS[name].needs_own_translations for name in wanted[run])
        }
        spec = MeasureSpec(
            job=job,
            sample=sample,
            task=dataset.task,
            average=dataset.average,
            runs=setups,
            metrics={run: tuple(sorted(wanted[run])) for run in setups},
            baselines={run: baseline.id for run in setups if (baseline := self._runs[run].baseline)},
            on_pivot=tuple(run for run in setups if self._runs[run].comet_on_pivot),
            own_translator=dataset.translator,
            speaker=answering.speaker if with_model else None,
            templates=answering.templates,
            comet=self._context.chooser.comet if stage == "score_comet" else None,
            readings={
                run: lenient_rules(
                    dataset.task, setup.answer_languages, study.label_words, study.answer_pattern
                )
                for run, setup in setups.items()
                if study.parser == "lenient"
            },
            spaced=is_spaced(sample.target),
            parser="clp" if study.parser == "clp" else "",
            plugins=TASKS.plugins(dataset.task)
            + METHODS.plugins(*(setup.method for setup in setups.values()))
            + METRICS.plugins(*(name for run in setups for name in wanted[run])),
        )
        inputs = [
            *self._models.read(setups.values()),
            *self._models.files(sorted(own, key=lambda need: need[1].language)),
        ]
        inputs += self._models.answers(s for s in setups.values() if stage != "time_runs" or s.back)
        outputs = [layout.measurements(stage, job)]
        if stage in ("count_activations", "read_states"):
            outputs.append(layout.tensors(stage, job))
        if with_model:
            self._jobs.add_with_model(
                stage, spec, answering.speaker, inputs, *outputs, engine=stage == "time_runs"
            )
        else:
            self._jobs.add(
                stage,
                spec,
                inputs,
                *outputs,
                shared=self._jobs.comet(spec.comet) if spec.comet else (),
            )

    def _plan_submissions(self) -> Iterator[Path]:
        for job, answering in self._models.answering.items():
            for run, setup in answering.runs.items():
                source = self._context.source(setup.sample.dataset, setup.sample.direction)
                if source.takes_submissions and not setup.voters:
                    self._jobs.add(
                        "write_submission", (job, run), [layout.generations(job)], layout.submission(run)
                    )
                    yield layout.submission(run)
