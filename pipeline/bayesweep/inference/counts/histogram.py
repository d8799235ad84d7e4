"""Weighted counts that add up across chunks: all that the estimators see of the rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesweep.estimates.intervals import Totals
from bayesweep.estimates.shape import Shape


def count_below(values: np.ndarray, weights: np.ndarray | None, cuts: np.ndarray) -> np.ndarray:
    """Sum the weights and their squares below each cut. The NaN cut takes every number."""
    bins, size = _find_bins(values, cuts), len(cuts) + 1
    weight = np.bincount(bins, weights, size)
    squares = weight if weights is None else np.bincount(bins, np.square(weights), size)
    return np.cumsum([weight[:-1], squares[:-1]], axis=1, dtype=np.float64)


@np.errstate(all="ignore")
def _find_bins(values: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Return `searchsorted(cuts, values, "right")`, several times faster.

    An even grid answers for the values whose cell holds no cut, and only the rest are searched.
    """
    low, high = cuts[len(cuts) // 50 + 1], cuts[-3 - len(cuts) // 50]
    cells = len(values) // 2
    if len(values) < 1024 or not 0 < (scale := cells / (high - low)) < np.inf:
        return np.searchsorted(cuts, values, side="right")

    def cell_of(numbers: np.ndarray) -> np.ndarray:
        position = numbers - low
        position *= scale
        np.fmin(position, cells, out=position)  # NaN goes last, as in sorting
        return np.maximum(position, 0, out=position).astype(np.intp)

    cut_cells = cell_of(cuts)
    grid = np.repeat(np.arange(len(cuts)), np.diff(cut_cells, prepend=-1))
    grid[cut_cells] = -1
    bins = grid.take(cell_of(values))
    unsure = np.flatnonzero(bins < 0)
    bins[unsure] = np.searchsorted(cuts, values[unsure], side="right")
    return bins


@dataclass(frozen=True)
class Histogram:
    """One statistic under one model, as cumulative sums at `cuts`."""

    shape: Shape
    totals: Totals
    cuts: np.ndarray  # sorted: the shape's edges, the limits of exact windows, the infinities, NaN
    below: np.ndarray  # from `count_below`

    def between(self, low: float, high: float) -> tuple[float, float]:
        """Return the weight and squared weights from one cut up to, but not including, another."""
        first, last = np.searchsorted(self.cuts, [low, high])
        weight, squares = self.below[:, last] - self.below[:, first]
        return max(float(weight), 0.0), max(float(squares), 0.0)

    def place_of(self, low: float, high: float) -> tuple[float, float]:
        """Return the share of the defined values below a window, and a two-sided p-value.

        Half of the values within the window count as below it.
        """
        weight, squares = self.between(-np.inf, np.nan)
        if weight <= 0 or squares <= 0:
            return np.nan, np.nan
        below, above = self.between(-np.inf, low)[0], self.between(high, np.nan)[0]
        own = squares / weight  # the observed dataset counts as one more
        p_value = 2 * (weight - max(below, above) + own) / (weight + own)
        return (weight + below - above) / 2 / weight, min(p_value, 1.0)

    @property
    def undefined_share(self) -> float:
        """Of the finished rows' weight, the share whose statistic is NaN."""
        finished = self.totals.finished_weight
        share = 1 - self.between(-np.inf, np.nan)[0] / finished if finished > 0 else 0.0
        return share if share > 1e-10 else 0.0

    @cached_property
    def bins(self) -> np.ndarray:
        """The weight and squared weights in each of the shape's bins."""
        at_edges = self.below[:, np.searchsorted(self.cuts, self.shape.edges)]
        return np.maximum(np.diff(at_edges), 0)

    @cached_property
    def _atoms_in_bins(self) -> tuple[np.ndarray, np.ndarray]:
        """The bins that hold an atom, and the first atom in each."""
        bins = np.searchsorted(self.shape.edges, self.shape.atoms, side="right") - 1
        return np.unique(bins, return_index=True)

    @property
    def constant(self) -> float | None:
        """The one value that every finished row gave, if there is one."""
        shape = self.shape
        if shape.empty or shape.spread or self.totals.rows < 2:
            return None
        all_finite = self.bins[0].sum() > (1 - 1e-10) * self.totals.finished_weight
        return shape.low if all_finite else None

    @property
    def point_masses(self) -> tuple[np.ndarray, np.ndarray]:
        """The values that repeat, and the share of the finished rows' weight at each."""
        bins, first = self._atoms_in_bins
        finished = self.totals.finished_weight
        return self.shape.atoms[first], self.bins[0, bins] / finished

    def smooth_part(self, lumpy: bool = False) -> "Cumulative":
        """Return what has a density: the finite values, less any point masses unless `lumpy`."""
        weight, squares = self.bins.copy()
        atoms, _ = self._atoms_in_bins
        if lumpy:  # each counts as one heavy dataset, however often it was drawn
            squares[atoms] = np.square(weight[atoms])
        else:
            weight[atoms] = squares[atoms] = 0
        return Cumulative.of(self.shape.edges, weight, squares)


@dataclass(frozen=True)
class Cumulative:
    """Running sums at bin edges, from the first occupied bin to the last."""

    edges: np.ndarray
    weight: np.ndarray
    squares: np.ndarray
    datasets: np.ndarray  # effective

    @classmethod
    def of(cls, edges: np.ndarray, weight: np.ndarray, squares: np.ndarray) -> "Cumulative":
        """Accumulate the bins' weights and squared weights."""
        occupied = np.flatnonzero((weight > 0) & (squares > 0))
        if not len(occupied):
            return cls(*np.empty((4, 0)))
        first, last = occupied[0], occupied[-1] + 1
        datasets = np.zeros_like(weight)
        datasets[occupied] = np.square(weight[occupied]) / squares[occupied]
        sums = (np.append(0, np.cumsum(each[first:last])) for each in (weight, squares, datasets))
        return cls(edges[first : last + 1], *sums)

    def within(self, sums: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """Return one of the sums between successive limits, taking each bin as evenly filled."""
        return np.maximum(np.diff(np.interp(limits, self.edges, sums)), 0)

    def reach(self, values: np.ndarray, datasets: float) -> np.ndarray:
        """Return how far from each value the nearer side holds so many datasets, or infinity."""
        rank = np.interp(values, self.edges, self.datasets)
        above = np.interp(rank + datasets, self.datasets, self.edges, right=np.inf)
        below = np.interp(rank - datasets, self.datasets, self.edges, left=-np.inf)
        return np.minimum(above - values, values - below)


def cuts_for(shape: Shape, limits: list[float]) -> np.ndarray:
    """Return where to count: a shape's edges, these limits, the infinities and NaN."""
    return np.unique(np.concatenate([shape.edges, limits, [-np.inf, np.inf, np.nan]]))
