"""With `until`, draws double from the study's, and a resumed run keeps to that ladder."""

from collections.abc import Mapping

from bayesweep.simulators.plan import Plan
from bayesweep.store.folder import RunFolder
from bayesweep.study.limits import MAX_ROWS
from bayesweep.workflow.options import Options

DEFAULT_GROWTH = 100  # without a cap, this many times the study's draws: a tenth of the error


def first_draws(plan: Plan, folder: RunFolder, options: Options) -> dict[str, int]:
    draws = {name: model.draws for name, model in plan.models.items()}
    if not options.until:
        return draws
    stored = folder.record["models"] if folder.record else {}
    for name in draws.keys() & stored.keys():
        last = stored[name]["segments"][-1]
        while draws[name] < last["first_draw"] + last["draws"]:
            draws[name] *= 2
    return capped(plan, draws, options)


def capped(plan: Plan, draws: Mapping[str, int], options: Options) -> dict[str, int]:
    caps = {name: options.draws or DEFAULT_GROWTH * m.draws for name, m in plan.models.items()}
    return {name: min(each, caps[name], most_draws(plan, name)) for name, each in draws.items()}


def most_draws(plan: Plan, model: str) -> int:
    return MAX_ROWS // len(plan.models[model].points)
