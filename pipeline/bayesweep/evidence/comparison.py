"""One observed value under every model: its likelihoods, and the factors between them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import permutations
from typing import NamedTuple

from bayesweep.evidence.histogram import Histogram, Totals
from bayesweep.evidence.intervals import UNKNOWN, Estimate, Ratio, ratio
from bayesweep.evidence.targets import Target
from bayesweep.evidence.usable import Design, UsableRows

FEW = 30  # datasets; a likelihood that rests on fewer says so
ATYPICAL = 0.01  # a p-value below this
UNLIKE_ALL = "what was observed is atypical of every model"
APPROXIMATE = "from a classifier, so the interval is approximate"


@dataclass(frozen=True)
class Likelihood:
    """One model's part in a comparison."""

    estimate: Estimate = UNKNOWN
    notes: tuple[str, ...] = ()
    design: Design = ()
    final: bool = False  # more draws would not give it an estimate
    constant: float | None = None  # the one value that the model gives
    caveats: tuple[str, ...] = ()  # the notes that hold for every statistic
    target: Target | None = None  # None where the model has no datasets to offer
    below: float = math.nan  # the share of the model's datasets below the observed value
    p_value: float = math.nan  # the share as far out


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
    cautions: Sequence[str] = ()  # the observed dataset's

    @property
    def fits_no_model(self) -> bool:
        return all(each.p_value < ATYPICAL for each in self.by_model.values())

    @property
    def is_constant_as_observed(self) -> bool:
        """Whether every model always gives the observed value."""
        sides = self.by_model.values()
        return all(each.constant is not None and not each.estimate.is_bound for each in sides)

    def factors(self) -> Iterator[Factor]:
        for model, against in permutations(self.by_model, 2):
            yield self.factor(model, against)

    def factor(self, model: str, against: str) -> Factor:
        top, bottom = self.by_model[model], self.by_model[against]
        notes = [*top.notes, *bottom.notes, *top.caveats, *bottom.caveats, *self.cautions]
        result = ratio(*estimates_to_divide(top, bottom))
        if _same_constant(top, bottom):
            notes.insert(0, f"the constant {top.constant:g} under both models gives no evidence")
        if self.fits_no_model:
            notes.append(UNLIKE_ALL)
        note = "; ".join(dict.fromkeys(notes))
        if math.isnan(result.value):
            note = note or "the ratio is too extreme to write"
            side = "lower" if result.low else "upper" if result.high < math.inf else None
            note = f"{side} bound only: {note}" if side else f"no factor: {note}"
        both_constant = top.constant is not None and bottom.constant is not None
        hopeless = both_constant and top.estimate.is_bound == bottom.estimate.is_bound
        return Factor(model, against, result, note, top.final or bottom.final or hopeless)


def estimates_to_divide(top: Likelihood, bottom: Likelihood) -> tuple[Estimate, Estimate]:
    """Where both models always give the observed value, neither likelihood is in doubt."""
    first, second = top.estimate, bottom.estimate
    if _same_constant(top, bottom) and not (first.is_bound or second.is_bound):
        return first._replace(low=first.value), second._replace(low=second.value)
    return first, second


def _same_constant(top: Likelihood, bottom: Likelihood) -> bool:
    if top.constant is None or bottom.constant is None:
        return False
    return math.isclose(top.constant, bottom.constant, rel_tol=1e-12)


def describe(
    model: str, histogram: Histogram, target: Target, estimate: Estimate, estimator: str
) -> tuple[str, ...]:
    """What a reader should know about one likelihood."""
    note = target.note if estimator == "density" else target.tail_note
    notes = [note] if note else []
    if estimate.is_bound:
        notes.append(_why_bound(model, histogram, target, estimator))
    elif estimate.datasets < FEW:
        count = max(round(estimate.datasets), 1)
        notes.append(f"rests on about {count} dataset{'s' * (count > 1)} of {model}")
    if estimator == "density" and target.kind == "density" and (mass := _atom(histogram)):
        notes.append(f"{model} has a point mass ({mass}), which adds no density elsewhere")
    if share := histogram.undefined_share:
        notes.append(f"{_percent(share)} of {model}'s values are undefined and count as no match")
    return tuple(notes)


def caveats(usable: UsableRows, design: Design, totals: Totals | None = None) -> tuple[str, ...]:
    """What a reader should know about everything that comes from these rows."""
    model, notes = usable.model, []
    if usable.rows < usable.planned_rows:
        notes.append(f"unfinished run: {usable.rows:,} of {usable.planned_rows:,} rows of {model}")
    if totals and totals.failed_rows:
        notes.append(f"failed rows of {model} ({totals.failed_rows:,}) widen the interval")
    if (points := usable.sharing.get(design, 1)) > 1:
        notes.append(
            f"{points:,} points of {model} share each Sobol draw, which counts only once "
            "(random sampling would give a narrower interval)"
        )
    if totals and usable.reweighted:
        notes.append(f"{model} has a new prior, with {totals.effective:,.0f} effective draws")
    return tuple(notes)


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
