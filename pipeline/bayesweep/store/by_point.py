"""Each grid point's statistics, summarised over its draws without holding them."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
import xarray as xr

from bayesweep.data.elements import array_groups, shape_of
from bayesweep.errors import InputError
from bayesweep.simulators.row_batch import DONE
from bayesweep.store.simulations import Simulations
from bayesweep.study.points import Points

MAX_GRID_VALUES = 2 * 10**8  # 1.6 GB, as the grid is dense and in memory
MAX_SORTED_VALUES = 10**7  # held at once for quantiles, unless one point has more


@dataclass(frozen=True)
class Moments:
    """The count, mean and sd of the done rows that are not NaN, shaped (statistics, points)."""

    count: np.ndarray
    mean: np.ndarray
    sd: np.ndarray


def moments_by_point(simulations: Simulations, model: str, statistics: list[str]) -> Moments:
    """Return the statistics' moments at each grid point, reading one span at a time."""
    shape = len(statistics), simulations.models[model].points
    count, mean, squares = np.zeros(shape, np.int64), np.zeros(shape), np.zeros(shape)
    for start, stop in simulations.spans(model):
        rows = simulations.read(model, start, stop)
        done = rows.status == DONE
        points, place = np.unique(rows.point[done], return_inverse=True)
        for k, name in enumerate(statistics):
            defined = ~np.isnan(values := rows.statistics[name][done])
            at, values = place[defined], values[defined]
            added = np.bincount(at, minlength=len(points))
            before, total = count[k, points], np.maximum(count[k, points] + added, 1)
            with np.errstate(invalid="ignore"):  # an infinite value has no spread
                part = np.bincount(at, values, len(points)) / np.maximum(added, 1)
                # The update of Chan, Golub and LeVeque (1979) subtracts no large numbers.
                within = np.bincount(at, (values - part[at]) ** 2, len(points))
                squares[k, points] += (
                    within + (part - mean[k, points]) ** 2 * before * added / total
                )
                mean[k, points] = mean[k, points] * (before / total) + part * (added / total)
            count[k, points] += added
    sd = np.where(count > 1, np.sqrt(squares / np.maximum(count - 1, 1)), np.nan)
    return Moments(count, np.where(count > 0, mean, np.nan), sd)


def quantiles_by_point(simulations: Simulations, model: str, level: float) -> np.ndarray:
    """Return a quantile of each statistic at each point. A large store takes several passes."""
    layout = simulations.models[model]
    found = np.full((len(layout.statistics), layout.points), np.nan)
    columns = max(MAX_SORTED_VALUES // layout.rows, 1)
    points = max(layout.points * MAX_SORTED_VALUES // layout.rows, 1)
    for first, low in product(range(0, len(found), columns), range(0, layout.points, points)):
        parts = []
        for start, stop in simulations.spans(model):
            status = simulations.status(model, start, stop)
            point = simulations.columns(model, "point", start, status)[0]
            if (kept := (status == DONE) & (low <= point) & (point < low + points)).any():
                values = simulations.columns(model, "statistics", start, status)
                parts.append(pd.DataFrame(values[first : first + columns, kept].T, point[kept]))
        if parts:
            table = pd.concat(parts).groupby(level=0).quantile(level)
            found[first : first + columns, table.index] = table.T
    return found


def grid_dataset(
    simulations: Simulations, model: str, points: Points, summary: str | float
) -> xr.Dataset:
    """Return one of the moments, or a quantile, as a Dataset, with a dimension for each grid axis.

    It is NaN where there is no point. An array statistic adds its own dimensions.
    """
    statistics = list(simulations.models[model].statistics)
    coordinates, cell = {}, np.zeros(len(points), np.int64)
    if math.prod(len(a.values) for a in points.axes.values()) * len(statistics) > MAX_GRID_VALUES:
        raise InputError(f"the points of {model!r} make too large a grid: use run.table({model!r})")
    for name, axis in points.axes.items():
        order = np.arange(len(axis.values)) if axis.worded else np.argsort(axis.array())
        coordinates[name] = axis.array()[order]
        cell = cell * len(order) + np.argsort(order)[axis.codes]
    if len(np.unique(cell)) < len(cell):
        raise InputError(f"the table of {model!r} repeats a point: use run.table({model!r})")

    if isinstance(summary, str):
        values = getattr(moments_by_point(simulations, model, statistics), summary)
    else:
        values = quantiles_by_point(simulations, model, summary)
    shape = [len(each) for each in coordinates.values()]
    dense = np.full((len(statistics), math.prod(shape)), 0 if summary == "count" else np.nan)
    dense[:, cell[: values.shape[1]]] = values
    variables = {}
    for name, positions in array_groups(statistics).items():
        label = f"statistic_{name}" if name in coordinates else name
        own = shape_of(name, [statistics[position] for position in positions])
        indices = [
            f"{name}_index_{k}" if len(own) > 1 else f"{name}_index" for k in range(len(own))
        ]
        variables[label] = [*points.axes, *indices], dense[positions].T.reshape((*shape, *own))
        coordinates |= dict(zip(indices, map(np.arange, own), strict=True))
    return xr.Dataset(variables, coordinates)
