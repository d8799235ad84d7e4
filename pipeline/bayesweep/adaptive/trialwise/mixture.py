"""Fits a mixture with as many components as some weighted particles call for."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesweep.adaptive.trialwise import settings
from bayesweep.estimates.weights import Weights
from bayesweep.study.proposal import Proposal
from bayesweep.study.warp import NORMAL_KNOTS, warp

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
    overall, knots = np.bincount(place, weights)[None] / weights.sum(), None
    search = _Search(scores, place, weights)
    search.grow(settings.RIVAL_SPLITS)
    if dimensions > 1 and np.all(np.diff(quantiles := _knots(scores, weights)) > 0):
        warped, log_jacobian = warp(scores, quantiles)
        rival = _Search(warped, place, weights)
        gain = weights @ log_jacobian - settings.PARAMETER_COST * (quantiles.size - 2 * dimensions)
        if rival.merit + gain > search.merit:
            search, knots = rival, quantiles
    search.grow(settings.MOST_SPLITS)
    best, centre, scale = search.best, search.centre, search.scale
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
        knots=knots,
    )


def _moments(scores: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the covariance's Cholesky factor, of full rank however few they are."""
    size, dimensions = weights.sum(), scores.shape[1]
    centre = weights @ scores / size
    covariance = ((scores - centre).T * weights) @ (scores - centre) / size
    lacking = max(dimensions + 2 - size, 0) / size
    ridge = (lacking + _LEAST_VARIANCE) * np.diag(covariance) + _LEAST_VARIANCE**2
    return centre, np.linalg.cholesky(covariance + np.diag(ridge))


def _knots(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each score's quantiles at the chances of the normal knots, by dimension."""
    chances = np.array([math.erfc(-knot / math.sqrt(2)) / 2 for knot in NORMAL_KNOTS])
    return np.array(
        [
            np.interp(chances * weights.sum(), np.cumsum(weights[order]), column[order])
            for column in scores.T
            for order in [np.argsort(column)]
        ]
    )


class _Search:
    """Doubles the components while Akaike's criterion improves, or looks likely to."""

    def __init__(self, scores: np.ndarray, place: np.ndarray, weights: np.ndarray) -> None:
        self.centre, self.scale = _moments(scores, weights)
        self._white, self._place = (scores - self.centre) @ np.linalg.inv(self.scale).T, place
        dimensions, size = scores.shape[1], weights.sum()
        counts = np.bincount(place, weights)[None]
        merit = counts[0] @ np.log(counts[0]) - weights @ np.square(self._white).sum(axis=1) / 2
        merit -= settings.PARAMETER_COST * (dimensions + np.minimum(counts, 1).sum())
        unit = np.zeros((1, dimensions)), np.eye(dimensions)[None]
        self.best = self._latest = _Normals(weights[None], *unit, counts / size, merit)
        self._has_ended = not 0 < len(scores) * dimensions**2 <= settings.MOST_PRODUCTS

    @property
    def merit(self) -> float:
        """That of the best mixture, in units that do not depend on the particles' spread."""
        return self.best.merit - self.best.members.sum() * np.log(np.diag(self.scale)).sum()

    def grow(self, splits: int) -> None:
        """Split the components up to so many more times."""
        for _ in range(splits):
            if self._has_ended:
                return
            before = self._latest
            members, is_promising = _split(self._white, self.scale, before)
            if len(members) == len(before.members) or not (is_promising or before is self.best):
                self._has_ended = True
                return
            self._latest = _improved(self._terms, len(self.scale), self._place, members)
            if self._latest.merit > self.best.merit:
                self.best = self._latest
            self._has_ended = self.best is not self._latest and self.best is not before

    @cached_property
    def _terms(self) -> np.ndarray:
        white, upper = self._white.T, np.triu_indices(len(self.scale))
        return np.vstack([np.ones(len(self._white)), white, white[upper[0]] * white[upper[1]]])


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
    terms: np.ndarray, dimensions: int, place: np.ndarray, members: np.ndarray
) -> _Normals:
    """Run expectation-maximisation, on weights that sum to their effective number.

    `terms` are 1, the coordinates and their products, in which both of its steps are linear.
    """
    weights, upper = members.sum(axis=0), np.triu_indices(dimensions)
    overall, identity = np.bincount(place, weights) / weights.sum(), np.eye(dimensions)
    for _ in range(settings.EM_STEPS):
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
    merit = weights @ (peak + np.log(total)) - settings.PARAMETER_COST * free
    return _Normals(members, means, factors, chances, merit)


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
