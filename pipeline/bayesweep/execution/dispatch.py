"""Keeps a bounded window of tasks in flight, and passes their results to the ledger."""

import math
import time
from collections import Counter, deque
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace

from bayesweep.errors import RunError
from bayesweep.execution.backlog import Backlog
from bayesweep.execution.cluster.workers import Demand
from bayesweep.execution.interrupts import Interrupts
from bayesweep.execution.pool import TEND_SECONDS, Ended, Pool
from bayesweep.execution.progress import Progress
from bayesweep.simulators.job import ModelJob
from bayesweep.simulators.outcome import Request
from bayesweep.simulators.piece import PENDING, Piece
from bayesweep.simulators.sandbox.probe import Unsound
from bayesweep.store.ledger import INTRODUCTION_SECONDS, Ledger
from bayesweep.wording import counted

TASK_SECONDS = 1.0  # Dask's milliseconds a task are then negligible
MIN_TASK_SECONDS = 0.03  # any shorter, and Dask's own cost outweighs an even finish
TASKS_PER_SECOND = 40  # with more workers than this, tasks grow so that the driver keeps up
PARTS = 256  # of a task that outlasted its job, to find the dataset that is to blame
UNFIT_CALLS = 3  # then a model that has never given a dataset is given up


class Dispatcher:
    def __init__(
        self,
        jobs: Mapping[str, ModelJob],
        ledger: Ledger,
        pool: Pool[Request],
        progress: Progress,
        batch: int | None,
        recoded: Collection[str],
    ) -> None:
        self._jobs, self._ledger, self._pool, self._progress = jobs, ledger, pool, progress
        self._batch = batch
        store = ledger.writer
        self._backlogs = {
            name: Backlog(
                job, store.stretches(name, PENDING), store.models[name].statistics, name in recoded
            )
            for name, job in jobs.items()
        }
        self._next_tending = self._began = 0.0
        self._parts: deque[Request] = deque()
        # By model, since when its first pieces have waited for those of lower rows.
        self._unnamed: dict[str, tuple[float, list[Piece]]] = {}
        self._unfit: Counter[str] = Counter()

    def run(self, interrupts: Interrupts, on_tending: Callable[[], None]) -> None:
        try:
            with interrupts.deferred():
                while self._has_work() and not interrupts.received:
                    if time.monotonic() >= self._next_tending:
                        self._tend()
                        on_tending()
                    self._fill_window()
                    self._collect(wait=0.1)
                    if fault := self._ledger.provenance.fault:
                        raise RunError(fault)
                    self._ledger.commit_if_due()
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
        is_waiting = any(each.rows for each in self._backlogs.values())
        return bool(self._pool.running or self._parts) or is_waiting

    def _wind_up(self) -> None:
        self._collect(wait=0, stopping=True)
        self._ledger.add_receipts()
        self._ledger.commit()
        self._progress.update(
            self._ledger.counts, self._pool.workers.describe(), self._pool.threads
        )

    def _tend(self) -> None:
        backlogs = self._backlogs.values()
        running = self._pool.running
        tasks = sum(-(-each.calls // self._calls_per_task(each, TASK_SECONDS)) for each in backlogs)
        finished = sum(int(counts[1:].sum()) for counts in self._ledger.counts.values())
        oldest = f"row {running[0].start} of {running[0].model}" if running else ""
        tasks += len(running) + len(self._parts)
        self._pool.tend(Demand(tasks, finished + self._unfit.total(), oldest))
        counts = self._ledger.counts_with_held()
        self._progress.update(counts, self._pool.workers.describe(), self._pool.threads)
        self._next_tending = time.monotonic() + TEND_SECONDS

    def _fill_window(self) -> None:
        window = self._pool.window
        while self._parts and self._pool.has_room:
            self._pool.submit(self._parts.popleft())
        while self._pool.has_room:
            backlog = max(self._backlogs.values(), key=lambda each: each.share_left)
            if not backlog.rows:
                return
            target = max(TASK_SECONDS, self._pool.threads / TASKS_PER_SECOND)
            # Tasks shrink towards the end, so that all workers finish together.
            left = sum(
                each.calls * (each.seconds_per_call or 0) for each in self._backlogs.values()
            )
            seconds = min(target, max(left / window, MIN_TASK_SECONDS * target))
            start, stop = backlog.take(self._calls_per_task(backlog, seconds))
            # A task that turns out slow gives its remaining rows back, for others to share.
            patience = math.inf if self._batch else 2 * target
            request = Request(backlog.job.sampler.model, start, stop, backlog.names, patience)
            self._began = self._began or request.began  # not before jobs have left the queue
            self._pool.submit(replace(request, began=self._began, probe=backlog.needs_probe))
            backlog.needs_probe = False

    def _calls_per_task(self, backlog: Backlog, seconds: float) -> int:
        return self._batch if self._batch and backlog.is_known else backlog.calls_filling(seconds)

    def _collect(self, wait: float, stopping: bool = False) -> None:
        lost = []
        for ended in self._pool.ended(wait):
            request, outcome, _ = ended
            if isinstance(outcome, list) and outcome:
                self._accept(request, outcome)
            elif isinstance(outcome, Unsound):
                self._ledger.withdraw(request.model, str(outcome))
                self._ledger.provenance.fault = (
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
        """A model's lowest row decides its statistics, whichever worker answers first."""
        for model, (since, pieces) in list(self._unnamed.items()):
            pieces.sort(key=lambda piece: piece.start)
            running = self._pool.running
            has_lower = any(r.model == model and r.start < pieces[0].start for r in running)
            if at_once or not has_lower or time.monotonic() > since + INTRODUCTION_SECONDS:
                stored = self._ledger.writer.models[model].statistics
                self._backlogs[model].names = stored or pieces[0].names
                for piece in self._unnamed.pop(model)[1]:
                    self._ledger.add(piece)

    def _accept(self, request: Request, pieces: list[Piece]) -> None:
        backlog = self._backlogs[request.model]
        backlog.needs_probe |= request.probe and not any(piece.done for piece in pieces)
        for piece in pieces:
            if piece.caution:
                self._progress.say(f"Caution about {piece.model}: {piece.caution}.")
            backlog.note(piece)
            if backlog.names or not piece.done:
                self._ledger.add(piece)
            else:
                self._unnamed.setdefault(piece.model, (time.monotonic(), []))[1].append(piece)
        if pieces[-1].stop < request.stop:
            backlog.give_back([(pieces[-1].stop, request.stop)])
        if backlog.is_hopeless and backlog.rows and (failure := backlog.first_failure):
            backlog.abandon()
            self._progress.say(
                f"Every early row of {request.model} failed, so the rest are not tried:\n"
                f"{failure.traceback or failure.message}"
            )

    def _retry(self, lost: list[Ended[Request]]) -> None:
        request, cause, _ = lost[0]
        self._pool.note_losses(len(lost), f"row {request.start} of {request.model}: {cause}")
        self._ledger.add_receipts()
        self._ledger.commit()
        for request, _, had_whole_job in reversed(lost):
            pending = self._ledger.writer.stretches(
                request.model, PENDING, request.start, request.stop
            )
            backlog = self._backlogs[request.model]
            backlog.needs_probe |= request.probe and not had_whole_job
            if request.probe and had_whole_job:
                self._progress.say(
                    f"A row of {request.model} and its repeat do not fit the walltime, so its use "
                    "of `rng` is not fully tested."
                )
            if had_whole_job is None or request.probe:
                backlog.give_back(pending)
            elif pending:
                self._outlasted(request, pending, had_whole_job)

    def _outlasted(
        self, request: Request, pending: list[tuple[int, int]], had_whole_job: bool
    ) -> None:
        """The task ran until its job's walltime. Dask would try it for ever, in job after job."""
        job, backlog = self._jobs[request.model], self._backlogs[request.model]
        if had_whole_job and request.stop - request.start <= job.unit:
            self._unfit[request.model] += 1
            self._pool.fruitless = 0
            self._progress.say(
                f"Row {request.start} of {request.model} does not fit the walltime: it ran for the "
                "whole of a job. It stays pending. Raise `walltime` in the profile, and run again."
            )
            if self._unfit[request.model] >= UNFIT_CALLS and backlog.rows and not backlog.names:
                backlog.abandon()
                self._progress.say(f"No row of {request.model} has fitted: the rest are not tried.")
            return
        start = job.unit_around(pending[0][0])[0]
        step = job.unit * math.ceil((request.stop - start) / job.unit / PARTS)
        parts = [(at, min(at + step, request.stop)) for at in range(start, request.stop, step)]
        self._parts.extendleft(
            replace(request, start=first, stop=last)
            for first, last in reversed(parts)
            if any(a < last and first < b for a, b in pending)
        )
