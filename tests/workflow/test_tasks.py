"""Tasks with memory and with stages, and the constants of a participant."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from scipy.special import betaln

import bayesweep
from bayesweep import InputError
from coins import COINS, UNIT

MODELS = """
    class Decks:
        "Each deck pays its cards in a fixed order."

        def __init__(self, rng, size, stake):
            self.taken, self.stake = np.zeros((size, 2), int), stake

        def after(self, rng, y):
            self.taken[np.arange(len(y)), y] += 1
            return {"reward": self.stake * self.taken[np.arange(len(y)), y]}

    class Earning(Coin):
        def learn(self, rng, reward):
            return {"reward": reward}

    class Staircase:
        def __init__(self, rng, size):
            self.level = np.full(size, 5)

        def before(self, rng):
            return {"level": self.level}

        def after(self, rng, y):
            self.level += 1 - 2 * y

    class Observer(Biased):
        def respond(self, rng, level):
            assert level.shape == (self.size,)
            return {"y": rng.random(self.size) < self.p ** (1 / 1.5**level)}

    class TwoStep:
        def between(self, rng, y):
            return {"state": y ^ (rng.random(len(y)) < 0.3)}

        def after(self, rng, state, second):
            return {"reward": state & second}

    class Agent(Biased):
        def respond(self, rng, state):
            first = rng.random(self.size) < self.p
            return {"y": first, "second": rng.random(self.size) < 0.1 + 0.8 * state}

        def learn(self, rng, reward):
            pass

    class Clairvoyant(Agent):
        def respond(self, rng, state):
            return super().respond(rng, state) | {"y": state ^ (rng.random(self.size) < self.p)}

    class Hasty:
        def before(self, rng, y):
            return {}

    class Empty:
        pass

    class Town(Biased):
        def __init__(self, rng, size, p, homes):
            self.p = p ** homes

        likelihood = Stated.likelihood

    class Delayed(Biased):
        def likelihood(self, rng, y):
            return np.where(y > self.p, np.exp(self.p - y), 0)

    def summary(trials):
        return {"common": (trials.state == trials.y).mean()}
