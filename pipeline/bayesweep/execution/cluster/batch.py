"""Workers that are batch jobs, around a Dask scheduler in the driver's own process."""

import asyncio
import concurrent.futures
import logging
import math
import os
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import dask
import psutil
from distributed import KilledWorker, Scheduler, Security, SpecCluster, Status

from bayesweep.errors import RunError
from bayesweep.execution.cluster.network import fallback_address, new_keys
from bayesweep.execution.cluster.scripts import Scripts
from bayesweep.execution.cluster.worker_jobs import WorkerJobs
from bayesweep.execution.cluster.workers import DASK_CONFIG, Demand, Workers, own_client
from bayesweep.wording import counted

STEP_SECONDS = 0.5  # as often as the sweep tends; the queue itself is read more rarely
LAST_SECONDS = 5.0  # of a job's walltime, in which its tasks are taken to be at risk
FIRST_SECONDS = 5.0  # of a worker's life: a task that began by then had all the time there is
QUIET_SECONDS = 3.0  # a shorter reduction is not worth a line
PROBE_SECONDS = 0.05  # most answer by then. Any other counts from the next step on
REDUCTION_LOSSES = 10  # of workers, by any one task
REDUCTION_TASKS_PER_WORKER = 16  # they are short, so fewer do not repay a job in the queue


@dataclass(frozen=True)
class _WorkerState:
    """What the Dask scheduler knows of one worker at one moment."""

    job: int
    age: float
    is_busy: bool
    running: dict[Any, float]  # for how long, by task


