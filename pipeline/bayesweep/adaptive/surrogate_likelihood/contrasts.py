"""Replaces each statistic that others nearly determine by its standardised residual.

Under a vague prior, statistics move together along a thin ridge, and what matters may lie across
it: in a difference, a ratio or a variance. No distance between datasets shows that. The residuals
do, and since the change can be undone, it leaves every Bayes factor and posterior as it was.
"""

import math
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from bayesweep.adaptive.surrogate_likelihood.columns import SMOOTH, likeness_of_neighbours
from bayesweep.adaptive.surrogate_likelihood.smooth import Smooth, Transform, best_smooth, log_size
from bayesweep.estimates.polynomials import compress_outliers, spreads
from bayesweep.estimates.scale import Scale
from bayesweep.estimates.shape import HUGE, rounding_of

ROWS, FEWEST_ROWS = 3000, 200  # that show which statistics to replace
# The last fit of a mean takes more datasets, as its errors blur the contrast.
MOST_ROWS, MOST_VALUES = 50_000, 200_000
TRIED = 0.15  # a statistic is tried if a quadratic in the others leaves less of its variance
THIN = math.log(8)  # and is replaced if the models' mean `_gain` is so much
SHARED = 0.2  # as long as two of the models gain at least this
SLIGHT = 0.03  # a predictor that takes less off the residuals' log size is dropped
MOST_PREDICTORS, MOST_CROSSED = 24, 14
ROUNDING = 1e-6  # of a statistic's spread: residuals this small are no noise
FAR_OFF = 10  # typical residuals, beyond which an observed one is not noise
ALIKE = 0.15  # a correlation of neighbours' residuals that shows misfit; chance gives about 0.03


