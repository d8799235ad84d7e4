"""One statistic over a model's grid or table points."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesweep.inference.sweeps import settings
from bayesweep.store.by_point import moments_by_point
from bayesweep.store.simulations import Simulations
from bayesweep.study.points import TRIALS, Axis, Points
from bayesweep.wording import number


@dataclass(frozen=True)
class SweepAxis:
    """A parameter that a grid or table varies."""

    name: str
    levels: tuple[Any, ...]  # those in use; numbers ascend
    codes: np.ndarray  # each point's place among them
    worded: bool
    log: bool

    @classmethod
    def of(cls, name: str, axis: Axis) -> "SweepAxis":
        """Sort an axis's levels, and see whether they suit a log scale."""
        used, codes = np.unique(axis.codes, return_inverse=True)
        levels = [axis.values[code] for code in used]
        if axis.worded or not all(map(math.isfinite, levels)):
            return cls(name, tuple(levels), codes, worded=True, log=False)
        order = np.argsort(levels)
        ascending = tuple(levels[k] for k in order)
        return cls(name, ascending, np.argsort(order)[codes], False, _is_geometric(ascending))

    def __len__(self) -> int:
        return len(self.levels)

    @property
    def values(self) -> np.ndarray:
        """Where each level lies along a plotted axis."""
        return np.arange(len(self)) if self.worded else np.array(self.levels, float)

    def where(self, points: np.ndarray) -> "SweepAxis":
        """Return the axis at some points."""
        used, codes = np.unique(self.codes[points], return_inverse=True)
        return replace(self, levels=tuple(self.levels[k] for k in used), codes=codes)

    def text(self, level: int, digits: int = 4) -> str:
        """Return a level as a label."""
        value = self.levels[level]
        return number(value, digits) if isinstance(value, float) else str(value)


@dataclass(frozen=True)
class Sweep:
    """A statistic's count, mean and sd at each point. `mean` is NaN where none is finite."""

    axes: Sequence[SweepAxis]
    count: np.ndarray
    mean: np.ndarray
    sd: np.ndarray

    @property
    def defined(self) -> np.ndarray:
        """Whether each point has a mean."""
        return ~np.isnan(self.mean)

    @property
    def is_constant(self) -> bool:
        """Whether every dataset has one value, but for rounding."""
        means = self.mean[self.defined]
        spread = max(np.ptp(means), np.nan_to_num(self.sd).max()) if len(means) else math.inf
        return bool(spread <= 1e-13 * np.abs(means).max(initial=0))

    def along(self, axis: SweepAxis) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and sd at each level. The spread between a level's points counts too."""
        mean = averaged(self.mean, axis.codes, len(axis))
        squares = np.nan_to_num(self.sd) ** 2 + (self.mean - mean[axis.codes]) ** 2
        return mean, np.sqrt(averaged(squares, axis.codes, len(axis)))

    def variance_along(self, axis: SweepAxis) -> float:
        """Return the variance of the means that is lost by averaging over an axis."""
        cells = cells_of([each for each in self.axes if each is not axis])
        kept = averaged(self.mean, cells, int(cells.max()) + 1)[cells]
        return float(np.nansum((self.mean - kept) ** 2))

    def where(self, points: np.ndarray) -> "Sweep":
        """Return the sweep over some points, with the axes that still vary."""
        axes = [axis.where(points) for axis in self.axes]
        columns = self.count[points], self.mean[points], self.sd[points]
        return Sweep([axis for axis in axes if len(axis) > 1], *columns)


def varied_axes(points: Points) -> list[SweepAxis]:
    """Return the axes that have more than one level."""
    hidden = TRIALS if points.has_designs else None  # a design is no sweep
    axes = (SweepAxis.of(name, axis) for name, axis in points.axes.items() if name != hidden)
    return [axis for axis in axes if len(axis) > 1]


def label_axes(axes: Sequence[SweepAxis]) -> Iterator[tuple[SweepAxis, list[SweepAxis]]]:
    """Yield the first axis of words that names a table's rows, with the axes that it settles."""
    for label in sorted((axis for axis in axes if axis.worded), key=len, reverse=True):
        named = [
            axis
            for axis in axes
            if axis is not label and len(np.unique(cells_of([label, axis]))) == len(label)
        ]
        if named:
            yield label, named
            return


def cells_of(axes: Sequence[SweepAxis]) -> np.ndarray:
    """Return a number for each point, the same for those that agree on these axes."""
    cell = np.zeros(len(axes[0].codes), np.int64)
    for axis in axes:
        cell = np.unique(cell * len(axis) + axis.codes, return_inverse=True)[1]
    return cell


def sweeps_of(
    store: Simulations, model: str, axes: Sequence[SweepAxis], statistics: Sequence[str]
) -> Iterator[Sweep]:
    """Yield each statistic's sweep, reading as many at once as memory allows."""
    points = len(axes[0].codes)
    batch = max(settings.MOST_VALUES // points, 1)
    for start in range(0, len(statistics), batch):
        moments = moments_by_point(store, model, list(statistics[start : start + batch]))
        for count, mean, sd in zip(moments.count, moments.mean, moments.sd, strict=True):
            finite = np.isfinite(mean) & ~np.isinf(sd)
            columns = count * finite, np.where(finite, mean, np.nan), np.where(finite, sd, np.nan)
            # During an extension, the store may not yet have every point that the record has.
            short = 0, max(points - len(mean), 0)
            count = np.pad(columns[0], short)[:points]
            mean, sd = (
                np.pad(each, short, constant_values=np.nan)[:points] for each in columns[1:]
            )
            yield Sweep(axes, count, mean, sd)


def averaged(values: np.ndarray, cells: np.ndarray, size: int) -> np.ndarray:
    """Return the unweighted mean of the points in each cell, or NaN for an empty one."""
    defined = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.bincount(cells[defined], values[defined], size) / np.bincount(
            cells[defined], minlength=size
        )


def _is_geometric(levels: Sequence[float]) -> bool:
    """Return whether the levels are clearly more even on a log scale."""
    if len(levels) < 3 or levels[0] <= 0 or levels[-1] < 4 * levels[0]:
        return False
    values = np.array(levels, float)
    unevenness = [
        np.abs((each - each[0]) / np.ptp(each) - np.linspace(0, 1, len(each))).max()
        for each in (np.log(values), values)
    ]
    return bool(unevenness[0] < 0.5 * unevenness[1])
