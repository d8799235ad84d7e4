"""The likelihood of a model with memory: the particle filter of Gordon, Salmond and Smith (1993).

The product of its mean weights is unbiased (Del Moral 2004), also when the state is hidden.

An unscored trial weighs and resamples the copies like any other, but its mean weight is left out
of the product. So a scored trial counts with its probability given all the trials before it, and
the hidden state is known as well as those allow. With hidden state that is a ratio of two
estimates, and has a bias that falls as 1 / copies.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayesweep.simulators.stray_randomness import position_of
from bayesweep.simulators.trialwise.copies import Copies, Model, Route, Varying
from bayesweep.simulators.trialwise.state import Layout


class Chances(NamedTuple):
    """By trial and row. The product over the scored trials estimates the likelihood."""

    shares: np.ndarray  # of matches, or the mean of `likelihood`
    noise: np.ndarray  # what the trial adds to copies × the variance of the product's log

    @classmethod
    def blank(cls, trials: int, rows: int) -> "Chances":
        return cls(np.ones((trials, rows)), np.zeros((trials, rows)))


class Filter:
    def __init__(self, copies: Copies, route: Route, layout: Layout, strict: bool = True) -> None:
        """Unless `strict`, responses that can never match are let pass."""
        # Here, so that a model with an exact likelihood does not wait for Numba.
        from bayesweep.simulators.trialwise.resampling import Resampler

        self.copies, self._route, self._layout = copies, route, layout
        self._strict = strict
        self._resampler = Resampler(copies.rng, copies.rows, copies.copies)
        self.chances = Chances.blank(copies.script.length, copies.rows)

    def run(self, end: int) -> Chances:
        for _ in self.steps(end):
            pass
        return self.chances

    def steps(self, end: int) -> Iterator[tuple[int, dict[str, np.ndarray]]]:
        """Pauses at each answered trial, with the copies' own responses if they gave any."""
        copies, script, resampler = self.copies, self.copies.script, self._resampler
        shares, noise = self.chances
        for trial in range(end):
            copies.see(trial)
            if not script.given[trial]:
                continue
            if self._route == "respond":
                simulated = copies.respond(trial)
                if self._strict:
                    script.check_matchable(simulated)
                resampler.after_matching(script.matches(simulated, trial), shares[trial])
                yield trial, simulated
            else:
                resampler.after_weighing(copies.likelihood(trial), shares[trial], noise[trial])
                yield trial, {}
            if resampler.is_due:
                for array in self._layout.state(copies).values():
                    resampler.move(array)
            copies.learn(trial)
        if self._route == "respond":
            noise[:] = 1 / np.maximum(shares, 0.5 / copies.copies) - 1
            if not self._layout.is_hidden:
                noise[~script.scored] = 0


def exactly(
    model: Model, rng: np.random.Generator, varying: Varying, rows: int, end: int
) -> Chances | None:
    """From one copy of each row. None as soon as the model is seen to draw a random number."""
    start = position_of(rng)
    copies, chances = Copies(model, rng, varying, rows, 1), Chances.blank(model.script.length, rows)
    for trial in range(end):
        copies.see(trial)
        if model.script.given[trial]:
            chances.shares[trial] = copies.likelihood(trial)
            copies.learn(trial)
        if trial.bit_count() == 1 and position_of(rng) != start:  # seldom, since it is slow
            return None
    return chances if position_of(rng) == start else None
