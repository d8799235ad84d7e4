"""How far the people's rows leave a population's evidence in doubt, and how many more it needs."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from bayesweep.adaptive.population import settings
from bayesweep.adaptive.population.people import Assessment, jackknife_variance
from bayesweep.adaptive.trialwise.settings import BIAS_MARGIN

# A model without an effect may have this many times the variance that the model itself may.
NULL_ALLOWANCE = 4
WORST_OVER_MEDIAN = 1.5  # of the sds of people's rows, in choosing how many each is to have


class Precision:
    """The errors of the log evidence, for the model and then for it without each effect."""

    def __init__(self, people: Sequence[Assessment]) -> None:
        self._people = people
        self._changes = np.array([each.changes for each in people])  # by person, set and group
        self._variances = jackknife_variance(self._changes, 2)
        self._roughness = np.array([each.roughness for each in people])
        self.effective = np.array([each.total_effective for each in people])
        self.roughness = self._roughness.sum(axis=0)

    @cached_property
    def variance(self) -> float:
        """The variance of the model's log evidence, which is a mean of log-normal errors."""
        covariance = sum(each.covariance for each in self._people)
        return float(logsumexp(covariance) - math.log(np.size(covariance)))

    @property
    def difference_variances(self) -> np.ndarray:
        """The variance of each effect's log factor. The same rows serve both sides of it."""
        return jackknife_variance(self._changes[:, 1:] - self._changes[:, :1], 2).sum(axis=0)

    @property
    def biases(self) -> np.ndarray:
        """The bias of each log evidence, by the jackknife.

        A mean of rows has none, but undoing the widening takes logs and squares of their moments.
        """
        of_logs = (settings.GROUPS - 1) * self._changes.mean(axis=2).sum(axis=0)
        return of_logs + self.roughness / 2

    @cached_property
    def is_steep(self) -> bool:
        """Whether someone's likelihood changes much within the floor under a spread."""
        return max(each.steep_share for each in self._people) > settings.STEEP_SHARE

    @cached_property
    def widening(self) -> float:
        """By how much a floor that is √2 times higher changes the log evidence.

        What chance explains is taken off, unless a likelihood is steep.
        """
        changes = np.sum([each.widening for each in self._people], axis=0)
        change = logsumexp(changes) - math.log(len(changes))
        return math.sqrt(max(change**2 - (0 if self.is_steep else 2 * self._widening_variance), 0))

    @property
    def widening_margin(self) -> float:
        """What the floor adds to each side of the interval, by Richardson's extrapolation."""
        if not self.is_steep:
            return self.widening / 2  # an error of the fourth order would be a third of it
        first_order = (self.widening + math.sqrt(self._widening_variance)) / (math.sqrt(2) - 1)
        return settings.STEEP_SAFETY * first_order

    @property
    def _widening_variance(self) -> float:
        return sum(each.widening_variance for each in self._people)

    def floor_matters(self, aimed: float) -> bool:
        """Return whether the floor is too high for a standard error of `aimed`."""
        most = min(aimed, settings.MOST_STEEP_WIDENING) if self.is_steep else 2 * aimed
        return self.widening > most

    @property
    def filter_margin(self) -> float:
        """What the particle filters' bias adds to each side of the interval."""
        return BIAS_MARGIN * abs(sum(each.filter_bias for each in self._people))

    def lacking(self, rows: np.ndarray, aimed: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows that each person lacks: for the result to be sound, and to be precise.

        `rows` are those that count so far, and `aimed` is the standard error to reach.
        """
        few = np.where(self.effective < settings.AIMED_EFFECTIVE, np.maximum(rows, 1), 0)
        sound = _lacking(self._roughness, rows, settings.AIMED_ROUGHNESS)
        allowed = np.append(1, np.full(len(self.roughness) - 1, NULL_ALLOWANCE))
        variances = self._variances / allowed
        variances[:, 0] *= self.variance / (variances[:, 0].sum() or 1)
        return np.maximum(few, sound), _lacking(variances, rows, aimed**2)


def _lacking(variances: np.ndarray, rows: np.ndarray, most: float) -> np.ndarray:
    """Return the rows that bring each set's summed variance to `most`, by Neyman's allocation."""
    if not (is_over := variances.sum(axis=0) > most).any():
        return np.zeros(len(rows))
    own = np.maximum(variances[:, is_over], 1e-12)
    sds = np.sqrt(own * rows[:, None])  # of one row
    # Whoever did far worse than the others will do better with their next proposal.
    sds = np.minimum(sds, WORST_OVER_MEDIAN * np.median(sds, axis=0))
    needed = settings.MARGIN * sds * sds.sum(axis=0) / most
    return np.maximum((needed - sds**2 / own).max(axis=1), 0)
