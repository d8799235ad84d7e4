"""Real raw data, put through the very `summary` that simulated data goes through."""

import traceback
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bayesweep.study.observed import Observed, observed_from_values
from bayesweep.study.plan import Plan
from bayesweep.study.problems import Problem, under
from bayesweep.sweep.briefing import job_of
from bayesweep.sweep.simulation import Simulation
from bayesweep.sweep.statistics import datasets_of, flatten
from bayesweep.wording import counted

Values = dict[str, float]


def observed_of(plan: Plan) -> list[Observed]:
    if plan.summary is None or not plan.data:
        return plan.observed
    stems = [path.stem for path in plan.data]
    datasets = []
    for position, path in enumerate(plan.data):
        name = path.stem if stems.count(path.stem) == 1 else f"{path.stem} ({position + 1})"
        with plan.study._origin.locating(), under("data", position):
            datasets.append(observed_from_values(_summarised(plan, path), plan.spec.match, name))
    return datasets


def _summarised(plan: Plan, path: Path) -> dict[str, Any]:
    """`summary` must see real data in the form that the simulators return.

    The form can matter: `std` divides by n for an array and by n - 1 for a DataFrame's column.
    A dataset is simulated to find the form only if it does.
    """
    from bayesweep.study.tables import read_table

    assert plan.summary is not None
    table = read_table(path, optional=plan.spec.match).reset_index(drop=True)
    measured = table.drop(columns=plan.spec.match, errors="ignore")
    forms = {
        "table": table.copy(),
        "columns": {name: table[name].to_numpy(copy=True) for name in table},
        "matrix": measured.to_numpy(copy=True),
        "array": measured.iloc[:, -1:].to_numpy(copy=True).ravel(),
    }
    with plan.summary.code.loaded() as summary:
        outcomes = {form: _attempt(summary, data) for form, data in forms.items()}
    worked = {form: each for form, each in outcomes.items() if isinstance(each, dict)}
    form = next(iter(worked), "table")
    is_misfit = "array" in worked and measured.shape[1] != 1
    if is_misfit or not all(_agree(worked[form], each) for each in worked.values()):
        form, columns = _simulated_form(plan)
        if columns not in (None, measured.shape[1]):
            raise Problem(
                f"the simulators return an array of {counted(columns, 'column')}, but {path} has "
                f"{', '.join(measured)}. Remove the others, or return a dict of named columns"
            )
    if isinstance(values := outcomes[form], str):
        raise Problem(f"`summary` fails on {path}, whose columns are {', '.join(table)}:\n{values}")
    # A column with one value throughout says which design the dataset had.
    design = [name for name in plan.spec.match if name in table and table[name].nunique() == 1]
    return values | {name: table[name].dropna().tolist()[0] for name in design}


def _attempt(summary: Callable[..., Any], data: Any) -> Values | str:
    try:
        with warnings.catch_warnings(action="ignore"):  # most forms are tried only to be ruled out
            names, values = flatten(summary(data))
    except Exception as error:
        return "".join(traceback.format_exception(error, limit=-2, chain=False))
    return dict(zip(names, values.tolist(), strict=True))


def _agree(a: Values, b: Values) -> bool:
    same = list(a) == list(b)
    return same and np.allclose(list(a.values()), list(b.values()), 1e-12, 0, equal_nan=True)


def _simulated_form(plan: Plan) -> tuple[str, int | None]:
    """And the number of columns, where they have no names."""
    name = next(iter(plan.models))
    simulation = Simulation(job_of(plan, name))
    try:
        with simulation.loaded():
            raw = simulation.raw(0)
        if block := simulation.job.block:
            raw = datasets_of(raw, block)[0]
    except Exception as error:
        raise Problem(
            f"row 0 of {name!r} was needed to see its data's form, and failed: {error!r}"
        ) from error
    if hasattr(raw, "columns") or isinstance(raw, Mapping):
        return "table" if hasattr(raw, "columns") else "columns", None
    return ("matrix", np.shape(raw)[1]) if np.ndim(raw) == 2 else ("array", 1)
