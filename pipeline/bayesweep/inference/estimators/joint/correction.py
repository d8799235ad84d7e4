"""A classifier's probability of a model, corrected by what the neighbouring datasets show."""

import math

import numpy as np

from bayesweep.inference.intervals import UNKNOWN, Estimate, Totals, Z, probability

FEWEST = 5  # neighbours of a model; fewer give only a bound
LEAST_SOUGHT = 30
CAUTION = 1.3  # a few members give only a rough idea of their spread
INNER = 6  # the inner ring holds this many times fewer


def corrected(
    claimed: float, expected: np.ndarray, found: np.ndarray, totals: Totals, disagreement: float
) -> Estimate:
    """The claim, times found over expected out to the first ring that should hold enough.

    `expected` is the share of the model's weight that the classifier expects in each ring, and
    `found` the weight and squared weights there. If the classifier is right their ratio is 1
    however wide the rings, so widening them costs far less than in a kernel estimate.
    """
    expected, (weight, squares) = expected.cumsum(), found.cumsum(axis=1)
    sought = max(0.5 * totals.finished_draws**0.5, LEAST_SOUGHT)
    rings = np.searchsorted(expected * totals.finished_draws, [sought / INNER, sought])
    rings = rings.clip(max=len(expected) - 1)
    if not expected[rings[0]]:
        return UNKNOWN
    inner, outer = (
        probability(weight[ring], squares[ring], totals).scaled(claimed / expected[ring])
        for ring in rings
    )
    if outer.is_bound or outer.datasets < FEWEST:
        return outer._replace(value=math.nan, low=0.0)
    if not rings[1]:  # they match exactly, and the classifier has cancelled out
        return outer
    # What is wrong on average, or changes towards the centre, may be as wrong again at the centre.
    variance = (CAUTION * disagreement) ** 2 + _excess(outer.value / claimed, outer.datasets)
    change = (inner.high if inner.is_bound else inner.value) / outer.value
    variance += _excess(change, max(inner.datasets, 1))
    down, up = (
        math.hypot(math.log(end / outer.value), Z * variance**0.5)
        for end in (outer.low, outer.high)
    )
    return outer._replace(low=outer.value * math.exp(-down), high=outer.value * math.exp(up))


def _excess(ratio: float, datasets: float) -> float:
    """The squared log of a ratio, less what chance gives in counting this many datasets."""
    return max(math.log(ratio) ** 2 - 1 / datasets, 0)
