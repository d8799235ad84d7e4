from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

import bayesweep
from bayesweep.simulators.trialwise import filtering, likelihood_estimator, resampling
from bayesweep.simulators.trialwise.interface import ModelMistake, likelihood_of
from bayesweep.simulators.trialwise.likelihood_estimator import LikelihoodEstimator
from trial_models import (
    MOODS,
    Coin,
    Diffusion,
    Markov,
    assert_unbiased,
    diffusion_trials,
    markov_chances,
    responding,
    trials_of,
    weigh,
)

BOTH_WAYS = pytest.mark.parametrize("way", [lambda cls: cls, responding], ids=["stated", "matched"])


def with_memory(cls):
    return type(cls.__name__, (cls,), {"see": lambda self, rng: None})


SHARED_OR_NOT = pytest.mark.parametrize("kind", [lambda cls: cls, with_memory])


def test_a_likelihood_without_randomness_is_exact():
    found = weigh(Coin, trials_of(y=[1, 0, np.nan, 1]), rows=3, p=[0.2, 0.5, 1.0])
    assert found.is_exact
    assert found.log_likelihood == pytest.approx([np.log(0.032), np.log(0.125), -np.inf])
    assert found.lost_at.tolist() == [-1, -1, 1]
    assert not found.noise.any()
    assert found.user_seconds > 0


