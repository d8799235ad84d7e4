"""What a submitted driver job runs: `bayesweep run`, handed on to a new job as walltime nears.

The run is a child process, so that however it dies, someone is left to clear its workers.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from bayesweep import posix
from bayesweep.errors import InputError, RunError
from bayesweep.execution.cluster.commands import NoAnswer, QueuedJob, QueueFull, Rejected
from bayesweep.execution.cluster.job_records import DRIVER_VARIABLE, JobGroup, groups
from bayesweep.store.folder import RunFolder
from bayesweep.store.lock import live_owner
from bayesweep.workflow.status import run_status

MARGIN_SECONDS = (20.0, 300.0)  # a twentieth of the walltime, within these bounds
FRUITLESS_JOBS = 2  # the first may have spent its time waiting for workers
LOCK_SECONDS = 60  # `submit` lets go within moments
SIGNALLED_SECONDS = 10.0  # for the run to commit: SLURM kills 30 s after its signal, by default
ROOM_SECONDS = 10.0  # between tries at a full queue, so that several fit the margin
ATTEMPTS = 5  # at a scheduler that does not answer, or says no: half a minute in all


class DriverJob:
    """One batch job of a submitted run, which supervises the driver and submits its successor."""

    def __init__(self, folder: RunFolder, name: str, started: float) -> None:
        self._folder, self._name, self._started = folder, name, started
        self._was_signalled = False
        self._known: set[str] = set()  # the ids of this job and of those before it

    def run(self, arguments: list[str]) -> int:
        """Run the driver until it ends or time runs out, and return the job's exit status."""
        self._wait_for_lock()
        if (group := self._group()) is None:
            return 1
        signal.signal(signal.SIGTERM, self._note_signal)
        before = self._finished_rows()
        own = self._own_job(group)
        status, ran_out = self._supervise(arguments, own.walltime if own else None)
        for workers in groups(self._folder.path, "worker") if not self._is_taken() else ():
            with suppress(RunError):  # the next driver tries again
                workers.end()
        if (group := self._group()) is None:
            return 1
        if self._was_signalled:
            return self._give_way(group, own)
        if status == 0 or (status == 1 and self._is_finished(arguments)):
            group.forget()
            return status
        group.fruitless = 0 if self._finished_rows() != before else group.fruitless + 1
        was_killed = status == -posix.KILL  # as when memory runs out
        return self._hand_on(group) if ran_out or was_killed else _end(group, status)

    def _group(self) -> JobGroup | None:
        """Return this submission's jobs, or None if it is cancelled or the folder another's."""
        found = [each for each in groups(self._folder.path, "driver") if each.name == self._name]
        if found and not found[0].is_cancelled:
            return found[0]
        _say("This submission was cancelled.")
        return None

    def _is_taken(self) -> bool:
        """Return whether another driver owns the lock, whose workers must be left alone."""
        return live_owner(self._folder.lock) is not None

    def _wait_for_lock(self) -> None:
        """Wait for `submit` to let go of the folder, since the job may start before it has."""
        deadline = time.monotonic() + LOCK_SECONDS
        while self._is_taken() and time.monotonic() < deadline:
            time.sleep(0.2)

    def _note_signal(self, *_: object) -> None:
        self._was_signalled = True

    def _finished_rows(self) -> int:
        status = run_status(self._folder)
        return status["done"] + status["failed"] + status["explored"]

    def _is_finished(self, arguments: list[str]) -> bool:
        """Return whether the run has failed rows, but none pending, and its results written."""
        folder, status = self._folder, run_status(self._folder)
        # A report alone proves nothing, as one can be made of a live run.
        is_written = folder.bayes_factors.exists() and (
            "--no-report" in arguments or folder.report.exists()
        )
        return bool(status["failed"]) and not status["pending"] and is_written

    def _own_job(self, group: JobGroup) -> QueuedJob | None:
        """Return this job as the scheduler has it, with the walltime that the site really gave."""
        for attempt in range(ATTEMPTS):
            with suppress(NoAnswer):
                live = group.live_jobs()
                self._known = {job.id for job in live}
                return live[-1] if live else None
            time.sleep(2**attempt)
        raise NoAnswer("the scheduler does not answer on this compute node")

    def _supervise(self, arguments: list[str], walltime: float | None) -> tuple[int, bool]:
        """Run the driver. Return its exit status, and whether it was stopped for want of time."""
        python = [sys.executable, "-P"] if sys.flags.safe_path else [sys.executable]
        run = subprocess.Popen([*python, "-m", "bayesweep", "run", *arguments])
        margin = min(max((walltime or 0) / 20, MARGIN_SECONDS[0]), MARGIN_SECONDS[1])
        deadline = self._started + walltime - margin if walltime else float("inf")
        while run.poll() is None and time.time() < deadline and not self._was_signalled:
            time.sleep(0.2)
        if run.returncode is not None:
            return run.returncode, False
        run.terminate()
        with suppress(subprocess.TimeoutExpired):
            run.wait(SIGNALLED_SECONDS if self._was_signalled else margin / 2)
        run.kill()
        return run.wait(), True

    def _hand_on(self, group: JobGroup) -> int:
        if group.fruitless >= FRUITLESS_JOBS:
            _say(
                f"{group.fruitless} driver jobs in a row finished no row, so this is the last. "
                "Raise `walltime` or `memory` under `driver` in the profile, and submit again."
            )
            return _end(group, 1)
        return self._submit_next(group)

    def _give_way(self, group: JobGroup, own: QueuedJob | None) -> int:
        with suppress(NoAnswer):
            if own and group.commands.is_preempted(own.id):
                _say("This job was pre-empted.")
                # Nothing tells whether the site requeues it, so a new job always takes its place.
                if (status := self._submit_next(group)) == 0:
                    group.commands.cancel([own.id])
                return status
        _say("This job was stopped from outside. Unless it is requeued, submit the run again.")
        return 1

    def _submit_next(self, group: JobGroup) -> int:
        """Submit the next driver job. At a full queue, try until the scheduler ends this one."""
        self._was_signalled, setbacks, has_waited = False, 0, False
        while not self._was_signalled and not group.is_cancelled:
            try:
                _say(f"The run is unfinished, and goes on by itself as job {group.submit()}.")
                return 0
            except QueueFull as error:
                if not has_waited:
                    _say(f"{error}\nThis job asks again while it lasts, to hand the run on.")
                has_waited = True
                time.sleep(ROOM_SECONDS)
            except (NoAnswer, Rejected) as error:  # perhaps a limit, in the site's own words
                time.sleep(2**setbacks)
                with suppress(NoAnswer):  # it may have been taken, though it was not confirmed
                    if any(job.id not in self._known for job in group.live_jobs()):
                        return 0
                if (setbacks := setbacks + 1) == ATTEMPTS:
                    raise type(error)(f"the run could not be handed on: {error}") from None
        _say("This job ended before it could hand the run on. Submit the run again.")
        return 1


def _end(group: JobGroup, status: int) -> int:
    group.has_ended = True
    group.save()
    return status


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def main() -> None:
    """Run the driver job for the run folder and options on the command line."""
    folder = RunFolder(Path(sys.argv[1]))
    job = DriverJob(folder, os.environ[DRIVER_VARIABLE], float(os.environ["BAYESWEEP_JOB_START"]))
    try:
        sys.exit(job.run(sys.argv[1:]))
    except (NoAnswer, Rejected) as error:
        sys.exit(
            f"error: {error}\nWhere jobs may not submit jobs, keep the driver on the login node "
            "with `bayesweep run --cluster`, or run inside a single allocation."
        )
    except (InputError, RunError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
