import numpy as np
import pandas as pd
import pytest

import bayesweep
from bayesweep.simulators.declarations import is_trialwise
from bayesweep.simulators.trialwise.interface import ModelMistake, check_class
from bayesweep.simulators.trialwise.likelihood_estimator import LikelihoodEstimator
from bayesweep.study.problems import Problem
from trial_models import (
    MOODS,
    Coin,
    Diffusion,
    Markov,
    diffusion_trials,
    mistake_in,
    responding,
    trials_of,
    weigh,
)

TRIALS = trials_of(y=MOODS * 3)


def changed(cls, **methods):
    return type("Changed", (cls,), methods)


def mistakes(cls, trials=TRIALS, resolutions=None, task=None, seed=0):
    rng = np.random.default_rng(seed)
    name = "stay" if issubclass(cls, Markov) else "p" if issubclass(cls, Coin) else "drift"
    estimator = LikelihoodEstimator(cls, trials, {}, resolutions or {}, task)
    return mistake_in(estimator, rng, {name: rng.uniform(0.6, 0.95, 64)}, 64)


def test_only_a_class_can_be_trialwise():
    assert is_trialwise(changed(Coin))
    assert not is_trialwise(dict) and not is_trialwise(Coin(None, 1, 0.5))
    with pytest.raises(bayesweep.InputError, match="above a class"):
        bayesweep.trialwise(lambda rng: 0)


def pays(rng, y):
    return {"bonus": y * 2}


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"respond": None, "likelihood": None}, "needs a method"),
        ({"likelihood": lambda self, rng, y: 0, "respond": None}, "cannot play"),
        ({"see": lambda self, rng, sied: 0}, "not a column. Did you mean 'side'"),
        ({"learn": lambda self, rng, rewards=0: 0}, "Did you mean 'reward'"),
        ({"see": lambda self, side: 0}, "rng, first"),
        ({"see": lambda self, rng, **columns: 0}, "by name"),
        ({"see": lambda self, rng, reward: 0}, "'reward', an outcome"),
        ({"likelihood": lambda self, rng, y, reward: 0}, "'reward', an outcome"),
        ({"respond": lambda self, rng, bonus: 0}, "'bonus', an outcome"),
        ({"respond": lambda self, rng, y: 0}, "'y', the response"),
        ({"likelihood": lambda self, rng: 0}, "leaves out 'y'"),
        ({"__init__": lambda self, size, p: None}, "rng, first"),
        ({"__init__": lambda self, rng, size, q: None}, "parameters.p: .* no argument 'p'"),
        ({"__init__": lambda self, rng, size, p, q: None}, "needs a value for 'q'"),
    ],
)
def test_static_mistakes(methods, message):
    columns = ["side", "bonus"], ["y"], ["reward"]
    check_class(Coin, ["p"], *columns, pays)
    with pytest.raises(Problem, match=message):
        check_class(changed(Coin, **methods), ["p"], *columns, pays)


def test_a_leak_is_found_by_calling_the_task():
    peeking = changed(Coin, see=lambda self, rng, bonus: None)
    trials = trials_of(y=[0, 1], bonus=[0, 2])
    assert "'bonus', an outcome" in mistakes(peeking, trials, task=lambda rng, y: pays(rng, y))


class Believer(Markov):
    """Its `likelihood` sums the mood out, and its `respond` draws it."""

    belief = 0.5

    def likelihood(self, rng, y):
        belief = self.belief * self.stay + (1 - self.belief) * (1 - self.stay)
        good = np.where(y, 0.9, 0.1)
        chance = belief * good + (1 - belief) * (1 - good)
        self.belief = belief * good / chance
        return chance


@pytest.mark.parametrize("cls", [Coin, Markov, Believer, responding(Markov)])
def test_sound_models_pass(cls):
    assert [mistakes(cls, seed=seed) for seed in range(3)] == [""] * 3


