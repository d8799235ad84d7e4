"""Whether a run fits its disk."""

import shutil
from collections.abc import Mapping, Sequence

from bayesweep.errors import InputError, RunError
from bayesweep.plan.model import ModelPlan
from bayesweep.plan.study import Plan
from bayesweep.simulators.row_batch import DONE
from bayesweep.store.folder import RunFolder
from bayesweep.store.simulations import Simulations
from bayesweep.wording import size


def bytes_per_row(model: ModelPlan, statistics: int) -> int:
    """Return a row's size on disk. Constants, grid values and status compress to almost nothing."""
    return 8 * (len(model.priors) + statistics)


def bytes_per_adaptive_row(parameters: int, statistics: int = 0) -> int:
    """Return an adaptive row's size. It is kept twice, each time with about eight other numbers."""
    return 2 * 8 * (parameters + statistics + 8)


def check_space(
    folder: RunFolder,
    plan: Plan,
    draws: Mapping[str, int],
    store: Simulations | None,
    statistics: Mapping[str, Sequence[str]],
) -> None:
    """Raise an error if the pending rows would fill the disk.

    A model whose `statistics` are not yet known is taken to give one.
    """

    def done(name: str) -> int:
        return int(store.counts(name)[DONE]) if store and name in store.models else 0

    needed = 0
    for name, model in plan.models.items():
        rows = max(draws[name] * len(model.points) - done(name), 0)
        needed += rows * bytes_per_row(model, len(statistics.get(name, ())) or 1)
    for name, each in plan.imported.items():
        needed += each.stored_bytes * max(each.rows - done(name), 0) // each.rows
    tables = {each.file for each in plan.imported.values()}
    needed += sum(t.path.stat().st_size for t in tables if not (folder.path / t.kept_as).exists())
    nearest = next(each for each in (folder.path, *folder.path.parents) if each.exists())
    if needed > (free := shutil.disk_usage(nearest).free):
        raise (RunError if store else InputError)(
            f"the disk is too full for this run: it needs about {size(needed)} more, and "
            f"{nearest} has {size(free)} of free space. Free some, ask for fewer draws, or use "
            "another --out."
        )
