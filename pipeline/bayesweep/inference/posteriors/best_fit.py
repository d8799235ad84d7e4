"""Whether a model can give the observed values at the parameters that suit them best.

A wide prior spreads a model's datasets so thinly that any values pass for one of them. Rows with
nearly the same parameters show how little the statistics vary once those are fixed.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesweep.estimates.polynomials import compress_outliers, quadratic, spreads, whitening
from bayesweep.inference.posteriors.settings import (
    CANDIDATES,
    FEWEST_NEIGHBOURS,
    MOST_PARAMETERS,
    NEIGHBOURS_PER_TERM,
    NEWTON_STEPS,
    NOISELESS,
    ROUNDING,
    SHRINKAGE,
)


class BestFit(NamedTuple):
    """How well a model gives the observed values at the parameters that suit them best."""

    p_value: float
    predicted: np.ndarray  # (dataset, statistic): what the model gives at those parameters
    is_deterministic: bool


def best_fit(
    values: np.ndarray, point: np.ndarray, scores: np.ndarray, posterior: np.ndarray
) -> BestFit | None:
    """Set the least χ² of `point` against those of nearby rows. Return None with too few rows.

    `scores` are the rows' parameters, standard normal under the prior, as are the `posterior`'s.
    """
    count = scores.shape[1]
    size = max(
        FEWEST_NEIGHBOURS, NEIGHBOURS_PER_TERM * (quadratic(scores[:1]).shape[1] + len(point))
    )
    if len(scores) < 2 * size or count > MOST_PARAMETERS:
        return None
    centre, found = _most_crowded(posterior[:CANDIDATES]), []
    spread = np.atleast_2d(np.cov(posterior.T))
    metric = np.linalg.inv(np.linalg.cholesky(spread + 0.1 * np.diag(np.diag(spread) + 1e-12))).T
    luck = np.random.default_rng(0).standard_normal((size, count))
    for _ in range(NEWTON_STEPS):
        distances = np.square((scores - centre) @ metric).sum(axis=1)
        wider = np.argpartition(distances, min(4 * size, len(scores) - 1))[: 4 * size]
        rows = wider[np.argsort(distances[wider])[:size]]
        units = spreads(values[rows])
        origin = np.median(values[rows].clip(-1e300, 1e300), axis=0)
        z, offsets = compress_outliers(values[rows], origin, units), scores[rows] - centre
        slopes, residuals = _regress(offsets, z)
        # A statistic that others determine, or a constant, is left to the test of isolation.
        white = whitening(z)
        noise, slope = residuals @ white, slopes[1 : 1 + count] @ white
        within = np.linalg.inv(
            np.linalg.cholesky(noise.T @ noise / size + 1e-9 * np.eye(len(white.T)))
        )
        noise, slope = noise @ within.T, slope @ within.T
        gap = (
            compress_outliers(point, origin, units) - slopes[0]
        ) @ white @ within.T + centre @ slope
        gain = np.linalg.solve(slope @ slope.T + np.eye(count), slope).T
        left = np.eye(len(gap)) - gain @ slope  # what no change of parameters accounts for
        typical = np.square((noise + luck @ slope) @ left).sum(axis=1)
        p_value = (1 + np.sum(typical >= np.square(gap @ left).sum())) / (1 + size)
        step = gap @ gain - centre
        step /= max(np.linalg.norm(step @ metric) / math.sqrt(distances[rows[-1]] + 1e-12), 1)
        mean = quadratic(step[None])[0] @ slopes
        predicted = origin + (mean + residuals) * np.where(np.isfinite(units), units, 0)
        predicted = predicted.clip(values.min(axis=0), values.max(axis=0))
        found.append(BestFit(p_value, predicted, False))
        if p_value > 0.1 and np.linalg.norm(step @ metric) < 1:
            break
        centre = centre + step
    coarse = _regress(scores[wider] - centre, compress_outliers(values[wider], origin, units))[1]
    fine, coarse = (np.median(np.square(each), axis=0) for each in (residuals, coarse))
    is_smooth = (fine < ROUNDING) | (fine < NOISELESS) & (fine < SHRINKAGE * coarse)
    # The first steps may be far from the best fit, so the kindest verdict stands.
    kindest = max(reversed(found), key=lambda each: each.p_value)
    return kindest._replace(is_deterministic=bool(is_smooth.all()))


def _most_crowded(draws: np.ndarray) -> np.ndarray:
    """Return the draw with the closest neighbours, since the mean could lie between two modes."""
    z = draws / (draws.std(axis=0) + 1e-12)
    distances = np.square(z[:, None] - z).sum(axis=2)
    return draws[np.sort(distances, axis=1)[:, len(z) // 8].argmin()]


def _regress(offsets: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a quadratic's coefficients, and each row's residual when it is held out."""
    terms = quadratic(offsets)
    inverse = np.linalg.pinv(terms)
    leverage = np.einsum("ij,ji->i", terms, inverse).clip(max=0.8)
    return (slopes := inverse @ z), (z - terms @ slopes) / (1 - leverage[:, None])
