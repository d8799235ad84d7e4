"""Replaces each statistic that others nearly determine by its standardised residual.

Under a vague prior, statistics move together along a thin ridge, and what matters may lie across
it: in a difference, a ratio or a variance. No distance between datasets shows that. The residuals
do, and since the change can be undone, it leaves every Bayes factor and posterior as it was.
"""

import math
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from bayesweep.adaptive.surrogate_likelihood import settings
from bayesweep.adaptive.surrogate_likelihood.columns import neighbour_correlation
from bayesweep.adaptive.surrogate_likelihood.splines import (
    SplineRegression,
    Transform,
    fit_best_scale,
    log_size,
)
from bayesweep.estimates.polynomials import compress_outliers, spreads
from bayesweep.estimates.scale import Scale
from bayesweep.estimates.shape import HUGE, rounding_of


@dataclass(frozen=True)
class Contrast:
    """One statistic's residual from its regression on others, over its sd there."""

    statistic: int
    transform: Transform
    mean: SplineRegression
    log_sd: SplineRegression

    def __call__(self, values: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return self.residuals(values) * np.exp(-self.log_sd(scores).clip(-50, 50))

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """Return the statistic less its fitted mean, on the transformed scale."""
        return self.transform(values[self.statistic]) - self.mean(values)


@dataclass(frozen=True)
class Contrasts:
    """A change of variables that replaces some statistics by their contrasts.

    It takes and gives values shaped (statistic, dataset), without NaN.
    """

    scale: Scale
    found: tuple[Contrast, ...]  # none depends on the statistic of an earlier one
    # The statistics of the regressions whose residuals are partly or wholly misfit, and not noise.
    misfitted: tuple[int, ...] = ()

    @classmethod
    def of(cls, *models: np.ndarray) -> "Contrasts":
        """Fit the contrasts to the values of one model or more."""
        values = np.hstack(models)
        rows = max(settings.MOST_MEAN_VALUES // len(values), settings.CONTRAST_ROWS)
        many = _thinned(values, min(rows, settings.MOST_MEAN_ROWS))
        values = _thinned(values, settings.CONTRAST_ROWS)
        scale, found, misfitted = Scale.of(values), [], set()
        if values.shape[1] < max(settings.FEWEST_CONTRAST_ROWS, 2 * len(values)):
            return cls(scale, ())
        scores = scale.scores(values).T
        quadratic = _Quadratic(values, scores)
        for statistic in sorted(quadratic.left, key=lambda k: quadratic.regress(k)[0]):
            unexplained, predictors = quadratic.regress(statistic)
            if unexplained > settings.TRIED_VARIANCE or not predictors:
                continue
            transform, mean, _ = fit_best_scale(values, statistic, predictors)
            samples = (_thinned(each, settings.CONTRAST_ROWS) for each in models)
            gains = sorted(_gain(each, statistic, transform, mean) for each in samples)
            # A ridge that only one model has is a difference that shows without a contrast.
            if np.mean(gains[-2:]) < settings.RIDGE_GAIN or min(gains[-2:]) < settings.SHARED_GAIN:
                continue
            quadratic.remove(statistic)
            residuals = transform(values[statistic]) - mean(values)
            # Of a mere function of other statistics, the observed residual is only rounding.
            needed = _needed(values, transform(values[statistic]), mean, predictors)
            if not needed or np.quantile(np.abs(residuals), 0.9) < settings.ROUNDING_RESIDUAL:
                continue
            mean = SplineRegression.of(many, transform(many[statistic]), needed)
            residuals = transform(values[statistic]) - mean(values)
            likeness = neighbour_correlation(scores[needed].T, residuals)
            if likeness > settings.MISFIT_CORRELATION:
                misfitted.update([statistic, *needed])
            if likeness < settings.NOISELESS_CORRELATION:
                sizes = np.log(np.abs(residuals) + 0.1 * math.exp(log_size(residuals)))
                log_sd = SplineRegression.of(scores, sizes, predictors, is_rough=True)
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
        """Return one dataset's values with their contrasts, and which of those say nothing.

        Values that were typed with few digits can lie far off a thin ridge through rounding alone.
        Such a contrast is set to 0.
        """
        if not self.found:
            return point, np.zeros(len(point), bool)
        nudges = np.diag([0.0, *map(rounding_of, point.tolist())])[1:]
        exact, *nudged = self(point[:, None] + nudges).T
        blur = np.abs(nudged - exact).sum(0)
        is_blurred = (np.abs(exact) > settings.FAR_RESIDUAL) & (np.abs(exact) < blur)
        is_blurred &= np.isin(np.arange(len(point)), self.replaced)
        return np.where(is_blurred, 0, exact), is_blurred

    @property
    def replaced(self) -> list[int]:
        """The statistics that have a contrast in their place."""
        return [contrast.statistic for contrast in self.found]

    def sources(self, used: np.ndarray) -> np.ndarray:
        """Mark the `used` statistics, and all that it takes to compute their contrasts."""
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
        if len(self.left) > settings.MOST_CROSSED:
            pairs = [(k, k) for k in self.left]
        if 2 * (len(pairs) + len(self.left)) > scores.shape[1] / 4:
            pairs = []
        centres = np.median(values.clip(-HUGE, HUGE), 1)
        both = scores, compress_outliers(values.T, centres, spreads(values.T)).T
        linear = [z[k] for k in self.left for z in both]
        terms = np.array([*linear, *(z[j] * z[k] for j, k in pairs for z in both)])
        terms = terms.reshape(-1, scores.shape[1])
        terms = (terms - terms.mean(axis=1, keepdims=True)) / (terms.std(axis=1)[:, None] + 1e-12)
        factors = np.array([*((k, k) for k in self.left), *pairs], int).reshape(-1, 2)
        self._factors, gram = factors.repeat(2, axis=0), terms @ terms.T / scores.shape[1]
        np.fill_diagonal(gram, 1.001)  # so that a copy of a statistic leaves an inverse
        self._precision = np.linalg.inv(gram)

    def regress(self, statistic: int) -> tuple[float, list[int]]:
        """Return a statistic's unexplained share of variance, and its predictors, best first."""
        own = (self._factors == statistic).any(axis=1)
        covariance = np.linalg.inv(self._precision[np.ix_(own, own)])
        best = covariance.diagonal()[:2].argmin()
        slopes = (covariance[best] @ self._precision[own])[~own]
        strength = np.bincount(self._factors[~own].ravel(), np.repeat(slopes**2, 2))
        others = sorted((k for k in self.left if k != statistic), key=lambda k: -strength[k])
        return float(covariance[best, best]), others[: settings.MOST_PREDICTORS]

    def remove(self, statistic: int) -> None:
        """Stop using a statistic as a predictor."""
        own = (self._factors == statistic).any(axis=1)
        shared = self._precision[np.ix_(own, ~own)]
        through = np.linalg.solve(self._precision[np.ix_(own, own)], shared)
        self._precision = self._precision[np.ix_(~own, ~own)] - shared.T @ through
        self._factors = self._factors[~own]
        self.left.remove(statistic)


def _thinned(values: np.ndarray, most: int) -> np.ndarray:
    return values[:, :: math.ceil(values.shape[1] / most)]


def _gain(
    values: np.ndarray, statistic: int, transform: Transform, mean: SplineRegression
) -> float:
    """Return the log of how many times nearer the mean comes than the median, in ranks."""
    response = transform(values[statistic])
    distinct, counts = np.unique(response, return_counts=True)
    ranks = counts.cumsum() - counts / 2
    own, fitted = (np.interp(each, distinct, ranks) for each in (response, mean(values)))
    return math.log((np.abs(own - len(own) / 2).mean() + 0.1) / (np.abs(own - fitted).mean() + 0.1))


def _needed(
    values: np.ndarray, response: np.ndarray, mean: SplineRegression, predictors: list[int]
) -> list[int]:
    """Return the predictors, without those that only serve a few outlying datasets."""
    size, needed = log_size(response - mean(values)), []
    for k in (k for k in predictors if k in mean.statistics):
        shuffled = values.copy()
        shuffled[k] = values[k, ::-1]
        if log_size(response - mean(shuffled)) > size + settings.LEAST_PREDICTOR_GAIN:
            needed.append(k)
    return needed
