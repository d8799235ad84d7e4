"""The workers of a run, started when they are first needed, and the work that they are given."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from bayesweep.execution.interrupts import Interrupts
from bayesweep.execution.progress import Progress
from bayesweep.plan.study import Plan
from bayesweep.plan.worker_specs import prior_spec
from bayesweep.simulators.requests import FitRequest, Reply
from bayesweep.simulators.row_batch import PENDING
from bayesweep.simulators.worker_spec import WorkerSpec
from bayesweep.store.manifest import remove_results
from bayesweep.waiting import at_step, waiting

if TYPE_CHECKING:  # a run with nothing to simulate does not wait for Dask's imports
    from bayesweep.execution.cluster.choice import WorkerSource
    from bayesweep.execution.cluster.workers import Workers
    from bayesweep.execution.dispatch import OnNamed
    from bayesweep.execution.pool import Pool
    from bayesweep.store.workspace import Workspace


class Executor(ExitStack):
    """Runs work on a run's workers. Leaving it as a context ends them."""

    def __init__(
        self,
        plan: Plan,
        workspace: "Workspace",
        source: "WorkerSource",
        progress: Progress,
        interrupts: Interrupts,
    ) -> None:
        super().__init__()
        self.workspace, self.progress, self.interrupts = workspace, progress, interrupts
        self._plan, self._source = plan, source
        self._workers: Workers | None = None

    @property
    def pending_calls(self) -> int:
        """How many calls of their simulators the pending rows from the prior need."""
        return sum(
            -(-int(self.workspace.store.counts(name)[PENDING]) // (model.simulator.block or 1))
            for name, model in self._plan.models.items()
        )

    def simulate(self, calls_per_task: int | None, on_named: "OnNamed") -> None:
        """Import or simulate all pending rows, and once more any whose chunks prove damaged."""
        for _ in range(2):
            if any(self.workspace.store.counts(name)[PENDING] for name in self._plan.imported):
                self._import()
            if calls := self.pending_calls:
                self._dispatch(calls, calls_per_task, on_named)
            if not self.workspace.repair(thorough=True):
                return

    def pool(self, specs: Mapping[str, WorkerSpec], tasks: int) -> "Pool[Any]":
        """Return a pool for these models. If no worker has started, `tasks` says how many do."""
        from bayesweep.execution.pool import Pool

        return Pool(self._started(tasks), specs, self.workspace.folder)

    def replies(
        self,
        pool: "Pool[FitRequest]",
        later_tasks: int,
        requests: Sequence[FitRequest],
        work: str = "the checks of the models",
    ) -> list[Reply]:
        """Return the replies to some `work`, in order. Workers are kept for `later_tasks` too."""
        from bayesweep.execution.cluster.workers import Demand

        found: dict[int, Reply] = {}

        def accept(request: FitRequest, reply: Reply) -> None:
            found[id(request)] = reply

        def tend() -> None:
            tasks = max(len(requests) - len(found), later_tasks)
            pool.tend(Demand(tasks, len(found), work))
            self.show_step(pool, len(found), len(requests))

        with self.interrupts.deferred():
            pool.serve(iter(requests), accept, tend, lambda _: f"a part of {work}", self.interrupts)
        return [found[id(each)] for each in requests]

    def show_step(self, pool: "Pool[Any]", done: int, total: int) -> None:
        """Show how far some work has got that adds no rows."""
        self.progress.figures.update(workers=(workers := pool.workers.describe()))
        at_step(f"{done:,} of {total:,}, {workers}")

    def call(self, function: Callable[[], Any], name: str, later_tasks: int) -> Any:
        """Call a function on one worker. Those for `later_tasks` join the queue with it."""
        from bayesweep.execution.cluster.workers import Demand

        demand = Demand(later_tasks, 0, name)
        return self._started(demand.tasks).call(function, demand, self.progress.figures)

    def batch_scheduler(self) -> Any:
        """Return the workers' scheduler if they are batch jobs, which then reduce the rows too."""
        return self._started(1).scheduler(self.progress.figures) if self._source.scripts else None

    def prior_specs(self) -> dict[str, WorkerSpec]:
        """Return the spec of each simulator that has rows from the prior in the adopted study."""
        space, folder = self.workspace, self.workspace.folder.path
        return {
            name: prior_spec(self._plan, name, record, space.store.models[name].labels, folder)
            for name, record in space.records.items()
            if name in self._plan.models
        }

    @contextmanager
    def adding_rows(self, work: str = "") -> Iterator[None]:
        """Remove the results that new rows outdate, show progress, and hold back a first signal."""
        remove_results(self.workspace.folder)
        with waiting(work) if work else self.progress.showing(), self.interrupts.deferred():
            yield

    def _import(self) -> None:
        """Import in the driver, which alone writes the store: a worker could only pass rows on."""
        from bayesweep.execution.importing import imported_batches

        space, models = self.workspace, self._plan.imported
        with self.adding_rows():
            space.store.name_statistics({name: each.statistics for name, each in models.items()})
            buffer = space.commit_buffer()
            for batch in imported_batches(models, space.folder.path, space.store):
                buffer.add(batch)
                buffer.commit_if_due()
                self.progress.update(buffer.counts_with_held(), "importing", 0)
                if self.interrupts.received:
                    break
            buffer.commit()

    def _dispatch(self, calls: int, calls_per_task: int | None, on_named: "OnNamed") -> None:
        """Simulate the pending rows from the prior on the workers."""
        from bayesweep.execution.dispatch import Dispatcher

        space, specs = self.workspace, self.prior_specs()
        with self.pool(specs, calls) as pool, self.adding_rows():
            buffer, recoded = space.commit_buffer(), space.recoded
            dispatcher = Dispatcher(specs, buffer, pool, self.progress, calls_per_task, recoded)
            dispatcher.run(self.interrupts, on_named)

    def _started(self, tasks: int) -> "Workers":
        """Return the workers, first starting as many as `tasks` can use if there are none."""
        if self._workers is None:
            joint_rows = self._plan.joint_rows
            tasks += sum(joint_rows.values())  # their rounds will use the same workers
            workers = self._source.workers(tasks, bool(joint_rows), self.progress.say)
            with self.interrupts.deferred():
                self._workers = self.enter_context(workers)
        return self._workers
