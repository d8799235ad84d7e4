"""What a model's usable rows hold, whether or not anything was observed."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesweep.estimates.intervals import Totals
from bayesweep.inference.counts.histogram import Histogram
from bayesweep.inference.prior_rows import PriorRows


class Extent(NamedTuple):
    """The range of a statistic's finite values. The first three are NaN if it has none."""

    low: float
    median: float  # to within a bin
    high: float
    not_finite: float  # the share of the finished rows' weight


@dataclass(frozen=True)
class Overview:
    """One model's rows, and the extent of each of its statistics."""

    prior_rows: PriorRows
    totals: Totals
    extents: dict[str, Extent]  # by statistic; none if no row counts

    @classmethod
    def of(cls, prior_rows: PriorRows, histograms: dict[str, Histogram]) -> "Overview":
        """Return the overview that a model's histograms give."""
        totals = next((each.totals for each in histograms.values()), Totals())
        return cls(prior_rows, totals, {name: _extent(each) for name, each in histograms.items()})

    @property
    def effective(self) -> float:
        """The number of equally weighted rows that the model's are worth."""
        return self.totals.effective


def _extent(histogram: Histogram) -> Extent:
    shape = histogram.shape
    if shape.empty or not (finite := float(histogram.bins[0].sum())):
        return Extent(math.nan, math.nan, math.nan, 1.0)
    rest = 1 - finite / histogram.totals.finished_weight
    return Extent(shape.low, _median(histogram), shape.high, rest if rest > 1e-10 else 0.0)


def _median(histogram: Histogram) -> float:
    shape, weights = histogram.shape, histogram.bins[0]
    running = np.cumsum(weights)
    place = int(np.searchsorted(running, running[-1] / 2))
    low, high = shape.edges[place : place + 2].tolist()
    if len(atoms := shape.atoms[(shape.atoms >= low) & (shape.atoms < high)]):
        return float(atoms[0])
    value = high - (high - low) * float((running[place] - running[-1] / 2) / weights[place])
    if not shape.step:
        return value
    point = shape.nearest_step(min(value, high - shape.step / 2))
    return point if abs(point) > 1e-6 * shape.step else 0.0  # steps can miss zero by rounding
