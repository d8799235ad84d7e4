"""Which source of workers a run uses."""

import os
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayesweep.errors import InputError, RunError
from bayesweep.execution.cluster.commands import Rejected
from bayesweep.execution.cluster.job_records import (
    DRIVER_VARIABLE,
    SCHEDULERS,
    check_no_driver,
    groups,
)
from bayesweep.execution.cluster.profile import Profile

if TYPE_CHECKING:
    from bayesweep.execution.cluster.workers import Workers


class WorkerSource:
    """A run's choice of workers. A wrong profile is refused here, before anything is written."""

    def __init__(
        self, folder: Path, client: Any, count: int | None, profile: str | PathLike[str] | None
    ) -> None:
        self._folder, self._client, self._count = folder, client, count
        self._own_name = os.environ.get(DRIVER_VARIABLE)
        self.profile = None if profile is None else Profile.load(profile)
        self.scripts = None
        if self.profile and self.profile.is_batch:
            from bayesweep.execution.cluster.scripts import Scripts

            self.scripts = Scripts(self.profile)
        self.is_remote = client is not None or self.scripts is not None

    def check(self, others: Sequence[str] = ()) -> None:
        """Refuse a folder whose driver is queued, and scripts that the scheduler would reject."""
        check_no_driver(self._folder, self._own_name)
        if self.scripts is None or self._own_name:  # `submit` has asked already
            return
        profile = self.scripts.profile
        worker = self.scripts.worker(self.scripts.new_group(self._folder, "worker"))
        try:
            for script in (worker, *others):
                SCHEDULERS[profile.scheduler].check(script)
        except Rejected as error:
            raise InputError(f"{profile.origin.path}: {error}") from None

    def clear_queue(self, say: Callable[[str], None]) -> None:
        """End the jobs that dead drivers left. The caller holds the folder's lock."""
        check_no_driver(self._folder, self._own_name)
        for group in groups(self._folder):
            try:
                if group.name != self._own_name and (ended := group.end()):
                    say(f"Cancelled the jobs that an earlier driver left: {', '.join(ended)}.")
            except RunError as error:
                say(f"An earlier driver may have left jobs in the queue: {error}")

    def workers(self, tasks: int, do_fits: bool, say: Callable[[str], None]) -> "Workers":
        """Return the workers, not yet started: the user's client, batch jobs or local ones."""
        from bayesweep.execution.cluster.batch import BatchWorkers
        from bayesweep.execution.cluster.local import LocalWorkers
        from bayesweep.execution.cluster.workers import Workers

        if self._client is not None:
            return Workers(self._client)
        if self.scripts:
            return BatchWorkers(self.scripts, self._count, self._folder, say)
        if self.profile is None:
            return LocalWorkers(self._count, tasks, do_fits)
        count = self._count or (self.profile.jobs and min(self.profile.jobs, tasks))
        return LocalWorkers(count, tasks, do_fits, **self.profile.options)
