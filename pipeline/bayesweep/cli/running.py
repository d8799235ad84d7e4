"""Commands that simulate."""

import shlex
import sys
from contextlib import suppress

import typer

from bayesweep.cli import options


def run(
    study: options.StudyName,
    out: options.Out = None,
    draws: options.Draws = None,
    settings: options.Settings = None,
    workers: options.WorkerCount = None,
    batch: options.Batch = None,
    cluster: options.Cluster = None,
    until: options.Until = None,
    retry_failed: options.RetryFailed = False,
    accept_code_change: options.AcceptCodeChange = False,
    no_report: options.NoReport = False,
) -> None:
    """Simulate what is missing, print the Bayes factors and write the report."""
    from bayesweep.sweep.interrupts import INTERRUPTED, Interrupts

    Interrupts.second_ends_process = True
    try:
        with Interrupts():
            import bayesweep

            loaded = bayesweep.Study.load(study, options.assignments(settings, "--set"))
            finished = bayesweep.run(
                loaded,
                out,
                draws=options.count(draws, "--draws"),
                workers=workers,
                cluster=cluster,
                batch=batch,
                until=until,
                retry_failed=retry_failed,
                accept_code_change=accept_code_change,
                report=not no_report,
            )
    except KeyboardInterrupt:
        with suppress(OSError):  # after a hang-up there is no terminal
            command = shlex.join(["bayesweep", *sys.argv[1:]])
            print(f"Interrupted. Finished rows are saved. To resume:\n  {command}", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None

    from bayesweep.cli.status_text import failures_text
    from bayesweep.comparing import findings_of
    from bayesweep.report.terminal import evidence_text

    status = finished.status()
    evidence = finished._evidence or finished.compare()
    print(evidence_text(findings_of(evidence), finished._spec.statistics, checks=not no_report))
    if status["failures"]:
        print(failures_text(status, finished._folder.given), file=sys.stderr)
    written = finished._folder.given / ("bayes_factors.csv" if no_report else "report.html")
    print(f"Wrote {written}", file=sys.stderr)
    raise typer.Exit(1 if status["failed"] or status["pending"] else 0)
