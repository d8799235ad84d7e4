"""Workers on this machine."""

import logging
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from types import ModuleType
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import LocalCluster, Worker
from distributed.system import MEMORY_LIMIT

from bayesweep import posix
from bayesweep.errors import RunError
from bayesweep.execution.cluster.workers import DASK_CONFIG, Demand, Workers, own_client

LOOPBACK = "127.0.0.1"
RESTART_SECONDS = 120  # the longest that every worker may be gone
# A worker only passes rows on from its sandbox, so this many can be threads of the driver. That
# spares the seconds that processes take to start. More would queue for the driver's interpreter.
MOST_THREADS = 8
# Dask would take the driver's memory for a worker's own. The limit is meant for the sandbox.
_UNWATCHED = {f"distributed.worker.memory.{step}": False for step in ("target", "spill", "pause")}
# The keys are held in memory, so no other user of the machine can connect.
_PRIVATE = {"host": LOOPBACK, "security": True}


class _ThreadWorker(Worker):
    """A worker without a socket for its work. Dask would open its empty web server to all hosts."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        options["dashboard_address"] = f"{LOOPBACK}:0"
        super().__init__(*arguments, **options)


_IN_PROCESS = {"protocol": "inproc://", "worker_class": _ThreadWorker}


class LocalWorkers(Workers):
    """A Dask cluster on this machine, of threads or of processes."""

    def __init__(self, count: int | None, tasks: int, do_fits: bool, **options: Any) -> None:
        """Choose the number and kind of workers. Those that `do_fits` need a process each."""
        self._count = count or max(1, min(CPU_COUNT, tasks))
        self._are_threads = self._count <= MOST_THREADS and not (do_fits or options)
        self._options = options
        self._last_seen = time.monotonic()

    def _start(self, stack: ExitStack) -> None:
        stack.enter_context(dask.config.set(DASK_CONFIG))
        stack.enter_context(dask.config.set(_UNWATCHED) if self._are_threads else _main_hidden())
        with _terminal_signals_blocked(self._are_threads):
            try:
                cluster = stack.enter_context(self._cluster())
            except (RuntimeError, OSError, TimeoutError) as error:
                raise RunError(f"the local workers did not start: {error!r}") from error
            self.client = stack.enter_context(own_client(cluster))

    def tend(self, demand: Demand) -> int:
        """Count the workers, and raise RunError if all of them have been gone for long."""
        if super().tend(demand):
            self._last_seen = time.monotonic()
        elif time.monotonic() - self._last_seen > RESTART_SECONDS:
            raise RunError(f"every worker died, and none came back within {RESTART_SECONDS} s")
        return self.threads

    def _cluster(self) -> LocalCluster:
        options = {
            "memory_limit": int(0.9 * MEMORY_LIMIT / self._count),
            "dashboard_address": f"{LOOPBACK}:0",
            "silence_logs": logging.CRITICAL,
        }
        return LocalCluster(
            n_workers=self._count,
            threads_per_worker=1,
            processes=not self._are_threads,
            **_IN_PROCESS if self._are_threads else _PRIVATE,
            scheduler_kwargs={"dashboard": "dashboard_address" in self._options},
            worker_dashboard_address=None,
            **options | self._options,
        )


@contextmanager
def _main_hidden() -> Iterator[None]:
    """Hide the user's script from new workers, which would import it and start the run again.

    Simulators travel by value and need no such import, so a script needs no `__main__` guard.
    """
    main = vars(sys.modules.get("__main__", ModuleType("__main__")))
    kept: dict[str, Any] = {key: main[key] for key in ("__file__", "__spec__") if key in main}
    main.update(dict.fromkeys(kept))
    try:
        yield
    finally:
        main.update(kept)


@contextmanager
def _terminal_signals_blocked(are_threads: bool) -> Iterator[None]:
    """Make workers started inside ignore Ctrl-C, so that the driver can stop them in order."""
    signals = {signal.SIGINT, posix.HANG_UP}
    before = posix.block_signals(signals)
    if not are_threads:
        resource_tracker.ensure_running()  # starting it unblocks SIGINT
        posix.block_signals(signals)
    try:
        yield
    finally:
        posix.block_only(before)