@BOTH_WAYS
@pytest.mark.parametrize("copies", [3, 30])
def test_a_hidden_state_is_summed_out_without_bias(way, copies):
    ys = [*MOODS[:3], np.nan, *MOODS[3:7]]
    found = weigh(way(Markov), trials_of(y=ys), 90_000 // copies, copies, stay=0.8)
    assert not found.is_exact
    assert_unbiased(found, np.log(markov_chances(ys, 0.8)).sum())


@BOTH_WAYS
def test_rows_keep_their_own_parameters_when_split(way, monkeypatch):
    monkeypatch.setattr(likelihood_estimator, "SIDE_BY_SIDE", 30_000)
    stays = [0.3, 0.9, 0.5, 0.7, 0.95]
    found = weigh(way(Markov), trials_of(y=MOODS), 5, 15_000, stay=stays)
    exact = [np.log(markov_chances(MOODS, stay)).sum() for stay in stays]
    assert found.log_likelihood == pytest.approx(exact, abs=0.15)


@pytest.mark.parametrize(
    ("cls", "parameters"),
    [(Markov, {"stay": 0.8}), (responding(Markov), {"stay": 0.8}), (responding(Coin), {"p": 0.3})],
)
def test_noise_tells_the_variance(cls, parameters):
    found = weigh(cls, trials_of(y=MOODS), 400, 300, **parameters)
    assert 0.6 < found.noise.mean() / (300 * found.log_likelihood.var()) < 1.6


@BOTH_WAYS
def test_a_result_does_not_depend_on_earlier_calls(way):
    def last(*earlier):
        estimator = LikelihoodEstimator(way(Markov), trials_of(y=MOODS), {}, {})
        for stay in (*earlier, 0.8):
            found = estimator.weigh(
                np.random.default_rng(1), {"stay": np.full(3, stay)}, 3, 50, False
            )
        return found.log_likelihood.tolist()

    assert last() == last(1.0, 0.1)


def test_a_model_is_exact_only_while_it_draws_nothing():
    class Shaky(Coin):
        def learn(self, rng, last):
            if last and (self.p > 0.5).any():
                rng.random()

    trials = trials_of(y=[1] * 4, last=[0, 0, 0, 1])
    assert [weigh(Shaky, trials, p=p).is_exact for p in (0.4, 0.6)] == [True, False]


@BOTH_WAYS
def test_unscored_trials_tell_of_the_hidden_state(way):
    scored = np.arange(len(MOODS)) % 4 == 1
    found = weigh(way(Markov), trials_of(y=MOODS, scored=scored), 200, 500, stay=0.9)
    assert_unbiased(found, np.log(markov_chances(MOODS, 0.9)[scored]).sum(), within=0.02)


@BOTH_WAYS
def test_an_impossible_unscored_response_is_learned_from_and_loses_nothing(way):
    class Repeats(Coin):
        def learn(self, rng, y):
            self.p = y * 1.0

    found = weigh(way(Repeats), trials_of(y=[1, 1], scored=[0, 1]), p=0.0)
    assert (found.log_likelihood[0], found.lost_at[0]) == (0, -1)


@SHARED_OR_NOT
def test_a_floor_lets_a_lost_row_go_on(kind):
    cls, trials = kind(responding(Coin)), trials_of(y=[1, 1, 0, 1])
    plain, floored = (weigh(cls, trials, p=1.0, floor=floor) for floor in (False, True))
    assert plain.log_likelihood[0] == -np.inf
    assert floored.log_likelihood[0] == pytest.approx(np.log(0.5 / 100), abs=0.02)
    assert plain.lost_at[0] == floored.lost_at[0] == 2


def test_independent_trials_share_their_simulations():
    calls = []

    @bayesweep.trialwise
    class Dose:
        def __init__(self, rng, size):
            self.size = size

        def respond(self, rng, dose):
            calls.append(self.size)
            return {"y": rng.random(self.size) < dose}

    trials = trials_of(y=[1, 0, 1, 0, 1, 0, 1], dose=[0.7, 0.2] * 3 + [0.2], unused=range(7))
    assert LikelihoodEstimator(Dose, trials, {}, {}).least_copies == 4
    assert_unbiased(weigh(Dose, trials, 8000, 4), np.log(0.7**3 * 0.8**3 * 0.2))
    assert calls.count(32_000) == 2
    with pytest.raises(ValueError, match="at least 4"):
        weigh(Dose, trials, copies=3)


@BOTH_WAYS
def test_what_the_constructor_draws_ties_the_trials_together(way):
    class AnyCoin(Coin):
        def __init__(self, rng, size):
            super().__init__(rng, size, rng.random(size))

    assert_unbiased(weigh(way(AnyCoin), trials_of(y=[1] * 6), 1000, 20), np.log(1 / 7))


@bayesweep.trialwise
class Talker:
    def __init__(self, rng, size):
        self.size = size

    def respond(self, rng):
        count = rng.poisson(1.0, self.size)
        return {
            "word": np.where(rng.random(self.size) < 0.3, "yes", "no"),
            "count": count,
            "time": rng.exponential(1.0, self.size),
        }


@SHARED_OR_NOT
def test_words_counts_and_times_are_weighed_together_or_in_part(kind):
    trials = trials_of(
        ("word", "count", "time"),
        word=["no", "no", None, "yes", "no"],
        count=[1, 1, np.nan, np.nan, 1],
        time=[0.4, 0.7, np.nan, 1.1, np.nan],
    )
    density = [(np.exp(-low) - np.exp(-low - 0.5)) / 0.5 for low in (0.25, 0.25, 0.75)]
    exact = np.log([*density, 0.7**3 * 0.3, np.exp(-3)]).sum()
    assert_unbiased(weigh(kind(Talker), trials, 1000, 60, resolutions={"time": 0.5}), exact)


@SHARED_OR_NOT
@pytest.mark.parametrize("times", [[0.4, 1.0], [1, 2]])
def test_a_continuous_response_needs_a_resolution(kind, times):
    with pytest.raises(ModelMistake, match=r"'time'.*`resolution`"):
        weigh(kind(Talker), trials_of(("time",), time=times))


def test_methods_receive_what_they_name():
    seen = []

    class Watcher(Coin):
        def see(self, rng, side, lit, gain):
            seen.append((side, lit, gain))

        def learn(self, rng, y, reward, spare=7):
            seen.append((y.tolist(), y.dtype.kind, reward.tolist(), spare))

    trials = trials_of(
        outcomes=["reward"], y=[np.nan, 1], side=["l", "r"], lit=[True, False], reward=[0, 2.5]
    )
    LikelihoodEstimator(Watcher, trials, {"p": 0.5, "gain": 3}, {}).weigh(
        np.random.default_rng(), {}, 2, 1, 0
    )
    assert seen == [("l", 1, 3), ("r", 0, 3), ([1, 1], "i", [2.5, 2.5], 7)]
    assert type(seen[0][1]) is int


@dataclass(slots=True)
class Slotted:
    mood: np.ndarray


def read_only(array):
    array.flags.writeable = False
    return array


PLACES = {
    "nested": (lambda m: [{"a": (SimpleNamespace(b=m),)}], lambda h: h[0]["a"][0].b),
    "slots": (Slotted, lambda h: h.mood),
    "aliases": (lambda m: (m, m, m[:, None]), lambda h: h[2][:, 0]),
    "strided": (lambda m: np.column_stack([~m, m])[:, 1], lambda h: h),
    "wide": (lambda m: np.column_stack([m * 0, m * 1, m * 0]), lambda h: h[:, 1] == 1),
    "transposed": (lambda m: np.array([m * 0.0, m * 1.0]).T, lambda h: h[:, 1] == 1),
    "words": (lambda m: np.where(m, "up", "down"), lambda h: h == "up"),
    "objects": (lambda m: m.astype(object), lambda h: h.astype(bool)),
    "read-only": (lambda m: read_only(m[:]), lambda h: h),
    "numbering": (lambda m: (m, np.arange(len(m))), lambda h: h[0][h[1]]),
}


@pytest.mark.parametrize("place", PLACES)
def test_state_is_resampled_wherever_it_is_kept(place):
    wrap, unwrap = PLACES[place]

    class Elsewhere(responding(Markov)):
        def set(self, mood):
            self.held = wrap(mood)

        def get(self):
            return unwrap(self.held)

    found, plain = (
        weigh(cls, trials_of(y=MOODS), 3, stay=0.8) for cls in (Elsewhere, responding(Markov))
    )
    assert found.log_likelihood.tolist() == plain.log_likelihood.tolist()


def test_late_state_is_resampled_and_a_coincidence_is_left_alone():
    class Late(responding(Markov)):
        def __init__(self, rng, size, stay):
            super().__init__(rng, size, stay)
            self.table, self.history = np.linspace(0, 1, 100), []

        def see(self, rng):
            super().see(rng)
            self.history.append(self.mood.copy())

        def learn(self, rng):
            assert (self.history[-1] == self.mood).all()
            assert (self.table == np.linspace(0, 1, 100)).all()

    assert np.isfinite(weigh(Late, trials_of(y=MOODS), 1, 100, stay=0.8).log_likelihood[0])


def plain_offspring(weights, uniforms):
    """Return how often each copy is drawn, with one draw from each equal stratum.

    After weighing, all of a row's copies are drawn so. After matching, only the dead are.
    """
    points = (np.arange(len(uniforms)) + uniforms) / len(uniforms) * weights.sum()
    drawn = np.searchsorted(weights.cumsum(), points, side="right")
    return np.bincount(drawn, minlength=len(weights))


@pytest.mark.parametrize("by_matching", [True, False])
def test_the_kernels_resample_as_plain_numpy_does(by_matching):
    rng, rows, copies = np.random.default_rng(5), 3, 40
    weights = rng.random((rows, copies)) ** 6
    weights = weights > 0.01 if by_matching else weights
    resampler, shares = resampling.Resampler(rng, rows, copies), np.empty(rows)
    if by_matching:
        resampler.after_matching(weights.ravel(), shares)
    else:
        resampler.after_weighing(weights.ravel(), shares, np.empty(rows))
    ancestors = np.arange(rows * copies)
    resampler.move(ancestors)
    assert shares == pytest.approx(weights.mean(axis=1))
    for row, own in enumerate(weights):
        count = copies - own.sum() if by_matching else copies
        uniforms = [resampling.uniform(resampler._seed, row * copies + at) for at in range(count)]
        expected = plain_offspring(own, np.array(uniforms)) + own * by_matching
        found = ancestors.reshape(rows, -1)[row] - row * copies
        assert np.bincount(found, minlength=copies).tolist() == expected.tolist()
        assert (found[expected > 0] == np.flatnonzero(expected)).all()


def test_a_diffusion_simulator_gives_its_known_density():
    trials = diffusion_trials()
    known = weigh(Diffusion, trials, 2, drift=[1.5, 0.3]).log_likelihood
    found = weigh(
        responding(Diffusion), trials, 2, 20_000, resolutions={"rt": 0.02}, drift=[1.5, 0.3]
    )
    assert known[0] - known[1] > 5
    assert found.log_likelihood == pytest.approx(known, abs=1.5)
    assert np.sqrt(found.noise / 20_000).max() < 0.7


def learned_from(learn, **trials):
    """The trials on which this `learn` runs."""
    methods = {"learn": learn, "seen": [], "likelihood": lambda self, rng, y: 0.3}
    cls, nan = type("Learner", (Coin,), methods), np.nan
    outcomes = {"a": [1, 1, nan, nan, 1], "b": [1, nan, 1, nan, 1]}
    table = trials_of(outcomes="ab", y=[1, nan, nan, nan, 1], t=range(5), **outcomes, **trials)
    weigh(cls, table, p=0.5)
    return cls.seen[:-1]


def test_learning_goes_on_without_a_response_where_there_is_something_to_learn():
    assert learned_from(lambda self, rng, t: self.seen.append(t)) == [0, 1, 2, 3]
    assert learned_from(lambda self, rng, t, a: self.seen.append(t)) == [0, 1]
    assert learned_from(lambda self, rng, t, a, b: self.seen.append(t)) == [0, 1, 2]
    assert learned_from(lambda self, rng, t, a, y: self.seen.append(t)) == [0]
    weighed = learned_from(lambda self, rng, t, a, y: self.seen.append(t), weighs_absence=True)
    assert weighed == [0, 1, 2, 3]


class Withholding(Coin):
    def respond(self, rng):
        return {"y": np.where(rng.random(self.size) < self.p, "go", self.nothing)}

    def likelihood(self, rng, y):
        return np.where(y == "go", self.p, 1 - self.p)


@BOTH_WAYS
@SHARED_OR_NOT
@pytest.mark.parametrize("nothing", [None, "nan"])  # as NumPy spells a NaN among words
def test_giving_no_response_can_be_weighed(way, kind, nothing):
    cls = type("Going", (kind(way(Withholding)),), {"nothing": nothing})
    trials = trials_of(y=["go", None, None, "go", None], weighs_absence=True)
    assert_unbiased(weigh(cls, trials, 500, 50, p=0.3), np.log(0.3**2 * 0.7**3))


class InLogs(Markov):
    def log_likelihood(self, rng, y):
        return np.log(Markov.likelihood(self, rng, y)) - 1000


def test_a_log_likelihood_does_not_underflow_in_a_filter():
    found = weigh(InLogs, trials_of(y=MOODS), 2000, 30, stay=0.8)
    assert_unbiased(found, np.log(markov_chances(MOODS, 0.8)).sum() - 1000 * len(MOODS))


def test_which_method_states_the_likelihood():
    helped = type("Helped", (Coin,), {"log_likelihood": lambda self, y: 0})
    assert [likelihood_of(cls) for cls in (Coin, InLogs, responding(InLogs), helped)] == [
        "likelihood",
        "log_likelihood",
        None,
        "likelihood",
    ]


def test_each_object_has_its_own_constants():
    class Editing(Coin):
        def __init__(self, rng, size, start):
            self.start = start

        def likelihood(self, rng, y):
            return self.start[y[0]]

        def learn(self, rng):
            self.start.reverse()

    estimator = LikelihoodEstimator(Editing, trials_of(y=[1, 1, 1]), {"start": [0.2, 0.8]}, {})
    found = [estimator.weigh(np.random.default_rng(), {}, 1, 1, False) for _ in range(2)]
    assert [each.log_likelihood[0] for each in found] == pytest.approx([np.log(0.128)] * 2)


@pytest.mark.parametrize("floor", [False, True])
def test_an_exact_likelihood_is_the_same_in_stretches_of_any_length(monkeypatch, floor):
    """Some rows underflow or are impossible, in any stretch."""

    @bayesweep.trialwise
    class Peaked:
        def __init__(self, rng, size, sd):
            self.sd = sd

        def likelihood(self, rng, y):
            return np.exp(-((y / self.sd) ** 2) / 2) / self.sd * (self.sd < 2)

    trials, found = trials_of(y=np.random.default_rng(0).normal(size=40)), []
    for held in (2**16, 150):
        monkeypatch.setattr(filtering, "_HELD_CHANCES", held)
        found.append(weigh(Peaked, trials, 50, floor=floor, sd=np.geomspace(0.02, 3, 50)).columns)
    assert len({*found[0]["lost_at"]}) > 2 and np.isfinite(found[0]["log_ceiling"]).any()
    for name in ("log_likelihood", "lost_at", *([] if floor else ["log_ceiling"])):
        assert found[1][name] == pytest.approx(found[0][name], nan_ok=True)
