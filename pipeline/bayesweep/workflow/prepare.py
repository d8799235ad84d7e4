"""All that can be settled about a run before its folder is locked or anything is simulated."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayesweep.errors import InputError
from bayesweep.plan.diff import Diff, Fate
from bayesweep.plan.run_inputs import earlier_designs
from bayesweep.plan.space import check_space
from bayesweep.plan.study import Plan
from bayesweep.plan.until import Until
from bayesweep.simulators.code.portable import UserCode
from bayesweep.store.folder import RunFolder
from bayesweep.study.definition import Definition
from bayesweep.study.problems import Problem, finite, whole
from bayesweep.waiting import waiting

if TYPE_CHECKING:
    from bayesweep.execution.cluster.choice import WorkerSource


@dataclass(frozen=True)
class Options:
    """How a study is run, as opposed to what it simulates. See `bayesweep run --help`."""

    draws: int | None = None
    workers: int | None = None
    cluster: str | PathLike[str] | None = None
    client: Any = None
    batch: int | None = None
    until: float | None = None
    retry_failed: bool = False
    redo: bool = False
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


@dataclass(frozen=True)
class PreparedRun:
    """A study's plan, with the folder that it runs in and the source of its workers."""

    plan: Plan
    options: Options
    folder: RunFolder
    source: "WorkerSource"
    until: Until | None
    draws: dict[str, int]  # of each simulator, to begin with
    file_versions: dict[Path, tuple[int, int] | None]  # of the inputs that are still to be copied

    def check_files(self) -> None:
        """Raise InputError if an input has changed since it was hashed, as in a long queue."""
        for path, version in self.file_versions.items():
            if _version_of(path) != version:
                raise InputError(f"{path} changed while the run was starting. Run it again.")


def prepare(study: Definition, out: str | PathLike[str] | None, options: Options) -> PreparedRun:
    """Read the study, its code and its data. Raise InputError at a fault, and write nothing."""
    if UserCode.importing:
        raise InputError(
            "this file starts a run when it is imported, and the run imports it for its "
            'simulators. Put bayesweep.run(...) under `if __name__ == "__main__":`.'
        )
    folder = RunFolder(out or study.run_folder or Path("runs", study.name))
    until = Until(options.until, options.draws) if options.until else None
    with waiting("Reading the study, its code and its data"):
        plan = _plan(study if until else study.with_draws(options.draws), folder, options)
    if until and (len(study.spec.models) < 2 or not (plan.observed or study.spec.data)):
        raise InputError("--until needs Bayes factors, so two models and observed values")
    for name in plan.imported if until else ():
        raise InputError(f"--until needs a simulator for more draws, and {name} is imported")
    folder.check_usable()
    draws = until.first_draws(plan, folder) if until else plan.draws
    if folder.manifest is None:
        check_space(folder, plan, draws, None, {})
    # Only now, since a refusal should not wait for Dask.
    from bayesweep.execution.cluster.choice import WorkerSource

    source = WorkerSource(folder.path, options.client, options.workers, options.cluster)
    files = [each for each in plan.inputs.copies.values() if isinstance(each, Path)]
    versions = {path: _version_of(path) for path in files}
    return PreparedRun(plan, options, folder, source, until, draws, versions)


def _version_of(path: Path) -> tuple[int, int] | None:
    """Return a file's time of change and its size, or None if it is gone."""
    return (path.stat().st_mtime_ns, path.stat().st_size) if path.is_file() else None


def _plan(study: Definition, folder: RunFolder, options: Options) -> Plan:
    """Return the study's plan, with the designs on which the folder's models keep rows."""
    plan = Plan(study, earlier_designs(folder))
    if not (options.redo and folder.manifest and plan.has_designs):
        return plan
    # A model that starts afresh has no use for the designs of people who have left.
    diff = Diff.between(folder, plan, plan.draws, options.accept_code_change, redo=True)
    redone = [name for name, each in diff.prior_rows.items() if each.fate is Fate.OUTDATED]
    return Plan(study, earlier_designs(folder, without=redone))
