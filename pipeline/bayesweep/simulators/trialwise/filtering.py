"""The likelihood of a model with memory: the particle filter of Gordon, Salmond and Smith (1993).

The product of its mean weights is unbiased (Del Moral 2004), also when the state is hidden.

An unscored trial weighs and resamples the copies like any other, but its mean weight is left out
of the product. So a scored trial counts with its probability given all the trials before it, and
the hidden state is known as well as those allow. With hidden state that is a ratio of two
estimates. Its bias falls as 1 / copies, and is measured by a second filter with fewer.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from bayesweep.simulators.stray_randomness import position_of
from bayesweep.simulators.trialwise.likelihoods import Likelihoods
from bayesweep.simulators.trialwise.measure import Measures
from bayesweep.simulators.trialwise.particles import ParticipantModel, Particles, Route, Varying
from bayesweep.simulators.trialwise.state import StateLayout

_HELD_CHANCES = 2**16  # trials × rows of an exact likelihood, few enough to stay in the cache


class NotExact(Exception):
    """A model that was asked for its exact likelihood drew a random number."""


class Chances(NamedTuple):
    """By trial and row. The product over the scored trials estimates the likelihood."""

    shares: np.ndarray  # of matches, or the mean of `likelihood`
    noise: np.ndarray  # what the trial adds to copies × the variance of the product's log
    log_scale: np.ndarray  # a share is in units of its exponential
    underflows: np.ndarray  # by trial alone: NumPy rounded some tiny number to zero

    @classmethod
    def blank(cls, trials: int, rows: int) -> "Chances":
        """Return chances of 1, without noise."""
        shape = trials, rows
        return cls(np.ones(shape), np.zeros(shape), np.zeros(shape), np.zeros(trials, bool))

    @property
    def logs(self) -> np.ndarray:
        """The shares' logs, in absolute units."""
        with np.errstate(all="ignore"):
            return np.log(self.shares) + self.log_scale

    @contextmanager
    def noting_underflow(self, trial: Callable[[], int]) -> Iterator[None]:
        """Mark the trials at which NumPy underflows, where `trial` gives the current one."""
        with np.errstate(under="call", call=lambda *_: self.underflows.put(trial(), True)):
            yield


class Filter:
    """A particle filter that takes some rows' copies through a participant's trials."""

    def __init__(
        self,
        copies: Particles,
        route: Route,
        layout: Callable[[], StateLayout],
        measures: Measures | None = None,
        strict: bool = True,
    ) -> None:
        """Unless `strict`, responses that can never match are let pass."""
        # Here, so that a model with an exact likelihood does not wait for Numba.
        from bayesweep.simulators.trialwise.resampling import Resampler

        self.copies, self._route, self._layout, self._strict = copies, route, layout, strict
        self.resampler = Resampler(copies.rng, copies.rows, copies.copies)
        self.likelihoods = Likelihoods(copies, measures)
        self.chances = Chances.blank(copies.sequence.length, copies.rows)

    def run(self, end: int) -> Chances:
        """Filter the trials before `end`, and return their chances."""
        trial = 0
        with self.chances.noting_underflow(lambda: trial):
            for trial, _ in self.steps(end):  # noqa: B007
                pass
        return self.chances

    def steps(self, end: int) -> Iterator[tuple[int, dict[str, np.ndarray]]]:
        """Pause before each answered trial is weighed, with the copies' responses if they match."""
        copies, sequence = self.copies, self.copies.sequence
        shares, noise, *_ = self.chances
        for trial in range(end):
            copies.see(trial)
            if sequence.answered[trial]:
                yield trial, (simulated := self.simulate(trial))
                self.weigh(trial, simulated)
            copies.learn(trial)
        if self._route == "respond":
            noise[:] = 1 / np.maximum(shares, 0.5 / copies.copies) - 1
            if not self._layout().is_hidden:
                noise[~sequence.scored] = 0

    def simulate(self, trial: int) -> dict[str, np.ndarray]:
        """Return the copies' responses, or none if the model is weighed by its likelihood."""
        if self._route != "respond":
            return {}
        simulated = self.copies.respond(trial)
        if self._strict:
            self.copies.sequence.check_matchable(simulated)
        return simulated

    def weigh(self, trial: int, simulated: dict[str, np.ndarray]) -> None:
        """Weigh the copies by the real response, and resample them if that is due."""
        resampler, (shares, noise, log_scale, _) = self.resampler, self.chances
        if self._route == "respond":
            resampler.after_matching(self.copies.sequence.matches(simulated, trial), shares[trial])
        else:
            chances, log_scale[trial] = self.likelihoods.at(trial)
            resampler.after_weighing(chances, shares[trial], noise[trial])
        if resampler.is_due:
            for array in self._layout().state(self.copies).values():
                resampler.move(array)


def exactly(
    model: ParticipantModel,
    measures: Measures | None,
    rng: np.random.Generator,
    varying: Varying,
    rows: int,
    end: int,
) -> Iterator[tuple[int, Chances]]:
    """Yield the chances from one copy of each row, as a first trial and some from there on.

    Raise NotExact as soon as the model is seen to draw a random number.
    """
    start, trial, step = position_of(rng), 0, max(_HELD_CHANCES // rows, 1)
    copies = Particles(model, rng, varying, rows, 1)
    likelihoods = Likelihoods(copies, measures, is_exact=True)
    for first in range(0, max(end, 1), step):
        chances = Chances.blank(min(step, end - first), rows)
        with chances.noting_underflow(lambda: trial - first):  # noqa: B023
            for trial in range(first, first + len(chances.shares)):
                copies.see(trial)
                if model.sequence.answered[trial]:
                    chances.shares[trial - first], log_scale = likelihoods.at(trial)
                    if model.is_in_logs:
                        chances.log_scale[trial - first] = log_scale
                copies.learn(trial)
                if trial.bit_count() == 1 and position_of(rng) != start:  # seldom, as it is slow
                    raise NotExact
        if position_of(rng) != start:
            raise NotExact
        yield first, chances
