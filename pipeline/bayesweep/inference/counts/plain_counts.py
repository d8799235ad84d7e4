"""Checks a smooth fit against plain counts of the datasets nearest to the observed value."""

import numpy as np
from scipy.special import gammaincinv, xlogy

from bayesweep.estimates.intervals import TAIL, Estimate
from bayesweep.estimates.shape import MIN_REPEATS
from bayesweep.inference.counts import settings
from bayesweep.inference.counts.nearby import Neighbours


def widen_to_counts(
    fit: Estimate,
    at: float,
    near: Neighbours,
    trend: np.ndarray,
    finished: float,
    step: float,
    lumpy: bool,
    is_accepted: bool,
) -> Estimate:
    """Return the fit, with its interval widened to hold every count that disagrees.

    `trend` is the fit at each neighbour, relative to the fit `at` the value. It is NaN outside the
    fit's window. A fit that passed no test is not asked: then the nearest counts all stand.
    """
    trend = trend if is_accepted else np.ones(len(trend))
    weight = near.weight * (1 if step or lumpy else near.rows < MIN_REPEATS)
    squares = weight**2 if lumpy else near.squares * (weight > 0)
    distance = near.values - at
    own = np.abs(distance) < step / 2
    counts: list[tuple] = []  # of (mass, its variance, width, distinct values)
    for side in (distance < -step / 2, distance > step / 2):
        order = np.flatnonzero(side & (weight > 0) & ~np.isnan(trend))
        order = order[np.argsort(np.abs(distance[order]))]
        ends = settings.COUNT_SIZES[len(order) >= settings.COUNT_SIZES] - 1
        masses = np.cumsum(weight[order] / trend[order])[ends]
        variances = np.cumsum(squares[order] / trend[order] ** 2)[ends]
        counts += zip(masses, variances, np.abs(distance[order])[ends], ends + 1, strict=True)
    if step and len(weight):
        mass = weight[own].sum()
        unit = squares[own].sum() / mass if mass else squares.sum() / weight.sum()
        counts.append((max(mass, 1e-9 * unit), max(mass, 1e-9 * unit) * unit, step, 0))
    if not counts:
        return fit
    mass, variance, width, size = np.transpose(counts)
    datasets, level = mass**2 / variance, mass / width / finished
    expected = datasets * np.clip(level, fit.low, fit.high) / level
    deviance = 2 * (xlogy(datasets, datasets / expected) - datasets + expected)
    stands = (deviance > settings.COUNT_DEVIANCE) | (not is_accepted) & (size <= 16) & (size > 4)
    if stands.any():
        shapes = datasets[stands]
        unit = level[stands] / shapes
        low = min(gammaincinv(shapes, TAIL) * unit)
        high = max(gammaincinv(shapes + 1, 1 - TAIL) * unit)
        fit = fit._replace(
            low=min(fit.low, float(low)), high=max(fit.high, float(high)), is_unresolved=True
        )
    if fit.is_unresolved and fit.high > settings.MOST_UNRESOLVED_RATIO * fit.low:
        return Estimate.at_most(fit.high)._replace(is_unresolved=True)
    return fit if is_accepted else fit._replace(is_unresolved=True)
