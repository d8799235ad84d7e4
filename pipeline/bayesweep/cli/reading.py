"""Commands that read a run and simulate nothing."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import bayesweep
from bayesweep.cli import options
from bayesweep.errors import InputError
from bayesweep.waiting import waiting


def status(
    folder: options.Folder,
    as_json: Annotated[bool, Option("--json", help="Print it for a program to read.")] = False,
) -> None:
    """Show the rows done, failed and pending, also while a run is live."""
    from bayesweep.cli.status_text import status_text
    from bayesweep.workflow.status import status_at

    found = status_at(folder)
    print(json.dumps(found, indent=2) if as_json else status_text(found, folder))


def compare(
    folder: options.Folder,
    observed: Annotated[
        Path | None, Option(metavar="FILE", help="A table of observed datasets.")
    ] = None,
    data: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Other raw data: a table or a pattern. Repeatable."),
    ] = None,
    exclude: Annotated[str | None, Option(metavar="A,B", help="Leave out these datasets.")] = None,
    models: Annotated[str | None, Option(metavar="A,B", help="Only these models.")] = None,
    statistics: Annotated[str | None, Option(metavar="X,Y", help="Only these statistics.")] = None,
    joint: Annotated[
        bool | None,
        Option(help="Weigh the statistics together too. By default, as the study says."),
    ] = None,
    prior: Annotated[
        list[str] | None,
        Option(
            metavar="MODEL.PARAMETER=PRIOR",
            help="Reweight the draws to it. MODEL may be *. Repeatable.",
        ),
    ] = None,
    details: options.Details = False,
    checks: Annotated[
        bool, Option("--checks", help="Print the details, recovery, sensitivity and posteriors.")
    ] = False,
    out: Annotated[
        Path | None, Option(metavar="FOLDER", help="Write the results, checks and draws here.")
    ] = None,
) -> None:
    """Print Bayes factors for other data, models or priors. The run is not changed."""
    from bayesweep.report.brief import brief_text
    from bayesweep.report.terminal import evidence_text
    from bayesweep.store.export import write_csv
    from bayesweep.store.files import explaining_storage_faults
    from bayesweep.workflow.comparing import Evidence, population_draws, tables_of, write_posteriors
    from bayesweep.workflow.stored_run import StoredRun

    run = StoredRun(folder)
    if out and (
        out.resolve() == run.folder.path.resolve() or (out / "run.json").exists() or out.is_file()
    ):
        raise InputError(f"--out {out}: name a folder that is not a run's, as a run is not changed")
    if observed is None and not data and not run.observed():
        raise InputError(f"{folder} has no observed values: give a table with --observed")
    findings = run.findings(
        observed=observed,
        data=data or None,
        exclude=_names(exclude) or (),
        models=_names(models),
        statistics=_names(statistics),
        priors=options.assignments(prior, "--prior"),
        joint=joint,
    )
    rest = f"The rest is in {out}." if out else "For the rest, add --details or --out FOLDER."
    with waiting("Checking the factors"):
        text = evidence_text(findings, checks) if details or checks else brief_text(findings, rest)
    print(text)
    if out:
        with waiting("Writing the results"), explaining_storage_faults(out):
            out.mkdir(parents=True, exist_ok=True)
            tables = tables_of(evidence := Evidence(findings))
            for name, table in tables.items():
                write_csv(out / f"{name}.csv", table)
            write_posteriors(evidence, out / "posteriors.zarr")
            if "population" in tables:
                draws = population_draws(evidence)
                draws.to_zarr(out / "population.zarr", mode="w", zarr_format=3, consolidated=False)


def report(folder: options.Folder) -> None:
    """Write report.html again, from the rows finished so far."""
    print(bayesweep.open_run(folder).report())


def export(
    folder: options.Folder,
    file: Annotated[Path, Argument(metavar="FILE", help="Ending in .csv or .parquet.")],
    table: Annotated[
        str, Option(metavar="NAME", help="rows, or a trialwise model's trials or plays.")
    ] = "rows",
) -> None:
    """Write the finished rows, or each trial's predictions, or the plays, as CSV or Parquet."""
    from bayesweep.store.files import explaining_storage_faults

    with waiting("Exporting"), explaining_storage_faults(file):
        rows = bayesweep.open_run(folder).export(file, table)
    print(f"Wrote {rows:,} rows to {file}", file=sys.stderr)


def _names(listed: str | None) -> list[str] | None:
    return None if listed is None else [name.strip() for name in listed.split(",") if name.strip()]
