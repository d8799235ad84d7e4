"""The shape of a regression's standardised residuals: a normal, or a mixture of three."""

import math

import numpy as np
from scipy.special import ndtr

NORMAL_REACH = 3.5  # sds, beyond which a normal is given heavy tails
FAR, BINS, STEPS = 12.0, 480, 40  # the histogram that a mixture is fitted to, and the steps of EM
NARROWEST = 0.05  # a component's sd
NOT_NORMAL = 25.0  # Jarque and Bera's (1980) χ² on 2 degrees of freedom, that calls for a mixture


def softened(values: np.ndarray, reach: float = NORMAL_REACH) -> np.ndarray:
    """The values within ±`reach`, and their logs beyond."""
    values = values.copy()
    far = np.flatnonzero(np.abs(values) > reach)
    values[far] = np.sign(values[far]) * reach * (1 + np.log(np.abs(values[far]) / reach))
    return values


class Noise:
    def __init__(self, residuals: np.ndarray, step: float) -> None:
        """`step` is the spacing of a lattice in sds, and no component is so narrow as to see it."""
        self._parts = [(1.0, 0.0, 1.0)]  # share, mean and sd
        residuals = residuals.clip(-FAR, FAR)
        scores = (residuals - residuals.mean()) / (residuals.std() or 1)
        squares = scores * scores
        skew, kurtosis = np.mean(squares * scores), np.mean(squares * squares) - 3
        if step < 0.75 and len(scores) * (skew**2 / 6 + kurtosis**2 / 24) > NOT_NORMAL:
            self._parts = _mixture(residuals, max(NARROWEST, 0.8 * step))

    def mass(self, place: np.ndarray, half: np.ndarray) -> np.ndarray:
        """Within `half` of `place`."""
        total = np.full(len(place), 1e-300)
        for share, mean, sd in self._parts:
            below = -np.abs(place - mean)  # so that nothing is taken from nearly 1
            total += share * (
                ndtr(softened((below + half) / sd)) - ndtr(softened((below - half) / sd))
            )
        return total.clip(1e-300)

    def height(self, place: np.ndarray) -> np.ndarray:
        total = np.full(len(place), 1e-300)
        for share, mean, sd in self._parts:
            away = np.abs(place - mean) / sd
            thinning = NORMAL_REACH / np.maximum(away, NORMAL_REACH) / math.sqrt(2 * math.pi)
            total += share / sd * thinning * np.exp(-np.square(softened(away)) / 2)
        return total


def _mixture(residuals: np.ndarray, narrowest: float) -> list[tuple[float, float, float]]:
    counts = np.bincount(np.rint((residuals + FAR) * BINS / (2 * FAR)).astype(int))
    places, counts = np.flatnonzero(counts) * 2 * FAR / BINS - FAR, counts[counts > 0]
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
    for _ in range(STEPS):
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
