"""Hands out the pending rows from the prior as tasks, and passes their rows on to be committed."""

import math
import time
from collections import Counter, deque
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from bayesweep.errors import RunError
from bayesweep.execution.cluster.workers import Demand
from bayesweep.execution.interrupts import Interrupts
from bayesweep.execution.pending_rows import PendingRows
from bayesweep.execution.pool import TEND_SECONDS, Ended, Pool
from bayesweep.execution.progress import Progress
from bayesweep.simulators.requests import SimulateRows
from bayesweep.simulators.row_batch import PENDING, RowBatch
from bayesweep.simulators.sandbox.probe import Unsound
from bayesweep.simulators.worker_spec import WorkerSpec
from bayesweep.store.commit_buffer import INTRODUCTION_SECONDS, CommitBuffer
from bayesweep.wording import counted

TASK_SECONDS = 1.0  # Dask's milliseconds a task are then negligible
MIN_TASK_SECONDS = 0.03  # any shorter, and Dask's own cost outweighs an even finish
TASKS_PER_SECOND = 40  # with more workers than this, tasks grow so that the driver keeps up
PARTS = 256  # of a task that outlasted its job, to find the dataset that is to blame
UNFIT_CALLS = 3  # then a model that has never given a dataset is given up

OnNamed = Callable[[Mapping[str, Sequence[str]]], None]


