"""Checks that a model gives the same evidence through `respond` as through `likelihood`.

Each way gives every trial a chance, given the trials before it. A pilot finds the trials at which
the two seem to differ, and in which direction. Fresh, independent filters then test that one
contrast. An alarm must recur with many more copies, which a filter's own bias would not.
"""

from copy import copy
from dataclasses import replace

import numpy as np

from bayesweep.simulators.trialwise.checks import settings
from bayesweep.simulators.trialwise.columns import are_whole, shown
from bayesweep.simulators.trialwise.filtering import Filter
from bayesweep.simulators.trialwise.interface import ModelMistake
from bayesweep.simulators.trialwise.likelihood_estimator import SIDE_BY_SIDE, LikelihoodEstimator
from bayesweep.simulators.trialwise.likelihoods import Likelihoods, Stated
from bayesweep.simulators.trialwise.particles import (
    ParticipantModel,
    Particles,
    Route,
    Varying,
    chosen,
)

_ROUTES: tuple[Route, Route] = ("respond", "likelihood")


def check_agreement(
    estimator: LikelihoodEstimator, rng: np.random.Generator, varying: Varying, rows: int
) -> None:
    """Raise ModelMistake if the two ways differ. The rows should be draws from the prior."""
    candidates = min(rows, settings.AGREEMENT_CANDIDATES)
    fits = estimator.weigh(
        rng, chosen(varying, slice(candidates)), candidates, settings.AGREEMENT_REPEATS, floor=True
    )
    best = np.argsort(-fits.log_likelihood)[: settings.AGREEMENT_ROWS]
    test = _AgreementTest(estimator, rng, chosen(varying, best), len(best))
    matched, stated = test.pilot()
    if not test.usable.any():
        return
    copies, limit = settings.AGREEMENT_COPIES, settings.AGREEMENT_STANDARD_ERRORS
    repeats = settings.AGREEMENT_REPEATS
    error = np.sqrt((matched + stated + 1 / copies) / (2 * copies * settings.AGREEMENT_PILOTS))
    score = (matched - stated) / error
    contrast = np.sign(score) * np.minimum((score / limit) ** 2, 1) * test.usable
    for count in (copies, copies * settings.CONFIRMING_FACTOR):
        ones, others = (test.chances(route, repeats, count) for route in _ROUTES)
        gaps = np.einsum("tr,trn->n", contrast, ones - others)
        matched, stated = ones.mean(axis=2), others.mean(axis=2)
        slack = (np.abs(contrast) * np.minimum(stated, np.abs(1 - stated))).sum() * test.slack
        # Where matches are so rare that none was seen, the repeats alone would show no spread.
        variance = max(gaps.var(ddof=1), (contrast**2).max() * limit / count**2)
        if not gaps.mean() - slack > limit * np.sqrt(variance / repeats):
            return
    trial, row = np.unravel_index(np.argmax(contrast * (matched - stated)), contrast.shape)
    at = ", ".join(f"{name} = {shown(each[row])}" for name, each in test.varying.items())
    method = f"`{estimator.model.likelihood}`"
    raise ModelMistake(
        f"`respond` and {method} describe different models. At trial {trial + 1}"
        f"{at and ', with '}{at}, `respond` gives the real response a chance of "
        f"{matched[trial, row]:.3g}, and {method} {stated[trial, row]:.3g}. Make them agree, and "
        "leave the same hidden state for `learn`; or remove one of them",
        int(trial),
    )