def keeping(make):
    return changed(Markov, learn=lambda self, rng: setattr(self, "extra", make(self, rng)))


@pytest.mark.parametrize(
    "make",
    [
        lambda self, rng: self.mood.tolist(),
        lambda self, rng: np.zeros((2, self.size)),
        lambda self, rng: np.zeros(2 * self.size),
        lambda self, rng: np.zeros((self.size, self.size)),
        lambda self, rng: np.flatnonzero(self.mood),
        lambda self, rng: dict(enumerate(self.mood)),
        lambda self, rng: pd.Series(self.mood),
        lambda self, rng: np.array([{} for _ in self.mood]),
        lambda self, rng: 2 * np.arange(self.size) + self.mood,
    ],
)
def test_what_follows_size_and_cannot_be_resampled_is_refused(make):
    with pytest.raises(ModelMistake, match=r"self\.extra (changes with `size`|depends on each)"):
        weigh(keeping(make), TRIALS, stay=0.8)


OUTSIDE = {}


@pytest.mark.parametrize(
    "methods",
    [
        {"set": lambda self, mood: setattr(self, "get", lambda: mood)},
        {"set": lambda self, mood: OUTSIDE.update(mood=mood), "get": lambda self: OUTSIDE["mood"]},
        {"set": lambda self, mood: setattr(type(self), "mood", mood)},
        {"set": lambda self, mood: setattr(self, "mood", bool(mood[0]))},
    ],
    ids=["closure", "global", "class", "single number"],
)
def test_state_out_of_reach(methods):
    assert "cannot be resampled" in mistakes(changed(responding(Markov), **methods))


def counting(self, rng):
    self.count = getattr(self, "count", 0) + 1
    return Coin.respond(self, rng)


def with_generator(self, rng, size, p):
    self.size, self.p, self.own = size, p, np.random.default_rng(0)


def saying(make):
    return {"respond": lambda self, rng: make(self, rng, rng.random(self.size) < self.p)}


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"respond": counting}, "changes self.count"),
        (saying(lambda self, rng, y: {"y": y + 1}), "as 1, 2, but the table has 0, 1"),
        (saying(lambda self, rng, y: {"y": 2 * y - 1}), "as -1, 1, but"),
        (saying(lambda self, rng, y: {"y": np.where(y, "a", "b")}), "as the table does"),
        (saying(lambda self, rng, y: {"choice": y}), "not the response 'y'"),
        (saying(lambda self, rng, y: y), "must return a dict"),
        (saying(lambda self, rng, y: {"y": y[:, None]}), "a value for each copy"),
        (saying(lambda self, rng, y: {"y": rng.random() < self.p}), "share one random number"),
        (saying(lambda self, rng, y: Coin.respond(self, np.random)), "from the `rng`"),
        ({"respond": lambda self, rng: Coin.respond(self, np.random.default_rng(1))}, "never used"),
        ({"__init__": with_generator}, "self.own is a generator"),
        ({"likelihood": lambda self, rng, y: np.log(self.p)}, "name the method `log_likelihood`"),
        ({"likelihood": lambda self, rng, y: self.p * np.nan}, "gives nan at"),
        ({"likelihood": lambda self, rng, y: self.p[:, None]}, "not the shape"),
        ({"likelihood": lambda self, rng, y: None}, "not None"),
        ({"likelihood": lambda self, rng, y: self.p / self.p.max()}, "the other copies"),
        ({"likelihood": lambda self, rng, y: self.p}, "where a likelihood totals 1"),
        (saying(lambda self, rng, y: {"y": y & (rng.random(len(y)) < 0.96)}), "different models"),
    ],
)
def test_mistakes_that_show_when_run(methods, message):
    assert message in mistakes(changed(Coin, **methods))


