"""Arguments that several commands share."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from bayesweep.errors import InputError

if TYPE_CHECKING:
    from bayesweep.study.definition import Definition
    from bayesweep.workflow.prepare import Options

StudyName = Annotated[
    str, Argument(metavar="STUDY", help="A study file, a bundled study or a run folder.")
]
Folder = Annotated[Path, Argument(metavar="DIR", help="A run folder.")]
LoadStudy = Callable[[], tuple["Definition", Path | None, "Options"]]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="The run folder. Default: runs/ and the study's name.")
]
Details = Annotated[bool, Option("--details", help="Print the full tables, with their notes.")]
Draws = Annotated[
    str | None, Option(metavar="N", help="Datasets per grid point; with --until, the cap.")
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a dotted key of the study. Repeatable."),
]


def _load_study(
    study: StudyName,
    out: Out = None,
    draws: Draws = None,
    settings: Settings = None,
    workers: Annotated[
        int | None, Option(metavar="N", help="Default: one per usable core, or the profile's jobs.")
    ] = None,
    batch: Annotated[
        int | None,
        Option(metavar="N", help="Datasets (or blocks) per task. Default: a second's worth."),
    ] = None,
    cluster: Annotated[
        str | None, Option(metavar="PROFILE", help="A cluster profile's path or bundled name.")
    ] = None,
    until: Annotated[
        float | None,
        Option(metavar="FACTOR", help="Add draws until every interval is within this ratio."),
    ] = None,
    retry_failed: Annotated[bool, Option("--retry-failed", help="Try failed rows again.")] = False,
    redo: Annotated[
        bool, Option("--redo", help="Simulate afresh the models that changed, and keep the rest.")
    ] = False,
    accept_code_change: Annotated[
        bool,
        Option("--accept-code-change", help="Keep old rows though a simulator's code changed."),
    ] = False,
    no_report: Annotated[bool, Option("--no-report", help="Stop after bayes_factors.csv.")] = False,
) -> tuple["Definition", Path | None, "Options"]:
    """Return the study, the run folder and the options that the command line asks for."""
    given: dict[str, Any] = dict(locals(), draws=count(draws, "--draws"), report=not no_report)
    from bayesweep.study.definition import Definition
    from bayesweep.workflow.prepare import Options

    definition = Definition.read(study, assignments(settings, "--set"))
    names = given.keys() & inspect.signature(Options).parameters
    return definition, out, Options(**{name: given[name] for name in names})


def with_run_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of a run. Its first argument is a function that reads them."""
    shared = inspect.signature(_load_study).parameters
    own = list(inspect.signature(command).parameters.values())[1:]

    @wraps(command)
    def with_options(**given: Any) -> None:
        command(partial(_load_study, **{name: given.pop(name) for name in shared}), **given)

    with_options.__signature__ = inspect.Signature([*shared.values(), *own])  # type: ignore[attr-defined]
    with_options.__annotations__ = {p.name: p.annotation for p in [*shared.values(), *own]}
    return with_options


def assignments(given: list[str] | None, option: str) -> dict[str, Any]:
    """Parse KEY=VALUE pairs, reading each value as YAML."""
    from bayesweep.study.yaml_file import parse_value

    values = {}
    for each in given or ():
        key, equals, text = each.partition("=")
        if not equals or not key.strip():
            raise InputError(f"{option} {each}: write it as KEY=VALUE")
        values[key.strip()] = parse_value(text, f"{option} {key}", key.strip())
    return values


def count(given: str | None, option: str) -> Any:
    """Parse a count that is typed as in a study file, such as 50_000 or 1e6."""
    from bayesweep.study.yaml_file import parse_value

    return None if given is None else parse_value(given, option)
