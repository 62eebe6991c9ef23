"""What an audit found, in words."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from polyprompt.audit.check import Audit, Findings
from polyprompt.audit.recompute import UNREADABLE
from polyprompt.audit.rescoring import ItemChange
from polyprompt.core.paths import STUDIES
from polyprompt.records.results import Record, Results
from polyprompt.records.study_file import STUDY_FILE, StudyFile
from polyprompt.study.load import REHEARSAL_SUFFIX

_IDS_SHOWN = 5
_VALUES_SHOWN = 20
_ITEMS_SHOWN, _ITEMS_PER_RUN = 30, 5


def lines_of(audit: Audit, in_full: bool) -> Iterator[str]:
    findings = audit.findings
    for name, cause in findings.failures:
        yield f"FAILED {name}: {cause}"
        if ids := audit.touched(name):
            more = f", and {len(ids) - _IDS_SHOWN} more" if len(ids) > _IDS_SHOWN else ""
            yield f"  It touches {', '.join(ids[:_IDS_SHOWN])}{more}"
    if findings.exit_code == 3:
        yield from _unverified(findings, in_full)
    yield from _coverage(findings)
    if findings.rules:
        versions = (
            f"{rule} {stored} (installed: {ours or 'none'})" for rule, stored, ours in sorted(findings.rules)
        )
        yield f"Made under other versions of these rules: {', '.join(versions)}."
    if findings.failures:
        yield f"The audit failed in {len(findings.failures)} places."
    elif findings.unverified:
        yield from advice(audit)
    else:
        yield "The audit passed."


def advice(audit: Audit) -> Iterator[str]:
    yield f"The files are intact, but {len(audit.findings.unverified)} values or verdicts are not verified."
    if plugins := audit.findings.plugins:
        yield "They were made with these packages. If you trust them, install them and run the audit again:"
        yield from (f"  {one}" for one in sorted({plugin.requirement for plugin in plugins}))
    elif audit.findings.needs_upgrade:
        yield "A newer polyprompt made them. Upgrade polyprompt, and run the audit again."
    else:
        yield "To rescore them, run this in the study's workspace, with any other settings that it ran with:"
        yield f"  {shlex.join(rescoring_command(audit.results))}"


def _coverage(findings: Findings) -> Iterator[str]:
    recomputed = f"Recomputed {findings.recomputed} files, with {findings.numbers} numbers."
    yield f"Checked {findings.records} records. {recomputed}"
    if findings.reworded:
        yield f"Other code made {findings.reworded} of them, so their facts are checked and their wording is not."
    if findings.strays:
        yield "Not checked, since the study does not make them, so their numbers may be old:"
        yield from (f"  {name}" for name in findings.strays)
    if left_over := findings.left_over:
        yield f"Not checked, since the study does not make them: {len(left_over)} files, such as {left_over[0]}."
    by_hash = (
        f"{kind} ({count} file{'s' * (count > 1)})"
        for kind, count in sorted(findings.by_hash.items())
        if count
    )
    yield f"Checked by hash only: {', '.join(by_hash)}; and the points of any t-SNE map."


def _unverified(findings: Findings, in_full: bool) -> Iterator[str]:
    values = list(findings.unverified.items())[: None if in_full else _VALUES_SHOWN]
    yield from (f"NOT VERIFIED {owner}: {why}" for owner, why in values)
    if hidden := len(findings.unverified) - len(values):
        yield f"And {hidden} more, which --all lists."
    # One item may differ in several files, such as in its scores and in its hidden states.
    ordered = sorted(
        findings.items, key=lambda one: (not one.is_measured_otherwise, not one.file.startswith("scores/"))
    )
    first: dict[tuple[str, str], ItemChange] = {}
    for one in ordered:
        first.setdefault((one.run, one.item), one)
    if items := list(first.values()):
        shown = items if in_full else _some(items)
        yield f"{len(items)} items differ under the installed rules" + (
            ":" if len(shown) == len(items) else f". These are {len(shown)}, and --all lists the others:"
        )
        yield from (f"  {one.run}, item {one.item}: {one.told}" for one in shown)


def _some(items: Sequence[ItemChange]) -> list[ItemChange]:
    seen, some = Counter[str](), []
    for one in items:
        seen[one.run] += 1
        if seen[one.run] <= _ITEMS_PER_RUN or len(items) <= _ITEMS_SHOWN:
            some.append(one)
    return some[:_ITEMS_SHOWN]


def rescoring_command(results: Results) -> list[str]:
    folder = Path(str(results.folder))
    name = results.name
    study, settings = name.removesuffix(REHEARSAL_SUFFIX), []
    if file := _study_file(results, study):
        settings.append(f"study={file}")
    if folder.name == name and folder.parent.absolute().name != "results":
        settings.append(f"results={folder.parent}")
    if study != name:
        settings.append("rehearse=true")
    # Without it, the command would ask for every item.
    if limits := {record["spec"]["limit"] for record in _item_records(results)} - {None}:
        settings.append(f"limit={max(limits)}")
    return ["snakemake", study, *(["--config", *settings] if settings else [])]


def _item_records(results: Results) -> list[Record]:
    return [results.read(name) for name in results.current_records() if name.startswith("items/")]


def _study_file(results: Results, study: str) -> Path | None:
    """None for a study that comes with polyprompt. Without a note, the file is taken to lie beside its data."""
    with suppress(*UNREADABLE):
        noted = StudyFile.model_validate(results.read(STUDY_FILE))
        file, workspace = (Path(str(results.folder)).resolve() / noted.path).resolve(), Path.cwd().resolve()
        return (
            None if noted.shipped else file.relative_to(workspace) if file.is_relative_to(workspace) else file
        )
    for record in _item_records(results):
        dataset = record["spec"]["dataset"]
        for name in (name.removeprefix("study:") for name in record["inputs"] if name.startswith("study:")):
            for path in (dataset["file"], *dataset["files"].values()):
                if f"/{path}".endswith(f"/{name}"):
                    return Path(path.removesuffix(name), f"{study}.yaml")
    return None if (STUDIES / f"{study}.yaml").exists() else Path(f"{study}.yaml")
