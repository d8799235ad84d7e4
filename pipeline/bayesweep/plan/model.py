"""One model of a study, with its functions found and its points listed."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayesweep.plan.code.functions import Function, combine_code
from bayesweep.plan.inputs import InputFile
from bayesweep.simulators.code.portable import UserCode
from bayesweep.study.joint_prior import JointPrior
from bayesweep.study.parameters import Grid
from bayesweep.study.points import Points
from bayesweep.study.problems import Problem, is_number, under
from bayesweep.study.sampler import is_scalar
from bayesweep.study.schema import ModelSpec
from bayesweep.study.where import evaluate_where


@dataclass(frozen=True)
class ModelPlan:
    """A model's functions, parameters and grid points."""

    name: str
    functions: tuple[Function, ...]  # the simulator, then any summary, then any task
    constants: Mapping[str, Any]
    files: Mapping[str, InputFile]
    priors: JointPrior
    points: Points
    timeout: float | None
    task: str  # "fixed", a function's name, or empty
    passed: frozenset[str]  # to the simulator; a parameter that only serves `match` is not
    draws: int = 0
    takes_size: bool = False

    @property
    def simulator(self) -> Function:
        """The function or class that simulates."""
        return self.functions[0]

    @property
    def personal(self) -> list[str]:
        """The names in its priors that can only be a participant's constants."""
        return [name for name in self.priors.axes if name not in self.points.axes]

    @cached_property
    def code(self) -> UserCode:
        """The code of all its functions, as it travels to a worker."""
        with under("models", self.name, "simulator"):
            return combine_code(*self.functions)


def read_point_table(
    file: InputFile, arguments: list[str], given: Collection[str]
) -> dict[str, list[Any]]:
    """Read a model's `table` of points, by column. Refuse a gap, or a name already `given`."""
    from bayesweep.data.tables import read_table

    with under("table"):
        table = read_table(file.path, optional=arguments)
        if table.empty:
            raise Problem(f"{file.path} has no rows")
        for name, column in table.items():
            if name in given:
                raise Problem(f"{name!r} is a column of {file.path} and also under `parameters`")
            if column.isna().any():
                raise Problem(f"{file.path}, line {column.isna().idxmax()}: {name!r} is empty")
    return {str(name): column.tolist() for name, column in table.items()}


def points_of(
    spec: ModelSpec,
    table: dict[str, list[Any]],
    constants: dict[str, Any],
) -> Points:
    """Return a model's points: its table crossed with its grids, as far as `where` keeps them."""
    grids = {name: each.values for name, each in spec.parameters.items() if isinstance(each, Grid)}
    with under("parameters"):
        points = Points.crossing(table, grids)
    if spec.where is None:
        return points
    columns = {
        name: np.array(value, float if is_number(value) else object)
        for name, value in constants.items()
        if is_scalar(value)
    }
    for name, axis in points.axes.items():
        if name in spec.where:  # spares memory in a grid of many axes
            columns[name] = np.array(axis.values, object if axis.worded else float)[axis.codes]
        else:
            columns[name] = np.array(math.nan)
    with under("where"):
        keep = np.broadcast_to(evaluate_where(spec.where, columns), len(points))
        if not keep.any():
            raise Problem("keeps no grid point")
    return points.selected(keep)
