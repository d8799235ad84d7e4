"""The chance of one observed value, given the parameters and the statistics before it.

A location-scale regression gives a parametric start. A logistic regression then corrects it, on
which rows really came within a window of the observed value (compare Hjort and Glad 1995).
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import log_expit

from bayesweep.adaptive.surrogate_likelihood import settings
from bayesweep.adaptive.surrogate_likelihood.location_scale import LocationScale
from bayesweep.adaptive.surrogate_likelihood.noise import compress_tails
from bayesweep.adaptive.surrogate_likelihood.stepwise import Predictors, StepwiseRegression, Term
from bayesweep.adaptive.surrogate_likelihood.window import Window

SCRATCH_INPUTS = 16  # that a conditional adds while it is fitted
INPUTS_PER_STATISTIC = 3  # that it leaves for the later ones


class Conditional:
    """One statistic's factor of the likelihood, as logs at each place that was asked for."""

    def __init__(
        self,
        inputs: Predictors,
        linear: Sequence[Term],
        start: LocationScale,
        distances: np.ndarray,
        reach: float,
        passes: int,
    ) -> None:
        """Fit it, and add the statistic to `inputs` and `distances` for those that follow.

        `distances` are the rows' squared ones from the earlier observed values.
        """
        self._start, self._window, before = start, Window(start, reach), inputs.count
        self.log_window = _corrected_log_chance(
            inputs, linear, start, self._window, distances, passes
        )
        self.log_likelihood = self.log_window + self._window.log_share
        inputs.count = before
        distances += np.square(start.response / (start.response.std() or 1))
        inputs.add(start.response, 0.0)
        if (start.mean / start.sd).std() > 0.05:
            inputs.add(compress_tails(start.residuals), compress_tails(start.z_asked))
        if start.column.kind == "atom":
            inputs.add(self._window.hits.astype(float), 1.0)

    def log_ceiling(self) -> np.ndarray:
        """Return an upper bound, for an observed value that no row came near.

        The few outermost rows may stand for all beyond them, where the tail only falls.
        """
        start, window = self._start, self._window
        low, high = np.sort(start.residuals)[[settings.FEWEST_HITS, -1 - settings.FEWEST_HITS]]
        beyond = np.maximum(low - start.z_asked, start.z_asked - high) * start.sd_asked
        windows = (beyond / (2 * window.half or math.inf)).clip(1)
        rows = 2 * settings.FEWEST_HITS
        unseen = np.log(rows / len(start.values) / windows) + window.log_even_share
        return np.maximum(self.log_likelihood, unseen)

    def log_peak(self) -> float:
        """Return the log likelihood of the commonest value, whatever the earlier statistics."""
        if not self._window.half:
            return 0.0
        half = self._window.half / np.quantile(self._start.sd, [0.25])
        peak = self._start.noise.mass(np.linspace(-2, 2, 41), half).max()
        return math.log(peak) + self._window.log_even_share


def log_chance(
    inputs: Predictors, linear: Sequence[Term], hits: np.ndarray, passes: int
) -> np.ndarray:
    """Return the log chance, at the places asked for, of what happened in the `hits`."""
    if hits.all():
        return np.zeros(inputs.asked.shape[1])
    offset = _log_odds_of(hits)
    regression = StepwiseRegression(inputs, [()], linear)
    regression.fit_logistic(hits.astype(float), offset, np.ones(len(hits)), passes)
    return log_expit(offset + regression.predicted)


def _corrected_log_chance(
    inputs: Predictors,
    linear: Sequence[Term],
    start: LocationScale,
    window: Window,
    distances: np.ndarray,
    passes: int,
) -> np.ndarray:
    """Return the window's log chance, by a logistic regression offset by the start."""
    shift, hits, places = start.shift, window.hits, (window.place, start.z_asked)
    kept: list[Term] = [()]
    if window.place.std() > 0.01 and (at := inputs.add(*map(compress_tails, places))) is not None:
        kept += [(at,), (at, at)]
        for middle, width in settings.BUMPS if passes > 1 else ():
            inputs.add(*(_bump((each - middle) / width) for each in places))
    if shift.std() > 0.05:
        inputs.add(shift, 0.0)
        inputs.add(_bump(shift / 0.3), 1.0)
        inputs.add(shift.clip(0), 0.0)
    # The rows nearest to the observed values can overrule the regressions, whatever they missed.
    for limit in np.unique(np.quantile(distances, settings.NEAREST_SHARES)) if passes > 1 else ():
        inputs.add((distances <= limit).astype(float), 1.0)
    inputs.add(np.log(start.sd), np.log(start.sd_asked))
    if start.column.kind == "atom":  # which the start does not describe
        offset = offset_asked = _log_odds_of(hits)
    else:
        offset, offset_asked = _log_odds(window.chance), _log_odds(window.chance_asked)
        inputs.add(offset, offset_asked)
    # Rows whose earlier statistics move this one far from the observed ones' effect tell little.
    weights = 1 / (1 + np.square(np.square(shift / max(1.5, 1.5 * np.median(np.abs(shift))))))
    correction = StepwiseRegression(inputs, kept, linear)
    correction.fit_logistic(hits.astype(float), offset, weights, passes)
    return log_expit(offset_asked + correction.predicted)


def _bump(values: np.ndarray) -> np.ndarray:
    return np.exp(-np.square(values).clip(max=60) / 2)


def _log_odds_of(hits: np.ndarray) -> np.ndarray:
    return _log_odds(np.array([(hits.sum() + 0.5) / (len(hits) + 1)]))


def _log_odds(chances: np.ndarray) -> np.ndarray:
    return np.log(chances / (1 - chances).clip(1e-3))
