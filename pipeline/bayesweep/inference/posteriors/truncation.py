"""Regression adjustment where a constraint or a dependent prior cuts the posterior off.

An edge trims each row's residual by a different amount, so shifting residuals is not enough. We
fit a normal regression that is truncated to the allowed region, by pseudo-likelihood: along any
line, the distribution is a normal within known limits. Each row then keeps its quantiles along
those lines, while its statistics change to the observed ones. Far from every edge, that is the
usual adjustment.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from bayesweep.inference.posteriors.settings import (
    HALVINGS,
    MOST_SWEEPS,
    PROBES,
    RIDGE,
    TRIES,
    WIDENING,
)

# Whether the prior allows these scores (row, parameter), in place of those of these rows.
Allows = Callable[[np.ndarray, np.ndarray], np.ndarray]

FAR = 1e3  # stands for no limit


@dataclass(frozen=True)
class Lines:
    """Coordinates in which residuals are uncorrelated. Only the first few move towards an edge."""

    axes: np.ndarray  # (coordinate, parameter)
    restricted: int
    allows: Allows

    def limits(self, z: np.ndarray, axis: int) -> np.ndarray:
        """Return how far each row's coordinate may move: the ends, as (2, interval, row)."""
        count, start = len(z), z @ self.axes
        if axis >= self.restricted:
            return np.full((2, 1, count), FAR) * [[[-1]], [[1]]]

        def allows(rows: np.ndarray, shifts: np.ndarray) -> np.ndarray:
            return self.allows(start[rows] + np.outer(shifts, self.axes[axis]), rows)

        is_allowed = allows(np.arange(count).repeat(len(PROBES)), np.tile(PROBES, count))
        is_allowed = np.pad(is_allowed.reshape(count, -1) | np.equal(PROBES, 0), ((0, 0), (1, 1)))
        changes = np.diff(is_allowed.astype(int))
        rows, cells = np.nonzero(changes)  # a lower and an upper end in turn
        is_upper, grid = changes[rows, cells] < 0, np.r_[-FAR, PROBES, FAR]
        inside, outside = grid[cells + ~is_upper], grid[cells + is_upper]
        edges = np.flatnonzero(np.abs(outside) < FAR)
        for _ in range(HALVINGS if len(edges) else 0):
            middle = (inside + outside)[edges] / 2
            is_inside = allows(rows[edges], middle)
            inside[edges[is_inside]] = middle[is_inside]
            outside[edges[~is_inside]] = middle[~is_inside]
        intervals = (np.arange(len(rows)) - np.searchsorted(rows, rows)) // 2
        ends = np.full((2, intervals.max() + 1, count), FAR)  # a spare interval is empty
        ends[is_upper.astype(int), intervals, rows] = np.where(
            np.abs(outside) < FAR, inside + 1e-9 * np.sign(outside - inside), outside
        )
        return ends


