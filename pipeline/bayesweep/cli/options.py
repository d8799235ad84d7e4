"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from bayesweep.errors import InputError

StudyName = Annotated[
    str, Argument(metavar="STUDY", help="A study file, a bundled study or a run folder.")
]
Folder = Annotated[Path, Argument(metavar="DIR", help="A run folder.")]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="The run folder. Default: runs/ and the study's name.")
]
Draws = Annotated[
    str | None, Option(metavar="N", help="Datasets per grid point; with --until, the cap.")
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a dotted key of the study. Repeatable."),
]
WorkerCount = Annotated[
    int | None,
    Option("--workers", metavar="N", help="Default: one per usable core, or the profile's jobs."),
]
Batch = Annotated[
    int | None,
    Option(metavar="N", help="Datasets (or blocks) per task. Default: a second's worth."),
]
Cluster = Annotated[
    str | None, Option(metavar="PROFILE", help="A cluster profile's path or bundled name.")
]
Until = Annotated[
    float | None,
    Option(metavar="FACTOR", help="Add draws until every interval is within this ratio."),
]
RetryFailed = Annotated[bool, Option("--retry-failed", help="Try failed rows again.")]
AcceptCodeChange = Annotated[
    bool, Option("--accept-code-change", help="Keep old rows though a simulator's code changed.")
]
NoReport = Annotated[bool, Option("--no-report", help="Stop after bayes_factors.csv.")]


def assignments(given: list[str] | None, option: str) -> dict[str, Any]:
    """KEY=VALUE pairs, each value read as YAML."""
    from bayesweep.study.yaml_file import parse_value

    values = {}
    for each in given or ():
        key, equals, text = each.partition("=")
        if not equals or not key.strip():
            raise InputError(f"{option} {each}: write it as KEY=VALUE")
        values[key.strip()] = parse_value(text, f"{option} {key}")
    return values


def count(given: str | None, option: str) -> Any:
    """A count may be typed as in a study file: 50_000 or 1e6."""
    from bayesweep.study.yaml_file import parse_value

    return None if given is None else parse_value(given, option)
