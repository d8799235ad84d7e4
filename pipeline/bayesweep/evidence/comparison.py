"""One observed value under every model: its likelihoods, and the factors between them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import permutations
from typing import NamedTuple

from bayesweep.evidence.histogram import Histogram
from bayesweep.evidence.intervals import UNKNOWN, Estimate, Ratio, ratio
from bayesweep.evidence.targets import Target
from bayesweep.evidence.usable import Design, UsableRows

FEW = 30  # datasets; a likelihood that rests on fewer says so
NO_RATIO = Ratio(math.nan, 0.0, math.inf, math.inf)


@dataclass(frozen=True)
class Likelihood:
    """One model's part in a comparison."""

    estimate: Estimate = UNKNOWN
    notes: tuple[str, ...] = ()
    design: Design = ()
    final: bool = False  # more draws would not give it an estimate


class Factor(NamedTuple):
    model: str
    against: str
    ratio: Ratio
    note: str
    final: bool  # more draws would change nothing


@dataclass
class Comparison:
    observed: str
    statistic: str
    estimator: str
    kind: str = "probability"  # or density
    by_model: dict[str, Likelihood] = field(default_factory=dict)
    constant: bool = False
    note: str = ""

    def factors(self) -> Iterator[Factor]:
        for model, against in permutations(self.by_model, 2):
            yield self.factor(model, against, self.by_model[model], self.by_model[against])

    def factor(self, model: str, against: str, top: Likelihood, bottom: Likelihood) -> Factor:
        first, second = top.estimate, bottom.estimate
        if self.constant and not (first.is_bound or second.is_bound):
            first, second = (
                each._replace(value=1.0, low=1.0, high=1.0) for each in (first, second)
            )
        result = NO_RATIO if math.inf in (first.high, second.high) else ratio(first, second)
        verdict = ""
        if math.isnan(result.value):
            bounded = result.low > 0 or result.high < math.inf
            verdict = f"{'lower' if result.low else 'upper'} bound only" if bounded else "no factor"
        notes = dict.fromkeys(filter(None, (self.note, *top.notes, *bottom.notes)))
        note = ": ".join(filter(None, (verdict, "; ".join(notes))))
        return Factor(model, against, result, note, self.constant or top.final or bottom.final)


def describe(
    usable: UsableRows, histogram: Histogram, target: Target, estimate: Estimate, estimator: str
) -> tuple[str, ...]:
    """What a reader should know about one likelihood."""
    model, totals = usable.model, histogram.totals
    notes = [target.note] if target.note and estimator == "density" else []
    if estimate.is_bound:
        notes.append(_why_bound(model, histogram, target, estimator))
    elif estimate.datasets < FEW:
        count = max(round(estimate.datasets), 1)
        notes.append(f"rests on about {count} dataset{'s' * (count > 1)} of {model}")
    if estimator == "density" and target.kind == "density" and (mass := _atom(histogram)):
        notes.append(f"{model} has a point mass ({mass}), which adds no density elsewhere")
    if share := histogram.undefined_share:
        notes.append(f"{_percent(share)} of {model}'s values are undefined and count as no match")
    if totals.failed_rows:
        notes.append(f"{totals.failed_rows:,} failed rows of {model} widen the interval")
    if usable.reweighted:
        notes.append(
            f"{model} is reweighted to a new prior ({totals.effective:,.0f} effective draws)"
        )
    return (*notes, *unfinished(usable))


def unfinished(usable: UsableRows) -> tuple[str, ...]:
    if usable.rows == usable.planned_rows:
        return ()
    return (f"unfinished run: {usable.rows:,} of {usable.planned_rows:,} rows of {usable.model}",)


def _why_bound(model: str, histogram: Histogram, target: Target, estimator: str) -> str:
    datasets = f"{histogram.totals.rows - histogram.totals.failed_rows:,} datasets"
    if estimator == "tail":
        return f"{model} gave no value so extreme in {datasets}"
    if target.at is None:
        return f"{model} never gave the observed value in {datasets}"
    if histogram.shape.low <= target.at <= histogram.shape.high:
        return f"too few of {model}'s {datasets} came near the observed value"
    return f"{model} never reached the observed value in {datasets}"


def _atom(histogram: Histogram) -> str:
    """The heaviest point mass among continuous values, if it holds a hundredth of the weight."""
    shape = histogram.shape
    if not len(shape.atoms) or (shape.discrete and len(shape.atoms) > 1):
        return ""
    values, shares = histogram.point_masses
    heaviest = shares.argmax()
    return (
        f"{_percent(shares[heaviest])} at {values[heaviest]:g}" if shares[heaviest] > 0.01 else ""
    )


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"
