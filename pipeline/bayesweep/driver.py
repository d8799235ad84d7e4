"""A run from start to finish: adopt the study, simulate what is missing, reduce and report."""

import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayesweep.errors import InputError
from bayesweep.results import Run
from bayesweep.store.chunks import DamagedChunk
from bayesweep.store.files import explaining_storage_faults
from bayesweep.store.folder import RunFolder
from bayesweep.store.layout import PENDING
from bayesweep.store.lock import Lock
from bayesweep.store.manifest import remove_results
from bayesweep.store.space import check_space
from bayesweep.study.code import Code
from bayesweep.study.definition import Study
from bayesweep.study.limits import MAX_ROWS
from bayesweep.study.observed import check_named_statistics
from bayesweep.study.plan import Plan
from bayesweep.study.problems import Problem, finite, whole
from bayesweep.sweep.briefing import job_of
from bayesweep.sweep.interrupts import Interrupts
from bayesweep.sweep.progress import Progress
from bayesweep.sweep.raw_data import observed_of

if TYPE_CHECKING:
    from bayesweep.cluster.workers import Workers
    from bayesweep.evidence.basis import Basis
    from bayesweep.evidence.findings import Findings

DEFAULT_GROWTH = 100  # `until` without a cap stops at this many times the study's draws
# A misnamed statistic shows only in the first datasets. This early, a new run is simply undone.
UNDO_SECONDS = 30
MOST_CAUTIONS = 5  # said before simulating; the table of factors has them all


def run(
    study: Study | str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    draws: int | None = None,
    workers: int | None = None,
    cluster: str | PathLike[str] | None = None,
    client: Any = None,
    batch: int | None = None,
    until: float | None = None,
    retry_failed: bool = False,
    accept_code_change: bool = False,
    report: bool = True,
) -> Run:
    """Simulate what is missing, then write the evidence and the report.

    The options are those of `bayesweep run`; `client` is a Dask client of your own. Failed rows
    raise nothing: they are reported, and `Run.status` lists them.
    """
    options = Options(
        draws, workers, cluster, client, batch, until, retry_failed, accept_code_change, report
    )
    return Driver(study if isinstance(study, Study) else Study.load(study), out, options).run()


@dataclass(frozen=True)
class Options:
    draws: int | None = None
    workers: int | None = None
    cluster: str | PathLike[str] | None = None
    client: Any = None
    batch: int | None = None
    until: float | None = None
    retry_failed: bool = False
    accept_code_change: bool = False
    report: bool = True

    def __post_init__(self) -> None:
        for name in ("draws", "workers", "batch"):
            if (value := getattr(self, name)) is not None:
                if whole(value, name) < 1:
                    raise Problem(f"must be at least 1, not {value}", name)
                object.__setattr__(self, name, int(value))
        if self.until is not None and finite(self.until, "until") <= 1:
            raise Problem(f"must be a ratio above 1, such as 1.2, not {self.until}", "until")
        if self.client is not None and (self.workers or self.cluster):
            raise Problem("brings its own workers: leave out `workers` and `cluster`", "client")


