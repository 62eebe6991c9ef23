"""What an opened number says of itself and of its history, as labelled lines."""

from collections.abc import Iterator, Mapping
from typing import Any

from polyprompt.core.languages import english_name
from polyprompt.numbers.answer import names_of
from polyprompt.numbers.number import DIMENSIONS, Labels, Number
from polyprompt.report.explain import OUR_WORDS
from polyprompt.report.flags import counted, manner_text
from polyprompt.scoring.resampling import SIGNIFICANCE
from polyprompt.study.runs import HUMAN, RunSpec, Version

Line = tuple[str, str]
Record = Mapping[str, Any]

STATUSES = {
    "measured": "measured",
    "substitute": "substitute, not a reproduction",
    "quoted": "quoted from the paper, not measured",
    "not-run": "not run",
}


def _method(method: str, languages: str, translator: str, variant: str) -> str:
    """Such as `pmi-1 (de+fr, by t5)`."""
    details = ", ".join(filter(None, (languages, translator and f"by {translator}", variant)))
    return f"{method} ({details})" if details else method


def method_in(number: Number) -> str:
    return _method(*names_of(number))


def title_of(number: Number, labels: Labels) -> str:
    named = {name: dict(labels.get(name, ())).get(own, own) for name, own in number.place.items() if own}
    named["shots"] = "" if number.place["shots"] in ("", "0") else f"{number.place['shots']}-shot"
    named["method"] = method_in(number)
    apart = ("languages", "translator", "parallel", "metric")
    return " · ".join(named[name] for name in DIMENSIONS if name not in apart and named.get(name))


def facts_of(number: Number) -> Iterator[Line]:
    if number.manner:
        yield "Differs in manner", manner_text(number.manner)
    if flagged := counted(number.flags, in_short=True):
        yield "Flagged items", flagged
    if number.delta is not None:
        yield f"Against {number.against}", ", ".join(filter(None, _gap(number)))
    if number.n:
        yield "Items", f"{number.n:,}"
    if number.published is not None:
        yield "Published", str(number.published)
    if number.candidates:
        runs = (f"{run.rpartition('/')[2]} ({number.text(own)})" for run, own in number.candidates.items())
        yield (
            "The best of",
            f"{', '.join(runs)}. In brackets is the score that decided, or the sum if several did.",
        )
    if number.replicates:
        values = ", ".join(map(number.text, number.replicates.values()))
        spread = (
            "" if number.spread is None else f", with a standard deviation of {number.text(number.spread)}"
        )
        yield "Replicates", f"the mean of {values}{spread}"
    if number.upper_bound:
        yield "Upper bound", "the data set's own translation took the place of a translator"
    if number.held_out is not None:
        interval = number.interval(number.held_out_low, number.held_out_high)
        yield (
            "Held out",
            f"{number.text(number.held_out)} {interval}, choosing on one half and scoring the other",
        )


def _gap(number: Number) -> Iterator[str | None]:
    """With the interval that agrees with its verdict, where it has one."""
    yield number.text(number.delta or 0, "+")
    if interval := number.interval(*number.gap_bounds, "+"):
        yield f"{100 * (number.verdict_level or 1 - SIGNIFICANCE):.3g}% interval {interval}"
    yield None if number.p_value is None else f"p = {number.p_value:.3f}"


def version_name(version: Version) -> str:
    """Its language, and who made it."""
    language = english_name(version.language)
    if version.recipe:
        how = f"paraphrase {version.paraphrase}" if version.paraphrase else "translated"
        return f"{language}, {how} by {version.translator}"
    if version.supplied:
        translator = version.supplied.translator
        return f"{language}, from the data" + ("" if translator == HUMAN else f" ({translator})")
    return f"{language} original"


def run_name(run: str, setup: RunSpec) -> str:
    languages = "+".join(version.language for version in setup.versions) if setup.translator else ""
    translator = "" if setup.translator == HUMAN else setup.translator
    return _method(setup.method, languages, translator, run.partition("@")[2])


def _at(source: Record) -> str:
    return f"{source['path']}" + (f" at commit {source['revision'][:12]}" if source.get("revision") else "")


def _model(model: Record) -> str:
    if model.get("untrained"):
        text = f"an untrained tiny {model['architecture']}, which has only the name of {model['name']}"
    else:
        text = f"{model['name']}: {_at(model)}"
    engine = ", ".join(str(model[key]) for key in ("engine", "dtype") if model.get(key))
    return f"{text} ({engine})" if engine else text


def _job(job: Record) -> str:
    code = job.get("code", {})
    parts = (
        f"job {job.get('job')}",
        job.get("started", "")[:16].replace("T", " ") + " UTC",
        code.get("version") and f"polyprompt {code['version']}",
        code.get("commit") and f"commit {code['commit'][:12]}",
        code.get("uncommitted") and "with uncommitted changes",
        job.get("slurm_job") and f"SLURM job {job['slurm_job']}",
    )
    return ", ".join(filter(None, parts))


def history_lines(history: Record) -> Iterator[Line]:
    if imported := history.get("imported"):
        files = ", ".join(file.get("file") or file["url"] for file in imported["files"])
        yield (
            "Imported",
            f"the outputs of {history['model']['name']} were made elsewhere, and read from {files}",
        )
    elif voters := history.get("voters"):
        runs = ", ".join(voter["run"] for voter in voters)
        how = "the majority of these runs, where a tie goes to the first" if voters[1:] else "that of the run"
        yield "Answer", f"{how}: {runs}"
        yield from dict.fromkeys(line for one in voters for line in history_lines(one) if line[0] == "Model")
    else:
        yield from _asked(history)
    for data in history["data"]:
        yield "Data", f"{data['file']}, {data['items']} items. {data['credit']}"
    for job in history["completions_made_by"]:
        yield "Generated by", f"{_job(job)}: {job['completions']:,} outputs"


def _asked(history: Record) -> Iterator[Line]:
    yield "Model", _model(history["model"])
    if adapter := history["model"].get("adapter"):
        # A name is that of a folder which the user brought.
        trained = isinstance(adapter, dict) and f"trained on {adapter['details']['examples']:,} examples"
        yield "Adapter", f"{trained} by {_job(adapter)}" if trained else str(adapter)
    made = [version.get("made_by_a_model") for version in history["shown_versions"]]
    for translator in dict.fromkeys(_model(one["model"]) for one in made if one):
        yield "Translator", translator
    if back := history.get("translated_back"):
        yield "Translated back by", _model(back["model"])
    shots = f", with {history['shots']['count']} solved examples" if history["shots"] else ""
    yield "Prompt", f"the template {history['template']['name']}{shots}. {OUR_WORDS}"
    if ranking := history.get("ranking"):
        yield (
            "Answer",
            f"the likeliest option, by the log-probability of its {ranking['of']} per {ranking['per']}",
        )
    else:
        yield (
            "Decoding",
            ", ".join(f"{key} {value}" for key, value in history["decoding"].items() if value != []),
        )


def measuring_lines(measured: Record) -> Iterator[Line]:
    if comet := measured.get("comet"):
        real = _at({"path": comet.get("source"), **comet})
        yield "COMET", "an untrained tiny checkpoint with random weights" if comet["untrained"] else real
    yield "Scored by", _job(measured)
    for job in measured["scores_made_by"]:
        if job.get("job") != measured["job"]:
            yield "Scores first made by", _job(job)
