"""Takes adaptive fits through their rounds, by any method. Fits do not wait for each other."""

from collections import Counter, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesweep.adaptive.protocol import Rounds
from bayesweep.execution.executor import Executor
from bayesweep.simulators.requests import Explore, FitRequest, Reply
from bayesweep.simulators.row_batch import PENDING
from bayesweep.store.adaptive import AdaptiveModel
from bayesweep.store.adaptive_state import AdaptiveState, AdaptiveStatus, DamagedState
from bayesweep.wording import counted

if TYPE_CHECKING:
    from bayesweep.execution.pool import Pool

SAVE_SECONDS = 2.0  # of a fit's work, which is the most that a driver's death can lose of it
SAVED_ROWS = 10**5  # a longer fit takes longer to save, and is saved that much more rarely
# A fit's first rounds are one task each, and its last ones many. This only sizes the cluster.
TASKS_PER_FIT = 4


@dataclass
class _OpenFit:
    state: AdaptiveState
    counts: np.ndarray  # its share of the model's counts
    awaited: int = 0  # replies
    unsaved: float = 0.0  # seconds of work


class AdaptiveDriver:
    """Hands out the requests of a run's adaptive fits, and stores what comes back."""

    def __init__(
        self, method: Rounds[Any], executor: Executor, models: Mapping[str, AdaptiveModel]
    ) -> None:
        self._method, self._executor, self._workspace = method, executor, executor.workspace
        self._models = models
        due = [
            (place, name, key)
            for name, model in self._models.items()
            for place, key in enumerate(model.distinct_keys)
            if not model.is_whole(key) or method.is_due(model, key)
        ]
        # Dataset by dataset, so that an unfinished run has whole comparisons.
        self._due = deque((name, key) for _, name, key in sorted(due, key=lambda each: each[0]))
        self._open: dict[tuple[str, str], _OpenFit] = {}
        self._queue: deque[FitRequest] = deque()
        self._replies = 0
        self._unended = Counter(name for name, _ in self._due)  # fits, by model
        self._ended_rows: dict[str, list[int]] = {name: [] for name in self._unended}

    @property
    def tasks(self) -> int:
        """About how many tasks could run at once. It is zero when no fit has work left."""
        return TASKS_PER_FIT * (len(self._due) + len(self._open))

    def run(self, pool: "Pool[FitRequest]", work: str = "") -> None:
        """Go on until every fit has ended, or a signal comes.

        If the `work` has a name, it adds no rows, and its progress is counted in fits.
        """
        self._pool, self._fits, executor = pool, len(self._due) if work else 0, self._executor
        self._counts = {name: model.counts() for name, model in self._models.items()}
        with executor.adding_rows(work):
            try:
                pool.serve(
                    self._requests(), self._accept, self._tend, self._name_of, executor.interrupts
                )
            finally:
                for fit in (each for each in self._open.values() if each.unsaved):
                    self._save(fit)
            self._workspace.packer.pack_all(self._workspace.adaptive)
            self._show_progress()

    def _requests(self) -> Iterator[FitRequest | None]:
        """Yield the open fits' requests, and open another fit only when they have none."""
        while self._due or self._open:
            if self._due and not self._queue:
                self._begin(*self._due.popleft())
            else:
                yield self._queue.popleft() if self._queue else None

    def _begin(self, name: str, key: str) -> None:
        model = self._models[name]
        counts = model.status(key).counts(model.rows)
        try:
            state = model.state(key)
        except DamagedState as damage:
            self._workspace.say(f"{damage.args[0]} is damaged. Its rows will be simulated again.")
            state = _begun_again(model, key)
        state.status.wanted = max(state.status.wanted, model.rows)
        self._open[name, key] = _OpenFit(state, counts)
        self._advance(name, key)

    def _advance(self, name: str, key: str) -> None:
        """Queue this fit's next tasks, once all earlier ones have returned."""
        fit = self._open[name, key]
        requests = self._method.next_tasks(self._models[name], key, fit.state)
        self._save(fit)  # so a round's proposal is stored before its first row
        self._count(name, fit)
        fit.awaited = len(requests)
        self._queue += requests
        if not requests:
            del self._open[name, key]
            self._workspace.packer.add(self._models[name], fit.state.path)
            self._unended[name] -= 1
            self._ended_rows[name].append(len(fit.state))

    def _accept(self, request: FitRequest, reply: Reply) -> None:
        self._workspace.admit_reply(reply)
        fit = self._open[request.model, request.key]
        self._method.accept(self._models[request.model], fit.state, request, reply)
        fit.state.status.seconds += reply.seconds
        fit.state.status.user_seconds += reply.user_seconds
        fit.awaited, self._replies = fit.awaited - 1, self._replies + 1
        fit.unsaved += reply.seconds or SAVE_SECONDS
        self._count(request.model, fit)
        if not fit.awaited:
            self._advance(request.model, request.key)
        elif fit.unsaved >= SAVE_SECONDS * max(len(fit.state) / SAVED_ROWS, 1):
            self._save(fit)

    def _count(self, name: str, fit: _OpenFit) -> None:
        now = fit.state.status.counts(self._models[name].rows)
        self._counts[name] += now - fit.counts
        fit.counts = now

    def _save(self, fit: _OpenFit) -> None:
        self._workspace.lock.check()
        fit.state.save()
        fit.unsaved = 0.0

    def _tend(self) -> None:
        from bayesweep.execution.cluster.workers import Demand

        running = self._pool.running
        tasks = max(len(running) + len(self._queue), self.tasks)
        self._pool.tend(Demand(tasks, self._replies, self._name_of(running[0]) if running else ""))
        self._show_progress()

    def _show_progress(self) -> None:
        """Show the rows so far. An unfinished fit is expected to need what the others did."""
        if self._fits:
            self._executor.show_step(self._pool, self._fits - self._unended.total(), self._fits)
            return
        pool, counts = self._pool, {name: each.copy() for name, each in self._counts.items()}
        for name, rows in self._ended_rows.items():
            done = sum(fit.state.status.done for (own, _), fit in self._open.items() if own == name)
            expected = self._unended[name] * sum(rows) // (len(rows) or 1) - done
            counts[name][PENDING] = max(counts[name][PENDING], expected)
        exploring = {(each.model, each.key) for each in pool.running if isinstance(each, Explore)}
        doing = f"exploring {counted(len(exploring), 'posterior')}, " if exploring else ""
        may_grow = any(getattr(each, "is_automatic", False) for each in self._models.values())
        workers = doing + pool.workers.describe()
        self._executor.progress.update(counts, workers, pool.threads, may_grow)

    def _name_of(self, request: FitRequest) -> str:
        return self._models[request.model].name_of(request.key)


def _begun_again(model: AdaptiveModel, key: str) -> AdaptiveState:
    """Return an empty fit in place of a damaged one. What the checks found may have survived."""
    old = model.status(key)
    state = model.empty_state(key)
    state.status = AdaptiveStatus(
        is_exact=old.is_exact, least_copies=old.least_copies, checked_code=old.checked_code
    )
    return state
