"""The chance of one observed value, given the parameters and the statistics before it.

A regression gives a first answer. A logistic regression then corrects it, on which rows really came
within a window of the observed value (compare Hjort and Glad 1995).
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import log_expit

from bayesweep.adaptive.surrogate_likelihood.noise import softened
from bayesweep.adaptive.surrogate_likelihood.regression import FirstAnswer
from bayesweep.adaptive.surrogate_likelihood.terms import Inputs, Regression, Term
from bayesweep.adaptive.surrogate_likelihood.window import Window

SCRATCH_INPUTS = 16  # that a link adds while it is fitted
INPUTS_PER_LINK = 3  # that it leaves for the later ones
FEWEST_HITS = 5  # a window that fewer rows would hit is beyond what the rows can bear out
NEAREST_SHARES = 0.3, 0.1, 0.03  # of the rows, that may each get a correction of their own
BUMPS = (-2.0, 0.7), (-1.0, 0.5), (0.0, 0.5), (0.0, 0.15), (1.0, 0.5), (2.0, 0.7)  # place, width


class Link:
    """Its logs are at each place that was asked for."""

    def __init__(
        self,
        inputs: Inputs,
        linear: Sequence[Term],
        first: FirstAnswer,
        distances: np.ndarray,
        reach: float,
        passes: int,
    ) -> None:
        """`distances` are the rows' squared ones from the earlier observed values.

        The statistic is added to those, and to the `inputs`, for the links that follow.
        """
        self._first, self._window, before = first, Window(first, reach), inputs.count
        self.log_window = _corrected(inputs, linear, first, self._window, distances, passes)
        self.log_likelihood = self.log_window + self._window.log_share
        inputs.count = before
        distances += np.square(first.response / (first.response.std() or 1))
        inputs.add(first.response, 0.0)
        if (first.mean / first.sd).std() > 0.05:
            inputs.add(softened(first.residuals), softened(first.place_there))
        if first.column.kind == "atom":
            inputs.add(self._window.hits.astype(float), 1.0)

    def log_ceiling(self) -> np.ndarray:
        """The few outermost rows may stand for all beyond them, where the tail only falls."""
        first, window = self._first, self._window
        low, high = np.sort(first.residuals)[[FEWEST_HITS, -1 - FEWEST_HITS]]
        beyond = np.maximum(low - first.place_there, first.place_there - high) * first.sd_there
        windows = (beyond / (2 * window.half or math.inf)).clip(1)
        unseen = np.log(2 * FEWEST_HITS / len(first.values) / windows) + window.log_even_share
        return np.maximum(self.log_likelihood, unseen)

    def log_peak(self) -> float:
        """Of the commonest value, whatever the earlier statistics."""
        if not self._window.half:
            return 0.0
        half = self._window.half / np.quantile(self._first.sd, [0.25])
        peak = self._first.noise.mass(np.linspace(-2, 2, 41), half).max()
        return math.log(peak) + self._window.log_even_share


def log_chance(inputs: Inputs, linear: Sequence[Term], hits: np.ndarray, passes: int) -> np.ndarray:
    """Of something that happened in these rows and not in the others."""
    if hits.all():
        return np.zeros(inputs.asked.shape[1])
    start = _log_odds_of(hits)
    regression = Regression(inputs, [()], linear)
    regression.fit_hits(hits.astype(float), start, np.ones(len(hits)), passes)
    return log_expit(start + regression.predicted)


def _corrected(
    inputs: Inputs,
    linear: Sequence[Term],
    first: FirstAnswer,
    window: Window,
    distances: np.ndarray,
    passes: int,
) -> np.ndarray:
    """The log chance of the window. It may depend on any input, and on those that are added."""
    shift, hits, places = first.shift, window.hits, (window.place, first.place_there)
    kept: list[Term] = [()]
    if window.place.std() > 0.01 and (at := inputs.add(*map(softened, places))) is not None:
        kept += [(at,), (at, at)]
        for middle, width in BUMPS if passes > 1 else ():
            inputs.add(*(_bump((each - middle) / width) for each in places))
    if shift.std() > 0.05:
        inputs.add(shift, 0.0)
        inputs.add(_bump(shift / 0.3), 1.0)
        inputs.add(shift.clip(0), 0.0)
    # The rows nearest to the observed values can overrule the regressions, whatever they missed.
    for limit in np.unique(np.quantile(distances, NEAREST_SHARES)) if passes > 1 else ():
        inputs.add((distances <= limit).astype(float), 1.0)
    inputs.add(np.log(first.sd), np.log(first.sd_there))
    if first.column.kind == "atom":  # which the first answer does not describe
        offset = offset_there = _log_odds_of(hits)
    else:
        offset, offset_there = _log_odds(window.chance), _log_odds(window.chance_there)
        inputs.add(offset, offset_there)
    # Rows whose earlier statistics move this one far from the observed ones' effect tell little.
    weights = 1 / (1 + np.square(np.square(shift / max(1.5, 1.5 * np.median(np.abs(shift))))))
    correction = Regression(inputs, kept, linear)
    correction.fit_hits(hits.astype(float), offset, weights, passes)
    return log_expit(offset_there + correction.predicted)


def _bump(values: np.ndarray) -> np.ndarray:
    return np.exp(-np.square(values).clip(max=60) / 2)


def _log_odds_of(hits: np.ndarray) -> np.ndarray:
    return _log_odds(np.array([(hits.sum() + 0.5) / (len(hits) + 1)]))


def _log_odds(chances: np.ndarray) -> np.ndarray:
    return np.log(chances / (1 - chances).clip(1e-3))
