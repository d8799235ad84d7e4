"""Parameters as normal scores, on which a regression cannot push them past their bounds."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from bayesweep.study.priors import Prior

EDGE = 1e-12  # of probability, so that scores stay finite
FEW_VALUES = 20  # a parameter with no more keeps the values that its rows have
KNOTS = ndtr(np.linspace(-3.5, 3.5, 29))


class Scored(NamedTuple):
    scores: np.ndarray  # (row, column)
    restore: Callable[[np.ndarray], np.ndarray] | None  # None if it is not to be adjusted


def scored(values: np.ndarray, prior: Prior | None, is_words: bool) -> Scored:
    if prior and not prior.discrete:
        scores = ndtri(prior.distribution().cdf(values).clip(EDGE, 1 - EDGE))
        return Scored(scores[:, None], lambda u: prior.quantile(ndtr(u).clip(EDGE, 1 - EDGE)))
    distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    if is_words:
        return Scored(2.0 * (codes[:, None] == np.argsort(-counts)[:FEW_VALUES][:-1]), None)
    middles = ndtri((counts.cumsum() - counts / 2) / len(values))
    if len(distinct) <= FEW_VALUES:
        return Scored(middles[codes, None], None)
    at = np.unique(np.r_[0, np.searchsorted(ndtr(middles), KNOTS).clip(max=len(counts) - 1)])
    knots = np.interp(distinct, distinct[np.r_[at, -1]], middles[np.r_[at, -1]])
    # Without a continuous prior, only the values that were simulated are known to be possible.
    return Scored(
        knots[codes, None], lambda u: distinct[np.searchsorted((knots[1:] + knots[:-1]) / 2, u)]
    )
