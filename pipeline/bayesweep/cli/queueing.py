"""Commands that put a run in a cluster's queue, and take it out."""

import shlex
import sys
from typing import Annotated

from typer import Option

from bayesweep.cli import options


@options.with_run_options
def submit(
    prepare: options.Prepare,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print the job scripts; write and submit nothing.")
    ] = False,
) -> None:
    """Like run, but the driver is a batch job too, so you can log out."""
    from bayesweep.workflow.submit import Submission

    submission = Submission(prepared := prepare())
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


def cancel(folder: options.Folder) -> None:
    """Stop a run's driver and end its jobs. Finished rows are kept."""
    from bayesweep.workflow.submit import cancel

    ended = cancel(folder)
    print("\n".join(f"Ended {each}" for each in ended) or f"{folder} has no driver and no jobs.")
