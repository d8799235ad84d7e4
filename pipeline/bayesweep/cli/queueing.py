"""Commands that put a run in a cluster's queue, and take it out."""

import shlex
import sys
from typing import Annotated

from typer import Option

from bayesweep.cli import options


def submit(
    study: options.StudyName,
    cluster: options.Cluster = None,
    out: options.Out = None,
    draws: options.Draws = None,
    settings: options.Settings = None,
    workers: options.WorkerCount = None,
    batch: options.Batch = None,
    until: options.Until = None,
    retry_failed: options.RetryFailed = False,
    accept_code_change: options.AcceptCodeChange = False,
    no_report: options.NoReport = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print the job scripts; write and submit nothing.")
    ] = False,
) -> None:
    """Like run, but the driver is a batch job too, so you can log out."""
    from bayesweep.driver import Driver, Options
    from bayesweep.study.definition import Study
    from bayesweep.submission import Submission

    chosen = Options(
        draws=options.count(draws, "--draws"),
        workers=workers,
        cluster=cluster,
        batch=batch,
        until=until,
        retry_failed=retry_failed,
        accept_code_change=accept_code_change,
        report=not no_report,
    )
    driver = Driver(Study.load(study, options.assignments(settings, "--set")), out, chosen)
    submission = Submission(driver)
    if dry_run:
        print(f"# ---- The driver's job\n{submission.driver_script}")
        print(f"# ---- Each worker's job\n{submission.worker_script}", end="")
        return
    print(f"Submitted the driver as job {submission.submit()}.")
    folder = shlex.quote(str(driver.folder.given))
    print(
        f"To watch: bayesweep status {folder}\nTo stop:  bayesweep cancel {folder}\n"
        f"Its log:  {submission.group.log()}",
        file=sys.stderr,
    )


def cancel(folder: options.Folder) -> None:
    """Stop a run's driver and end its jobs. Finished rows are kept."""
    from bayesweep import submission

    ended = submission.cancel(folder)
    print("\n".join(f"Ended {each}" for each in ended) or f"{folder} has no driver and no jobs.")
