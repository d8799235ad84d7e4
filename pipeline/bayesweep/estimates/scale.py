"""A space in which statistics of any units, skew and correlation can be compared by distance."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from bayesweep.estimates.shape import HUGE

LEVELS = ndtr(np.linspace(-3.5, 3.5, 57))  # of the quantiles that become knots
HEAVY = 0.02  # a value with this share of the datasets is set apart from its neighbours
RIDGE = 0.02  # keeps rounding in a statistic that others determine from looking like distance
FAR = 30.0  # the score of anything further out


@dataclass(frozen=True)
class Scale:
    """A map that turns each statistic into normal scores, then removes their correlations."""

    knots: list[np.ndarray]  # for each statistic: values, and their scores
    atoms: list[np.ndarray]
    centre: np.ndarray
    whitening: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Scale":
        """Fit a scale to `values`, which are shaped (statistic, dataset) and hold no NaN."""
        knots, atoms = map(list, zip(*map(_knots, values), strict=True))
        scores = np.clip(_scores(values, knots), -5, 5)
        centre = scores.mean(axis=0)
        scores -= centre
        variances, axes = np.linalg.eigh(scores.T @ scores / len(scores))
        # Of all whitenings, this one keeps each statistic closest to an axis of its own.
        return cls(knots, atoms, centre, axes / np.sqrt(np.abs(variances) + RIDGE) @ axes.T)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Return uncorrelated positions, shaped (dataset, statistic)."""
        return ((_scores(values, self.knots) - self.centre) @ self.whitening).astype(np.float32)

    def scores(self, values: np.ndarray) -> np.ndarray:
        """Return normal scores, shaped (dataset, statistic), with their correlations left in."""
        return _scores(values, self.knots)

    def snapped(self, values: np.ndarray, windows: np.ndarray) -> np.ndarray:
        """Return the values, each moved onto any heavy value that lies in its window."""
        values = values.copy()
        for column, (low, high), atoms in zip(values, windows, self.atoms, strict=True):
            for atom in atoms:
                column[(low <= atom) & (atom < high)] = atom
        return values

    @property
    def heaviest(self) -> np.ndarray:
        """Each statistic's most common value; NaN where none is heavy."""
        return np.array([atoms[-1] if len(atoms) else np.nan for atoms in self.atoms])


def _scores(values: np.ndarray, knots: list[np.ndarray]) -> np.ndarray:
    return np.stack([np.interp(x, *each) for x, each in zip(values, knots, strict=True)], axis=1)


def _knots(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return one statistic's values with their normal scores, and its heavy values."""
    ordered = np.sort(np.clip(values, -HUGE, HUGE))
    count = len(ordered)
    at = np.unique(ordered[np.r_[0, (LEVELS * count).astype(int), -1]])
    at_most = np.abs(at).max()
    spread = at[-1 - len(at) // 4] - at[len(at) // 4]
    noise = max(1e-6 * (spread or at_most), 1e-12 * np.median(np.abs(at)), 1e-300)
    noise = np.maximum(noise, 16 * np.spacing(np.abs(at)))
    apart = np.r_[True, np.diff(at) > 5 * noise[1:]]
    at, noise = at[apart], noise[apart]
    below, up_to = np.searchsorted(ordered, at - noise), np.searchsorted(ordered, at + noise)
    heavy = (up_to - below >= HEAVY * count) & (up_to - below > 1)
    middle = (below + up_to) / 2
    x = [at[~heavy], *(at[heavy] + side * noise[heavy] for side in (-2, -1, 1, 2))]
    ranks = [middle[~heavy], below[heavy], middle[heavy], middle[heavy], up_to[heavy]]
    order = np.argsort(np.concatenate(x))
    places = np.concatenate(x)[order]
    scores = ndtri((np.concatenate(ranks)[order] + 0.5) / (count + 1))
    # Beyond the extremes, scores go on rising, by one for each half of the central spread.
    reach = FAR / 2 * max(spread, noise.max())
    ends = np.r_[places[0] - reach, places, places[-1] + reach], np.r_[-FAR, scores, FAR]
    return np.array(ends), at[heavy][np.argsort((up_to - below)[heavy], kind="stable")]