class Driver:
    def __init__(self, study: Study, out: str | PathLike[str] | None, options: Options) -> None:
        """Checks all that can be checked without writing or simulating."""
        if Code.importing:
            raise InputError(
                "this file starts a run when it is imported, and the run imports it for its "
                'simulators. Put bayesweep.run(...) under `if __name__ == "__main__":`.'
            )
        self.options = options
        self.plan = Plan(study if options.until else study._with_draws(options.draws))
        self.observed = self.plan.observed  # `data` is summarised by `run`, as that simulates
        if options.until and (len(self.plan.models) < 2 or not (self.observed or self.plan.data)):
            raise InputError("--until needs Bayes factors, so two models and observed values")
        self.folder = RunFolder(out or study._run_folder or Path("runs", study._name))
        self.folder.check_usable()
        self._is_new = self.folder.record is None
        self._draws = self._first_draws()
        if self._is_new:
            check_space(self.folder, self.plan, self._draws, None)
        from bayesweep.cluster.choice import Source  # a refusal should not wait for Dask

        self.source = Source(self.folder.path, options.client, options.workers, options.cluster)
        self.progress = Progress(self.folder.logs / "driver.log")
        self._interrupts = Interrupts()
        self._workers: Workers | None = None
        self._names_checked = False
        self._began = time.monotonic()

    def run(self) -> Run:
        self.source.check()
        self.observed, self._began = observed_of(self.plan), time.monotonic()
        with self._interrupts, self.prepared():
            for caution in [c for each in self.observed for c in each.cautions][:MOST_CAUTIONS]:
                self.progress.say(f"Caution: {caution}.")
            with ExitStack() as self._cluster_stack:
                basis = self._simulate_and_reduce()
                from bayesweep.evidence.findings import find

                findings = find(basis)
                findings.checks.finish(thorough=self.options.report)
            return self._publish(findings)

    @contextmanager
    def prepared(self) -> Iterator[None]:
        """Hold the folder, with the study adopted."""
        from bayesweep.store.workspace import Workspace

        path = self.folder.path
        made = [each for each in (path, *path.parents) if not each.exists()]
        try:
            with explaining_storage_faults(self.folder.given), Lock(self.folder.lock) as lock:
                lock.owner.progress = self.progress.figures
                self.source.clear_queue(self.progress.say)
                self._workspace = Workspace(self.folder, lock, self.progress.say)
                self._adopt()
                yield
        except _Undo as undo:
            for each in path.iterdir():
                shutil.rmtree(each) if each.is_dir() else each.unlink()
            with suppress(OSError):
                for each in made:
                    each.rmdir()
            raise InputError(str(undo)) from None

    def _adopt(self) -> None:
        workspace, options = self._workspace, self.options
        if workspace.writer and self.plan.models.keys() <= workspace.writer.models.keys():
            self._check_names(before_writing=True)
        with suppress(DamagedChunk):  # adopting repairs it, and the first results check again
            check_space(self.folder, self.plan, self._draws, workspace.writer)
        workspace.adopt(self.plan, self.observed, self._draws, options.accept_code_change)
        if options.retry_failed:
            for model in self.plan.models:
                workspace.store.reopen_failed(model)
        own = [name for name, spec in self.plan.spec.models.items() if spec.draws]
        if options.draws and own and not options.until:
            self.progress.say(f"--draws leaves alone the models with their own: {', '.join(own)}.")

    def _simulate_and_reduce(self) -> "Basis":
        while True:
            self._sweep()
            if self._workspace.repair(thorough=True):
                self._sweep()
                self._workspace.repair(thorough=True)
            self._check_names(before_writing=True)
            basis = self._reduce()
            if not self.options.until or self._pending_calls():
                return basis
            from bayesweep.evidence.findings import is_settled  # simulating does not wait for SciPy

            if is_settled(basis, self.options.until):
                self.progress.say(
                    f"Each statistic's factors are within {self.options.until:g}, decisive, "
                    "or beyond the help of more draws."
                )
                return basis
            more = {name: min(2 * draws, self._cap(name)) for name, draws in self._draws.items()}
            if all(more[name] <= self._workspace.records[name].draws for name in more):
                has_room = any(more[name] < self._limit(name) for name in more)
                self.progress.say(
                    f"Some factors are not yet within {self.options.until:g}, and the cap on draws "
                    "is reached."
                    + (" Raise it with --draws." if has_room else " No run holds more.")
                )
                return basis
            self._draws = more
            self.progress.say(
                f"Some factors are still too wide: going on to {max(more.values()):,} draws."
            )
            check_space(self.folder, self.plan, more, self._workspace.store)
            self._workspace.adopt(self.plan, self.observed, more)

    def _cap(self, name: str) -> int:
        cap = self.options.draws or DEFAULT_GROWTH * self.plan.models[name].draws
        return min(cap, self._limit(name))

    def _limit(self, name: str) -> int:
        return MAX_ROWS // len(self.plan.models[name].points)

    def _first_draws(self) -> dict[str, int]:
        """With `until`, draws double from the study's, and a resumed run keeps to that ladder."""
        draws = {name: model.draws for name, model in self.plan.models.items()}
        if not self.options.until:
            return draws
        stored = self.folder.record["models"] if self.folder.record else {}
        for name in draws.keys() & stored.keys():
            last = stored[name]["segments"][-1]
            while draws[name] < last["first_draw"] + last["draws"]:
                draws[name] *= 2
        return {name: min(each, self._cap(name)) for name, each in draws.items()}

    def _pending_calls(self) -> int:
        store = self._workspace.store
        return sum(
            -(-int(store.counts(name)[PENDING]) // (model.simulator.block or 1))
            for name, model in self.plan.models.items()
        )

    def _sweep(self) -> None:
        if not (calls := self._pending_calls()):
            return
        from bayesweep.sweep.dispatch import Dispatcher

        workspace = self._workspace
        remove_results(self.folder)
        jobs = {
            name: job_of(
                self.plan, name, record, workspace.store.models[name].labels, self.folder.path
            )
            for name, record in workspace.records.items()
        }
        workers, batch = self._started_workers(calls), self.options.batch
        # Rows that are tried again may well all fail again, which is no sign of broken code.
        recoded = () if self.options.retry_failed else workspace.recoded
        dispatcher = Dispatcher(jobs, workspace.ledger(), workers, self.progress, batch, recoded)
        with self.progress.showing():
            dispatcher.run(self.folder.receipts, self._interrupts, self._check_first_results)

    def _started_workers(self, tasks: int) -> "Workers":
        if self._workers is None:
            workers = self.source.workers(tasks, self.progress.say)
            with self._interrupts.deferred():
                self._workers = self._cluster_stack.enter_context(workers)
        return self._workers

    def _check_first_results(self) -> None:
        store = self._workspace.store
        if not self._names_checked and all(each.statistics for each in store.models.values()):
            self._names_checked = True
            self._check_names(before_writing=False)
            check_space(self.folder, self.plan, self._draws, store)

    def _check_names(self, before_writing: bool) -> None:
        store = self._workspace.store
        if not all(model.statistics for model in store.models.values()):
            return
        try:
            with self.plan.study._origin.locating():
                check_named_statistics(self.plan.spec, self.observed, store.layout.statistics)
        except InputError as error:
            if self._is_new and time.monotonic() - self._began < UNDO_SECONDS:
                raise _Undo(str(error)) from None
            advice = (
                "The simulations are kept. If the name is a slip, mend it and run again. If the "
                "statistic is new, the stored rows lack it: start a new run with another --out."
            )
            if before_writing:
                raise InputError(f"{error}\n{advice}") from None
            self.progress.say(f"{error}\nThe run goes on, but will give no factors. {advice}")

    def _reduce(self) -> "Basis":
        from bayesweep.evidence.basis import Basis

        scheduler = self.options.client
        if self.source.scripts:  # a login node is no place for it
            scheduler = self._started_workers(1).scheduler(self.progress.figures)
        return Basis.of(self._workspace.store, Run(self.folder.given)._question(), scheduler)

    def _publish(self, findings: "Findings") -> Run:
        from bayesweep.comparing import Evidence
        from bayesweep.evidence.dataset import evidence_arrays
        from bayesweep.store.outputs import write_results

        self._workspace.lock.check()
        if not self.folder.bayes_factors.exists():  # any report is of the run when unfinished
            remove_results(self.folder)
        evidence = Evidence(findings)
        tables = {"bayes_factors": evidence.bayes_factors}
        write_results(self.folder, tables, *evidence_arrays(findings))
        finished = Run(self.folder.given)
        finished._evidence = evidence
        status = finished.status()
        if status["failed"] or status["pending"]:
            self.progress.say(f"Rows failed: {status['failed']:,}. Pending: {status['pending']:,}.")
        if self.options.report:
            from bayesweep.reporting import write_report

            write_report(finished, [panel.code for panel in self.plan.panels])
        return finished


class _Undo(Exception):
    pass
