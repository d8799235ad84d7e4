"""The two passes over the rows: a survey that chooses the bins, and the count that fills them."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesweep.estimates.intervals import Totals
from bayesweep.estimates.shape import Shape, find_shape
from bayesweep.inference.counts import settings
from bayesweep.inference.counts.histogram import count_below
from bayesweep.inference.counts.nearby import Nearby
from bayesweep.inference.graph import Span, add_by_key, fold
from bayesweep.inference.prior_rows import Design, PriorRows, WeightedRows

Cuts = Mapping[str, np.ndarray]  # values in order, by statistic


@dataclass(frozen=True)
class Survey:
    """A pilot sample and the extremes of one design's rows, in arrays by statistic."""

    pilots: list[np.ndarray]
    extremes: list[np.ndarray]
    whole: np.ndarray
    rows: int
    nearby: dict[str, Nearby]  # for the statistics that were observed

    @classmethod
    def of(cls, rows: WeightedRows, in_pilot: np.ndarray, observed: Cuts) -> "Survey":
        """Survey some rows, of which those `in_pilot` are kept."""
        columns = rows.statistics.values()
        extremes = np.array([_extremes(values) for values in columns])
        whole = np.array([_all_whole(values) for values in columns])
        whole &= ~(np.abs(extremes) > 2**53).any(axis=1)  # out there, every float is whole
        pilot = np.stack([values[in_pilot] for values in columns])
        return cls([pilot], [extremes], whole, len(rows), nearby_in(rows, observed))

    def __add__(self, other: "Survey") -> "Survey":
        pilots, extremes = self.pilots + other.pilots, self.extremes + other.extremes
        whole, nearby = self.whole & other.whole, add_by_key(self.nearby, other.nearby)
        return Survey(pilots, extremes, whole, self.rows + other.rows, nearby)

    def shapes(self) -> list[Shape]:
        """Return each statistic's shape, which sets its bins."""
        pairs = zip(np.hstack(self.pilots), np.hstack(self.extremes), strict=True)
        return [find_shape(pilot, extremes, self.rows) for pilot, extremes in pairs]


@dataclass(frozen=True)
class Tally:
    """The weight of one design's rows, in all and below each cut."""

    totals: Totals
    below: dict[str, np.ndarray]  # by statistic, from `count_below`

    @classmethod
    def of(cls, rows: WeightedRows, cuts: Cuts) -> "Tally":
        """Count some rows."""
        weight = rows.weights[0]
        if (rows.weights == weight).all():  # counting is faster than weighing
            scale = np.array([[weight], [weight**2]])
            below = {s: count_below(rows.statistics[s], None, at) * scale for s, at in cuts.items()}
        else:
            below = {s: count_below(rows.statistics[s], rows.weights, at) for s, at in cuts.items()}
        for counts in below.values():
            counts[1] *= rows.sharing
        return cls(Totals.of(rows.weights, rows.failed, rows.sharing), below)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.totals + other.totals, add_by_key(self.below, other.below))


def nearby_in(rows: WeightedRows, observed: Cuts) -> dict[str, Nearby]:
    """Return these rows' values near the observed ones, by statistic."""
    return {
        name: Nearby.of(values, rows.statistics[name], rows.weights, rows.sharing)
        for name, values in observed.items()
    }


def survey_graph(prior_rows: PriorRows, observed: Mapping[Design, Cuts]) -> Any:
    """Return a task graph that gives a Survey for each of the designs that has rows."""
    return fold(_survey, add_by_key, (prior_rows, observed), prior_rows.spans)


def tally_graph(prior_rows: PriorRows, cuts: Mapping[Design, Cuts]) -> Any:
    """Return a task graph that gives a Tally for each design."""
    return fold(_tally, add_by_key, (prior_rows, cuts), prior_rows.spans)


def _survey(shared: tuple[PriorRows, Mapping[Design, Cuts]], span: Span) -> dict[Hashable, Survey]:
    prior_rows, designs = shared
    width = len(prior_rows.simulations.models[prior_rows.model].statistics)
    share = min(settings.PILOT_ROWS, max(settings.PILOT_VALUES // width, 1024)) / prior_rows.rows
    # At random, since every k-th row could be the same few grid points.
    lottery = np.random.default_rng(span[0]).random(span[1] - span[0])
    surveys: dict[Hashable, Survey] = {}
    for design, rows in prior_rows.by_design(span, designs, with_parameters=False):
        chance = share * (settings.DESIGN_PILOT_FACTOR if design else 1)
        in_pilot = np.flatnonzero(lottery[rows.row - span[0]] < chance)
        surveys[design] = Survey.of(rows, in_pilot, designs[design])
    return surveys


def _tally(shared: tuple[PriorRows, Mapping[Design, Cuts]], span: Span) -> dict[Hashable, Tally]:
    prior_rows, cuts = shared
    by_design = prior_rows.by_design(span, cuts, with_parameters=False)
    return {design: Tally.of(rows, cuts[design]) for design, rows in by_design}


def _extremes(values: np.ndarray) -> tuple[float, float]:
    """Return the least and the greatest finite value."""
    low, high = values.min(), values.max()
    if np.isfinite(low) and np.isfinite(high):
        return low, high
    finite = values[np.isfinite(values)]
    return (finite.min(), finite.max()) if len(finite) else (np.nan, np.nan)


def _all_whole(values: np.ndarray) -> bool:
    """Return whether all finite values are whole. The first few usually settle it."""
    return not any((np.floor(part) < part).any() for part in (values[:64], values))