class _Scheduler(Scheduler):
    """A Dask scheduler that reports on its workers, and never reruns a task by itself."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._joined: dict[str, float] = {}
        self._probes: dict[str, asyncio.Task[Any]] = {}  # by address: whether it can be reached
        self.unreachable: dict[int, str] = {}  # a worker's address, by the number of its job

    async def broadcast(self, **options: Any) -> dict[str, Any]:  # type: ignore[override]
        """Send a message to the workers, and remove any that cannot be reached."""
        if options.get("on_error", "raise") != "raise":
            return await super().broadcast(**options)
        options["on_error"] = "return"
        replies = await super().broadcast(**options)
        for address, reply in list(replies.items()):
            if isinstance(reply, OSError):
                await self.remove_worker(address, stimulus_id="unreachable")
                del replies[address]
            elif isinstance(reply, Exception):
                raise reply
        return replies

    async def _probe(self, address: str, job: int) -> bool:
        """Return whether a worker can be reached, since that is how its results are fetched."""
        if not (answer := await self.broadcast(msg={"op": "ping"}, workers=[address])):
            self.unreachable[job] = address
        return bool(answer)

    async def remove_worker(self, address: str, **options: Any) -> Any:  # type: ignore[override]
        """Remove a worker as if it had died, or Dask would rerun tasks that have receipts."""
        self._joined.pop(address, None)
        self._probes.pop(address, None)
        options["expected"] = False
        return await super().remove_worker(address, **options)

    async def worker_states(self) -> list[_WorkerState]:
        """Return the state of each running worker that is known to be within reach."""
        now = time.monotonic()
        for address, worker in self.workers.items():
            if worker.status == Status.running and address not in self._probes:
                self._probes[address] = asyncio.create_task(self._probe(address, _job_of(worker)))
        if probing := [each for each in self._probes.values() if not each.done()]:
            await asyncio.wait(probing, timeout=PROBE_SECONDS)
        reached = {a for a, each in self._probes.items() if each.done() and each.result()}
        return [
            _WorkerState(
                job=_job_of(worker),
                age=now - self._joined.setdefault(address, now),
                is_busy=bool(worker.processing),
                running={task.key: seconds for task, seconds in worker.executing.items()},
            )
            for address, worker in self.workers.items()
            if worker.status == Status.running and address in reached
        ]


def _job_of(worker: Any) -> int:
    return int(str(worker.name).split("-")[1])


class BatchWorkers(Workers):
    """Workers in SLURM or PBS jobs, which are submitted as the demand calls for them.

    The queue is watched from a thread, so that a slow controller never holds up the tasks.
    """

    def __init__(
        self, scripts: Scripts, count: int | None, folder: Path, say: Callable[[str], None]
    ) -> None:
        self._scripts, self._say = scripts, say
        self._most = math.ceil(count / scripts.cores) if count else scripts.profile.jobs or 1
        self._group = scripts.new_group(folder, "worker")
        self._demand = Demand(0, 0, "")
        self._fault: Exception | None = None
        self._stop = threading.Event()

    def _start(self, stack: ExitStack) -> None:
        self._group.save()
        stack.callback(self._end_jobs)
        if logs := self._scripts.folder_setting("log_directory"):
            logs.mkdir(parents=True, exist_ok=True)
        self._cluster = self._start_scheduler(stack)
        self.client = stack.enter_context(own_client(self._cluster))
        address = self._cluster.scheduler.contact_address or self._cluster.scheduler_address
        self._worker_jobs = WorkerJobs(self._group, self._scripts, address, self._most, self._say)
        watcher = threading.Thread(target=self._watch, daemon=True)
        watcher.start()
        stack.callback(watcher.join)
        stack.callback(self._stop.set)

    def tend(self, demand: Demand) -> int:
        """Pass on the demand, note the tasks that near a walltime, and count the workers."""
        self._demand = demand
        if self._fault:
            raise self._fault
        workers = self._worker_states()
        self.threads = len(workers)
        self.running_out = {
            key: worker.age - seconds < max(FIRST_SECONDS, 0.02 * worker.age)
            for worker in workers
            if self._worker_jobs.seconds_left(worker.job) < LAST_SECONDS
            for key, seconds in worker.running.items()
            if seconds > worker.age / 2
        }
        return self.threads

    def describe(self) -> str:
        """Say how many workers there are, and how many jobs are starting or waiting."""
        parts = [counted(self.threads, "worker")] if self.threads else []
        return ", ".join(parts + self._worker_jobs.describe()) or super().describe()

    def scheduler(self, figures: dict[str, Any]) -> Any:
        """Return a scheduler for `dask.compute` that goes on tending the jobs."""
        return partial(self._compute, figures)

    def _compute(self, figures: dict[str, Any], graph: Any, keys: Any, **_: Any) -> Any:
        """Compute a graph as `Client.get` does, but keep tending, and outlast lost workers."""
        graph = graph.__dask_graph__() if hasattr(graph, "__dask_graph__") else graph
        tasks = math.ceil(len(graph) / REDUCTION_TASKS_PER_WORKER)
        demand = Demand(tasks, self._demand.finished_rows + 1, "the reduction")
        with self._retrying(demand):
            futures = self.client.get(graph, keys, sync=False)
            return self._tend_until_done(futures, demand, figures, "reducing")

    def call(self, function: Callable[[], Any], demand: Demand, figures: dict[str, Any]) -> Any:
        """Return a function's result from a worker, tending the jobs meanwhile."""
        with self._retrying(demand):
            future = self.client.submit(function, pure=False)
            return self._tend_until_done(future, demand, figures, demand.oldest_task)

    @contextmanager
    def _retrying(self, demand: Demand) -> Iterator[None]:
        scheduler = self._cluster.scheduler
        # These tasks leave no receipts, so Dask may as well try them again itself.
        before, scheduler.allowed_failures = scheduler.allowed_failures, REDUCTION_LOSSES
        try:
            yield
        except KilledWorker:
            raise RunError(
                f"workers keep dying in {demand.oldest_task}. Give them more memory."
            ) from None
        finally:
            scheduler.allowed_failures = before

    def _tend_until_done(
        self, futures: Any, demand: Demand, figures: dict[str, Any], doing: str
    ) -> Any:
        loop: Any = self.client.loop
        results = asyncio.run_coroutine_threadsafe(self._gather(futures), loop.asyncio_loop)
        began = time.monotonic()
        next_line = began + QUIET_SECONDS
        while not concurrent.futures.wait([results], STEP_SECONDS).done:
            self.tend(demand)
            figures["workers"] = line = f"{doing}: {self.describe()}"
            if (now := time.monotonic()) >= next_line:
                self._say(line)
                next_line = now + min(now - began, 300)
        return results.result()

    async def _gather(self, futures: Any) -> Any:
        return await self.client.gather(futures, asynchronous=True)

    def _worker_states(self) -> list[_WorkerState]:
        try:
            return self._cluster.sync(self._cluster.scheduler.worker_states, callback_timeout=300)
        except Exception as error:
            raise RunError(f"the Dask scheduler no longer answers: {error!r}") from error

    def _watch(self) -> None:
        try:
            while not self._stop.wait(STEP_SECONDS):
                busy: dict[int, bool] = {}
                for worker in self._worker_states():
                    busy[worker.job] = busy.get(worker.job, False) or worker.is_busy
                self._worker_jobs.step(self._demand, busy, {**self._cluster.scheduler.unreachable})
        except Exception as error:
            self._fault = error

    def _start_scheduler(self, stack: ExitStack) -> SpecCluster:
        options = dict(self._scripts.setting("scheduler_options") or {})
        interface = self._scripts.setting("interface")
        if interface and not options.keys() & {"host", "interface"}:
            if interface in psutil.net_if_addrs():
                options["interface"] = interface
            else:  # login and compute nodes often differ
                self._say(f"This host has no interface {interface}, so the run uses its default.")
        if not options.keys() & {"host", "interface"} and (found := fallback_address()):
            options["interface"] = found[0]
            self._say(
                "This host has no default route, so its workers are to find it on {} ({}). If they "
                "cannot, set `interface`.".format(*found)
            )
        has_dashboard = bool(options.get("dashboard_address"))
        routes = "distributed.scheduler.http.routes"
        config = {k: v for k, v in DASK_CONFIG.items() if k != routes or not has_dashboard}
        stack.enter_context(dask.config.set(config))
        security = self._keys()
        options = {"protocol": "tls://" if security else "tcp://", "port": 0} | options
        options |= {"security": security, "dashboard": has_dashboard}
        options["dashboard_address"] = options.get("dashboard_address") or "127.0.0.1:0"
        try:
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                cluster = SpecCluster(
                    scheduler={"cls": _Scheduler, "options": options},
                    security=security,
                    silence_logs=logging.CRITICAL,
                )
        except (RuntimeError, OSError, TypeError, ValueError) as error:
            raise RunError(f"the Dask scheduler did not start: {error}") from error
        return stack.enter_context(cluster)

    def _keys(self) -> Security | None:
        """Make TLS keys for this driver, so that only its own workers can connect."""
        if not self._group.key_file:
            return None
        (security, pem), path = new_keys(), Path(self._group.key_file)
        path.parent.mkdir(parents=True, exist_ok=True)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write(pem)
        return security

    def _end_jobs(self) -> None:
        try:
            self._group.end()
        except (RunError, OSError) as error:
            self._say(f"Jobs may be left in the queue: {error}\n`bayesweep cancel` clears them.")
