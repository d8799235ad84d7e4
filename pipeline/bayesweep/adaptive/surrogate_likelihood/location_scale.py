"""The mean and sd of one statistic, given the parameters and the statistics before it."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from bayesweep.adaptive.surrogate_likelihood import settings
from bayesweep.adaptive.surrogate_likelihood.columns import StatisticColumn, neighbour_correlation
from bayesweep.adaptive.surrogate_likelihood.noise import Noise, compress_tails
from bayesweep.adaptive.surrogate_likelihood.stepwise import Predictors, StepwiseRegression, Term


class LocationScale:
    """A regression of one statistic's mean and sd, on a scale where the observed is 0.

    A name that ends in `_asked` is at the places that are asked for. The first of those are the
    rows themselves, with the observed values in place of their earlier statistics.
    """

    def __init__(
        self,
        inputs: Predictors,
        linear: Sequence[Term],
        column: StatisticColumn,
        rows: np.ndarray,
        passes: int,
    ) -> None:
        self.column, self.values = column, column.values[rows]
        scaled, self.slope = _scale_for(column, self.values)
        self.response, self.step = scaled(self.values), self.slope * column.is_lattice
        least = settings.LEAST_COUNT_SD * self.step or 1e-9
        found = _mean_and_sd(inputs, linear, self.response, least, passes)
        self.mean, self.sd, mean_asked, self.sd_asked, self._used = found
        self.residuals = (self.response - self.mean) / self.sd
        self.usual_sd = float(np.median(self.sd))
        self.noise = Noise(self.residuals, self.step / self.usual_sd)
        # In sds: where the observed value lies, and how far a row's earlier statistics move that.
        self.z_asked = -mean_asked / self.sd_asked
        self.shift = (-self.mean / self.sd - self.z_asked[: len(rows)]).clip(-20, 20)

    def likeness(self) -> float:
        """Return the correlation of neighbouring rows' residuals: the share that is no noise."""
        is_coarse = self.usual_sd <= settings.FINE_STEPS_PER_SD * self.step
        if not len(self._used) or self.column.kind == "atom" or is_coarse:
            return 0.0
        if self.usual_sd < settings.ROUNDING_SD:
            return 1.0
        return neighbour_correlation(self._used.T, self.residuals)


def _scale_for(
    column: StatisticColumn, values: np.ndarray
) -> tuple[Callable[[np.ndarray], np.ndarray], float]:
    """Return a rising function that is 0 at the observed value, and its slope there."""
    observed, (low, middle, high) = column.observed, np.quantile(values, [0.05, 0.5, 0.95])
    is_logged = (
        column.kind == "density"
        and min(observed, values.min()) > 0
        and abs(math.log(high / middle) / (math.log(middle / low) or 1) - 1)
        < abs((high - middle) / ((middle - low) or 1) - 1) / 2
    )

    def gaps(x: np.ndarray) -> np.ndarray:
        return np.log(x.clip(1e-300) / observed) if is_logged else x - observed

    sizes = np.abs(gaps(values))
    spread = max(float(np.median(sizes) or sizes.mean() or 1), float(column.is_lattice))
    slope = 1 / spread / (observed if is_logged else 1)
    return lambda x: compress_tails(gaps(x) / spread, settings.LINEAR_REACH), slope


def _mean_and_sd(
    inputs: Predictors, linear: Sequence[Term], response: np.ndarray, least: float, passes: int
) -> tuple[np.ndarray, ...]:
    """Return the mean and sd at the rows, then at the places asked for, and the inputs used."""
    centre = StepwiseRegression(inputs, [(), *linear])
    spread = StepwiseRegression(inputs, [()], linear)
    ones, weights = np.ones(len(response)), np.ones(len(response))
    for _ in range(2):
        centre.select(response, weights, 2 * passes + 1)
        while passes > 1 and centre.add_pair(response, weights):
            centre.select(response, weights, passes)
        sizes = np.abs(response - centre.fitted) * math.sqrt(math.pi / 2)
        floor = max(least, 0.02 * float(sizes.mean()))
        sizes = sizes.clip(floor)
        # The mean of the sizes, by a gamma regression, since squares would heed outliers.
        spread.fit(np.log(sizes) + 0.4, ones)
        for step in range(passes + 2):
            logs = spread.fitted
            spread.select(logs + (sizes * np.exp(-logs)).clip(max=6) - 1, ones, 0 < step <= passes)
        ends = math.log(floor), math.log(sizes.max())
        sd = np.exp(spread.fitted.clip(*ends))
        weights = 1 / np.maximum(sd, sizes / 4) ** 2  # an outlier is held at 3 sds
    centre.select(response, weights, passes - 1)
    centre.prune(response, weights)
    importance = np.zeros(inputs.count)
    for term, slope in zip(centre.terms, centre.slopes, strict=True):
        importance[list(term)] += slope**2
    used = np.flatnonzero(importance > 0.01 * importance.max(initial=0))
    asked = centre.predicted, np.exp(spread.predicted.clip(*np.log([sd.min(), sd.max()])))
    return centre.fitted, sd, *asked, inputs.real[used]
