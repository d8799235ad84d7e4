"""Whether a study's ordinary simulators can have adaptive rounds, and what those close in on."""

from collections.abc import Mapping, Sequence
from typing import Any

from bayesweep.data.elements import arrays_around, spec_of
from bayesweep.data.observed import Observed
from bayesweep.errors import InputError
from bayesweep.plan.model import ModelPlan
from bayesweep.study.goal import Goal
from bayesweep.study.limits import MAX_ADAPTIVE_INPUTS, MAX_ADAPTIVE_VALUES
from bayesweep.study.points import Points
from bayesweep.study.problems import Problem, is_number
from bayesweep.study.schema import StudySpec
from bayesweep.study.truncation import depends_on_grid

FEWEST_ROWS = 750  # with fewer, the checks on a fitted likelihood could not fail
ON_GRID = (
    "depends on the grid of {!r}, which adaptive rounds cannot allow for. Give that a prior, or "
    "name it in a prior's argument instead"
)


def rows_in_rounds(
    spec: StudySpec, models: Mapping[str, ModelPlan], has_trialwise: bool
) -> dict[str, int]:
    """Return each ordinary simulator's adaptive rows per dataset, or refuse the study.

    Beside trialwise models, `adaptive` is theirs alone.
    """
    own = {name: spec.models[name].adaptive for name in models}
    if has_trialwise:
        for name in (n for n in own if own[n] and not models[n].simulator.is_trialwise):
            message = "is only for the trialwise models, in a study that has some"
            raise Problem(message, "models", name, "adaptive")
        return {}
    if not spec.adaptive and not any(own.values()):
        return {}
    key = ("adaptive",) if spec.adaptive else ("models", next(filter(own.get, own)), "adaptive")
    if spec.observed is None and not spec.data:
        raise Problem("needs `observed` or `data` for its rounds to close in on", *key)
    rows = {}
    for name in spec.models:
        if name not in models:
            raise Problem(f"needs a simulator for every model, and {name!r} has none", *key)
        if not (count := own[name] or spec.adaptive):
            raise Problem(f"must be given for every model, and {name!r} has none", *key)
        if count < FEWEST_ROWS:
            where = ("models", name, "adaptive") if own[name] else key
            raise Problem(
                f"must be at least {FEWEST_ROWS:,} to weigh statistics, not {count}", *where
            )
        for drawn in (each for each in spec.match if each in models[name].priors):
            message = f"needs {drawn!r} as a grid or constant, since it is under `match`"
            raise Problem(f"{message}, but {name!r} draws it from a prior", *key)
        check_constraint(models[name])
        rows[name] = count
    return rows


def check_constraint(model: ModelPlan) -> None:
    """Refuse a constraint that depends on the grid, for a model that has adaptive rounds."""
    if axes := depends_on_grid(model.priors):
        raise Problem(ON_GRID.format(axes[0]), "models", model.name, "constraint")


def together(
    given: Mapping[str, Sequence[str]], joint: bool | Sequence[str]
) -> tuple[list[str], list[str]]:
    """Return the statistics that are weighed together, and the models that give them all."""
    offered = dict.fromkeys(name for each in given.values() for name in each)
    if isinstance(joint, bool):
        names = [n for n in offered if all(n in each for each in given.values() if each)]
    else:
        names = [n for n in offered if {n, *arrays_around(n)} & {*joint}]
    return names, [model for model, each in given.items() if {*names} <= {*each}]


def goal_of(
    dataset: Observed, statistics: Sequence[str], specs: Mapping[str, Any], points: Points
) -> Goal | None:
    """Return what a model's rounds close in on, or None if none of the statistics was observed."""
    values = {name: dataset.values[name] for name in sorted(statistics) if name in dataset.values}
    widths = {name: width for name in values if (width := spec_of(name, specs).resolution)}
    design = {
        name: _spelled(value, points.axes[name].values)
        for name, value in sorted(dataset.design.items())
        if name in points.axes
    }
    return Goal(values, widths, design) if values else None


def check_goal(model: ModelPlan, rows: int, dataset: Observed, goal: Goal, is_sure: bool) -> None:
    """Refuse a goal whose design the model lacks, or that is past the limits.

    Unless `is_sure`, the goal may yet lose the statistics that some model does not give.
    """
    fixed = {name: model.constants[name] for name in dataset.design if name in model.constants}
    is_other = any(_spelled(dataset.design[n], [value]) != value for n, value in fixed.items())
    if is_other or not len(goal.points_among(model.points)):
        design = ", ".join(f"{name} = {value}" for name, value in dataset.design.items())
        raise InputError(
            f"adaptive: {model.name} is not simulated at {design}, the design of {dataset.name}. "
            "Add it to the model's grid."
        )
    inputs = len(model.priors) + (len(goal.values) if is_sure else 1)
    if inputs > MAX_ADAPTIVE_INPUTS:
        raise InputError(
            f"adaptive: {model.name} has {inputs:,} priors and observed statistics, past the limit "
            f"of {MAX_ADAPTIVE_INPUTS}. List fewer statistics under `joint`."
        )
    if rows * inputs > MAX_ADAPTIVE_VALUES:
        raise InputError(
            f"adaptive: with {inputs} priors and observed statistics, {model.name} can have at "
            f"most {MAX_ADAPTIVE_VALUES // inputs:,} rows, not {rows:,}"
        )


def _spelled(value: Any, known: Sequence[Any]) -> Any:
    """Return the grid's own value that an observed one stands for, or else the observed one."""

    def plain(each: Any) -> Any:
        try:
            return float(each) if all(map(is_number, known)) else str(each).casefold()
        except (TypeError, ValueError):
            return each

    found = [each for each in known if each == value] or [
        each for each in known if plain(each) == plain(value)
    ]
    return found[0] if len(found) == 1 else value
