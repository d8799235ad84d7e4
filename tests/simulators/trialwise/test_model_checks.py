"""Tables and models that do not mean the same, and what the user is told of them."""

import re

import numpy as np
import pandas as pd
import pytest

import bayesweep
from bayesweep import InputError
from bayesweep.plan.model_checks import check_models
from bayesweep.plan.worker_specs import trialwise_spec
from bayesweep.simulators.trialwise.request_handler import RequestHandler
from projects import plan_of

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

MODELS = """
    import functools

    import numpy as np
    from scipy.special import expit, ndtr

    import bayesweep

    def normal(x, mean, sd):
        return np.exp(-0.5 * ((x - mean) / sd) ** 2) / (sd * np.sqrt(2 * np.pi))

    @bayesweep.trialwise
    class Base:
        def __init__(self, rng, size, p):
            self.size, self.p, self.value = size, p, np.full(size, 0.5)

    class Simulated(Base):
        def respond(self, rng):
            return {"y": rng.random(self.size) < self.p}

    class Stated(Base):
        def likelihood(self, rng, y):
            return np.where(y, self.p, 1 - self.p)

    class Both(Simulated, Stated):
        pass

    class Indexed(Base):
        def likelihood(self, rng, y):
            return np.column_stack([1 - self.p, self.p])[np.arange(self.size), y]

    class NegativeLog(Stated):
        def likelihood(self, rng, y):
            return -np.log(super().likelihood(rng, y))

    class OfOne(Base):
        def likelihood(self, rng, y):
            return self.p

    class NoDenominator(Base):
        def log_likelihood(self, rng, y):
            return np.where(y, self.p, 1 - self.p) - 1

    class WrongWhenHard(Stated):
        def likelihood(self, rng, y, hard):
            return super().likelihood(rng, y) + 0.05 * hard

    class OfOneForWords(Base):
        def likelihood(self, rng, y, word):
            return self.p

    class WrongOnce(Stated):
        def likelihood(self, rng, y, contrast):
            return super().likelihood(rng, y) * (1 + (contrast == 0.5))

    class Offered(Base):
        def respond(self, rng, left, right):
            return {"y": np.where(rng.random(self.size) < self.p, left, right)}

        def likelihood(self, rng, y, left):
            return np.where(y == left, self.p, 1 - self.p)

    class Paired(Base):
        def likelihood(self, rng, y):
            return np.where(np.isin(y, ["A", "C"]), self.p, 1 - self.p)

    class Seconds(Base):
        def likelihood(self, rng, y):
            return normal(np.log(y), -self.p, 0.4) / y

    class NoJacobian(Base):
        def likelihood(self, rng, y):
            return normal(np.log(y), 6 + self.p, 0.4)

    class Milliseconds(Base):
        def likelihood(self, rng, y):
            return normal(y, 400 + 400 * self.p, 100)

    class Normal(Base):
        def log_likelihood(self, rng, y):
            return -0.5 * ((y - self.p) / 0.3) ** 2 - np.log(0.3 * np.sqrt(2 * np.pi))

    class Vague(Base):
        def likelihood(self, rng, y):
            return normal(y, 4000 * (self.p - 0.5), 0.3)

    class Heavy(Base):
        def likelihood(self, rng, y):
            return 1 / (np.pi * (1 + (y - self.p) ** 2))

    class Positive(Base):
        def likelihood(self, rng, y):
            return np.where(y > 0, normal(np.log(y), -self.p, 0.4) / y, 0)

    class Believing(Base):
        def likelihood(self, rng, y):
            return np.where(y == self.p, 0.2, 0.8 * normal(y, 0.6, 0.3))

    class Updating(Stated):
        def update(self, rng, y, reward):
            self.p = self.p / 2 + reward / 2

    class Censored(Base):
        def likelihood(self, rng, y):
            return np.where(y >= 1, ndtr((self.p - 1) / 0.3), normal(y, self.p, 0.3))

    class Deadline(Base):
        def likelihood(self, rng, y):
            return np.where(np.isnan(y), np.exp(-self.p), self.p * np.exp(-self.p * y) * (y < 1))

    class SimulatedDeadline(Base):
        def respond(self, rng):
            time = rng.exponential(1 / self.p)
            return {"y": np.where(time < 1, np.floor(10 * time), np.nan)}

    class Learner(Base):
        def respond(self, rng):
            return {"y": rng.random(self.size) < 0.1 + 0.8 * self.value}

        def learn(self, rng, reward):
            self.value += self.p * (reward - self.value)

    class StatedLearner(Learner):
        def likelihood(self, rng, y):
            return 0.1 + 0.8 * np.where(y, self.value, 1 - self.value)

    class Careful(Learner):
        def learn(self, rng, reward):
            self.value += self.p * np.nan_to_num(reward - self.value)

    class Forgetful(Learner):
        def learn(self, rng, reward):
            self.value = self.p * reward

    class Whole(Learner):
        def learn(self, rng, reward):
            self.value[:] = int(reward[0])

    class Cued(Base):
        def respond(self, rng, cue):
            said = rng.random(self.size) < expit(self.p * cue)
            return {"y": np.where(rng.random(self.size) < 0.1, rng.random(self.size) < 0.5, said)}

    class Uncued(Cued):
        def respond(self, rng, cue):
            return super().respond(rng, 0 if np.isnan(cue) else cue)

    class InClass(StatedLearner):
        first = [0.5]

        def learn(self, rng, reward):
            self.first[0] += 0.5 * (reward[0] - self.first[0])
            self.value[:] = self.first[0]

    SCHEDULE = {}

    class Cached(StatedLearner):
        def learn(self, rng, trial, reward):
            super().learn(rng, SCHEDULE.setdefault(trial, reward[0]))

    @functools.cache
    def weight(trial):
        return 1 / trial

    class HarmlessCache(StatedLearner):
        def learn(self, rng, trial, reward):
            self.value += weight(trial) * (reward - self.value)

    class Averaged(Learner):
        def respond(self, rng):
            return {"y": rng.random(self.size) < 0.1 + 0.8 * self.value.mean()}

    class AveragedCounts(Base):
        def respond(self, rng):
            return {"y": rng.poisson(2 * self.p.mean(), self.size).clip(0, 1)}

    class Counts(Base):
        def respond(self, rng):
            return {"y": (rng.poisson(5 * self.p) + rng.poisson(self.p) > 2)}

    class Pooled(Stated):
        def see(self, rng):
            self.value = rng.random(self.size)

        def likelihood(self, rng, y):
            return np.where(y, self.value.mean(), 1 - self.value.mean())

    def plus_minus(rng, y):
        return {"reward": np.where(rng.random(len(y)) < 0.7, 1, -1)}

    def one_zero(rng, y):
        return {"reward": rng.random(len(y)) < 0.7}
"""
RNG = np.random.default_rng(0)
COINS, REWARDS = RNG.integers(2, size=(2, 90))
TIMES = RNG.lognormal(-0.5, 0.3, 90).round(4)