@dataclass(frozen=True)
class Normal:
    """Each row's distribution before truncation."""

    mean: np.ndarray  # (row, coordinate)
    sd: np.ndarray  # of each coordinate, given the others
    precision: np.ndarray  # in those sds, so its diagonal is 1

    def along(self, z: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and sd of one coordinate, given the others."""
        pull = ((z - self.mean) / self.sd) @ self.precision[axis]
        return z[:, axis] - pull * self.sd[:, axis], self.sd[:, axis]


def move_within_prior(
    terms: np.ndarray,
    summaries: np.ndarray,
    scores: np.ndarray,
    residuals: np.ndarray,
    weights: np.ndarray,
    is_restricted: np.ndarray,
    allows: Allows,
) -> np.ndarray:
    """Return the rows' `scores`, moved to the observed values and still allowed.

    `terms` predict the mean and `summaries` the spread; both have the observed dataset last.
    `residuals` are those of a regression that ignores the edge.
    """
    order, count = np.argsort(~is_restricted, kind="stable"), len(scores)
    covariance = residuals[:, order].T @ residuals[:, order] / count
    root = np.linalg.cholesky(covariance + np.diag(1e-6 * covariance.diagonal() + 1e-24))
    lines = Lines(root.T[:, np.argsort(order)], int(is_restricted.sum()), allows)
    z, rng = scores @ np.linalg.inv(lines.axes), np.random.default_rng(0)
    own, observed = _fit_normals(terms, summaries, z, weights / weights.mean(), lines)
    moved, inexact = _starts(observed, z, lines, rng)
    axes = range(z.shape[1])
    for axis in [*axes] * round(MOST_SWEEPS * inexact**0.5):
        _step(moved, axis, observed, lines, rng.random(count))
    # A sweep backwards from each row finds the uniform numbers that lead a Gibbs sampler to it.
    shares = [_step(z, axis, own, lines, rng.random(count)) for axis in reversed(axes)]
    for axis in axes:
        _step(moved, axis, observed, lines, shares.pop())
    return moved @ lines.axes


def _fit_normals(
    terms: np.ndarray, summaries: np.ndarray, z: np.ndarray, weights: np.ndarray, lines: Lines
) -> tuple[Normal, Normal]:
    """Fit the truncated regression, and return it at each row's statistics and the observed."""
    from scipy.optimize import minimize

    count, size = z.shape
    x, s = (np.column_stack([np.ones(count + 1), each]) for each in (terms, summaries))
    limits = [lines.limits(z, axis) for axis in range(size)]
    low, high = ends = np.full((2, max(each.shape[1] for each in limits), count, size), FAR)
    for axis, each in enumerate(limits):
        ends[:, : each.shape[1], :, axis] = each
    plain = x @ np.linalg.lstsq(x[:-1], z)[0]
    cuts = np.cumsum([x.shape[1] * size, s.shape[1] * size])

    def unpacked(flat: np.ndarray) -> Normal:
        slopes, spread, pulls = (each.reshape(-1, size) for each in np.split(flat, cuts))
        precision = np.eye(size) + np.triu(pulls, 1) + np.triu(pulls, 1).T
        return Normal(plain + x @ slopes, np.exp((s @ spread).clip(-5, 5)), precision)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        normal = unpacked(flat)
        sd = normal.sd[:-1]
        gaps = (z - normal.mean[:-1]) / sd
        u = gaps @ normal.precision
        a, b = u + low / sd, u + high / sd
        mass = np.logaddexp.reduce(_log_mass(a, b))
        at_a, at_b = (np.exp(-end * end / 2 - mass) / math.sqrt(2 * math.pi) for end in (a, b))
        by_u = weights[:, None] * (u + (at_b - at_a).sum(axis=0))
        by_gaps = by_u @ normal.precision
        trimmed = (at_b * high - at_a * low).sum(axis=0) / sd
        by_log_sd = weights[:, None] * (1 - trimmed) - by_gaps * gaps
        by_pulls = np.triu(gaps.T @ by_u + by_u.T @ gaps, 1)
        slope = np.vstack([-x[:-1].T @ (by_gaps / sd), s[:-1].T @ by_log_sd, by_pulls]).ravel()
        misses = weights @ (u * u / 2 + np.log(sd) + mass).sum(axis=1)
        return (misses + RIDGE * flat @ flat / 2) / count, (slope + RIDGE * flat) / count

    start, options = np.zeros(cuts[-1] + size * size), {"maxiter": 300, "ftol": 1e-7}
    found = unpacked(minimize(loss, start, method="L-BFGS-B", jac=True, options=options).x)
    # Conditional distributions that fit no joint one are drawn towards independence.
    shortfall = max(0.01 - np.linalg.eigvalsh(found.precision)[0], 0)
    precision = (found.precision + shortfall * np.eye(size)) / (1 + shortfall)
    own, observed = slice(count), np.full(count, -1)
    return (
        Normal(found.mean[own], found.sd[own], precision),
        Normal(found.mean[observed], found.sd[observed], precision),
    )


def _starts(
    normal: Normal, z: np.ndarray, lines: Lines, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Return an allowed point for each row, and the share that are no draws from `normal`."""
    root = np.linalg.cholesky(np.linalg.inv(normal.precision))
    starts, rows, inexact = z.copy(), np.arange(len(z)), 0.0
    for attempt in range(-TRIES, TRIES):
        if not attempt:
            inexact = len(rows) / len(z)
        noise = rng.normal(size=(len(rows), len(root))) @ root.T * WIDENING ** max(attempt, 0)
        draws = normal.mean[rows] + normal.sd[rows] * noise
        is_allowed = lines.allows(draws @ lines.axes, rows)
        starts[rows[is_allowed]] = draws[is_allowed]
        if not len(rows := rows[~is_allowed]):
            break
    return starts, inexact


def _step(z: np.ndarray, axis: int, normal: Normal, lines: Lines, shares: np.ndarray) -> np.ndarray:
    """Move one coordinate to these quantiles, in place, and return the ones that it had."""
    (mean, sd), was, rows = normal.along(z, axis), z[:, axis].copy(), np.arange(len(z))
    here = (was - mean) / sd
    low, high = here + lines.limits(z, axis) / sd
    total = np.logaddexp.reduce(masses := _log_mass(low, high))
    parts = np.exp(masses - total)
    summed, shares = parts.cumsum(axis=0), shares.clip(1e-9, 1 - 1e-9)
    chosen = (summed[:-1] < shares).sum(axis=0), rows
    a, b, above = low[chosen], high[chosen], (summed[chosen] - shares) / parts[chosen]
    sign = np.where(a + b > 0, -1.0, 1.0)  # lower tails keep their digits
    below = np.log(np.where(sign > 0, 1 - above, above).clip(1e-15, 1 - 1e-15)) + masses[chosen]
    new = sign * ndtri_exp(np.logaddexp(log_ndtr(np.minimum(sign * a, sign * b)), below))
    z[:, axis] = mean + sd * new.clip(a, b)
    if axis < lines.restricted:  # the search for limits can step over a narrow gap
        is_allowed = lines.allows(z @ lines.axes, rows)
        z[~is_allowed, axis] = was[~is_allowed]
    return np.exp(_log_mass(low, here.clip(low, high)) - total).sum(axis=0)


def _log_mass(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return the log of a standard normal's probability between the limits."""
    is_upper = low + high > 0
    small, large = log_ndtr(np.where(is_upper, [-high, -low], [low, high]))
    return large + np.log(-np.expm1(np.minimum(small - large, -1e-300)))