"""


@pytest.fixture
def fit(project, client):
    project.write("models.py", COINS + MODELS)

    def fit(model, table, task=None, data=(), p=UNIT, **keys):
        pd.DataFrame({"who": "ann"} | table).to_csv("trials.csv", index=False)
        own = {"simulator": f"models.py:{model}", "parameters": {"p": p}}
        own |= {"task": f"models.py:{task}"} if task else {}
        given = {"file": "trials.csv", "by": "who", "responses": "y", "no_response": "skip"}
        study = bayesweep.Study(data=given | dict(data), models={"m": own}, **keys)
        return bayesweep.run(study, "run", client=client, report=False).compare()

    return fit


def test_a_task_remembers_each_copys_responses_and_the_real_ones_before_a_forecast(fit):
    table = {"y": [1, 1, 0, 1, None], "reward": [10, 20, 10, 30, None], "stake": 10}
    evidence = fit("Earning", table, "Decks", {"outcomes": "reward"})
    plays = evidence.plays("m").dropna()
    assert (plays.reward == 10 * (plays.groupby(["play", "y"]).cumcount() + 1)).all()
    last = evidence.trials("m").query("quantity == 'reward' and trial == 5").iloc[0]
    assert last["mean"] == pytest.approx(40 * 4 / 6 + 20 * 2 / 6, abs=0.6)


def test_a_staircase_sets_the_next_trials_design(fit):
    plays = fit("Observer", {"y": [1, 1, 0, 1], "level": [5, 4, 3, 4]}, "Staircase").plays("m")
    steps = (1 - 2 * plays.y).groupby(plays.play)
    assert (
        plays.level == 5 + steps.cumsum() - (1 - 2 * plays.y)
    ).all() and plays.level.nunique() > 3


TWO_STEP = {"y": [1, 1, 1, 0] * 5, "state": [1, 1, 0, 0] * 5, "second": [1, 1, 0, 0] * 5}
TWO_STEP["reward"] = TWO_STEP["state"]


@pytest.mark.parametrize(
    "outcomes", [["reward"], pytest.param(["state", "reward"], marks=pytest.mark.slow)]
)
def test_a_transition_belongs_to_the_task(fit, outcomes):
    data = {"responses": ["y", "second"], "outcomes": outcomes}
    draws = {"draws": 50} if "state" in outcomes else {}
    evidence = fit("Agent", TWO_STEP, "TwoStep", data, summary="models.py:summary", **draws)
    exact = betaln(16, 6) + 20 * np.log(0.9)
    assert evidence.log_evidence.log_evidence[0] == pytest.approx(exact, abs=0.1)
    plays = evidence.plays("m")
    assert (plays.state == plays.y).mean() == pytest.approx(0.7, abs=0.03)
    assert (plays.second == plays.state).mean() == pytest.approx(0.9, abs=0.02)
    assert (plays.reward == plays.state & plays.second).all()
    common = evidence.play_checks.iloc[0]
    assert (common.real, common["mean"]) == pytest.approx((0.75, 0.7), abs=0.03)


@pytest.mark.parametrize(
    ("model", "task", "message"),
    [
        ("Clairvoyant", "TwoStep", "gives another 'y' once it knows state"),
        ("Agent", "Hasty", "runs before the response 'y'"),
        ("Agent", "Empty", "needs a method `before`, `between` or `after`"),
        ("Agent", "Decks", "names 'stake', which is not a column"),
    ],
)
def test_a_task_or_a_model_that_knows_too_much_is_refused(fit, model, task, message):
    with pytest.raises(InputError, match=message):
        fit(model, TWO_STEP, task, {"responses": ["y", "second"], "outcomes": "reward"})


def test_a_constructor_takes_a_participants_constant(fit, project):
    project.write("people.csv", "who,homes\nann,1\nbob,3")
    table = {"who": ["ann", "ann", "bob", "bob"], "y": 1}
    found = fit("Town", table, data={"people": "people.csv"}).log_evidence.log_evidence
    assert found.tolist() == pytest.approx(-np.log([3, 7]), abs=0.05)
    with pytest.raises(InputError, match=r"'homes' must have one value .* 'bob' has 2 and 3"):
        fit("Town", table | {"homes": [1, 1, 2, 3]})


TIMES = {"who": [*"aaabbbccc"], "y": [0.4, 0.9, 1.3, 2.1, 2.5, 3.7, 1.1, 1.2, 1.9]}


@pytest.mark.parametrize("high", ["min(y)", "fastest"])
def test_a_prior_names_a_participants_constant(fit, high):
    table = pd.DataFrame(TIMES)
    fastest = table.groupby("who").y.transform("min")
    evidence = fit("Delayed", TIMES | {"fastest": fastest}, p=UNIT | {"high": high})
    for row, (_, ys) in zip(
        evidence.log_evidence.itertuples(), table.groupby("who").y, strict=True
    ):
        exact = integrate.quad(lambda p, ys=ys: np.exp(3 * p - ys.sum()), 0, ys.min())[0] / ys.min()
        assert row.log_evidence == pytest.approx(np.log(exact), abs=0.05)
        own = evidence.posteriors.set_index("observed").loc[row.observed]
        assert own["mean"] == pytest.approx(
            ys.min() - stats.truncexpon(3 * ys.min(), scale=1 / 3).mean(), abs=0.02
        )


@pytest.mark.slow
def test_a_population_keeps_each_person_within_their_own_prior(fit, project):
    evidence = fit("Delayed", TIMES, p=UNIT | {"high": "min(y)"}, population=True)
    assert evidence.population.quantity.tolist() == ["centre", "spread"]
    highs = evidence.posteriors.population_high / [0.4, 2.1, 1.1]
    assert highs.between(0.95, 1).all()
    assert "by person" in project.cli("run", "run", "--out", "run").out


@pytest.mark.parametrize(
    ("p", "keys", "message"),
    [
        ({"high": "fastst"}, {}, "'fastst' is no parameter or column"),
        ({"low": 1, "high": "min(y)"}, {}, r"for 'a', where min\(y\) is 0.4: must be above low"),
        ({"high": "min(y)"}, {"population": {"shared": "p"}}, "their own prior of 'p'"),
    ],
)
def test_a_personal_prior_that_cannot_be_is_refused(fit, p, keys, message):
    with pytest.raises(InputError, match=message):
        fit("Delayed", TIMES, p=UNIT | p, **keys)
