"""Published models, written as a user would write them."""

import numpy as np

import bayesweep


@bayesweep.trialwise
class FixedCriterion:
    """Says that two cues have one source if they seem closer than `kappa`."""

    def __init__(self, rng, size, vest, vis1, vis2, vis3, lapse, kappa):
        self.sds = np.hypot(vest, [vis1, vis2, vis3]).T
        self.size, self.lapse, self.kappa = size, lapse, kappa

    def respond(self, rng, gap, noise_level):
        seen = gap + self.sds[:, noise_level - 1] * rng.standard_normal(self.size)
        luck = rng.random(self.size)
        is_one = np.where(luck < self.lapse, luck < self.lapse / 2, np.abs(seen) < self.kappa)
        return {"response": 2 - is_one}


@bayesweep.trialwise
class ExpectancyValence:
    """Learns each deck's value by a delta rule, and grows more or less consistent."""

    def __init__(self, rng, size, w, a, c):
        self.w, self.a, self.c = w, a, c
        self.values, self.cards = np.zeros((size, 4)), 0
        self.each = np.arange(size)

    def likelihood(self, rng, choice):
        if not self.cards:
            return 0.25
        logits = ((self.cards / 10) ** self.c)[:, None] * self.values
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        return weights[self.each, choice - 1] / weights.sum(axis=1)

    def learn(self, rng, choice, win, loss):
        deck = self.each, choice - 1
        self.values[deck] += self.a * ((1 - self.w) * win + self.w * loss - self.values[deck])
        self.cards += 1


@bayesweep.trialwise
class Bandit:
    """Learns two arms' values at one rate from rewards and at another from their absence."""

    def __init__(self, rng, size, up, down, beta, stay):
        self.up, self.down, self.beta, self.stay = up, down, beta, stay
        self.values, self.last = np.full((size, 2), 0.5), 0

    def respond(self, rng):
        return {"choice": rng.random(len(self.up)) < self.likelihood(rng, 1)}

    def likelihood(self, rng, choice):
        odds = self.beta * (self.values[:, 1] - self.values[:, 0]) + self.stay * self.last
        return 1 / (1 + np.exp((1 - 2 * choice) * odds))

    def learn(self, rng, choice, reward):
        rate = np.where(reward, self.up, self.down)
        self.values += (rate * [1 - choice, choice]).T * (reward[:, None] - self.values)
        self.last = 2 * choice - 1
        return {"values": self.values}


def two_arms(rng, choice, better):
    return {"reward": rng.random(len(choice)) < np.where(choice == better, 0.75, 0.25)}