def changed(values, row, value):
    """Ann, Bob and Cy have 30 rows each, and row 0 is on line 2."""
    values = list(values)
    values[row] = value
    return values


def without_paths(text):
    return re.sub(r"\S*t\.csv, ", "", text)


@pytest.fixture
def check_trials(project):
    def check_trials(*classes, task=None, statistics=None, data=None, **columns):
        project.write("models.py", MODELS)
        table = {"who": np.repeat(["ann", "bob", "cy"], 30), "trial": np.tile(range(1, 31), 3)}
        pd.DataFrame(table | columns).to_csv("t.csv", index=False)
        model = {"parameters": {"p": {"prior": "uniform", "low": 0, "high": 1}}}
        model |= {"task": f"models.py:{task}"} if task else {}
        keys = {"file": "t.csv", "by": "who", "responses": ["y"]} | (data or {})
        keys |= {"outcomes": ["reward"]} if "reward" in columns else {}
        models = {name: model | {"simulator": f"models.py:{name}"} for name in classes}
        try:
            plan = plan_of(bayesweep.Study(models=models, data=keys, statistics=statistics or {}))
            workers = {name: RequestHandler(trialwise_spec(plan, name)) for name in classes}

            def reply(request):
                with workers[request.model].loaded():
                    return workers[request.model].reply(request, [0])

            check_models(plan, lambda requests: [reply(each) for each in requests])
        except InputError as refusal:
            return without_paths(str(refusal))
        return without_paths(" ".join(plan.cautions))

    return check_trials


@pytest.mark.parametrize("cls", ["Simulated", "Stated", "Both"])
def test_a_code_for_a_timeout_is_found_in_any_participant(check_trials, cls):
    ys = changed(COINS, 70, -1)
    said = check_trials(cls, y=ys)
    assert "participant 'cy', line 72: 'y' is -1" in said and "`missing`" in said
    assert "line 72: 'y' is -1" in check_trials(cls, y=ys, data={"scored": "trial > 20"})
    assert check_trials(cls, y=ys, data={"missing": [-1], "no_response": "skip"}) == ""


