"""A proposal that resembles some weighted rows."""

from typing import NamedTuple

import numpy as np

from bayesweep.estimates.weights import Weights
from bayesweep.study.proposal import Proposal, squared_distances

# Left on the prior, so that no weight exceeds 10 times its likelihood (Hesterberg 1995).
PRIOR_SHARE = 0.1
# One component covers all the others, at this many times their joint sd, for what they miss.
WIDE_SHARE, WIDE_SCALE = 0.1, 1.5
# Each component spreads at least this share over all grid points, for those not yet favoured.
LEAST_SPREAD = 0.2
# These keep a fit to some milliseconds. Three splits give up to 8 components.
MOST_ROWS, SPLITS, STEPS = 800, 3, 8
THOROUGH = 3  # times the rows and the steps
FLAT = 2.0  # a kurtosis below this, where a normal has 3, suggests two modes
# Added to each variance, so that rows which coincide still give a density.
LEAST_VARIANCE = 1e-14


class _Mixture(NamedTuple):
    members: np.ndarray  # each row's weight, shared out among the components
    means: np.ndarray
    factors: np.ndarray
    chances: np.ndarray
    merit: float


def fit_proposal(
    scores: np.ndarray,
    point: np.ndarray,
    weights: np.ndarray,
    points: int,
    is_thorough: bool = False,
) -> Proposal:
    """Fit 1, 2, 4 and 8 normal components, and widen the best mixture into a proposal.

    A thorough fit takes longer, and also finds modes that lie side by side across a short axis.
    """
    rows, steps = (THOROUGH * MOST_ROWS, THOROUGH * STEPS) if is_thorough else (MOST_ROWS, STEPS)
    kept, counts = np.unique(Weights(weights).systematic(rows, 0.5), return_counts=True)
    scores, weights = scores[kept], counts * Weights(counts).effective / rows
    favoured, place = np.unique(point[kept], return_inverse=True)
    whole = best = latest = _improve(scores, place, weights[None], steps=1)
    for _ in range(SPLITS if scores.shape[1] else 0):
        latest = _improve(scores, place, _split(scores, latest, is_thorough), steps)
        best = max(best, latest, key=lambda mixture: mixture.merit)
    # Square roots keep a small mode or point alive until its true weight is known.
    shares = np.sqrt(best.members.sum(axis=1))
    # Points with one row tell how much weight lies on points with none (Good 1953).
    lonely = counts[np.bincount(place)[place] == 1].sum() / rows
    spread = LEAST_SPREAD + (1 - 2 * LEAST_SPREAD) * lonely
    chances = np.sqrt(np.concatenate([best.chances, whole.chances]))
    return Proposal(
        scores.shape[1],
        points,
        np.append(shares / shares.sum() * (1 - PRIOR_SHARE - WIDE_SHARE), WIDE_SHARE),
        np.concatenate([best.means, whole.means]),
        np.concatenate([best.factors, whole.factors * WIDE_SCALE]),
        favoured,
        chances / chances.sum(axis=1, keepdims=True) * (1 - spread),
    )


def _split(scores: np.ndarray, mixture: _Mixture, seeks_modes: bool) -> np.ndarray:
    """Halve each component across its longest axis, or a parameter in which it has two modes."""
    axes = np.linalg.svd(mixture.factors).U[:, :, 0]
    for axis, members, mean in zip(axes, mixture.members, mixture.means, strict=True):
        if seeks_modes:
            squares = np.square(scores - mean)
            kurtosis = members.sum() * (members @ squares**2) / ((members @ squares) ** 2 + 1e-300)
            if kurtosis.min() < FLAT:
                axis[:] = np.arange(len(axis)) == kurtosis.argmin()
    beyond = axes @ scores.T > np.sum(axes * mixture.means, axis=1, keepdims=True)
    return np.concatenate([mixture.members * beyond, mixture.members * ~beyond])


def _improve(scores: np.ndarray, place: np.ndarray, members: np.ndarray, steps: int) -> _Mixture:
    """Expectation-maximisation, on weights that sum to their effective number."""
    dimensions, weights = scores.shape[1], members.sum(axis=0)
    columns, overall = np.ascontiguousarray(scores.T), np.bincount(place, weights) / weights.sum()
    for _ in range(steps):
        members = members[members.sum(axis=1) > 1e-6]
        sizes = members.sum(axis=1)
        means = members @ scores / sizes[:, None]
        centred = columns - means[:, :, None]
        scatter = (centred * members[:, None]) @ centred.transpose(0, 2, 1)
        # A component with few rows borrows the others' shape, and so cannot collapse.
        borrowed = dimensions * scatter.sum(axis=0) / sizes.sum()
        covariances = (scatter + borrowed) / (sizes + dimensions)[:, None, None]
        factors = np.linalg.cholesky(covariances + LEAST_VARIANCE * np.eye(dimensions))
        counts = np.array([np.bincount(place, member) for member in members])
        chances = (counts + overall) / (sizes[:, None] + 1)
        heights = sizes / np.diagonal(factors, axis1=1, axis2=2).prod(axis=1)
        logs = np.log(heights[:, None] * chances)[:, place]
        logs -= squared_distances(scores, means, factors) / 2
        peak = logs.max(axis=0)
        densities = np.exp(logs - peak)
        total = densities.sum(axis=0)
        members = densities * (weights / total)
    # Akaike's criterion. A grid point that few rows hold is less than a whole free parameter.
    free = len(sizes) * dimensions * (dimensions + 3) / 2 + np.minimum(counts, 1).sum()
    return _Mixture(members, means, factors, chances, weights @ (peak + np.log(total)) - free)
