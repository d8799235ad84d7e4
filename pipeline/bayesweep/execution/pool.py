"""Dask tasks in flight, whatever they do: sending them, and hearing how each one ended."""

import asyncio
import queue
import secrets
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Generic, NamedTuple, Self, TypeVar

import dask
from distributed import Future, KilledWorker
from distributed.client import FutureCancelledError

from bayesweep.errors import RunError
from bayesweep.execution.cluster.workers import Demand, Workers
from bayesweep.execution.interrupts import Interrupts
from bayesweep.execution.task import Doubtful, RunnerPlugin, run_request
from bayesweep.simulators.requests import Reply, Request
from bayesweep.simulators.worker_spec import WorkerSpec
from bayesweep.store.folder import RunFolder

Asked = TypeVar("Asked", bound=Request)

TASKS_PER_WORKER = 2  # one running and one waiting
TEND_SECONDS = 0.5  # often enough for a progress line, and too seldom to cost anything
FRUITLESS_ROUNDS = 10  # of losing every task in flight, with no row finished in between
# A client that loses its connection cancels every task, and then reconnects.
_LOSSES = (KilledWorker, OSError, FutureCancelledError)


class Ended(NamedTuple, Generic[Asked]):
    """A task that is over."""

    request: Asked
    outcome: Any  # its result, an exception, or None from a worker that was shutting down
    had_whole_job: bool | None  # see Workers.running_out

    @property
    def is_lost(self) -> bool:
        """Whether its worker went. Simulators run apart, so that is never a row's fault."""
        return self.outcome is None or isinstance(self.outcome, _LOSSES)

    def fault(self) -> RunError:
        """Return the error to raise for a task that ended in an exception."""
        if isinstance(self.outcome, RunError):
            return self.outcome
        error = RunError(f"the Dask cluster failed: {self.outcome!r}")
        error.__cause__ = self.outcome
        return error


class Pool(Generic[Asked]):
    """A bounded window of tasks, on workers that hold the specs of some models."""

    def __init__(
        self, workers: Workers, specs: Mapping[str, WorkerSpec], folder: RunFolder
    ) -> None:
        self.workers, self.threads, self.fruitless = workers, 0, 0
        self._plugin = RunnerPlugin(f"bayesweep-{secrets.token_hex(4)}", specs, folder)
        self._in_flight: dict[Any, tuple[Future, Asked]] = {}
        self._finished: queue.SimpleQueue[tuple[Any, Any]] = queue.SimpleQueue()
        self._running_out: dict[Any, bool] = {}
        self._submitted, self._began, self._is_open = 0, 0.0, True

    def __enter__(self) -> Self:
        self.workers.client.register_plugin(self._plugin)
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Cancel the tasks in flight, and end the workers' sandboxes."""
        if not self._is_open:
            return
        self._is_open = False
        with suppress(Exception):  # the cluster may be what failed
            self.workers.client.cancel([future for future, _ in self._in_flight.values()])
            self.workers.client.unregister_worker_plugin(self._plugin.name)

    @property
    def running(self) -> list[Asked]:
        """The requests in flight, oldest first."""
        return [request for _, request in self._in_flight.values()]

    @property
    def window(self) -> int:
        """How many tasks may be in flight."""
        return TASKS_PER_WORKER * self.threads

    @property
    def has_room(self) -> bool:
        """Whether another task may be sent."""
        return len(self._in_flight) < self.window

    def tend(self, demand: Demand) -> None:
        """Tell the source of workers what is needed, and learn how many there are."""
        self.threads = self.workers.tend(demand)
        self._running_out |= self.workers.running_out

    def submit(self, request: Asked) -> None:
        """Send a request as a Dask delayed task."""
        self._began = self._began or time.time()  # not before jobs have left the queue
        client, plugin = self.workers.client, self._plugin.name
        self._submitted += 1
        key = (f"simulate-{plugin}", self._submitted)
        # Inside a partial, Dask does not search the request for dependencies.
        call = partial(run_request, plugin, replace(request, began=self._began))
        task = dask.delayed(call, name="simulate", traverse=False)(dask_key_name=key)
        # A fit's rows travel with its request, so Dask's advice on large graphs is of no use.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            future = client.compute(task, optimize_graph=False, priority=-self._submitted)
        self._in_flight[future.key] = future, request
        loop: Any = client.loop
        asyncio.run_coroutine_threadsafe(self._fetch(future), loop.asyncio_loop)

    def ended(self, wait: float) -> Iterator[Ended[Asked]]:
        """Yield the tasks that have ended, waiting up to `wait` seconds for the first."""
        with suppress(queue.Empty):
            while True:
                key, outcome = self._finished.get(timeout=wait)
                wait, outcome = 0, outcome.settled() if isinstance(outcome, Doubtful) else outcome
                future, request = self._in_flight.pop(key)
                future.release()
                if isinstance(outcome, list | Reply):
                    self.fruitless = 0
                yield Ended(request, outcome, self._running_out.pop(key, None))

    def serve(
        self,
        requests: Iterator[Asked | None],
        accept: Callable[[Asked, Reply], None],
        tend: Callable[[], None],
        name_of: Callable[[Asked], str],
        interrupts: Interrupts,
    ) -> None:
        """Get a reply to each request, and send again those whose worker was lost.

        `requests` yields None while its next one depends on a reply that is still to come.
        `tend` is called twice a second, and `name_of` words a request for an error.
        """
        lost: deque[Asked] = deque()
        has_more, next_tending = True, 0.0
        while (has_more or lost or self._in_flight) and not interrupts.received:
            if time.monotonic() >= next_tending:
                tend()
                next_tending = time.monotonic() + TEND_SECONDS
            try:
                while self.has_room and (request := lost.popleft() if lost else next(requests)):
                    self.submit(request)
            except StopIteration:
                has_more = False
            for ended in self.ended(wait=0.1 if has_more or self._in_flight else 0):
                if isinstance(ended.outcome, Reply):
                    accept(ended.request, ended.outcome)
                elif not ended.is_lost:
                    raise ended.fault()
                elif ended.had_whole_job:
                    raise RunError(
                        f"{name_of(ended.request)} does not fit the walltime: it ran for the whole "
                        "of a job. Raise `walltime` in the profile, and run again."
                    )
                else:
                    self.note_losses(1, f"{name_of(ended.request)}: {ended.outcome}")
                    lost.append(ended.request)

    def note_losses(self, count: int, latest: str) -> None:
        """Count lost tasks, and raise RunError if nothing else has happened for too long."""
        self.fruitless += count
        if self.fruitless > FRUITLESS_ROUNDS * TASKS_PER_WORKER * max(self.threads, count):
            raise RunError(
                f"workers keep dying before they finish a row, most recently during {latest}"
            )

    async def _fetch(self, future: Future) -> None:
        """Fetch a result on Dask's own loop, so that a slow transfer never blocks the driver."""
        try:
            outcome = await future
        except BaseException as error:
            outcome = error
        self._finished.put((future.key, outcome))
