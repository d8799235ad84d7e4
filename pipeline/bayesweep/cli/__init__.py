"""Thin commands over the public API. Each imports what it needs when it is called."""

import gc
import io
import os
import sys
from contextlib import suppress
from typing import Annotated

import typer

from bayesweep import __version__
from bayesweep.cli import reading, running, starting
from bayesweep.errors import InputError, RunError
from bayesweep.simulators.sandbox.compile_lock import cache_folder

# Between garbage collections. At Python's 700, they take a fifth of the time that imports do.
YOUNG_OBJECTS = 50_000

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (running.run, reading.status, reading.compare, reading.report, reading.export):
    app.command()(command)
for queue_command in (running.submit, running.cancel):
    app.command()(queue_command)
for helper in (starting.init, starting.check, starting.replay, running.recover):
    app.command()(helper)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"bayesweep {__version__}")
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Simulation-based model comparison: from a study file to Bayes factors.

    Exit status: 0 complete; 1 rows failed or remain, or a fault stopped the run; 2 bad input;
    130 interrupted.
    """


def main() -> None:
    """Run the command line, and turn a known error into a message and an exit status."""
    # Panels and `replay` then load the kernels that workers compiled.
    os.environ["NUMBA_CACHE_DIR"] = str(cache_folder())
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows gives a pipe a code page without “ or −
        sys.stdout.reconfigure(errors="replace")
    gc.set_threshold(YOUNG_OBJECTS)
    try:
        app(prog_name="bayesweep")
    except (InputError, RunError) as error:
        with suppress(OSError):
            print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        gc.freeze()  # or Python searches every library for garbage once more as it exits