class Dispatcher:
    """Simulates every pending row of some models, and retries the tasks of lost workers."""

    def __init__(
        self,
        specs: Mapping[str, WorkerSpec],
        buffer: CommitBuffer,
        pool: Pool[SimulateRows],
        progress: Progress,
        calls_per_task: int | None,
        recoded: Collection[str],
    ) -> None:
        """Find the pending rows. Those stored of `recoded` models do not vouch for their code."""
        self._specs, self._buffer, self._pool, self._progress = specs, buffer, pool, progress
        self._fixed_calls = calls_per_task
        store = buffer.writer
        self._pending = {
            name: PendingRows(
                spec, store.stretches(name, PENDING), store.models[name].statistics, name in recoded
            )
            for name, spec in specs.items()
        }
        self._next_tending = 0.0
        self._parts: deque[SimulateRows] = deque()
        # By model, since when its first batches have waited for those of lower rows.
        self._unnamed: dict[str, tuple[float, list[RowBatch]]] = {}
        self._unfit: Counter[str] = Counter()

    def run(self, interrupts: Interrupts, on_named: OnNamed) -> None:
        """Go on until no row is pending, or a signal comes.

        `on_named` gets each model's statistics as soon as all are known, before the next commit.
        """
        is_named = False
        try:
            while self._has_work() and not interrupts.received:
                if time.monotonic() >= self._next_tending:
                    self._tend()
                self._fill_window()
                self._collect(wait=0.1)
                if fault := self._buffer.provenance.fault:
                    raise RunError(fault)
                if not is_named and all(each.names for each in self._pending.values()):
                    on_named({name: each.names for name, each in self._pending.items()})
                    is_named = True
                self._buffer.commit_if_due()
            if interrupts.received:
                self._progress.say("Stopping. A second Ctrl-C stops at once.")
            self._wind_up()
            if unfit := self._unfit.total():
                self._progress.say(f"{counted(unfit, 'task')} did not fit the jobs' walltime.")
        except RunError:
            with suppress(Exception):  # save what can be saved, but report the first fault
                self._wind_up()
            raise

    def _has_work(self) -> bool:
        is_waiting = any(each.rows for each in self._pending.values())
        return bool(self._pool.running or self._parts) or is_waiting

    def _wind_up(self) -> None:
        """Commit every row that has come back or has a receipt."""
        self._collect(wait=0, stopping=True)
        self._buffer.add_receipts()
        self._buffer.commit()
        self._progress.update(
            self._buffer.counts, self._pool.workers.describe(), self._pool.threads
        )

    def _tend(self) -> None:
        """Tell the workers' source how much is left, and show progress."""
        pending = self._pending.values()
        running = self._pool.running
        tasks = sum(-(-each.calls // self._calls_per_task(each, TASK_SECONDS)) for each in pending)
        finished = sum(int(counts[1:].sum()) for counts in self._buffer.counts.values())
        oldest = f"row {running[0].start} of {running[0].model}" if running else ""
        tasks += len(running) + len(self._parts)
        self._pool.tend(Demand(tasks, finished + self._unfit.total(), oldest))
        counts = self._buffer.counts_with_held()
        self._progress.update(counts, self._pool.workers.describe(), self._pool.threads)
        self._next_tending = time.monotonic() + TEND_SECONDS

    def _fill_window(self) -> None:
        """Submit tasks while there is room, each of the model that has most left."""
        window = self._pool.window
        while self._parts and self._pool.has_room:
            self._pool.submit(self._parts.popleft())
        while self._pool.has_room:
            pending_rows = max(self._pending.values(), key=lambda each: each.share_left)
            if not pending_rows.rows:
                return
            target = max(TASK_SECONDS, self._pool.threads / TASKS_PER_SECOND)
            # Tasks shrink towards the end, so that all workers finish together.
            left = sum(each.calls * (each.seconds_per_call or 0) for each in self._pending.values())
            seconds = min(target, max(left / window, MIN_TASK_SECONDS * target))
            start, stop = pending_rows.take(self._calls_per_task(pending_rows, seconds))
            # A task that turns out slow gives its remaining rows back, for others to share.
            patience = math.inf if self._fixed_calls else 2 * target
            request = SimulateRows(
                pending_rows.spec.sampler.model, start, stop, pending_rows.names, patience
            )
            self._pool.submit(replace(request, probe=pending_rows.needs_probe))
            pending_rows.needs_probe = False

    def _calls_per_task(self, pending_rows: PendingRows, seconds: float) -> int:
        if self._fixed_calls and pending_rows.is_known:
            return self._fixed_calls
        return pending_rows.calls_filling(seconds)

    def _collect(self, wait: float, stopping: bool = False) -> None:
        """Deal with the tasks that have ended. When `stopping`, faults and losses are ignored."""
        lost = []
        for ended in self._pool.ended(wait):
            request, outcome, _ = ended
            if isinstance(outcome, list):
                self._accept(request, outcome)
            elif isinstance(outcome, Unsound):
                self._buffer.withdraw(request.model, str(outcome))
                self._buffer.provenance.fault = (
                    f"{request.model}: {outcome}\nIts rows count towards no factor. "
                    "Mend it, and run the same command again."
                )
            elif ended.is_lost and not stopping:
                lost.append(ended)
            elif not stopping:
                raise ended.fault()
        self._name_statistics(at_once=stopping or bool(lost))
        if lost:
            self._retry(lost)

    def _name_statistics(self, at_once: bool) -> None:
        """Take a model's statistics from its lowest row, whichever worker answers first."""
        for model, (since, batches) in list(self._unnamed.items()):
            batches.sort(key=lambda batch: batch.start)
            running = self._pool.running
            has_lower = any(r.model == model and r.start < batches[0].start for r in running)
            if at_once or not has_lower or time.monotonic() > since + INTRODUCTION_SECONDS:
                stored = self._buffer.writer.models[model].statistics
                self._pending[model].names = stored or batches[0].names
                for batch in self._unnamed.pop(model)[1]:
                    self._buffer.add(batch)

    def _accept(self, request: SimulateRows, batches: list[RowBatch]) -> None:
        """Pass a task's rows on, and give up a model whose early rows have all failed."""
        pending_rows = self._pending[request.model]
        pending_rows.needs_probe |= request.probe and not any(batch.done for batch in batches)
        for batch in batches:
            if batch.caution:
                self._progress.say(f"Caution about {batch.model}: {batch.caution}.")
            pending_rows.note(batch)
            if pending_rows.names or not batch.done:
                self._buffer.add(batch)
            else:
                self._unnamed.setdefault(batch.model, (time.monotonic(), []))[1].append(batch)
        if batches[-1].stop < request.stop:
            pending_rows.give_back([(batches[-1].stop, request.stop)])
        if (
            pending_rows.is_hopeless
            and pending_rows.rows
            and (failure := pending_rows.first_failure)
        ):
            pending_rows.abandon()
            self._progress.say(
                f"Every early row of {request.model} failed, so the rest are not tried:\n"
                f"{failure.traceback or failure.message}"
            )

    def _retry(self, lost: list[Ended[SimulateRows]]) -> None:
        """Keep the rows of lost tasks that have receipts, and hand out the others again."""
        request, cause, _ = lost[0]
        self._pool.note_losses(len(lost), f"row {request.start} of {request.model}: {cause}")
        self._buffer.add_receipts()
        self._buffer.commit()
        for request, _, had_whole_job in reversed(lost):
            pending = self._buffer.writer.stretches(
                request.model, PENDING, request.start, request.stop
            )
            pending_rows = self._pending[request.model]
            pending_rows.needs_probe |= request.probe and not had_whole_job
            if request.probe and had_whole_job:
                self._progress.say(
                    f"A row of {request.model} and its repeat do not fit the walltime, so its use "
                    "of `rng` is not fully tested."
                )
            if had_whole_job is None or request.probe:
                pending_rows.give_back(pending)
            elif pending:
                self._outlasted(request, pending, had_whole_job)

    def _outlasted(
        self, request: SimulateRows, pending: list[tuple[int, int]], had_whole_job: bool
    ) -> None:
        """Split a task that ran until its job's walltime, which Dask would retry for ever."""
        spec, pending_rows = self._specs[request.model], self._pending[request.model]
        if had_whole_job and request.stop - request.start <= spec.unit:
            self._unfit[request.model] += 1
            self._pool.fruitless = 0
            self._progress.say(
                f"Row {request.start} of {request.model} does not fit the walltime: it ran for the "
                "whole of a job. It stays pending. Raise `walltime` in the profile, and run again."
            )
            if (
                self._unfit[request.model] >= UNFIT_CALLS
                and pending_rows.rows
                and not pending_rows.names
            ):
                pending_rows.abandon()
                self._progress.say(f"No row of {request.model} has fitted: the rest are not tried.")
            return
        start = spec.unit_around(pending[0][0])[0]
        step = spec.unit * math.ceil((request.stop - start) / spec.unit / PARTS)
        parts = [(at, min(at + step, request.stop)) for at in range(start, request.stop, step)]
        self._parts.extendleft(
            replace(request, start=first, stop=last)
            for first, last in reversed(parts)
            if any(a < last and first < b for a, b in pending)
        )