@pytest.mark.parametrize("value", [-1.0, np.nan, np.inf])
def test_one_copy_with_a_wrong_likelihood_stops_the_filter(value):
    def likelihood(self, rng, y):
        return np.where(np.arange(self.size) == 7, value, 0.5)

    with pytest.raises(ModelMistake, match="trial 1"):
        weigh(changed(Markov, likelihood=likelihood), TRIALS, stay=0.8)


def test_a_likelihood_that_leaves_another_hidden_state():
    def forgetful(self, rng, y):
        chances = Markov.likelihood(self, rng, y)
        self.mood = rng.random(self.size) < 0.5
        return chances

    assert "different models" in mistakes(changed(Markov, likelihood=forgetful))


def test_an_empty_outcome_must_not_spoil_the_state():
    def careless(self, rng, reward):
        self.p += 0.1 * (reward - self.p)

    def careful(self, rng, reward):
        careless(self, rng, np.where(np.isnan(reward), self.p, reward))

    trials = trials_of(outcomes=["reward"], y=MOODS, reward=[1, np.nan, *MOODS[2:]])
    found = [mistakes(changed(responding(Coin), learn=f), trials) for f in (careless, careful)]
    assert "'reward' is empty at trial 2" in found[0]
    assert not found[1]


def test_testing_one_column_for_nan_does_not_excuse_another():
    def learn(self, rng, cue, reward):
        self.p += np.nan_to_num(cue) * (reward - self.p)

    trials = trials_of(outcomes=["reward"], y=MOODS, cue=0.1, reward=[1, np.nan, *MOODS[2:]])
    assert "lets that NaN into self.p" in mistakes(changed(responding(Coin), learn=learn), trials)


def test_a_missing_part_must_not_be_taken_for_a_response():
    def careless(self, rng, y, z):
        return 0.5 * np.where(y == 1, self.p, 1 - self.p)

    def careful(self, rng, y, z):
        return np.where(np.isnan(y), 0.5, careless(self, rng, y, z))

    trials = trials_of(("y", "z"), y=[1, np.nan, 0], z=[0, 1, 1])
    found = [
        mistakes(changed(Coin, respond=None, likelihood=f), trials) for f in (careless, careful)
    ]
    assert "'y' is missing at trial 2" in found[0]
    assert not found[1]


class Waiting(Coin):
    def respond(self, rng):
        return {"y": rng.exponential(self.p)}

    def likelihood(self, rng, y):
        return np.exp(-y / self.p) / self.p * (y > 0)


@pytest.mark.parametrize("resolutions", [{}, {"y": 0.02}, {"y": 1.0}])
def test_a_density_is_held_against_bins_of_any_width(resolutions):
    trials = trials_of(y=np.random.default_rng(0).exponential(0.8, 40))
    doubled = changed(Waiting, likelihood=lambda self, rng, y: 2 * Waiting.likelihood(self, rng, y))
    assert not mistakes(Waiting, trials, resolutions)
    assert "where a likelihood totals 1" in mistakes(doubled, trials, resolutions)


def test_times_in_other_units():
    trials = trials_of(y=np.arange(400, 900, 20))
    assert "codes and units" in mistakes(responding(Waiting), trials, {"y": 20})


@pytest.mark.slow
def test_a_diffusion_simulator_agrees_with_its_density():
    def likelihood(self, rng, strength, choice, rt):
        # Level between the two codes, which spares a slow integral over both responses.
        return Diffusion.likelihood(self, rng, strength, choice > 0.5, rt)

    assert not mistakes(changed(Diffusion, likelihood=likelihood), diffusion_trials(), {"rt": 0.02})


def test_a_formula_that_curves_between_its_codes_passes():
    def likelihood(self, rng, y, rt):
        return self.p**y * (1 - self.p) ** (1 - y) * np.exp(-rt) * (rt > 0)

    trials = trials_of(("y", "rt"), y=MOODS * 3, rt=np.random.default_rng(0).exponential(1, 36))
    assert not mistakes(changed(Coin, respond=None, likelihood=likelihood), trials)
