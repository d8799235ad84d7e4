import numpy as np
import pandas as pd
import pytest

from bayesweep.experiments.learning import models
from bayesweep.simulators.trialwise.likelihood_estimator import LikelihoodEstimator
from bayesweep.study.bundled import CONF
from trial_models import assert_unbiased, mistake_in, trials_of, weigh

TABLE = pd.read_csv(CONF / "studies" / "learning.csv")
POINTS = {
    "OneRate": {"alpha": 0.2, "beta": 0.2},
    "TwoRates": {"alpha_up": 0.3, "alpha_down": 0.1, "beta": 0.2},
    "Habit": {"alpha": 0.2, "beta": 0.2, "kappa": 0.7},
    "LastOutcome": {"lapse": 0.4},
    "Wandering": {"alpha": 0.2, "beta": 0.4, "drift_off": 0.15, "come_back": 0.3},
}
ROWS = TABLE[TABLE["participant"] == 1].iloc[60:110].reset_index(drop=True)  # in two blocks
TRIALS = trials_of(("correct",), ("rt",), **ROWS)


def by_hand(alpha=1, beta=0, kappa=0, lapse=None, drift_off=0, come_back=0, **rates):
    """All five models in one loop, with attention summed out."""
    total = 0
    for _, block in ROWS.groupby("block"):
        value, trace, attentive = [45.0] * 5, [0.0] * 5, 1.0
        for row in block.itertuples():
            gap = value[row.better] - value[row.worse]
            chance = 1 / (1 + np.exp(-beta * gap - kappa * (trace[row.better] - trace[row.worse])))
            chance = chance if lapse is None else 0.5 + np.sign(gap) * (1 - lapse) / 2
            joint = attentive * (chance if row.correct else 1 - chance)
            total += np.log(either := joint + (1 - attentive) / 2)
            attentive = joint / either * (1 - drift_off) + (1 - joint / either) * come_back
            for option, reward in (row.better, row.better_reward), (row.worse, row.worse_reward):
                rate = rates.get("alpha_up" if reward > value[option] else "alpha_down", alpha)
                value[option] += rate * (reward - value[option])
                trace[option] += 0.3 * (((option == row.better) == row.correct) - trace[option])
    return total


@pytest.mark.parametrize("name", POINTS)
@pytest.mark.parametrize("prefix", ["", "Simulated"])
def test_each_model_gives_its_likelihood(name, prefix):
    found = weigh(getattr(models, prefix + name), TRIALS, 200, 200, **POINTS[name])
    assert found.is_exact == (not prefix and name != "Wandering")
    assert_unbiased(found, by_hand(**POINTS[name]))


@pytest.mark.parametrize("name", POINTS)
def test_no_model_has_a_mistake(name):
    rng = np.random.default_rng(0)
    varying = {parameter: rng.random(8) for parameter in POINTS[name]}
    assert not mistake_in(
        LikelihoodEstimator(getattr(models, name), TRIALS, {}, {}), rng, varying, 8
    )
