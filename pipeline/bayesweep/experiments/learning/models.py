"""Five accounts of how people learn which of two options pays more.

A trial shows the options `better` and `worse`, and then what both paid. The response `correct` is
1 if `better` was chosen. Every array has a row for each copy of the participant.

`revision` lets runs outlive a new version of bayesweep. In a copy that you edit, take it out.
"""

from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import expit

import bayesweep

Array = np.ndarray
Recorded = dict[str, Array]

OPTIONS = (1, 2, 3, 4)
FIRST_VALUE = 45.0
HABIT_RATE = 0.3


@bayesweep.revision(1)
@bayesweep.trialwise
class OneRate:
    """Each value moves a share `alpha` of the way to its reward."""

    def __init__(self, rng: Generator, size: int, alpha: Array, beta: Array) -> None:
        self.size, self.alpha, self.beta = size, alpha, beta
        self.block: int | None = None

    def start_block(self) -> None:
        """Give every option its first value again."""
        self.value = {option: np.full(self.size, FIRST_VALUE) for option in OPTIONS}

    def see(self, rng: Generator, block: int, better: int, worse: int) -> None:
        """Note the two options on offer, and start afresh in a new block."""
        if block != self.block:  # in real data, a block's first trial may have no row
            self.block = block
            self.start_block()
        self.better, self.worse = better, worse

    def gap(self) -> Array:
        """Return how much more the better option is valued than the worse."""
        return self.value[self.better] - self.value[self.worse]

    def chance(self) -> Array:
        """Return the chance of a correct response."""
        return expit(self.beta * self.gap())

    def respond(self, rng: Generator) -> dict[str, Array]:
        """Draw each copy's response."""
        return {"correct": rng.random(self.size) < self.chance()}

    def likelihood(self, rng: Generator, correct: Array) -> Array:
        """Return each copy's chance of this response."""
        chance = self.chance()
        return np.where(correct, chance, 1 - chance)

    def learn(
        self, rng: Generator, correct: Array, better_reward: Array, worse_reward: Array
    ) -> Recorded:
        """Move both options' values towards their rewards, and record the prediction errors."""
        errors = better_reward - self.value[self.better], worse_reward - self.value[self.worse]
        for option, surprise in zip((self.better, self.worse), errors, strict=True):
            self.value[option] += self.rate(surprise) * surprise
        return {"better_error": errors[0], "worse_error": errors[1]}

    def rate(self, surprise: Array) -> Array:
        """Return the learning rate for this prediction error."""
        return self.alpha


@bayesweep.revision(1)
class TwoRates(OneRate):
    """Good and bad news are learned at different rates."""

    def __init__(
        self, rng: Generator, size: int, alpha_up: Array, alpha_down: Array, beta: Array
    ) -> None:
        super().__init__(rng, size, alpha_up, beta)
        self.alpha_down = alpha_down

    def rate(self, surprise: Array) -> Array:
        """Return one rate for a reward above the value, and another for the rest."""
        return np.where(surprise > 0, self.alpha, self.alpha_down)


@bayesweep.revision(1)
class Habit(OneRate):
    """Choosing an option leaves a trace, which draws later choices with the strength `kappa`."""

    def __init__(self, rng: Generator, size: int, alpha: Array, beta: Array, kappa: Array) -> None:
        super().__init__(rng, size, alpha, beta)
        self.kappa = kappa

    def start_block(self) -> None:
        """Reset the values, and clear the traces."""
        super().start_block()
        self.trace = {option: np.zeros(self.size) for option in OPTIONS}

    def chance(self) -> Array:
        """Return the chance of a correct response, from the values and the traces."""
        habit = self.trace[self.better] - self.trace[self.worse]
        return expit(self.beta * self.gap() + self.kappa * habit)

    def learn(
        self, rng: Generator, correct: Array, better_reward: Array, worse_reward: Array
    ) -> Recorded:
        """Learn the values, and move each trace towards whether its option was chosen."""
        errors = super().learn(rng, correct, better_reward, worse_reward)
        for option, chosen in (self.better, correct), (self.worse, 1 - correct):
            self.trace[option] += HABIT_RATE * (chosen - self.trace[option])
        return errors


@bayesweep.revision(1)
class LastOutcome(OneRate):
    """Takes the option that paid more when last seen, but guesses on a share `lapse` of trials."""

    def __init__(self, rng: Generator, size: int, lapse: Array) -> None:
        self.size, self.alpha, self.lapse = size, np.ones(size), lapse
        self.block = None

    def chance(self) -> Array:
        """Return the chance of a correct response, from which option last paid more."""
        return 0.5 + np.sign(self.gap()) * (1 - self.lapse) / 2


@bayesweep.revision(1)
class Wandering(OneRate):
    """Attention comes and goes unseen. Without it the participant guesses, but still learns."""

    def __init__(
        self,
        rng: Generator,
        size: int,
        alpha: Array,
        beta: Array,
        drift_off: Array,
        come_back: Array,
    ) -> None:
        super().__init__(rng, size, alpha, beta)
        self.drift_off, self.come_back = drift_off, come_back

    def start_block(self) -> None:
        """Reset the values, and begin attentive."""
        super().start_block()
        self.attentive = np.ones(self.size, bool)

    def chance(self) -> Array:
        """Return the usual chance while attentive, and one half otherwise."""
        return np.where(self.attentive, super().chance(), 0.5)

    def learn(
        self, rng: Generator, correct: Array, better_reward: Array, worse_reward: Array
    ) -> Recorded:
        """Learn the values, record this trial's attention, and let it drift off or come back."""
        recorded = super().learn(rng, correct, better_reward, worse_reward)
        switching = np.where(self.attentive, self.drift_off, self.come_back)
        recorded["attentive"] = self.attentive
        self.attentive = self.attentive ^ (rng.random(self.size) < switching)
        return recorded


class Simulated:
    """Put first among a class's bases, it hides `likelihood`, so that `respond` alone is used."""

    likelihood: Any = None


@bayesweep.revision(1)
class SimulatedOneRate(Simulated, OneRate):
    """`OneRate`, weighed by simulation alone."""


@bayesweep.revision(1)
class SimulatedTwoRates(Simulated, TwoRates):
    """`TwoRates`, weighed by simulation alone."""


@bayesweep.revision(1)
class SimulatedHabit(Simulated, Habit):
    """`Habit`, weighed by simulation alone."""


@bayesweep.revision(1)
class SimulatedLastOutcome(Simulated, LastOutcome):
    """`LastOutcome`, weighed by simulation alone."""


@bayesweep.revision(1)
class SimulatedWandering(Simulated, Wandering):
    """`Wandering`, weighed by simulation alone."""
