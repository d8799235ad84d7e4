"""The shape of a regression's standardised residuals: a normal, or a mixture of three."""

import math

import numpy as np
from scipy.special import ndtr

from bayesweep.adaptive.surrogate_likelihood import settings


def compress_tails(values: np.ndarray, reach: float = settings.NORMAL_REACH) -> np.ndarray:
    """Return the values as they are within ±`reach`, and on a log scale beyond."""
    values = values.copy()
    far = np.flatnonzero(np.abs(values) > reach)
    values[far] = np.sign(values[far]) * reach * (1 + np.log(np.abs(values[far]) / reach))
    return values


class Noise:
    """The distribution of standardised residuals, with heavy tails."""

    def __init__(self, residuals: np.ndarray, step: float) -> None:
        """Fit it. No component is so narrow as to see a lattice whose spacing is `step` sds."""
        self._parts = [(1.0, 0.0, 1.0)]  # share, mean and sd
        residuals = residuals.clip(-settings.NOISE_REACH, settings.NOISE_REACH)
        scores = (residuals - residuals.mean()) / (residuals.std() or 1)
        squares = scores * scores
        skew, kurtosis = np.mean(squares * scores), np.mean(squares * squares) - 3
        jarque_bera = len(scores) * (skew**2 / 6 + kurtosis**2 / 24)
        if step < 0.75 and jarque_bera > settings.NON_NORMAL_CHI_SQUARE:
            self._parts = _mixture(residuals, max(settings.NARROWEST_NOISE, 0.8 * step))

    def mass(self, place: np.ndarray, half: np.ndarray) -> np.ndarray:
        """Return the probability within `half` of `place`."""
        total = np.full(len(place), 1e-300)
        for share, mean, sd in self._parts:
            below = -np.abs(place - mean)  # so that nothing is taken from nearly 1
            total += share * (
                ndtr(compress_tails((below + half) / sd))
                - ndtr(compress_tails((below - half) / sd))
            )
        return total.clip(1e-300)

    def height(self, place: np.ndarray) -> np.ndarray:
        """Return the density at `place`."""
        total, reach = np.full(len(place), 1e-300), settings.NORMAL_REACH
        for share, mean, sd in self._parts:
            away = np.abs(place - mean) / sd
            thinning = reach / np.maximum(away, reach) / math.sqrt(2 * math.pi)
            total += share / sd * thinning * np.exp(-np.square(compress_tails(away)) / 2)
        return total


def _mixture(residuals: np.ndarray, narrowest: float) -> list[tuple[float, float, float]]:
    """Fit three normals by EM from two starts, and return each one's share, mean and sd."""
    reach, bins = settings.NOISE_REACH, settings.NOISE_BINS
    counts = np.bincount(np.rint((residuals + reach) * bins / (2 * reach)).astype(int))
    places, counts = np.flatnonzero(counts) * 2 * reach / bins - reach, counts[counts > 0]
    low, lower, middle, upper, high = np.quantile(residuals, [0.02, 0.2, 0.5, 0.8, 0.98])
    starts = [  # for a peak with wide tails, and for a skewed, flat or split shape
        (np.full(3, middle), np.array([0.3, 0.8, 2.0])),
        (
            np.array([lower, middle, upper]),
            np.array([middle - low, upper - lower, high - middle]) / 3,
        ),
    ]
    means, sds = (np.array(each)[:, :, None] for each in zip(*starts, strict=True))
    shares, sds = np.full(means.shape, 1 / 3), sds.clip(narrowest)
    for _ in range(settings.EM_STEPS):
        heights = shares / sds * np.exp(-np.square((places - means) / sds) / 2) + 1e-100
        totals = heights.sum(axis=1, keepdims=True)
        members = heights * (counts / totals)
        # Each component also holds one row of the normal, and so cannot vanish.
        sizes = members.sum(axis=2, keepdims=True) + 1
        shares, means = sizes / (len(residuals) + 3), (members @ places)[:, :, None] / sizes
        squares = (members * np.square(places - means)).sum(axis=2, keepdims=True) + 1
        sds = np.sqrt(squares / sizes).clip(narrowest)
    best = np.argmax(np.log(totals[:, 0]) @ counts)
    return list(zip(*(each[best, :, 0].tolist() for each in (shares, means, sds)), strict=True))
