"""Parameters as normal scores, on which a regression cannot push them past their bounds."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from bayesweep.inference.posteriors.settings import FEW_VALUES
from bayesweep.study.joint_prior import JointPrior
from bayesweep.study.priors import DIRICHLET, Prior

EDGE = 1e-12  # of probability, so that scores stay finite
KNOTS = ndtr(np.linspace(-3.5, 3.5, 29))


class Scored(NamedTuple):
    """One parameter's values as normal scores, and the way back."""

    scores: np.ndarray  # (row, column)
    restore: Callable[[np.ndarray], np.ndarray] | None  # None if it is not to be adjusted


def to_scores(
    values: np.ndarray, prior: Prior | None, is_words: bool, is_constrained: bool
) -> Scored:
    """Return a parameter's scores: by its continuous prior, by rank, or a column for each word."""
    if prior and not prior.discrete:
        scores = ndtri(prior.distribution().cdf(values).clip(EDGE, 1 - EDGE))
        mean, sd = (scores.mean(), scores.std() or 1) if is_constrained else (0, 1)
        return Scored(
            (scores[:, None] - mean) / sd,
            lambda u: prior.quantile(ndtr(mean + sd * u).clip(EDGE, 1 - EDGE)),
        )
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


def within_prior(
    draws: dict[str, np.ndarray], joint: JointPrior
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return adjusted draws whose shares sum to 1 again, and which of them the prior allows."""
    draws, is_possible = dict(draws), np.ones(len(next(iter(draws.values()))), bool)
    for name in (name for name, prior in joint.written.items() if prior.kind == DIRICHLET):
        total = sum(draws[column] for column in joint.columns_of(name))
        draws |= {column: draws[column] / total for column in joint.columns_of(name)}
    for column in (column for column, prior in joint.items() if prior.expressions):
        prior, is_valid = joint.given(column, draws).mended()
        is_possible &= is_valid & (prior.log_density(draws[column]) > -np.inf)
    return draws, is_possible & joint.meets_constraint(draws)
