"""The two passes over the rows: a survey that chooses the bins, and the count that fills them."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesweep.estimates.intervals import Totals
from bayesweep.estimates.shape import Shape, find_shape
from bayesweep.inference.counts.histogram import count_below
from bayesweep.inference.counts.nearby import Nearby
from bayesweep.inference.graph import Span, add_by_key, fold
from bayesweep.inference.prior_rows import Design, PriorRows, WeightedRows

PILOT_ROWS = 2**15
PILOT_VALUES = 2**21  # models with many statistics get a shorter pilot
MATCHED_PILOTS = 8  # how much longer it is when designs must share it

Cuts = Mapping[str, np.ndarray]  # values in order, by statistic


@dataclass(frozen=True)
class Survey:
    """Of one design's rows. Arrays are shaped (statistic, ...)."""

    pilots: list[np.ndarray]
    extremes: list[np.ndarray]
    whole: np.ndarray
    rows: int
    nearby: dict[str, Nearby]  # for the statistics that were observed

    @classmethod
    def of(cls, rows: WeightedRows, in_pilot: np.ndarray, observed: Cuts) -> "Survey":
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
        pairs = zip(np.hstack(self.pilots), np.hstack(self.extremes), strict=True)
        return [find_shape(pilot, extremes, self.rows) for pilot, extremes in pairs]


@dataclass(frozen=True)
class Tally:
    totals: Totals
    below: dict[str, np.ndarray]  # by statistic, from `count_below`

    @classmethod
    def of(cls, rows: WeightedRows, cuts: Cuts) -> "Tally":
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
    return {
        name: Nearby.of(values, rows.statistics[name], rows.weights, rows.sharing)
        for name, values in observed.items()
    }


def survey_graph(usable: PriorRows, observed: Mapping[Design, Cuts]) -> Any:
    """Gives a Survey for each of the designs that has rows."""
    return fold(_survey, add_by_key, (usable, observed), usable.spans)


def tally_graph(usable: PriorRows, cuts: Mapping[Design, Cuts]) -> Any:
    """Gives a Tally for each design."""
    return fold(_tally, add_by_key, (usable, cuts), usable.spans)


def _survey(job: tuple[PriorRows, Mapping[Design, Cuts]], span: Span) -> dict[Hashable, Survey]:
    usable, designs = job
    width = len(usable.simulations.models[usable.model].statistics)
    share = min(PILOT_ROWS, max(PILOT_VALUES // width, 1024)) / usable.rows
    # At random, since every k-th row could be the same few grid points.
    lottery = np.random.default_rng(span[0]).random(span[1] - span[0])
    surveys: dict[Hashable, Survey] = {}
    for design, rows in usable.by_design(span, designs):
        chance = share * (MATCHED_PILOTS if design else 1)
        in_pilot = np.flatnonzero(lottery[rows.row - span[0]] < chance)
        surveys[design] = Survey.of(rows, in_pilot, designs[design])
    return surveys


def _tally(job: tuple[PriorRows, Mapping[Design, Cuts]], span: Span) -> dict[Hashable, Tally]:
    usable, cuts = job
    return {d: Tally.of(rows, cuts[d]) for d, rows in usable.by_design(span, cuts)}


def _extremes(values: np.ndarray) -> tuple[float, float]:
    """Of the finite values."""
    low, high = values.min(), values.max()
    if np.isfinite(low) and np.isfinite(high):
        return low, high
    finite = values[np.isfinite(values)]
    return (finite.min(), finite.max()) if len(finite) else (np.nan, np.nan)


def _all_whole(values: np.ndarray) -> bool:
    """NaN and the infinities are no evidence against it. The first few usually settle it."""
    return not any((np.floor(part) < part).any() for part in (values[:64], values))
