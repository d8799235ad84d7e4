"""Small trialwise models whose likelihoods are known, and the means to weigh them."""

import numpy as np
import pandas as pd
from scipy import stats

import bayesweep
from bayesweep.data.options import limiting_columns
from bayesweep.data.trials import Trials
from bayesweep.simulators.trialwise.checks.agreement import check_agreement
from bayesweep.simulators.trialwise.checks.independence import check_copies
from bayesweep.simulators.trialwise.checks.trials import check_trials
from bayesweep.simulators.trialwise.likelihood_estimator import LikelihoodEstimator
from bayesweep.simulators.trialwise.observed_values import ObservedValues


def trials_of(responses=("y",), outcomes=(), scored=None, weighs_absence=False, **columns):
    table = pd.DataFrame(columns)
    scored = np.ones(len(table), bool) if scored is None else np.array(scored, bool)
    return Trials(table, tuple(responses), tuple(outcomes), scored, weighs_absence=weighs_absence)


def weigh(cls, trials, rows=1, copies=100, floor=False, resolutions=None, seed=0, **parameters):
    varying = {name: np.resize(value, rows) for name, value in parameters.items()}
    estimator = LikelihoodEstimator(cls, trials, {}, resolutions or {})
    return estimator.weigh(np.random.default_rng(seed), varying, rows, copies, floor)


def mistake_in(estimator, rng, varying, rows):
    """Return the message of the first check that stops this model, or nothing."""
    try:
        estimator.prepare(varying, rows)
        check_copies(estimator, rng, varying, rows)
        table = estimator.trials.table
        limiting = {name: table[name].to_numpy() for name in limiting_columns([estimator.trials])}
        observed = ObservedValues(estimator.model, estimator.trials, limiting=limiting)
        check_trials(estimator, observed, rng, varying, rows, is_thorough=True)
        if len(estimator.model.routes) == 2:
            check_agreement(estimator, rng, varying, rows)
    except bayesweep.InputError as mistake:
        return str(mistake)
    return ""


def assert_unbiased(weighed, log_likelihood, within=0.05):
    """Assert that the mean of the rows, which repeat one estimate, is both precise and right."""
    ratios = np.exp(weighed.log_likelihood - log_likelihood)
    error = ratios.std() / np.sqrt(len(ratios))
    assert error < within
    assert abs(ratios.mean() - 1) < 4 * error + 1e-9


def responding(cls):
    return type(cls.__name__, (cls,), {"likelihood": None})


@bayesweep.trialwise
class Coin:
    def __init__(self, rng, size, p):
        self.size, self.p = size, p

    def respond(self, rng):
        return {"y": rng.random(self.size) < self.p}

    def likelihood(self, rng, y):
        return np.where(y, self.p, 1 - self.p)


@bayesweep.trialwise
class Markov:
    """A hidden mood, which lasts with probability `stay`, is shown nine times in ten."""

    def __init__(self, rng, size, stay):
        self.size, self.stay = size, stay
        self.set(rng.random(size) < 0.5)

    def set(self, mood):
        self.mood = mood

    def get(self):
        return self.mood

    def see(self, rng):
        self.set(self.get() ^ (rng.random(self.size) > self.stay))

    def respond(self, rng):
        return {"y": self.get() ^ (rng.random(self.size) < 0.1)}

    def likelihood(self, rng, y):
        return np.where(self.get() == y, 0.9, 0.1)


MOODS = [1, 1, 1, 0, 1, 1, 0, 0, 0, 0, 1, 0]


def markov_chances(ys, stay):
    """Return each response's chance given the earlier ones, by the forward algorithm."""
    belief, chances = 0.5, []
    for y in ys:
        belief = belief * stay + (1 - belief) * (1 - stay)
        good, bad = (1, 1) if y != y else (0.9, 0.1) if y else (0.1, 0.9)
        chances.append(belief * good + (1 - belief) * bad)
        belief *= good / chances[-1]
    return np.array(chances)


@bayesweep.trialwise
class Diffusion:
    """From midway between bounds at ±0.6, in steps that also allow for a crossing between them."""

    STEP, BOUND, DELAY = 0.004, 0.6, 0.3

    def __init__(self, rng, size, drift):
        self.size, self.drift = size, drift

    def respond(self, rng, strength):
        choice, rt = np.zeros(self.size, int), np.zeros(self.size)
        going, at, time = np.arange(self.size), np.zeros(self.size), self.DELAY
        while len(going):
            to = at + rng.normal(self.drift[going] * strength * self.STEP, np.sqrt(self.STEP))
            room = (self.BOUND - at * np.sign(to)) * (self.BOUND - np.abs(to))
            ended = rng.exponential(size=len(to)) > 2 * room / self.STEP
            choice[going[ended]] = to[ended] > 0
            rt[going[ended]] = time + self.STEP * rng.random(ended.sum())
            going, at, time = going[~ended], to[~ended], time + self.STEP
        return {"choice": choice, "rt": rt}

    def likelihood(self, rng, strength, choice, rt):
        """The first passage density, by the method of images."""
        time, speed = rt - self.DELAY, self.drift * strength
        images = self.BOUND * (1 + 4 * np.arange(-5, 6))[:, None]
        driftless = (images / time * stats.norm.pdf(images, scale=np.sqrt(time))).sum(axis=0)
        return driftless * np.exp((2 * choice - 1) * speed * self.BOUND - speed**2 * time / 2)


def diffusion_trials():
    rng = np.random.default_rng(2)
    made = [Diffusion(rng, 30, np.full(30, 1.5)).respond(rng, strength) for strength in (0.5, 1)]
    columns = {name: np.concatenate([each[name] for each in made]) for name in ("choice", "rt")}
    return trials_of(("choice", "rt"), strength=np.repeat([0.5, 1], 30), **columns)
