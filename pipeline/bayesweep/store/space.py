"""Whether a run fits its disk."""

import shutil
from collections.abc import Mapping

from bayesweep.errors import InputError, RunError
from bayesweep.simulators.model_plan import ModelPlan
from bayesweep.simulators.piece import DONE
from bayesweep.simulators.plan import Plan
from bayesweep.store.folder import RunFolder
from bayesweep.store.simulations import Simulations
from bayesweep.wording import size


def bytes_per_row(model: ModelPlan, statistics: int) -> int:
    """Constants, grid values and status compress to almost nothing."""
    return 8 * (len(model.priors) + statistics)


def bytes_per_adaptive_row(parameters: int, statistics: int = 0) -> int:
    """Each is kept in its track and in adaptive.zarr, with six or seven other numbers."""
    return 2 * 8 * (parameters + statistics + 6)


def check_space(
    folder: RunFolder, plan: Plan, draws: Mapping[str, int], store: Simulations | None
) -> None:
    """Until a model has given a dataset, it is taken to give one statistic."""
    needed = 0
    for name, model in plan.models.items():
        rows, statistics = draws[name] * len(model.points), 1
        if store and name in store.models:
            rows -= int(store.counts(name)[DONE])
            statistics = len(store.models[name].statistics) or 1
        needed += max(rows, 0) * bytes_per_row(model, statistics)
    for name, each in plan.imported.items():
        done = int(store.counts(name)[DONE]) if store and name in store.models else 0
        needed += each.stored_bytes * max(each.rows - done, 0) // each.rows
    tables = {each.file for each in plan.imported.values()}
    needed += sum(t.path.stat().st_size for t in tables if not (folder.path / t.kept_as).exists())
    nearest = next(each for each in (folder.path, *folder.path.parents) if each.exists())
    if needed > (free := shutil.disk_usage(nearest).free):
        raise (RunError if store else InputError)(
            f"the disk is too full for this run: it needs about {size(needed)} more, and "
            f"{nearest} has {size(free)} of free space. Free some, ask for fewer draws, or use "
            "another --out."
        )