@dataclass(frozen=True)
class Contrast:
    statistic: int
    transform: Transform
    mean: Smooth
    log_sd: Smooth

    def __call__(self, values: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return self.residuals(values) * np.exp(-self.log_sd(scores).clip(-50, 50))

    def residuals(self, values: np.ndarray) -> np.ndarray:
        return self.transform(values[self.statistic]) - self.mean(values)


@dataclass(frozen=True)
class Contrasts:
    """Takes and gives values shaped (statistic, dataset), without NaN."""

    scale: Scale
    found: tuple[Contrast, ...]  # none depends on the statistic of an earlier one
    # The statistics of the regressions whose residuals are partly or wholly misfit, and not noise.
    misfitted: tuple[int, ...] = ()

    @classmethod
    def of(cls, *models: np.ndarray) -> "Contrasts":
        """From the values of one model or more."""
        values = np.hstack(models)
        many = _thinned(values, min(max(MOST_VALUES // len(values), ROWS), MOST_ROWS))
        values = _thinned(values, ROWS)
        scale, found, misfitted = Scale.of(values), [], set()
        if values.shape[1] < max(FEWEST_ROWS, 2 * len(values)):
            return cls(scale, ())
        scores = scale.scores(values).T
        quadratic = _Quadratic(values, scores)
        for statistic in sorted(quadratic.left, key=lambda k: quadratic.regress(k)[0]):
            unexplained, predictors = quadratic.regress(statistic)
            if unexplained > TRIED or not predictors:
                continue
            transform, mean, _ = best_smooth(values, statistic, predictors)
            gains = sorted(_gain(_thinned(m, ROWS), statistic, transform, mean) for m in models)
            # A ridge that only one model has is a difference that shows without a contrast.
            if np.mean(gains[-2:]) < THIN or min(gains[-2:]) < SHARED:
                continue
            quadratic.remove(statistic)
            residuals = transform(values[statistic]) - mean(values)
            # Of a mere function of other statistics, the observed residual is only rounding.
            needed = _needed(values, transform(values[statistic]), mean, predictors)
            if not needed or np.quantile(np.abs(residuals), 0.9) < ROUNDING:
                continue
            mean = Smooth.of(many, transform(many[statistic]), needed)
            residuals = transform(values[statistic]) - mean(values)
            likeness = likeness_of_neighbours(scores[needed].T, residuals)
            if likeness > ALIKE:
                misfitted.update([statistic, *needed])
            if likeness < SMOOTH:
                sizes = np.log(np.abs(residuals) + 0.1 * math.exp(log_size(residuals)))
                log_sd = Smooth.of(scores, sizes, predictors, is_rough=True)
                found.append(Contrast(statistic, transform, mean, log_sd))
        return cls(scale, tuple(found), tuple(sorted(misfitted)))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        if not self.found:
            return values
        changed, scores = values.copy(), self.scale.scores(values).T
        for contrast in self.found:
            changed[contrast.statistic] = contrast(values, scores)
        return changed

    def observed(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One dataset's values with their contrasts, and which of those say nothing.

        Values that were typed with few digits can lie far off a thin ridge through rounding alone.
        Such a contrast is set to 0.
        """
        if not self.found:
            return point, np.zeros(len(point), bool)
        nudges = np.diag([0.0, *map(rounding_of, point.tolist())])[1:]
        exact, *nudged = self(point[:, None] + nudges).T
        is_blurred = (np.abs(exact) > FAR_OFF) & (np.abs(exact) < np.abs(nudged - exact).sum(0))
        is_blurred &= np.isin(np.arange(len(point)), self.replaced)
        return np.where(is_blurred, 0, exact), is_blurred

    @property
    def replaced(self) -> list[int]:
        return [contrast.statistic for contrast in self.found]

    def sources(self, used: np.ndarray) -> np.ndarray:
        """The `used` statistics, and all that it takes to compute their contrasts."""
        needed = used.copy()
        for contrast in self.found:
            if needed[contrast.statistic]:
                needed[contrast.mean.statistics + contrast.log_sd.statistics] = True
        return needed


class _Quadratic:
    """Rough regressions of each statistic on the others that are left, all from one inverse.

    The terms are the statistics' values and their normal scores, and the products of each kind.
    """

    def __init__(self, values: np.ndarray, scores: np.ndarray) -> None:
        self.left = np.flatnonzero(scores.std(axis=1) > 1e-9).tolist()
        pairs = list(combinations_with_replacement(self.left, 2))
        if len(self.left) > MOST_CROSSED:
            pairs = [(k, k) for k in self.left]
        if 2 * (len(pairs) + len(self.left)) > scores.shape[1] / 4:
            pairs = []
        both = (
            scores,
            compress_outliers(
                values.T, np.median(values.clip(-HUGE, HUGE), 1), spreads(values.T)
            ).T,
        )
        linear = [z[k] for k in self.left for z in both]
        terms = np.array([*linear, *(z[j] * z[k] for j, k in pairs for z in both)])
        terms = terms.reshape(-1, scores.shape[1])
        terms = (terms - terms.mean(axis=1, keepdims=True)) / (terms.std(axis=1)[:, None] + 1e-12)
        factors = np.array([*((k, k) for k in self.left), *pairs], int).reshape(-1, 2)
        self._factors, gram = factors.repeat(2, axis=0), terms @ terms.T / scores.shape[1]
        np.fill_diagonal(gram, 1.001)  # so that a copy of a statistic leaves an inverse
        self._precision = np.linalg.inv(gram)

    def regress(self, statistic: int) -> tuple[float, list[int]]:
        """The share of its variance that is left, and its predictors, the strongest first."""
        own = (self._factors == statistic).any(axis=1)
        covariance = np.linalg.inv(self._precision[np.ix_(own, own)])
        best = covariance.diagonal()[:2].argmin()
        slopes = (covariance[best] @ self._precision[own])[~own]
        strength = np.bincount(self._factors[~own].ravel(), np.repeat(slopes**2, 2))
        others = sorted((k for k in self.left if k != statistic), key=lambda k: -strength[k])
        return float(covariance[best, best]), others[:MOST_PREDICTORS]

    def remove(self, statistic: int) -> None:
        own = (self._factors == statistic).any(axis=1)
        shared = self._precision[np.ix_(own, ~own)]
        through = np.linalg.solve(self._precision[np.ix_(own, own)], shared)
        self._precision = self._precision[np.ix_(~own, ~own)] - shared.T @ through
        self._factors = self._factors[~own]
        self.left.remove(statistic)


def _thinned(values: np.ndarray, most: int) -> np.ndarray:
    return values[:, :: math.ceil(values.shape[1] / most)]


def _gain(values: np.ndarray, statistic: int, transform: Transform, mean: Smooth) -> float:
    """The log of how many times nearer the mean comes than the median, in the statistic's ranks."""
    response = transform(values[statistic])
    distinct, counts = np.unique(response, return_counts=True)
    ranks = counts.cumsum() - counts / 2
    own, fitted = (np.interp(each, distinct, ranks) for each in (response, mean(values)))
    return math.log((np.abs(own - len(own) / 2).mean() + 0.1) / (np.abs(own - fitted).mean() + 0.1))


def _needed(
    values: np.ndarray, response: np.ndarray, mean: Smooth, predictors: list[int]
) -> list[int]:
    """Without those predictors that only serve a few outlying datasets."""
    size, needed = log_size(response - mean(values)), []
    for k in (k for k in predictors if k in mean.statistics):
        shuffled = values.copy()
        shuffled[k] = values[k, ::-1]
        if log_size(response - mean(shuffled)) > size + SLIGHT:
            needed.append(k)
    return needed
