"""One driver's time with a run folder: its lock, its workers, and the adoption of the study.

Nothing in the folder changes before `Session.reconcile`. So an InputError, which is exit status 2,
always leaves the folder as it was. Bad input that shows only later is raised as a RunError.
"""

import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from bayesweep.data.observed import Observed, check_named_statistics
from bayesweep.errors import InputError, RunError
from bayesweep.execution.executor import Executor
from bayesweep.execution.interrupts import Interrupts
from bayesweep.execution.progress import Progress
from bayesweep.plan.adaptive_models import joint_models, trialwise_models
from bayesweep.plan.diff import Diff
from bayesweep.plan.run_inputs import check_tables, stage_inputs
from bayesweep.plan.space import check_space
from bayesweep.store.chunks import DamagedChunk
from bayesweep.store.files import explaining_storage_faults
from bayesweep.store.lock import Lock
from bayesweep.waiting import waiting
from bayesweep.workflow.prepare import PreparedRun

if TYPE_CHECKING:  # a refusal does not wait for Zarr's imports
    from bayesweep.store.workspace import Workspace


class Session:
    """A prepared run whose folder is locked, with its workers and what it has observed."""

    def __init__(
        self, run: PreparedRun, workspace: "Workspace", progress: Progress, interrupts: Interrupts
    ) -> None:
        self.run, self.plan, self.options, self.folder = run, run.plan, run.options, run.folder
        self.workspace, self.say = workspace, progress.say
        self.executor = Executor(run.plan, workspace, run.source, progress, interrupts)
        self.draws = run.draws  # `--until` raises them
        self.observed: Sequence[Observed] = run.plan.observed  # raw data is summarised later
        self._is_new, self._has_changed = run.folder.manifest is None, False
        self._found = set(run.folder.path.iterdir())

    @cached_property
    def staged(self) -> Path:
        """A passing copy of the study's inputs, from which workers can run it at any time."""
        return stage_inputs(self.folder, self.plan)

    @waiting("Comparing the study with the run folder")
    def diff(self) -> Diff:
        """Return each model's fate. Raise InputError if the study cannot go on in this folder."""
        # These options are about the edits made before the run, and not those made during it.
        accepts = self.options.accept_code_change and not self.workspace.has_adopted
        redo = self.options.redo and not self._has_changed
        diff = Diff.between(self.folder, self.plan, self.draws, accepts, redo)
        diff.check(redo)
        check_tables(self.folder, self.plan)
        return diff

    def check_statistics(self, given: Mapping[str, Sequence[str]]) -> None:
        """Check the study's names and its need for disk against the simulators' statistics."""
        given = {**given, **{name: each.statistics for name, each in self.plan.imported.items()}}
        if all(map(given.get, self.plan.models)):
            names = list(dict.fromkeys(name for each in given.values() for name in each))
            try:
                with self.plan.study.origin.locating():
                    check_named_statistics(self.plan.spec, self.observed, names)
            except InputError as error:
                if self._holds_nothing:
                    raise
                raise (RunError if self._has_changed else InputError)(
                    f"{error}\nThe simulations are kept. If the name is a slip, mend it and run "
                    "again. If the statistic is new, the stored rows lack it: pass --redo, or use "
                    "another --out."
                ) from None
        with suppress(DamagedChunk):  # adopting repairs it, and the first rows check again
            check_space(self.folder, self.plan, self.draws, self.workspace.writer, given)

    def check_adoptable(self, diff: Diff) -> None:
        """Raise InputError at the faults that show beside the stored rows."""
        self.check_statistics(self._kept_statistics(diff))
        joint_models(self.folder, self.plan, self.observed, self._kept_statistics(diff))

    @waiting("Verifying the run folder")
    def reconcile(self, diff: Diff, before_change: Callable[[], None] = lambda: None) -> None:
        """Bring the folder into line with the study. This is the first change to it."""
        from bayesweep.plan.reconcile import reconcile, set_aside_outdated

        workspace, options, is_first = self.workspace, self.options, not self._has_changed
        workspace.lock.check()
        if is_first:
            self.run.check_files()
        before_change()
        self._has_changed = True
        if diff.outdated:
            set_aside_outdated(workspace, diff)
            diff = self.diff()
        joint = joint_models(self.folder, self.plan, self.observed, self._kept_statistics(diff))
        adaptive = {**trialwise_models(self.plan, diff), **joint}
        reconcile(workspace, self.plan, diff, self.observed, adaptive)
        if is_first and options.retry_failed:
            workspace.reopen_failed()
        own = [name for name in self.plan.models if self.plan.spec.models[name].draws]
        if options.draws and own and not options.until:
            self.say(f"--draws leaves alone the models with their own: {', '.join(own)}.")

    def _kept_statistics(self, diff: Diff) -> dict[str, Sequence[str]]:
        """Return the statistics of the models that keep their rows from the prior."""
        stored = self.workspace.statistics
        return {name: stored[name] for name, each in diff.prior_rows.items() if each.keeps_rows}

    @property
    def _holds_nothing(self) -> bool:
        """Whether this driver made the folder, and no row has yet been kept in it."""
        return self._is_new and not self.workspace.has_rows

    @contextmanager
    def ending(self) -> Iterator[None]:
        """Remove the staged inputs at the end, and keep exit status 2 for an unchanged folder."""
        try:
            yield
        except InputError as error:
            if self._holds_nothing:
                self._remove(set(self.folder.path.iterdir()) - self._found)
            elif self._has_changed:
                raise RunError(str(error)) from None
            raise
        finally:
            self._remove([self.folder.staged])

    def _remove(self, paths: Iterable[Path]) -> None:
        """Delete some of the folder's entries, unless another driver has taken it over."""
        with suppress(RunError):
            self.workspace.lock.check()
            for path in paths:
                if path.is_dir():
                    shutil.rmtree(path, ignore_errors=True)
                elif path.exists():
                    path.unlink()


@contextmanager
def open_session(run: PreparedRun) -> Iterator[Session]:
    """Lock the run's folder. If it is new and the input proves bad, no folder is left behind."""
    from bayesweep.store.workspace import Workspace

    folder = run.folder
    made = [each for each in (folder.path, *folder.path.parents) if not each.exists()]
    progress = Progress(folder.logs / "driver.log")
    try:
        with (
            Interrupts() as interrupts,
            explaining_storage_faults(folder.given),
            Lock(folder.lock) as lock,
        ):
            lock.owner.progress = progress.figures
            run.source.clear_queue(progress.say)
            session = Session(run, Workspace(folder, lock, progress.say), progress, interrupts)
            with session.ending():
                yield session
    except InputError:
        with suppress(OSError):  # another driver holds the lock, or has begun beside this run
            if list(folder.path.iterdir()) == [folder.lock]:
                for each in (folder.lock, *made):
                    each.rmdir()
        raise