@pytest.mark.parametrize("cls", ["Simulated", "Stated", "Both", "Indexed"])
def test_one_participant_in_other_codes(check_trials, cls):
    ys = [*COINS[:60], *COINS[60:] + 1]
    said = check_trials(cls, y=ys)
    assert f"participant 'cy', line {ys.index(2) + 2}" in said
    assert re.search(r"'y' is 2|has 0, 1, 2", said)


def test_a_choice_that_was_not_on_offer(check_trials):
    left, right = np.random.default_rng(1).permuted(np.tile([1, 2, 3, 4], (90, 1)), axis=1)[:, :2].T
    ys = np.where(COINS, left, right)
    assert check_trials("Offered", y=ys, left=left, right=right) == ""
    other = min({1, 2, 3, 4} - {left[50], right[50]})
    assert "'bob', line 52" in check_trials(
        "Offered", y=changed(ys, 50, other), left=left, right=right
    )


def test_options_that_a_model_takes_for_granted(check_trials):
    ys = np.array([["A", "B"], ["C", "D"]])[REWARDS, COINS]
    assert check_trials("Paired", y=ys, pair=REWARDS) == ""


@pytest.mark.parametrize("cls", ["NegativeLog", "OfOne", "NoDenominator"])
def test_what_is_no_probability_is_refused(check_trials, cls):
    assert "over y = 0, 1, where a likelihood totals 1" in check_trials(cls, y=COINS)


def test_a_slip_in_a_condition_that_only_the_last_participant_meets(check_trials):
    said = check_trials("WrongWhenHard", y=COINS, hard=changed([0] * 90, 80, 1))
    assert "'cy', line 82" in said and "totals 1.05 " in said


def test_a_slip_is_seen_where_no_two_trials_are_alike(check_trials):
    assert "totals" in check_trials("OfOneForWords", y=COINS, word=[f"w{n}" for n in range(90)])
    assert "'bob', line 47" in check_trials("WrongOnce", y=COINS, contrast=changed(TIMES, 45, 0.5))


def test_a_lost_jacobian(check_trials):
    assert "Jacobian" in check_trials("NoJacobian", y=(1000 * TIMES).round())


@pytest.mark.parametrize(
    ("cls", "factors", "place"),
    [
        ("Seconds", [1000, 1000, 1000], "'ann', line 2"),
        ("Seconds", [1, 1000, 1], "'bob', line 32"),
        ("Milliseconds", [1000, 1000, 1], "'cy', line 62"),
    ],
)
def test_other_units(check_trials, cls, factors, place):
    said = check_trials(cls, y=TIMES * np.repeat(factors, 30))
    assert place in said and "no model comes anywhere near" in said and "units" in said


def test_data_that_only_a_search_or_another_model_comes_near_pass(check_trials):
    assert check_trials("Vague", y=TIMES + 1234) == ""
    assert check_trials("Seconds", "Milliseconds", y=TIMES) == ""


def test_an_outlier_is_data_but_a_code_is_not(check_trials):
    assert check_trials("Normal", y=changed(TIMES, 40, 61.3)) == ""
    assert "line 42: 'y' is 9999" in check_trials("Normal", y=changed(TIMES, 40, 9999))
    assert "line 42: 'y' is 5" in check_trials("Normal", y=changed(changed(TIMES, 40, 5), 50, 5))
    assert (
        "line 42" in (said := check_trials("Seconds", y=changed(TIMES, 40, -1)))
        and "`missing`" in said
    )


def test_a_code_is_no_outlier_for_a_model_with_heavy_tails(check_trials):
    assert "line 42: 'y' is 999, which looks like" in check_trials(
        "Heavy", y=changed(TIMES, 40, 999)
    )
    assert "line 42: 'y' is 0, which" in check_trials("Heavy", "Positive", y=changed(TIMES, 40, 0))
    assert check_trials("Heavy", y=changed(TIMES, 40, 831.4)) == ""
    said = check_trials("Careful", y=COINS, reward=changed(REWARDS, 40, -999))
    assert "line 42: 'reward' is -999" in said and "missing: {reward: [-999]}" in said


def test_a_point_mass_that_no_bin_can_hold(check_trials):
    said = check_trials("Believing", y=TIMES, statistics={"y": {"resolution": 0.1}})
    assert "a point mass at self.p" in said