class _AgreementTest:
    """Filters of both routes, for a few rows of parameters."""

    def __init__(
        self, estimator: LikelihoodEstimator, rng: np.random.Generator, varying: Varying, rows: int
    ) -> None:
        self.model = _with_bins(estimator.model)
        self.rng, self.varying, self.rows = rng, varying, rows
        self.sequence = sequence = self.model.sequence
        self.layouts = {route: estimator.layout(route, varying, rows) for route in _ROUTES}
        self.slack = (
            settings.BINNED_AGREEMENT_SLACK if sequence.widths else settings.AGREEMENT_SLACK
        )
        self.usable = np.repeat(sequence.answered[:, None], rows, axis=1)
        self.end = sequence.length
        self.measures = estimator.measures
        self.whole = set(sequence.responses) - sequence.words

    def pilot(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each route's chances by trial and row, and settle which of them are tested."""
        pilots, copies = settings.AGREEMENT_PILOTS, settings.AGREEMENT_COPIES
        sequence, running = self.sequence, self._filter("respond", pilots, copies)
        deadline = self.model.user_seconds + settings.PILOT_SECONDS
        for trial, simulated in running.steps(self.end):
            if trial >= settings.PILOT_FEWEST_TRIALS and self.model.user_seconds > deadline:
                self.end = trial
                break
            for name in (name for name in sequence.given[trial] if name in sequence.limits):
                # What a formula does where the model cannot respond is no fault.
                values, real = simulated[name].reshape(self.rows, -1), sequence.cells[name][trial]
                low = np.fmin.reduce(values, axis=1).max()
                high = np.fmax.reduce(values, axis=1).min()
                sequence.limits[name][trial] = np.fmin(low, real), np.fmax(high, real)
            self.whole = {name for name in self.whole if are_whole(simulated[name])}
            for name in sequence.given[trial]:
                if name not in self.whole | sequence.words and not self._is_smooth(name, simulated):
                    self.usable[trial] = False
        matched = self._by_row(running.chances.shares).mean(axis=2)
        stated = self.chances("likelihood", pilots, copies).mean(axis=2)
        self.usable[self.end :] = False
        is_lost = ~(stated > 0)
        if any(layout.is_hidden for layout in self.layouts.values()):
            is_lost |= matched * settings.AGREEMENT_COPIES < settings.FEWEST_MATCHES
            is_lost |= ~self.usable & sequence.answered[:, None]
        self.usable[1:] &= ~np.logical_or.accumulate(is_lost)[:-1]
        self.end = int(np.flatnonzero(self.usable.any(axis=1)).max(initial=0)) + 1
        return matched, stated

    def chances(self, route: Route, repeats: int, copies: int) -> np.ndarray:
        """Return the chance of the real response's bin, by trial, row and repeat."""
        at_once = max(SIDE_BY_SIDE // (self.rows * copies), 1)
        parts = [
            self._by_row(np.exp(self._filter(route, len(some), copies).run(self.end).logs))
            for some in np.array_split(np.arange(repeats), -(-repeats // at_once))
        ]
        return np.nan_to_num(np.concatenate(parts, axis=2), posinf=0)

    def _by_row(self, shares: np.ndarray) -> np.ndarray:
        return shares.reshape(len(shares), self.rows, -1)

    def _filter(self, route: Route, repeats: int, count: int) -> Filter:
        varying = chosen(self.varying, np.arange(self.rows).repeat(repeats))
        copies = Particles(self.model, self.rng, varying, self.rows * repeats, count)
        running = Filter(copies, route, lambda: self.layouts[route], strict=False)
        running.likelihoods = _BinnedLikelihoods(copies, self.measures)
        return running

    def _is_smooth(self, name: str, simulated: dict[str, np.ndarray]) -> bool:
        """Return whether the likelihood of a response can be averaged over a bin.

        Values that repeat have probabilities, unless a resolution says how to weigh them.
        """
        if name not in self.sequence.limits:
            return name in self.sequence.widths
        values = simulated[name][np.isfinite(simulated[name])]
        return len(np.unique(values)) > (1 - settings.AGREEMENT_SLACK) * len(values)


def _with_bins(model: ParticipantModel) -> ParticipantModel:
    """Return the model with bins for each continuous response that has no resolution."""
    sequence = copy(model.sequence)
    unbinned = {name: sequence.real(name) for name in sequence.fractional - sequence.widths.keys()}
    sequence.limits = {name: np.zeros((sequence.length, 2)) for name in unbinned}
    widths = {
        name: float(np.std(real) or 1.0) / settings.BINS_PER_SD for name, real in unbinned.items()
    }
    sequence.widths = widths | sequence.widths
    return replace(model, sequence=sequence)


class _BinnedLikelihoods(Likelihoods):
    """Chances of the bins that `_with_bins` adds, from a random point for each copy."""

    def at(self, trial: int, instead: Varying | None = None) -> Stated:
        """Return an unbiased estimate of each copy's chance of the real response's bin."""
        copies, sequence, points, volume = self.copies, self.copies.sequence, {}, 1.0
        for name in (name for name in sequence.given[trial] if name in sequence.limits):
            low, high = sequence.bin_ends(name, trial).clip(*sequence.limits[name][trial])
            points[name] = copies.rng.uniform(low, high, copies.size)
            volume *= high - low
        with np.errstate(all="ignore"):
            chances, log_scale = super().at(trial, points)
        return Stated(np.fmax(chances, 0) * volume, log_scale)
