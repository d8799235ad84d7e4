"""The trialwise agents against the plain twin, and against the simulators' behaviour."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest

import bayesweep
from bayesweep.experiments import aliens
from bayesweep.experiments.aliens import task, twin
from bayesweep.experiments.aliens.kernels import copies
from bayesweep.experiments.aliens.schedule import BUNDLED_SCHEDULE, number_trials
from bayesweep.simulators.trialwise.likelihood_estimator import LikelihoodEstimator
from bayesweep.simulators.trialwise.playing import play
from trial_models import assert_unbiased, mistake_in, responding, trials_of, weigh

AGENTS = {
    "flat": aliens.FlatAgent,
    "hierarchical": aliens.HierarchicalAgent,
    "bayesian": aliens.BayesianAgent,
}
SHORT = pd.DataFrame(
    [
        ("learning", 1, 0, 0, 1, 2.2),
        ("learning", 1, 0, 1, 0, 0.4),
        ("learning", 1, 0, 1, None, None),
        ("learning", 2, 1, 0, 2, 2.5),
        ("learning", 3, 0, 0, 1, 3.0),
        ("hidden", 1, 1, 0, 1, 0.9),
        ("hidden", 1, 1, 0, 2, 2.4),
        ("hidden", 2, 0, 0, 2, 1.0),
    ],
    columns=["phase", "block", "context", "stimulus", "action", "reward"],
)


def as_trials(table):
    return trials_of(("action",), ("reward",), **table.reset_index(drop=True))


def point(model, **changes):
    values = {"alpha": 0.7, "beta": 3.0, "forget": 0.1}
    values |= {"beta_ts": 2.5, "forget_ts": 0.15} if model != "flat" else {}
    return values | ({"alpha_ts": 0.5} if model == "hierarchical" else {}) | changes


def over_every_path(agent, rows, block=None, start=None):
    """The chance of the actions, with the twin split at each trial into one for each task-set."""
    if not rows:
        return 1.0
    row, context = rows[0], rows[0].context
    if row.phase == "hidden":
        context = twin.HIDDEN
        if start is None:
            start = agent.remember() if agent.hidden_start == "remembered" else agent.q_init
        if row.block != block:
            block = row.block
            agent.start_hidden_block(start)
    is_flat, action, total = isinstance(agent, twin.Flat), int(row.action), 0.0
    picks = (
        [(context, 1.0)] if is_flat else enumerate(twin.softmax(agent.beta_ts, agent.H[context]))
    )
    for task_set, picked in picks:
        chance = picked * twin.softmax(agent.beta, agent.Q[task_set, row.stimulus])[action]
        branch = deepcopy(agent)
        branch.forget_values()
        correct = action == task.CORRECT_ACTION[row.context, row.stimulus]
        branch.learn(context, task_set, row.stimulus, action, row.reward, correct)
        total += chance * over_every_path(branch, rows[1:], block, start)
    return total


@pytest.mark.parametrize("start", ["initial", "remembered"])
def test_the_likelihood_is_the_sum_over_task_set_paths(model, start):
    parameters = point(model, hidden_start=start)
    agent = twin.MODELS[model](rng=None, **parameters)
    exact = np.log(over_every_path(agent, list(SHORT.dropna().itertuples())))
    stated = weigh(AGENTS[model], as_trials(SHORT), 2000, 20, **parameters)
    assert stated.is_exact == (model == "flat")
    assert_unbiased(stated, exact, within=0.005)
    matched = weigh(responding(AGENTS[model]), as_trials(SHORT), 100, 1000, **parameters)
    assert_unbiased(matched, exact)


def test_an_agent_plays_as_the_simulator_does(model, study, parameters_at, tmp_path):
    table = pd.read_csv(BUNDLED_SCHEDULE)
    table = table[table["participant"] == table["participant"][0]]
    table.to_csv(tmp_path / "one.csv", index=False)
    table = number_trials(table).assign(action=0, reward=0.5)
    rng, size, parameters = np.random.default_rng(0), 512, parameters_at(study, model, "B")
    simulated = getattr(aliens, model)(rng, size=size, schedule=tmp_path / "one.csv", **parameters)

    def rewards(rng, context, stimulus, action):
        return aliens.rewards(rng, context, stimulus, action, parameters.get("reward_noise", 0.5))

    actions = play(AGENTS[model], rewards, as_trials(table), parameters, rng, {}, size)["action"]
    correct = actions == task.CORRECT_ACTION[table["context"], table["stimulus"]]
    for phase in ("learning", "hidden"):
        ours, theirs = (
            correct[:, table["phase"] == phase].mean(axis=1),
            simulated[f"{phase}_accuracy"],
        )
        assert abs(ours.mean() - theirs.mean()) < 4 * np.sqrt((ours.var() + theirs.var()) / size)
        assert ours.std() == pytest.approx(theirs.std(), rel=0.2)


def test_no_agent_has_a_mistake(model):
    rng = np.random.default_rng(0)
    varying = {name: value * rng.random(4) for name, value in point(model).items()}
    estimator = LikelihoodEstimator(AGENTS[model], as_trials(SHORT), {}, {}, aliens.rewards)
    assert not mistake_in(estimator, rng, varying, 4)


@pytest.mark.parametrize(
    ("column", "value"),
    [("phase", "novel"), ("context", 3), ("stimulus", -1), ("action", 3), ("reward", np.nan)],
)
def test_a_wrong_cell_is_refused(column, value):
    table = SHORT.copy()
    table.loc[1, column] = value
    with pytest.raises(bayesweep.InputError, match=column):
        weigh(aliens.HierarchicalAgent, as_trials(table), **point("hierarchical"))


def test_the_kernels_hold_at_the_extremes():
    rng, size = np.random.default_rng(0), 700
    values, beta, found = (
        rng.uniform(0, 10, (3, size)),
        rng.uniform(0, 30, size),
        np.empty((3, size)),
    )
    copies.softmax(values, beta, np.ones(size), found)
    expected = np.array([twin.softmax(*each) for each in zip(beta, values.T, strict=True)]).T
    np.testing.assert_allclose(found, expected, rtol=1e-10)
    share, start = np.linspace(0, 1, size), rng.random(size)
    expected = start + (values - start) * (1 - share) ** 400
    copies.forget(values, share, start, 400)
    np.testing.assert_allclose(values, expected, rtol=1e-10)
