"""Integrates over the hyperparameters, by importance sampling from a mixture that adapts."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesweep.adaptive.population import settings
from bayesweep.adaptive.trialwise.mixture import fit_mixture
from bayesweep.adaptive.trialwise.settings import MOST_KEPT
from bayesweep.estimates.weights import Weights, temper
from bayesweep.study.proposal import Proposal


@dataclass(frozen=True)
class Sample:
    """Draws of the hyperparameters' scores, whose mean weight is the evidence."""

    scores: np.ndarray
    log_weights: np.ndarray

    @cached_property
    def weights(self) -> Weights:
        """The draws' weights."""
        return Weights.from_logs(self.log_weights)

    @property
    def log_evidence(self) -> float:
        """The log of the mean weight."""
        return float(self.log_weights.max() + math.log(self.weights.values.mean()))

    @property
    def variance(self) -> float:
        """The variance of `log_evidence` that comes from these draws."""
        return 1 / self.weights.effective - 1 / len(self.scores)

    @cached_property
    def tempered(self) -> tuple[float, np.ndarray]:
        """The weights to a power that leaves enough draws to fit a mixture, and that power."""
        return temper(self.log_weights, fitted_draws(self.scores.shape[1]))

    def probes(self, count: int) -> np.ndarray:
        """Return equally weighted draws."""
        return self.scores[Weights(self.tempered[1]).systematic(count, 0.5)]

    def mixture(self) -> Proposal:
        """Return a proposal that is fitted to the draws."""
        return mixture_of(self.scores, self.tempered[1])


def fitted_draws(dimensions: int) -> int:
    """Return the effective draws that a mixture is fitted to."""
    return settings.FITTED_DRAWS * (dimensions + 2)


def mixture_of(scores: np.ndarray, weights: np.ndarray) -> Proposal:
    """Return a proposal that is fitted to weighted scores."""
    return fit_mixture(scores, np.zeros(len(scores), np.int64), weights, 1, MOST_KEPT)


def integrate(
    rng: np.random.Generator,
    log_likelihood: Callable[[np.ndarray], np.ndarray],
    proposal: Proposal,
    wanted: int = 0,
) -> Sample:
    """Return a sample that is worth `wanted` draws, or else enough to fit a mixture to.

    While it is worth too few, the proposal is fitted to it again. It may still fall short, where
    the likelihood is too rough for any proposal.
    """
    fitted = fitted_draws(proposal.dimensions)
    count = max(settings.DRAWS_PER_FITTED * fitted, round(2.2 * wanted))
    wanted, most, best = max(wanted, fitted), settings.MOST_GROWTH * count, 0.0
    for _ in range(settings.MOST_SAMPLES):
        scores, point = proposal.draw_unclipped(rng, count)
        sample = Sample(scores, log_likelihood(scores) + proposal.log_ratio(scores, point))
        power, effective = sample.tempered[0], sample.weights.effective
        is_stalled = power < 1.2 * best
        if effective >= wanted or (is_stalled and count == most):
            break
        if power == 1:
            count = min(math.ceil(settings.MARGIN * count * wanted / effective), most)
        elif is_stalled:
            count = min(2 * count, most)
        proposal, best = sample.mixture(), max(best, power)
    return sample


def subspace_without(contrasts: np.ndarray) -> np.ndarray:
    """Return orthonormal rows that span the scores at which these contrasts are 0.

    The scores that no contrast involves keep their own axes, on which a mixture fits best.
    """
    axes, is_involved = np.eye(contrasts.shape[1]), contrasts.any(axis=0)
    turned = np.linalg.svd(contrasts[:, is_involved]).Vh[len(contrasts) :] @ axes[is_involved]
    return np.vstack([axes[~is_involved], turned])


def conditioned(sample: Sample, contrasts: np.ndarray) -> np.ndarray:
    """Return the draws, moved to where these contrasts are 0 as a normal posterior would move."""
    covariance = np.atleast_2d(np.cov(sample.scores.T, aweights=sample.tempered[1]))
    gain = np.linalg.solve(contrasts @ covariance @ contrasts.T, contrasts @ covariance)
    return sample.scores - sample.scores @ contrasts.T @ gain
