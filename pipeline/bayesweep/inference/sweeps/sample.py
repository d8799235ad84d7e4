"""A sample of a model's rows, of a size that does not grow with the store."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import chdtrc

from bayesweep.inference.sweeps import settings
from bayesweep.inference.sweeps.grid import SweepAxis, cells_of, label_axes, varied_axes
from bayesweep.simulators.row_batch import PENDING
from bayesweep.store.identity import IMPORTED, ModelRecord
from bayesweep.store.simulations import Simulations
from bayesweep.study.joint_prior import JointPrior


@dataclass(frozen=True)
class SweptParameter:
    """A parameter that varies, with its value in each row of a sample."""

    name: str
    values: np.ndarray  # for words, their places among `words`
    words: Sequence[Any] = ()
    # Equally likely values of its prior or grid. Without them, only the rows say how it is spread.
    marginal: np.ndarray | None = None
    is_grid: bool = False


@dataclass(frozen=True)
class SweepSample:
    """Finished rows of a model that stand for all of them. A failed row's statistics are NaN."""

    store: Simulations
    model: str
    record: ModelRecord
    priors: JointPrior
    is_sobol: bool
    most: int = settings.SAMPLE_ROWS

    @cached_property
    def grid_axes(self) -> list[SweepAxis]:
        """Every axis of its grid or table that varies."""
        return varied_axes(self.record.points)

    @cached_property
    def axes(self) -> list[SweepAxis]:
        """The axes of its grid. A table's labels stand in for columns that vary together."""
        axes = self.grid_axes
        for label, named in label_axes(axes):
            rest = [axis for axis in axes if axis is not label]
            is_named = {axis.name for axis in named}.__contains__
            axes = rest if _is_crossed(rest) else [a for a in axes if not is_named(a.name)]
        return axes

    @property
    def has_draws(self) -> bool:
        """Whether some parameters were drawn, here or elsewhere, and so lie on no grid."""
        return bool(self.priors) or self.record.source == IMPORTED

    @property
    def shares_draws(self) -> bool:
        """Whether all points have the same draws of the priors."""
        return self.is_sobol and bool(self.priors) and len(self.record.points) > 1

    @cached_property
    def _rows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The number, point and draw of each row. Early draws are as good as any, and read fast."""
        draws = -(-self.most // len(self.record.points))
        if self.record.source == IMPORTED:
            draws = self.record.draws  # a table may be sorted
        elif self.shares_draws:
            draws = max(draws, settings.SHARED_DRAWS)
        segments = np.array(self.record.segments)
        start, first_point, points, first_draw, own = segments.T
        ends = np.cumsum(sizes := points * np.clip(draws - first_draw, 0, own))
        rng = np.random.default_rng(0)
        chosen = np.sort(rng.choice(ends[-1], min(self.most, ends[-1]), replace=False))
        at = np.searchsorted(ends, chosen, side="right")
        offset = chosen - (ends - sizes)[at]
        rows, (draw, point) = start[at] + offset, np.divmod(offset, points[at])
        is_kept = rows < self.store.models[self.model].rows  # the store lags during an extension
        for first, stop, among in self._spans(rows[is_kept]):
            is_kept[among] = (
                self.store.status(self.model, first, stop)[rows[among] - first] != PENDING
            )
        return rows[is_kept], (first_point[at] + point)[is_kept], (first_draw[at] + draw)[is_kept]

    def _spans(self, rows: np.ndarray) -> Iterator[tuple[int, int, slice]]:
        """Yield the start and stop of each span that has some of these rows, and which it has."""
        step = self.store.span_rows
        for start in (np.unique(rows // step) * step).tolist():
            among = slice(*np.searchsorted(rows, [start, start + step]))
            yield start, int(rows[among][-1]) + 1, among

    def __len__(self) -> int:
        return len(self._rows[0])

    @property
    def point(self) -> np.ndarray:
        """Each row's grid point."""
        return self._rows[1]

    @property
    def draw(self) -> np.ndarray:
        """Which of its point's draws each row is."""
        return self._rows[2]

    def statistics(self, names: Sequence[str]) -> Iterator[np.ndarray]:
        """Yield each statistic's values, holding few at once."""
        known = {name: k for k, name in enumerate(self.store.models[self.model].statistics)}
        batch = max(settings.MOST_VALUES // max(len(self), 1), 1)
        for start in range(0, len(names), batch):
            yield from self._read("statistics", [known[n] for n in names[start : start + batch]])

    def _read(self, array: str, columns: list[int]) -> np.ndarray:
        rows, values = self._rows[0], np.empty((len(columns), len(self)))
        for start, stop, among in self._spans(rows) if columns else ():
            status = self.store.status(self.model, start, stop)
            found = self.store.columns(self.model, array, start, status)
            values[:, among] = found[np.ix_(columns, rows[among] - start)]
        return values

    @cached_property
    def parameters(self) -> list[SweptParameter]:
        """The parameters that vary, by name."""
        layout, found = self.store.models[self.model], []
        drawn = layout.parameters if self.record.source == IMPORTED else list(self.priors)
        columns = self._read("parameters", [layout.parameters.index(name) for name in drawn])
        shares = (np.arange(settings.MARGINAL_VALUES) + 0.5) / settings.MARGINAL_VALUES
        for name, values in zip(drawn, columns, strict=True):
            is_known = name in self.priors and self.priors.is_alone(name)
            marginal = self.priors[name].quantile(shares) if is_known else None
            if len(np.unique(values if marginal is None else marginal)) > 1:
                found.append(SweptParameter(name, values, layout.labels.get(name, ()), marginal))
        for axis in self.axes:
            every, words = axis.values[axis.codes].astype(float), axis.levels if axis.worded else ()
            found.append(SweptParameter(axis.name, every[self.point], words, every, is_grid=True))
        return sorted(found, key=lambda each: each.name)

    @cached_property
    def dependent(self) -> list[str]:
        """Some parameters that do not vary independently of each other, if there are any."""
        if self.record.source == IMPORTED:
            return _associated(self.parameters)
        varied = {each.name for each in self.parameters}
        varied |= {axis.name for axis in self.grid_axes}
        linked = [self.priors.constrained, *(self.priors.with_ancestors([n]) for n in self.priors)]
        for names in (sorted(each & varied) for each in linked):
            if len(names) > 1:
                return names
        if _is_crossed(self.axes):
            return []
        pairs = (pair for pair in combinations(self.axes, 2) if not _is_crossed(pair))
        return [axis.name for axis in next(pairs, self.axes)]


def _is_crossed(axes: Sequence[SweepAxis]) -> bool:
    """Return whether each combination of levels has the share of points that independence gives."""
    if len(axes) < 2:
        return True
    cell = cells_of(axes)
    expected = math.prod(np.bincount(axis.codes)[axis.codes] / len(cell) for axis in axes)
    return bool(np.allclose(np.bincount(cell)[cell] / len(cell), expected, rtol=1e-9, atol=0))


def quantile_bins(values: np.ndarray, bins: int) -> np.ndarray:
    """Return each value's bin, among at most so many that hold about as many each."""
    if len(levels := np.unique(values)) > bins:
        levels = np.unique(np.quantile(values, np.arange(bins) / bins, method="inverted_cdf"))
    return np.searchsorted(levels, values, side="right") - 1


def _associated(parameters: Sequence[SweptParameter]) -> list[str]:
    """Return the first pair whose bins fail Pearson's test of independence."""
    bins = [quantile_bins(each.values, settings.ASSOCIATION_BINS) for each in parameters]
    pairs = list(combinations(range(len(bins)), 2))
    for j, k in pairs:
        expected = np.outer(np.bincount(bins[j]), np.bincount(bins[k])) / len(bins[j])
        seen = np.bincount(bins[j] * expected.shape[1] + bins[k], minlength=expected.size)
        excess = (np.square(seen - expected.ravel()) / expected.ravel()).sum()
        if chdtrc(np.prod(np.subtract(expected.shape, 1)), excess) < settings.FALSE_ALARM / len(
            pairs
        ):
            return [parameters[j].name, parameters[k].name]
    return []
