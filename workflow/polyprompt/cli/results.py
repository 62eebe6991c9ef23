"""The commands that read a results folder."""

import json
import os
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polyprompt.core.errors import UserError
from polyprompt.core.escape import printable

if TYPE_CHECKING:
    from polyprompt.records.results import Results

Folder = Annotated[Path, typer.Argument(help="A study's results, such as results/demo.")]


def _open(folder: Path) -> "Results":
    from polyprompt.records.results import Results

    return Results(folder)


def explain(
    folder: Folder,
    number: Annotated[str | None, typer.Argument(metavar="ID", help="An id from numbers.csv.")] = None,
    table: Annotated[str | None, typer.Option(help="Find the cell in this table instead.")] = None,
    row: Annotated[
        list[str] | None, typer.Option(help="One of its row's labels. Repeat it for more.")
    ] = None,
    column: Annotated[list[str] | None, typer.Option(help="One of its column's labels.")] = None,
    items: Annotated[int, typer.Option(min=0, help="How many prompts and outputs to show.")] = 2,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """The whole history of one number."""
    from polyprompt.report import explain as explaining

    results = _open(folder)
    if bool(number) == bool(table):
        raise UserError("give either an id, or --table with --row and --column")
    found = (
        explaining.find(results, number)
        if number
        else explaining.find_cell(results, str(table), row or [], column or [])
    )
    story = explaining.explain(results, found, items)
    print(json.dumps(story, indent=1) if as_json else "\n".join(explaining.as_text(story)))


def audit(
    folder: Folder,
    regenerate: Annotated[
        int, typer.Option(min=0, help="Also run this many requests through their models.")
    ] = 0,
    configfile: Annotated[Path, typer.Option(help="Says where --regenerate finds the cache.")] = Path(
        "config.yaml"
    ),
    in_full: Annotated[bool, typer.Option("--all", help="List every value and item that differs.")] = False,
) -> None:
    """Check every hash, and recompute every number.

    Exits with 0 if all hold, with 3 if the files are intact but a changed rule gives other values, and else with 1.
    """
    from polyprompt.audit.check import Audit
    from polyprompt.audit.summary import lines_of

    checker = Audit(_open(folder))
    findings = checker.run()
    if regenerate and not findings.failures:
        findings.failures += _regenerate(checker.results, regenerate, configfile)
    _print(lines_of(checker, in_full))
    raise typer.Exit(findings.exit_code)


def compare(
    first: Annotated[Path, typer.Argument(metavar="A", help="A study's results, such as results/demo.")],
    second: Annotated[Path, typer.Argument(metavar="B", help="The results to set against them.")],
    in_full: Annotated[bool, typer.Option("--all", help="List every difference.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Which numbers differ between two results folders, whether beyond chance, and which inputs differ."""
    from polyprompt.numbers.compare import compare as changes_between
    from polyprompt.report.compare import lines_of

    try:
        changes = changes_between(_open(first), _open(second))
    except (ValueError, LookupError, TypeError) as error:
        raise UserError(
            f"{first} or {second} holds a file that cannot be read; `polyprompt audit` names it ({error!r:.200})"
        ) from None
    _print(json.dumps(asdict(changes), indent=1).split("\n") if as_json else lines_of(changes, in_full))


def _print(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line))


def _regenerate(results: "Results", count: int, configfile: Path) -> list[tuple[str, str]]:
    from polyprompt.audit.regenerate import regenerate
    from polyprompt.core.validation import validate
    from polyprompt.core.yaml_file import read_yaml
    from polyprompt.study.settings import Settings

    settings = validate(Settings, read_yaml(configfile), str(configfile))
    reruns = list(regenerate(results, count, settings, os.cpu_count() or 1))
    print(f"Regenerated {len(reruns)} requests.")
    return list(filter(None, reruns))


def report(
    folder: Folder,
    one_file: Annotated[
        Path | None,
        typer.Option(
            metavar="OUT.html", help="Write a copy that needs no other file, and leave the folder as it is."
        ),
    ] = None,
    megabytes: Annotated[float, typer.Option(min=0, help="That copy takes items up to this size.")] = 18,
) -> None:
    """Build report.html from whatever a study has finished."""
    from polyprompt.report.page import write_partial_report
    from polyprompt.report.page_file import write_one_file

    results = _open(folder)
    if one_file:
        print(write_one_file(results, one_file, megabytes))
        return
    # A link may lead to a folder of other scripts, which the report's must not replace.
    for name in results.names("report"):
        results.path(name)
    print(f"The report is in {write_partial_report(results)}")


def bundle(folder: Folder, target: Annotated[Path, typer.Argument(metavar="OUT.zip")]) -> None:
    """Pack the results as an RO-Crate, whose audit gives the same once it is unpacked."""
    from polyprompt.audit.bundle import write_bundle
    from polyprompt.audit.check import Audit
    from polyprompt.audit.summary import advice

    checker = Audit(_open(folder))
    if failures := checker.run().failures:
        raise UserError(f"{folder} does not pass the audit, so it is not packed. {': '.join(failures[0])}")
    print(f"Packed {write_bundle(checker.results, target)} files into {target}")
    if checker.findings.unverified:
        _print(advice(checker))
