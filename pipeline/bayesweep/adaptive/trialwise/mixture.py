"""Fits a mixture with as many components as some weighted particles call for."""

from typing import NamedTuple

import numpy as np

from bayesweep.adaptive.trialwise import settings
from bayesweep.estimates.weights import Weights
from bayesweep.study.proposal import Proposal

# Added to each variance, in units of the whole sample's, so that equal particles have a density.
_LEAST_VARIANCE = 1e-12


class _Normals(NamedTuple):
    members: np.ndarray  # each particle's weight, shared out among the components
    means: np.ndarray
    factors: np.ndarray
    chances: np.ndarray  # by component and grid point
    merit: float


def fit_mixture(
    scores: np.ndarray, point: np.ndarray, weights: np.ndarray, points: int, most: int
) -> Proposal:
    """Fit normals to at most `most` of the particles, and widen the best fit into a proposal."""
    dimensions = scores.shape[1]
    kept, counts = np.unique(Weights(weights).systematic(most, 0.5), return_counts=True)
    scores, weights = scores[kept], counts * Weights(counts).effective / most
    favoured, place = np.unique(point[kept], return_inverse=True)
    centre, scale = _moments(scores, weights)
    overall = np.bincount(place, weights)[None] / weights.sum()
    best = _Normals(weights[None], np.zeros((1, dimensions)), np.eye(dimensions)[None], overall, 0)
    if 0 < len(scores) * dimensions**2 <= settings.MOST_PRODUCTS:
        white = (scores - centre) @ np.linalg.inv(scale).T
        best = _best_normals(white, scale, place, weights)
    # Square roots keep a small mode or point alive until its true weight is known.
    shares = np.sqrt(best.members.sum(axis=1))
    shares *= (1 - settings.PRIOR_SHARE - settings.WIDE_SHARE) / shares.sum()
    # Points with one particle tell how much weight lies on points with none (Good 1953).
    lonely = counts[np.bincount(place)[place] == 1].sum() / most
    spread = settings.LEAST_SPREAD + (1 - 2 * settings.LEAST_SPREAD) * lonely
    chances = np.sqrt(np.concatenate([best.chances, overall]))
    return Proposal(
        dimensions,
        points,
        np.append(shares, settings.WIDE_SHARE),
        np.concatenate([centre + best.means @ scale.T, centre[None]]),
        np.concatenate([scale @ best.factors, scale[None] * settings.WIDE_SCALE]),
        favoured,
        chances / chances.sum(axis=1, keepdims=True) * (1 - spread),
    )


