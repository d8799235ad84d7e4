"""Commands for writing and debugging a study."""

import shlex
import traceback
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from bayesweep.cli import options


def init(
    name: Annotated[
        str, Argument(help="starter, time-series, command, r, schema, a study or a profile.")
    ] = "starter",
    folder: Annotated[Path, Argument(help="Where to put it.")] = Path(),
) -> None:
    """Copy a working starter, a bundled study or a profile, to edit."""
    from bayesweep.store.files import explaining_storage_faults
    from bayesweep.study.bundled import STARTERS, bundled, copy_template

    with explaining_storage_faults(folder):
        written = copy_template(name, folder)
    print(*(f"Wrote {path}" for path in written), sep="\n")
    if name in STARTERS or name in bundled("studies"):
        study = shlex.quote(str(written[0]))
        print(f"Next: bayesweep check {study}, then bayesweep run {study}")


def check(
    study: options.StudyName, draws: options.Draws = None, settings: options.Settings = None
) -> None:
    """Validate a study, simulate a little, and estimate time and disk."""
    from bayesweep.study.definition import Definition
    from bayesweep.workflow.check import check_study

    loaded = Definition.read(study, options.assignments(settings, "--set"))
    for line in check_study(loaded.with_draws(options.count(draws, "--draws"))):
        print(line, flush=True)


def replay(
    folder: options.Folder,
    model: Annotated[str, Argument(metavar="MODEL")],
    row: Annotated[int, Argument(metavar="ROW")],
    observed: Annotated[
        str | None, typer.Option(metavar="NAME", help="An adaptive row of this dataset.")
    ] = None,
    debug: Annotated[bool, typer.Option("--pdb", help="Open the debugger on an error.")] = False,
) -> None:
    """Simulate one row again in this process, where a debugger works."""
    from bayesweep.workflow.replay import replay_row

    try:
        for line in replay_row(folder, model, row, observed):
            print(line, flush=True)
    except Exception as error:
        if not debug:
            raise
        import pdb

        traceback.print_exc()
        pdb.post_mortem(error.__traceback__)
        raise typer.Exit(1) from None
