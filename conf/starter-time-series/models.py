"""Two state-space models. Each keeps a hidden level for `size` copies of the river."""

import numpy as np

import bayesweep


@bayesweep.trialwise
class Drifting:
    """The level takes a random walk, with an sd of `drift` in a year."""

    def __init__(self, rng, size, noise, drift):
        self.noise, self.drift = noise, drift
        self.level, self.year = rng.normal(1000, 200, size), None

    def see(self, rng, year):
        years = 0 if self.year is None else year - self.year  # steps need not be equal
        self.year = year
        self.move(rng, years)
        return {"level": self.level}  # whatever is returned is recorded

    def move(self, rng, years):
        self.level += rng.normal(0, self.drift * np.sqrt(years))

    def respond(self, rng):
        return {"flow": rng.normal(self.level, self.noise)}

    def log_likelihood(self, rng, flow):
        gap = (flow - self.level) / self.noise
        return -0.5 * gap**2 - np.log(self.noise * np.sqrt(2 * np.pi))


class Jumping(Drifting):
    """The level holds still, but about `rate` times a year it takes a new value."""

    def __init__(self, rng, size, noise, rate):
        super().__init__(rng, size, noise, drift=0)
        self.rate = rate

    def move(self, rng, years):
        jumps = rng.random(len(self.level)) > np.exp(-self.rate * years)
        self.level = np.where(jumps, rng.normal(1000, 200, len(jumps)), self.level)
