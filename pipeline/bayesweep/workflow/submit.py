"""A run whose driver is a batch job too: submitting it, and cancelling any run."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from bayesweep import posix
from bayesweep.errors import InputError, RunError
from bayesweep.execution.cluster.commands import Rejected
from bayesweep.execution.cluster.job_records import Role, groups
from bayesweep.store.files import explaining_storage_faults
from bayesweep.store.folder import RunFolder
from bayesweep.store.lock import live_owner

if TYPE_CHECKING:
    from bayesweep.workflow.prepare import PreparedRun

# For a driver to commit and end its jobs. On NFS, the request may take a minute to reach it, and
# its end as long to show.
STOP_SECONDS = 240


class Submission:
    """A prepared run, with the scripts of the jobs that will carry it out."""

    def __init__(self, prepared: "PreparedRun") -> None:
        if prepared.source.scripts is None:
            raise InputError(
                "submit needs --cluster with a SLURM or PBS profile. To simulate on this machine, "
                "use `bayesweep run`."
            )
        from bayesweep.workflow import observing  # `cancel` should not wait for it

        form = observing.kept_form(prepared.plan, prepared.folder)
        self._observed = observing.observed_of(prepared.plan, form)
        self._prepared, self._scripts = prepared, prepared.source.scripts
        self.group = self._scripts.new_group(prepared.folder.path, "driver")
        self.driver_script = self._scripts.driver(self.group, self._arguments())

    @property
    def worker_script(self) -> str:
        """The script that each worker's job will run."""
        return self._scripts.worker(self._scripts.new_group(self.group.folder, "worker"))

    @contextmanager
    def adopted(self) -> Iterator[None]:
        """Hold the folder, with the study adopted. Checks that need workers are left to the job."""
        from bayesweep.workflow.session import open_session

        with open_session(self._prepared) as session:
            session.observed, diff = self._observed, session.diff()
            session.check_adoptable(diff)
            session.reconcile(diff)
            yield

    def submit(self) -> str:
        """Prepare the folder, and return the id of the job that will resume it."""
        prepared, profile = self._prepared, self._scripts.profile.origin.path
        assert profile is not None
        prepared.source.check([self.driver_script])
        with self.adopted():
            self.group.save()
            # Each driver job reads this copy, whatever becomes of the user's file.
            self.group.file("yaml").write_bytes(profile.read_bytes())
            try:
                return self.group.submit(self.driver_script)
            except Rejected:
                self.group.forget()
                raise

    def _arguments(self) -> list[str]:
        """Return the driver's options, without those that the folder has already adopted."""
        options, spec = self._prepared.options, self._prepared.plan.spec
        arguments = ["--cluster", str(self.group.file("yaml"))]
        for name in ("workers", "batch", "until", *(["draws"] if options.until else [])):
            if value := getattr(options, name):
                arguments += [f"--{name}", str(value)]
        if options.until:  # the folder's draws grow, but the default cap must not grow with them
            draws = {f"models.{name}.draws": model.draws for name, model in spec.models.items()}
            for key, count in ({"draws": spec.draws} | draws).items():
                arguments += ["--set", f"{key}={count}"] if count else []
        return arguments if options.report else [*arguments, "--no-report"]


def cancel(path: str | PathLike[str]) -> list[str]:
    """End the run's driver and jobs, and return what was ended."""
    posix.require()
    folder = RunFolder(path)
    if not folder.lock.is_dir():
        RunFolder.existing(path)
    with explaining_storage_faults(folder.given):
        ended = _end_jobs(folder.path, "driver")
        ended += _stop_driver(folder, was_job=bool(ended))
        return ended + _end_jobs(folder.path, "worker")


def _end_jobs(folder: Path, role: Role) -> list[str]:
    """End the run's jobs of one role, and return a name for each."""
    for group in groups(folder, role):
        group.mark_cancelled()
    # Read again, for a driver that resubmitted itself just before the mark.
    return [f"{role} job {each}" for group in groups(folder, role) for each in group.end()]


def _stop_driver(folder: RunFolder, was_job: bool) -> list[str]:
    """Stop the live driver and wait for it. Return its name, unless it was ended as a job."""
    if (owner := live_owner(folder.lock)) is None:
        return []
    if owner.is_here:
        try:
            with suppress(ProcessLookupError):
                os.kill(owner.pid, signal.SIGTERM)
        except PermissionError:
            raise RunError(f"the driver is {owner}, which is not yours to stop") from None
    elif workers := groups(folder.path, "worker"):
        for group in workers:  # their driver sees the mark, and stops
            group.mark_cancelled()
    elif not was_job:
        raise RunError(
            f"the driver is {owner}. Run `bayesweep cancel` on that host, or cancel its job."
        )
    deadline = time.monotonic() + STOP_SECONDS
    while (now := live_owner(folder.lock)) and now.token == owner.token:
        if time.monotonic() > deadline:
            raise RunError(f"the driver, {owner}, has not stopped after {STOP_SECONDS} s")
        time.sleep(0.2)
    return [] if was_job else [f"the driver, {owner}"]
