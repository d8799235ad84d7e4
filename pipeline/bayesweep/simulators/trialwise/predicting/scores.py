"""Each real response's chance given the trials before it, and the score of held-out trials."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from bayesweep.simulators.stray_randomness import position_of
from bayesweep.simulators.trialwise.filtering import Chances, Filter, NotExact, exactly
from bayesweep.simulators.trialwise.likelihood_estimator import LikelihoodEstimator
from bayesweep.simulators.trialwise.particles import Particles, Varying
from bayesweep.simulators.trialwise.predicting import settings
from bayesweep.simulators.trialwise.predicting.draws import variance_of_mean
from bayesweep.simulators.trialwise.predicting.states import Moments
from bayesweep.simulators.trialwise.sharing import conditions_of, one_by_one

_Z = 1.96
# By Markov's inequality, an unbiased estimate is over 20 times too high only once in 20.
_MARKOV = math.log(20)


class Score(NamedTuple):
    """The log predictive score of the held-out trials. Its fields are stored."""

    trials: int
    value: float  # NaN where there is only a bound
    low: float
    high: float
    weak_trial: int = 0  # counted from 1: the first whose chance rests on too few draws


class TrialChances(NamedTuple):
    """The log chance, or density, of each real response, by trial and row. NaN is no response."""

    logs: np.ndarray
    noise: np.ndarray  # by trial, the mean variance of those logs
    copies: int
    is_hidden: bool  # copies with the same parameters come to differ
    excess: float = 0.0  # the variance of the held-out trials' summed logs, beyond their noise

    @classmethod
    def exact(cls, estimator: LikelihoodEstimator, varying: Varying, rows: int) -> "TrialChances":
        """Return the chances from one copy of each row. Raise NotExact if the model draws."""
        model, rng = estimator.model, np.random.default_rng(0)
        if model.route != "likelihood":
            raise NotExact
        parts = exactly(model, estimator.measures, rng, varying, rows, model.sequence.length)
        logs = _per_unit(estimator, np.concatenate([each.logs for _, each in parts]))
        return cls(logs, np.zeros(len(logs)), 1, False)

    @classmethod
    def estimated(
        cls,
        estimator: LikelihoodEstimator,
        rng: np.random.Generator,
        varying: Varying,
        rows: int,
        count: int,
    ) -> "TrialChances":
        """Return the chances from `count` copies of each row."""
        model, sequence, parts = estimator.model, estimator.sequence, list[Chances]()
        by_matching, layout = model.route == "respond", estimator.layout(model.route, varying, rows)
        is_shared, is_hidden = by_matching and not model.has_memory, not by_matching
        conditions = conditions_of(model, sequence.answered) if is_shared else []
        for some, own in estimator.split(varying, rows, count, layout.bytes_per_copy):
            estimator.show_life()
            start, copies = position_of(rng), Particles(model, rng, some, own, count)
            if conditions and position_of(rng) == start:
                parts.append(one_by_one(copies, conditions))
            else:
                running = Filter(copies, model.route, lambda: layout, estimator.measures)
                parts.append(running.run(sequence.length))
                is_hidden |= running.resampler.has_moved
        shares, noise, logs = (
            np.hstack([getattr(each, name) for each in parts])
            for name in ("shares", "noise", "logs")
        )
        noise = 1 / np.maximum(shares, 0.5 / count) - 1 if by_matching else noise.clip(0)
        return cls(_per_unit(estimator, logs), noise.mean(axis=1) / count, count, is_hidden)

    def beside(self, twin: "TrialChances", held_out: np.ndarray) -> "TrialChances":
        """Return these chances with the `excess` that another run at the same rows shows."""
        gaps = (self.logs[held_out] - twin.logs[held_out]).sum(axis=0)
        noise = settings.NOISE_ALLOWANCE * self.noise[held_out].sum()
        # A few hopeless draws of the parameters must not stand for all.
        variance = np.minimum(np.nan_to_num(gaps) ** 2 / 2, 1 + 6 * noise).mean()
        return self._replace(excess=max(float(variance - noise), 0))

    def moments(self, by_matching: bool, volumes: np.ndarray) -> tuple[Moments, np.ndarray]:
        """Return the logs' summaries over the parameters, and the trials that are too noisy.

        The estimate's noise would lower the logs' mean and widen them, so it is taken out.
        """
        logs = self.logs + self.noise[:, None] / 2
        if by_matching:  # half a match more makes the log nearly unbiased, and finite
            half = np.log(0.5 / self.copies / volumes)[:, None]
            logs = np.logaddexp(self.logs, half) - math.log1p(0.5 / self.copies)
        found = Moments.of(logs[..., None])
        variance = (found.variance - self.noise).clip(0)
        kept = np.where(self.noise > 0, np.sqrt(variance / found.variance.clip(1e-300)), 1)
        low, high = (
            np.where(kept < 1, found.mean + kept * (end - found.mean), end)
            for end in (found.low, found.high)
        )
        is_open = self.noise > settings.MOST_NOISE
        is_open |= (self.copies > 1) & np.isneginf(logs).any(axis=1)
        return found._replace(variance=variance, low=low, high=high), is_open

    def score(self, held_out: np.ndarray, effective: float) -> Score:
        """Return the sum, over these trials, of the log of each one's mean chance.

        `effective` is what the posterior's draws are worth, which adds to the error.
        """
        logs = np.where(np.isnan(self.logs[held_out]), -np.inf, self.logs[held_out])
        means = logsumexp(logs, axis=1) - math.log(logs.shape[1])
        ratios = np.nan_to_num(np.exp(logs - means[:, None]))
        worth = ratios.sum(axis=1) ** 2 / np.square(ratios).sum(axis=1).clip(1e-300)
        is_weak = worth < settings.FEWEST_EFFECTIVE
        influence = ratios[~is_weak].sum(axis=0)
        error = _Z * math.sqrt(variance_of_mean(influence) + influence.var() / effective)
        # The log of a mean is too low by half its relative variance.
        total = float(means.sum() + variance_of_mean(ratios[~is_weak]).sum() / 2)
        if self.excess > settings.MOST_EXCESS:
            is_weak[np.argmax(self.noise[held_out])] = True
        if not is_weak.any():  # a filter that lags behind the state scores too low
            return Score(len(logs), total, total - error, total + error + 2 * self.excess)
        first = int(np.flatnonzero(held_out)[is_weak.argmax()]) + 1
        return Score(len(logs), math.nan, total - error - _MARKOV * is_weak.sum(), math.inf, first)


def _per_unit(estimator: LikelihoodEstimator, logs: np.ndarray) -> np.ndarray:
    """Return the logs of bins' chances as those of densities, and NaN without a response."""
    logs = logs - np.log(estimator.volumes)[:, None]
    logs[~estimator.sequence.answered] = np.nan
    return logs