def _moments(scores: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the covariance's Cholesky factor, of full rank however few they are."""
    size, dimensions = weights.sum(), scores.shape[1]
    centre = weights @ scores / size
    covariance = ((scores - centre).T * weights) @ (scores - centre) / size
    lacking = max(dimensions + 2 - size, 0) / size
    ridge = (lacking + _LEAST_VARIANCE) * np.diag(covariance) + _LEAST_VARIANCE**2
    return centre, np.linalg.cholesky(covariance + np.diag(ridge))


def _best_normals(
    white: np.ndarray, axes: np.ndarray, place: np.ndarray, weights: np.ndarray
) -> _Normals:
    """Double the components while Akaike's criterion improves, or looks likely to.

    The particles have unit covariance. `axes` turn them back into parameters.
    """
    dimensions = white.shape[1]
    upper = np.triu_indices(dimensions)
    terms = np.vstack([np.ones(len(white)), white.T, white.T[upper[0]] * white.T[upper[1]]])
    best = latest = _improved(terms, dimensions, place, weights[None], steps=1)
    while len(latest.members) < settings.MOST_COMPONENTS:
        members, is_promising = _split(white, axes, latest)
        if len(members) == len(latest.members) or not (is_promising or latest is best):
            break
        before, latest = latest, _improved(terms, dimensions, place, members, settings.EM_STEPS)
        if latest.merit > best.merit:
            best = latest
        elif before is not best:
            break
    return best


def _split(white: np.ndarray, axes: np.ndarray, normals: _Normals) -> tuple[np.ndarray, bool]:
    """Cut each large component in two, and take out any cluster that lies apart from it.

    Also returns whether some cut already fits better than none.
    """
    dimensions, parts, is_promising = white.shape[1], [], False
    owner, whitening = normals.members.argmax(axis=0), np.linalg.inv(normals.factors)
    for index, members in enumerate(normals.members):
        own = np.flatnonzero(owner == index)
        if (weights := members[own]).sum() < settings.SMALLEST_SPLIT:
            parts.append(members)
            continue
        centred = (white[own] - normals.means[index]) @ whitening[index].T
        cuts = _cuts(centred, weights, axes @ normals.factors[index])
        gains = _gains(centred, weights, cuts)
        is_apart = cuts[-1] & (gains[-1] > 2 * dimensions) & (weights @ cuts[-1] > 3)
        new = np.zeros((2, len(white)))
        new[:, own] = weights * [cuts[gains[:-1].argmax()] & ~is_apart, is_apart]
        parts += [*new, members - new.sum(axis=0)]
        is_promising |= gains.max() > dimensions**2 / 2
    return np.array(parts), is_promising


def _cuts(centred: np.ndarray, weights: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Return ways to part a component's whitened particles, as a mask for each.

    They cut across each parameter, and across the most skewed (Móri, Rohatgi and Székely 1994),
    the flattest and the longest axis. The last takes the neighbours of the farthest particle.
    """
    squares = np.einsum("rd,rd->r", centred, centred)
    skewed = (weights * squares) @ centred
    flattest = np.linalg.eigh((centred.T * weights * squares) @ centred).eigenvectors[:, 0]
    longest = np.linalg.eigh(axes.T @ axes).eigenvectors[:, -1]
    along = np.vstack([axes, skewed, flattest, longest]) @ centred.T
    farthest = squares.argmax()
    return np.vstack([along > 0, centred @ centred[farthest] > squares[farthest] / 2])


def _gains(centred: np.ndarray, weights: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Return how much better each cut's two normals fit than one does, in log likelihood."""
    dimensions = centred.shape[1]
    rows = np.column_stack([centred, np.ones(len(centred))])
    whole = (rows.T * weights) @ rows
    parts = np.array([(rows.T * each) @ rows for each in cuts * weights])
    moments = np.concatenate([parts, whole - parts, whole[None]])
    sizes, sums = moments[:, -1:, -1:].clip(1e-9), moments[:, :-1, -1:]
    scatter = moments[:, :-1, :-1] - sums * sums.mT / sizes
    covariances = (scatter + dimensions * np.eye(dimensions)) / (sizes + dimensions)
    fits = sizes.ravel() * (np.log(sizes.ravel()) - np.linalg.slogdet(covariances).logabsdet / 2)
    return fits[: len(cuts)] + fits[len(cuts) : -1] - fits[-1]


def _improved(
    terms: np.ndarray, dimensions: int, place: np.ndarray, members: np.ndarray, steps: int
) -> _Normals:
    """Run expectation-maximisation, on weights that sum to their effective number.

    `terms` are 1, the coordinates and their products, in which both of its steps are linear.
    """
    weights, upper = members.sum(axis=0), np.triu_indices(dimensions)
    overall, identity = np.bincount(place, weights) / weights.sum(), np.eye(dimensions)
    for _ in range(steps):
        members = members[members.sum(axis=1) > min(2.0, weights.sum() / 2)]
        sums = members @ terms.T
        sizes = sums[:, 0]
        means, products = np.split(sums[:, 1:] / sizes[:, None], [dimensions], axis=1)
        covariances = np.empty((len(sizes), dimensions, dimensions))
        covariances[:, *upper] = covariances[:, *upper[::-1]] = products
        covariances += _LEAST_VARIANCE * identity - means[:, :, None] * means[:, None]
        factors, distinct = _shrunk(covariances, sizes)
        inverses = np.linalg.inv(factors)
        precisions = inverses.mT @ inverses
        slopes = (precisions @ means[:, :, None])[:, :, 0]
        heights = np.log(sizes) - np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
        heights -= np.sum(slopes * means, axis=1) / 2
        curvatures = (precisions * (identity / 2 - 1))[:, *upper]
        logs = np.column_stack([heights, slopes, curvatures]) @ terms
        counts, chances = sizes[:, None], np.ones((len(sizes), 1))
        if len(overall) > 1:
            counts = np.array([np.bincount(place, member) for member in members])
            chances = (counts + overall) / (sizes[:, None] + 1)
            logs += np.log(chances)[:, place]
        peak = logs.max(axis=0)
        densities = np.exp(np.maximum(logs - peak, -50))  # smaller ones only slow the arithmetic
        total = densities.sum(axis=0)
        members = densities * (weights / total)
    free = np.sum(dimensions + distinct * (dimensions - (distinct - 1) / 2))
    free += np.minimum(counts, 1).sum()  # a grid point with few particles is less than a parameter
    return _Normals(members, means, factors, chances, weights @ (peak + np.log(total)) - free)


def _shrunk(covariances: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return Cholesky factors that differ from the mean covariance only where they clearly must.

    Also returns on how many axes each does. By chance alone, a sample's sds spread as far as the
    limits of Marchenko and Pastur (1967). So a small component costs few parameters, and cannot
    collapse.
    """
    least = _LEAST_VARIANCE * np.eye(dimensions := covariances.shape[1])
    pooled = np.linalg.cholesky(np.einsum("c,cij->ij", sizes / sizes.sum(), covariances) + least)
    whitening = np.linalg.inv(pooled)
    variances, axes = np.linalg.eigh(whitening @ covariances @ whitening.T)
    sds, reach = np.sqrt(variances.clip(0)), ((dimensions**0.5 + 1) / np.sqrt(sizes))[:, None]
    is_distinct = (np.abs(sds - 1) > reach) & (reach < 1)
    widened = np.where(sds < 1, sds / (1 - np.minimum(reach**2, 0.9)), sds)  # those are too small
    axes = pooled @ axes * np.where(is_distinct, widened, 1)[:, None]
    return np.linalg.cholesky(axes @ axes.mT + least), is_distinct.sum(axis=1)
