"""Commands that start a run, here or in a cluster's queue, and stop it."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer

from bayesweep.cli import options

PLAYED_PARTICIPANTS = 20  # by each model, in a recovery


@options.with_run_options
def run(load_study: options.LoadStudy, details: options.Details = False) -> None:
    """Simulate what is missing, print the finding and write the report."""
    with _resumable():
        from bayesweep.workflow.prepare import prepare
        from bayesweep.workflow.run import carry_out

        findings, sweeps = carry_out(prepared := prepare(*load_study()))

    from bayesweep.cli.status_text import failures_text
    from bayesweep.report.brief import brief_text
    from bayesweep.report.influence_text import influence_lines
    from bayesweep.report.terminal import evidence_text
    from bayesweep.workflow.status import run_status

    folder, has_report = prepared.folder, prepared.options.report
    status = run_status(folder)
    written = folder.given / ("report.html" if has_report else "bayes_factors.csv")
    if findings.factors.empty and not has_report:
        written = folder.given
    rest = f"The rest is in {written}. Add --details to print it here."
    influence = [] if findings.request.observed else influence_lines(sweeps)
    if details:
        print("\n".join([evidence_text(findings, checks=has_report), "", *influence]).rstrip())
    else:
        print(brief_text(findings, rest, influence))
    if status["failures"]:
        print(failures_text(status, folder.given), file=sys.stderr)
    if details:
        print(f"Wrote {written}", file=sys.stderr)
    raise typer.Exit(1 if status["failed"] or status["pending"] else 0)


@options.with_run_options
def submit(
    load_study: options.LoadStudy,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the job scripts; write and submit nothing.")
    ] = False,
) -> None:
    """Like run, but the driver is a batch job too, so you can log out."""
    from bayesweep.workflow.prepare import prepare
    from bayesweep.workflow.submit import Submission

    submission = Submission(prepared := prepare(*load_study()))
    if dry_run:
        print(f"# ---- The driver's job\n{submission.driver_script}")
        print(f"# ---- Each worker's job\n{submission.worker_script}", end="")
        return
    print(f"Submitted the driver as job {submission.submit()}.")
    folder = shlex.quote(str(prepared.folder.given))
    print(
        f"To watch: bayesweep status {folder}\nTo stop:  bayesweep cancel {folder}\n"
        f"Its log:  {submission.group.log()}",
        file=sys.stderr,
    )


@options.with_run_options
def recover(
    load_study: options.LoadStudy,
    participants: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="How many each model plays.")
    ] = None,
    studies: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Simulate so many whole studies.")
    ] = None,
    population: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Draw their people from this table or fitted run."),
    ] = None,
) -> None:
    """Let trialwise models play, and see whether they and their parameters are found again."""
    if studies or population:
        with _resumable():
            from bayesweep.workflow.planning import plan_studies

            planned = plan_studies(*load_study(), participants, studies, population)

        from bayesweep.report.planning_text import planning_text

        print(planning_text(planned.participants, planned.models, planned.quantities))
        print(f"Wrote the tables to {planned.out}", file=sys.stderr)
        return
    with _resumable():
        from bayesweep.workflow.recover import recover

        recovered, folder = recover(*load_study(), participants or PLAYED_PARTICIPANTS)

    from bayesweep.cli.status_text import failures_text
    from bayesweep.report.recovery_text import recovery_text
    from bayesweep.workflow.status import run_status

    status = run_status(folder)
    print(recovery_text(recovered))
    if status["failures"]:
        print(failures_text(status, folder.given), file=sys.stderr)
    print(f"Wrote the tables and a figure to {folder.given.parent}", file=sys.stderr)
    raise typer.Exit(1 if status["failed"] or status["pending"] else 0)


def cancel(folder: options.Folder) -> None:
    """Stop a run's driver and end its jobs. Finished rows are kept."""
    from bayesweep.workflow.submit import cancel

    ended = cancel(folder)
    print("\n".join(f"Ended {each}" for each in ended) or f"{folder} has no driver and no jobs.")


@contextmanager
def _resumable() -> Iterator[None]:
    """Turn an interrupt into exit status 130, and print the command that resumes the run."""
    from bayesweep.execution.interrupts import INTERRUPTED, Interrupts

    Interrupts.second_ends_process = True
    try:
        with Interrupts():
            yield
    except KeyboardInterrupt:
        with suppress(OSError):  # after a hang-up there is no terminal
            command = shlex.join(["bayesweep", *sys.argv[1:]])
            print(f"Interrupted. Finished rows are saved. To resume:\n  {command}", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
