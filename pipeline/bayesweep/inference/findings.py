"""All that was found in a run's rows, as plain values that do not know which route gave them."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from bayesweep.inference import tables
from bayesweep.inference.basis import Basis
from bayesweep.inference.checks import Checks
from bayesweep.inference.comparison import Comparison
from bayesweep.inference.counts.curves import Curve, curve_of
from bayesweep.inference.estimators import ESTIMATORS
from bayesweep.inference.overall import overall_table
from bayesweep.inference.overview import Overview
from bayesweep.inference.question import Question

DECISIVE = 100  # on the scale of Jeffreys (1961)


@dataclass(frozen=True)
class Findings:
    """Tables have `notes` as tuples, which `tables.worded` joins for a reader."""

    question: Question
    comparisons: Sequence[Comparison]
    factors: pd.DataFrame
    likelihoods: pd.DataFrame
    overall: pd.DataFrame
    probabilities: pd.DataFrame
    curves: dict[tuple[str, str], Curve]  # by model and statistic
    overviews: dict[str, Overview]  # by model
    checks: Checks


def find(basis: Basis) -> Findings:
    counts = basis.counts
    comparisons = [each for route in ESTIMATORS.values() for each in route.estimate(basis)]
    # A statistic's estimates stand together, and those of several statistics come last.
    place = {key: position for position, key in enumerate(counts.meetings)}
    comparisons.sort(key=lambda c: len(place) if c.is_relative else place.get(c.key, len(place)))
    curves = {
        (model, statistic): curve_of(histogram, counts.whole[statistic])
        for statistic, by_model in counts.pooled.items()
        for model, histogram in by_model.items()
    }
    return Findings(
        basis.question,
        comparisons,
        tables.factor_table(comparisons),
        tables.likelihood_table(comparisons),
        overall_table(comparisons),
        tables.probability_table(comparisons),
        curves,
        {m: Overview.of(usable, counts.histograms_of(m)) for m, usable in basis.models.items()},
        Checks(basis),
    )


def is_settled(basis: Basis, ratio: float) -> bool:
    """Whether each factor's interval is within `ratio` either way, or is a decisive bound.

    What more draws cannot mend is left aside: a constant statistic, an impossible observed value,
    a design that was not simulated, and the widening for failed rows. So are joint factors,
    whose intervals are approximate.
    """
    routes = (route for name, route in ESTIMATORS.items() if name != "joint")
    comparisons = [each for route in routes for each in route.estimate(basis)]
    return bool(comparisons) and all(
        factor.final or factor.ratio.imprecision <= ratio or factor.ratio.strength >= DECISIVE
        for comparison in comparisons
        for factor in comparison.factors()
    )
