"""`--until`: rows double until the factors are precise enough, or a cap is reached."""

from collections.abc import Mapping
from dataclasses import dataclass

from bayesweep.plan.study import Plan
from bayesweep.store.folder import RunFolder
from bayesweep.study.limits import MAX_ROWS

DEFAULT_GROWTH = 100  # without a cap, this many times the study's rows: a tenth of the error


@dataclass(frozen=True)
class Until:
    """The stopping rule of every stage of a run."""

    ratio: float  # each end of a factor's interval is to lie within this ratio of it
    cap: int | None  # from --draws

    def most(self, planned: int, limit: int) -> int:
        """Return the most rows or draws to go on to, from the study's own and the hard limit."""
        return min(self.cap or DEFAULT_GROWTH * planned, limit)

    def capped_draws(self, plan: Plan, draws: Mapping[str, int]) -> dict[str, int]:
        """Return each model's draws, or its cap if that is lower."""
        return {
            name: min(count, self.most(plan.models[name].draws, draws_limit(plan, name)))
            for name, count in draws.items()
        }

    def first_draws(self, plan: Plan, folder: RunFolder) -> dict[str, int]:
        """Return the study's draws, doubled up to where a resumed run had got."""
        draws = plan.draws
        stored = folder.manifest["models"] if folder.manifest else {}
        for name in draws.keys() & stored.keys():
            last = stored[name]["segments"][-1]
            while draws[name] < last["first_draw"] + last["draws"]:
                draws[name] *= 2
        return self.capped_draws(plan, draws)


def draws_limit(plan: Plan, model: str) -> int:
    """Return the most draws of a model that any run can hold."""
    return MAX_ROWS // len(plan.models[model].points)
