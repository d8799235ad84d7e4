"""One person's evidence under many populations at once, from the same rows.

A spread near 0 leaves no row within the population. So no spread is let fall below a floor, and
that is corrected for as if the weighted rows were normal. This is exact for a normal likelihood.

A whole number needs no such thing. Its likelihood is the same throughout each cell of scores that
give one value, so a row stands for its whole cell.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from bayesweep.adaptive.population.settings import GROUPS, STEEP

VALUES_AT_ONCE = 2**17  # of populations × rows, which then stay in the processor's cache
_NOTHING = -1e30  # the log weight of a row without any. Infinity would spoil a matrix product

Edges = Mapping[int, np.ndarray]  # between the cells of each whole-number parameter, by its place


class Normals(NamedTuple):
    """What some populations expect of one person, with a row for each and a column a parameter."""

    means: np.ndarray
    spreads: np.ndarray

    def are_below(self, floor: np.ndarray) -> np.ndarray:
        """Return which populations have some spread below its floor."""
        return np.sum(self.spreads < floor, axis=1) > 0

    def part(self, which: np.ndarray | slice) -> "Normals":
        """Return some of the populations."""
        return Normals(self.means[which], self.spreads[which])


class PersonRows:
    """A person's scores, weighted by their likelihood over their proposal."""

    def __init__(self, scores: np.ndarray, log_weights: np.ndarray, edges: Edges) -> None:
        """The weights sum to the evidence under a standard normal prior.

        The rows fall into the jackknife's groups in turn, and are padded to fill them.
        """
        self._count, lacking = len(scores), -len(scores) % GROUPS
        self._order = np.arange(len(scores) + lacking).reshape(-1, GROUPS).T.ravel()
        self._all = np.pad(scores, [(0, lacking), (0, 0)], "edge")[self._order]
        logs = np.pad(log_weights, (0, lacking), constant_values=-np.inf)[self._order]
        self._continuous = [place for place in range(scores.shape[1]) if place not in edges]
        self._centre = np.median(scores[-1000:, self._continuous], axis=0)  # keeps sums precise
        self._scores = self._all[:, self._continuous] - self._centre
        logs += np.square(self._all[:, self._continuous]).sum(axis=1) / 2
        self._cells = {}  # by parameter: the ends of the cells that have rows, and each row's cell
        for place, own in edges.items():
            used, cell = np.unique(np.searchsorted(own, self._all[:, place]), return_inverse=True)
            ends = np.r_[-np.inf, own, np.inf][[used, used + 1]]
            self._cells[place] = ends, cell
            logs -= _log_between(*ends)[cell]
        self._peak = logs.max() if np.isfinite(logs).any() else 0.0
        self._logs = np.maximum(logs - self._peak, _NOTHING)

    def log_evidence(self, normals: Normals, floor: np.ndarray) -> np.ndarray:
        """Return the log evidence under each population."""
        return self._log_evidences(normals, floor, np.ones((1, GROUPS)))[0]

    def jackknife(self, normals: Normals, floor: np.ndarray) -> np.ndarray:
        """Return the log evidence from all rows, and then without each group, by population."""
        shares = np.vstack([np.ones(GROUPS), (1 - np.eye(GROUPS)) * GROUPS / (GROUPS - 1)])
        return self._log_evidences(normals, floor, shares)

    def posterior(self, normals: Normals, floor: np.ndarray) -> np.ndarray:
        """Return each row's weight, averaged over the widened populations. They sum to 1."""
        total = np.zeros(len(self._order))
        for _, weights, _ in self._weighted(normals, floor, np.arange(len(normals.means))):
            total += (1 / weights.sum(axis=1)) @ weights
        total[self._logs == _NOTHING] = 0
        total[self._order] = total / total.sum()
        return total[: self._count]

    def steep_share(self, normals: Normals, floor: np.ndarray) -> float:
        """Return the share of the populations within whose widening the likelihood is steep."""
        smooth, least = self._without_whole_numbers(normals, floor)
        steep = 0
        for own, weights, _ in self._weighted(
            normals, floor, np.flatnonzero(smooth.are_below(least))
        ):
            widened = np.maximum(smooth.spreads[own], least)
            variances = np.diagonal(self._moments(weights @ self._products, widened)[1], 0, 1, 2)
            lost = (1 - np.square(smooth.spreads[own] / widened)) * (1 - variances / widened**2)
            steep += np.sum(lost.max(axis=1) > STEEP)
        return steep / len(normals.means)

    def draws(
        self, rng: np.random.Generator, normals: Normals, floor: np.ndarray, count: int
    ) -> np.ndarray:
        """Return so many of the person's scores under each population.

        Where it was widened, a draw moves in by the update of an ensemble Kalman filter.
        """
        found = np.empty((len(normals.means), count, len(floor)))
        smooth, least = self._without_whole_numbers(normals, floor)
        for own, weights, _ in self._weighted(normals, floor, np.arange(len(found))):
            means, spreads = smooth.part(own)
            _, covariances = self._moments(weights @ self._products, np.maximum(spreads, least))
            summed = weights.cumsum(axis=1, out=weights)
            steps = (np.arange(count) + rng.random((len(own), 1))) / count * summed[:, -1:]
            scores = self._all[[*map(np.searchsorted, summed, steps)]]
            roots, inner = _narrowing(spreads, least, covariances)
            misses = roots[:, None] * (means[:, None] - scores[..., self._continuous])
            misses += spreads[:, None] * rng.standard_normal(misses.shape)
            gains = np.linalg.solve(inner, roots[:, :, None] * covariances)
            scores[..., self._continuous] += misses @ gains
            found[own] = scores
        return found.reshape(-1, len(floor))

    def _without_whole_numbers(
        self, normals: Normals, floor: np.ndarray
    ) -> tuple[Normals, np.ndarray]:
        own = self._continuous
        return Normals(normals.means[:, own], normals.spreads[:, own]), floor[own]

    def _log_evidences(self, normals: Normals, floor: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Return a log evidence for each way to share the groups, and for each population."""
        found = np.empty((len(shares), len(normals.means)))
        smooth, least = self._without_whole_numbers(normals, floor)
        is_narrow, ones = smooth.are_below(least), np.ones(len(self._logs) // GROUPS, np.float32)
        for own, weights, scale in self._weighted(
            normals, floor, np.flatnonzero(~is_narrow), np.float32
        ):
            sums = weights.reshape(len(own), GROUPS, -1) @ ones
            found[:, own] = np.log(shares @ sums.T) + scale
        if not is_narrow.any():
            return found
        products = self._products.reshape(GROUPS, -1, self._products.shape[1])
        sums = np.empty((len(shares), len(is_narrow), products.shape[2]))
        for own, weights, scale in self._weighted(normals, floor, np.flatnonzero(is_narrow)):
            by_group = weights.reshape(len(own), GROUPS, -1).swapaxes(0, 1) @ products
            sums[:, own], found[:, own] = np.tensordot(shares, by_group, 1), scale
        found[:, is_narrow] += self._narrowed(sums[:, is_narrow], smooth.part(is_narrow), least)
        return found

    def _narrowed(self, sums: np.ndarray, normals: Normals, floor: np.ndarray) -> np.ndarray:
        """Return the log of the summed weights, with the widening undone."""
        widened = np.maximum(normals.spreads, floor)
        means, covariances = self._moments(sums, widened)
        roots, inner = _narrowing(normals.spreads, floor, covariances)
        misses = roots * (means + self._centre - normals.means)
        distances = np.sum(misses * np.linalg.solve(inner, misses[..., None])[..., 0], axis=-1)
        log_widths = np.log(widened).sum(axis=1) - np.linalg.slogdet(inner).logabsdet / 2
        return np.log(sums[..., 0]) + log_widths - distances / 2

    def _moments(self, sums: np.ndarray, widened: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return means and covariances from sums of `_products`, whose largest weight was 1."""
        size = len(self._centre)
        means, products = np.split(sums[..., 1:] / sums[..., :1], [size], axis=-1)
        covariances, (first, second) = np.empty((*means.shape, size)), np.triu_indices(size)
        covariances[..., first, second] = covariances[..., second, first] = products
        covariances -= means[..., :, None] * means[..., None, :]
        # Where one row has all the weight, the rows say nothing of the likelihood's width.
        least = np.square(widened / sums[..., :1].clip(1))
        return means, covariances + least[..., None] * np.eye(size)

    def _weighted(
        self,
        normals: Normals,
        floor: np.ndarray,
        which: np.ndarray,
        kind: type[np.floating] = np.float64,
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Yield some populations' numbers, their rows' weights, and the log of those weights' unit.

        The log of a normal density is linear in a score and its square, so one product gives all.
        The weights are overwritten at the next step.
        """
        widened = Normals(normals.means[which], np.maximum(normals.spreads[which], floor))
        means, sds = self._without_whole_numbers(widened, floor)[0]
        means = means - self._centre
        slopes = np.hstack([np.ones((len(which), 1)), means / sds**2, -0.5 / sds**2], dtype=kind)
        heights = self._peak - np.sum(np.square(means / sds) / 2 + np.log(sds), axis=1)
        terms = np.vstack([self._logs, self._scores.T, np.square(self._scores.T)], dtype=kind)
        step = max(VALUES_AT_ONCE // len(self._logs), 8)
        space = np.empty((step, len(self._logs)), kind)  # a new array would cost more than the rest
        for part in (slice(start, start + step) for start in range(0, len(which), step)):
            logs = np.matmul(slopes[part], terms, out=space[: len(which[part])])
            for place, (ends, cell) in self._cells.items():
                mean, sd = (each[part, place, None] for each in widened)
                logs += _log_between(*((end - mean) / sd for end in ends))[:, cell]
            logs -= (peaks := logs.max(axis=1, keepdims=True))
            logs.clip(-50, 0, out=logs)  # smaller weights only slow the arithmetic
            yield which[part], np.exp(logs, out=logs), heights[part] + peaks[:, 0]

    @cached_property
    def _products(self) -> np.ndarray:
        """A 1, the scores and their products, for each row."""
        scores, (first, second) = self._scores, np.triu_indices(len(self._centre))
        return np.hstack([np.ones((len(scores), 1)), scores, scores[:, first] * scores[:, second]])


def _narrowing(
    spreads: np.ndarray, floor: np.ndarray, covariances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the widening as a normal observation of the scores: its slopes, and its covariance.

    A population's density over the widened one's is the likelihood of that observation.
    """
    roots = np.sqrt(1 - np.square(spreads / np.maximum(spreads, floor)))
    inner = roots[:, :, None] * covariances * roots[:, None, :]
    return roots, inner + np.square(spreads)[..., None] * np.eye(len(floor))


def _log_between(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return the log chance that a standard normal lies between two ends, even far in a tail."""
    low, high = np.where(low > 0, -high, low), np.where(low > 0, -low, high)
    upper = log_ndtr(high)
    return upper + np.log(-np.expm1(np.minimum(log_ndtr(low) - upper, -1e-300)))
