"""The `polyprompt store` commands."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polyprompt.core.errors import UserError, suggest

if TYPE_CHECKING:
    from polyprompt.store.contents import Holding
    from polyprompt.study.settings import Settings

store_app = typer.Typer()
ConfigFile = Annotated[Path | None, typer.Option(help="Settings over those of config.yaml, such as `store`.")]


def _settings(*files: Path | None) -> "Settings":
    from polyprompt.core.validation import validate
    from polyprompt.core.yaml_file import read_yaml
    from polyprompt.study.settings import Settings

    usual = Path("config.yaml")
    if not (paths := [usual] * usual.is_file() + [file for file in files if file]):
        raise UserError("this folder has no config.yaml. Go to a workspace, or give --configfile")
    content = {key: value for path in paths for key, value in (read_yaml(path) or {}).items()}
    return validate(Settings, content, str(paths[-1]))


def _moved_in(context: typer.Context, configfile: Path | None) -> "Settings":
    from polyprompt.store.move_in import move_in

    settings = _settings(context.obj, configfile)
    for note in move_in(settings):
        print(note)
    return settings


def _print_table(holdings: Sequence["Holding"]) -> None:
    from rich import box, filesize
    from rich.console import Console
    from rich.table import Table

    groups = defaultdict(list)
    for holding in holdings:
        groups[holding.model, holding.kind].append(holding)
    table = Table("Model", "Kind", box=box.MARKDOWN, show_edge=False, pad_edge=False)
    for column in ("Entries", "Damaged", "Size", "Seconds", "Dollars"):
        table.add_column(column, justify="right")
    for names, parts in (*sorted(groups.items()), (("Total", ""), holdings)):
        seconds, dollars = sum(part.seconds for part in parts), sum(part.dollars for part in parts)
        table.add_row(
            *names,
            f"{sum(part.entries for part in parts):,}",
            f"{sum(part.damaged for part in parts):,}",
            filesize.decimal(sum(part.bytes for part in parts)),
            f"{seconds:,.1f}" if seconds else "",
            f"{dollars:,.4f}" if dollars else "",
        )
    Console(markup=False, highlight=False, emoji=False, color_system=None, width=200).print(table)
    print(
        "\nSeconds and dollars are those that are known. Dollars are the reported usage at the latest price."
    )


@store_app.callback(invoke_without_command=True)
def show(context: typer.Context, configfile: ConfigFile = None) -> None:
    """What the store holds, by model and kind, and what it cost."""
    context.obj = configfile
    if context.invoked_subcommand:
        return
    from polyprompt.store.contents import holdings
    from polyprompt.store.move_in import all_spent, is_moved_in

    settings = _settings(configfile)
    _print_table(list(holdings(settings.store)))
    print(f"Spent so far: ${all_spent(settings):,.4f}, of a spending_cap of ${settings.spending_cap:g}.")
    if not is_moved_in(settings):
        print(f"Any finished work in {settings.cache} and {settings.results} moves in at the next run.")


@store_app.command()
def drop(
    context: typer.Context,
    model: Annotated[str, typer.Argument(help="As `polyprompt store` names it.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    configfile: ConfigFile = None,
) -> None:
    """Show what a model's entries cost, and remove them if you confirm. Results and the ledger stay."""
    from polyprompt.store import contents

    store = _moved_in(context, configfile).store
    held = list(contents.holdings(store))
    if not (own := [holding for holding in held if holding.model == model]):
        raise UserError(f"{store} holds nothing of '{model}'; {suggest(model, {h.model for h in held})}")
    _print_table(own)
    if not yes:
        typer.confirm("Drop these? A run that needs them will make them, and pay for them, again", abort=True)
    contents.drop(store, own)
    print(f"Dropped {sum(holding.entries for holding in own):,} entries of {model}.")


@store_app.command()
def seed(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(help="A study's results, or a folder of several.")],
    configfile: ConfigFile = None,
) -> None:
    """Take in the finished work in someone's results. What you have made yourself stays."""
    from polyprompt.records.results import MANIFEST
    from polyprompt.store.from_results import Intake, Purpose

    manifests = [folder / MANIFEST] if (folder / MANIFEST).is_file() else sorted(folder.glob(f"*/{MANIFEST}"))
    if not manifests:
        raise UserError(f"{folder}: it holds no {MANIFEST}, so it is not a study's results folder")
    intake = Intake(_moved_in(context, configfile).store, Purpose.SEED)
    for manifest in manifests:
        intake.study(manifest.parent)
    taken = ", ".join(f"{count:,} {kind}" for kind, count in intake.taken.items() if count)
    print(f"Took in {taken or 'nothing new'}.")
    if intake.refused:
        raise UserError("\n".join(["these were left out:", *intake.refused]))