def test_learning_under_another_name(check_trials):
    assert "Updating.update is never called" in check_trials("Updating", y=COINS, reward=REWARDS)


@pytest.mark.slow
def test_a_probability_beside_a_density_needs_a_resolution(check_trials):
    ys = np.minimum(TIMES, 1).round(2)
    said = check_trials("Censored", "Normal", y=ys)
    assert "where 'y' is 1, Censored gives a probability and Normal a density" in said
    assert "resolution: 0.01" in said
    assert check_trials("Censored", "Normal", y=ys, statistics={"y": {"resolution": 0.01}}) == ""


def test_a_few_unanswered_trials_are_counted_and_many_are_asked_about(check_trials):
    ys = changed(COINS, 35, np.nan)
    assert "1 of 90 trials has no response (first: participant 'bob', line 37)" in check_trials(
        "Both", y=ys
    )
    many = np.where(np.arange(90) % 9 == 0, np.nan, COINS)
    assert (
        "`no_response: skip`" in (said := check_trials("Both", y=many))
        and "`no_response: weigh`" in said
    )
    assert check_trials("Both", y=many, data={"no_response": "skip"}) == ""


@pytest.mark.parametrize("cls", ["Deadline", "SimulatedDeadline"])
def test_a_model_that_can_give_no_response_makes_one_gap_a_question(check_trials, cls):
    ys = np.linspace(0.005, 0.995, 90) if cls == "Deadline" else np.arange(90) % 10
    assert check_trials(cls, y=ys) == ""
    said = check_trials(cls, y=changed(ys, 35, np.nan))
    assert "'bob', line 37" in said and f"{cls} can give none too" in said
    assert check_trials(cls, y=changed(ys, 35, np.nan), data={"no_response": "weigh"}) == ""


@pytest.mark.parametrize(
    ("cls", "cause"),
    [("Stated", "takes NaN for a response"), ("Simulated", "no model can give no")],
)
def test_weighing_absence_needs_a_model_that_allows_for_it(check_trials, cls, cause):
    said = check_trials(cls, y=changed(COINS, 35, np.nan), data={"no_response": "weigh"})
    assert "'bob', line 37" in said and cause in said


@pytest.mark.parametrize(
    ("cls", "row"),
    [("Learner", 60), ("Learner", 75), ("Learner", 88), ("StatedLearner", 88), ("Forgetful", 75)],
)
def test_an_empty_outcome_that_spoils_the_model(check_trials, cls, row):
    said = check_trials(cls, y=COINS, reward=changed(REWARDS, row, np.nan))
    assert f"'cy', line {row + 2}: 'reward' is empty" in said


def test_gaps_that_the_model_deals_with_pass(check_trials):
    assert check_trials("Careful", y=COINS, reward=changed(REWARDS, 75, np.nan)) == ""
    assert check_trials("Uncued", y=COINS, cue=changed(TIMES, 75, np.nan)) == ""
    assert "line 77: 'cue' is empty" in check_trials(
        "Cued", y=COINS, cue=changed(TIMES, 75, np.nan)
    )


def test_an_exception_says_who_where_and_what_was_empty(check_trials):
    said = check_trials("Whole", y=COINS, reward=changed(REWARDS, 75, np.nan))
    assert "participant 'cy', line 77" in said and "ValueError" in said
    assert "In `learn`, at trial 16, where 'reward' is empty" in said


@pytest.mark.parametrize(
    ("cls", "cause"),
    [
        ("InClass", "InClass.first is shared"),
        ("Cached", "The global `SCHEDULE` is shared"),
        ("Averaged", "depends on the other copies"),
        ("AveragedCounts", "depends on the other copies"),
        ("Pooled", "depends on the other copies"),
    ],
)
def test_state_that_is_not_a_copys_own(check_trials, cls, cause):
    assert cause in check_trials(cls, y=COINS, reward=REWARDS)


def test_a_harmless_cache_and_draws_of_varying_length_pass(check_trials):
    assert check_trials("HarmlessCache", "Counts", y=COINS, reward=REWARDS) == ""


def test_a_task_must_pay_in_the_tables_codes(check_trials):
    said = check_trials("Learner", task="plus_minus", y=COINS, reward=REWARDS)
    assert f"line {REWARDS.argmin() + 2}: 'reward' is 0" in said and "gives it as -1, 1" in said
    assert check_trials("Learner", task="one_zero", y=COINS, reward=REWARDS) == ""
    assert "line 77" in check_trials(
        "Learner", task="one_zero", y=COINS, reward=changed(REWARDS, 75, -99)
    )
