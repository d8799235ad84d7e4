"""Each test of behaviour finds a planted effect, and finds none where there is none."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from bayesweep.experiments.aliens.behaviour import behaviour_tests
from bayesweep.experiments.aliens.regression import mixed_logistic
from experiments.aliens.people import people

LEVEL = 0.002


def assert_found(tests, **signs):
    found = tests.loc[list(signs)]
    assert (np.sign(found["estimate"]) * (found["p"] < LEVEL)).to_dict() == signs


def assert_covered(tests, **planted):
    for name, value in planted.items():
        error = tests.loc[name, "estimate"] / tests.loc[name, "t"]
        assert abs(tests.loc[name, "estimate"] - value) < 3 * error, name


def test_no_effect_is_found_where_none_was_planted():
    tests = behaviour_tests(people(0, count=12, length=12))
    assert len(tests) == 18
    assert (tests["p"] > LEVEL).all()


def test_effects_of_value():
    values = {"action_value": 0.3, "task_set_value": -0.6, "interaction": 0.15}
    others = {"contexts": 1.5, "high": 2, "switch": 150}
    tests = behaviour_tests(people(1, count=12, length=20, **values, **others))
    assert_found(
        tests,
        accuracy_action_value=1,
        accuracy_task_set_value=-1,
        accuracy_interaction=1,
        perseveration_action_value=-1,
        perseveration_task_set_value=1,
        better_context=1,
        better_context_minus_stimulus=1,
        novel_high_minus_low=1,
        switch_cost=1,
        perseveration_trial=0,
        better_stimulus=0,
    )
    planted = {f"accuracy_{name}": value for name, value in values.items()}
    assert_covered(tests, **planted, better_context_minus_stimulus=1.5, switch_cost=150)


def test_effects_of_task_sets():
    effects = {"learning": 2, "perseveration": 0.8, "reactivation": 1.5, "none": -2, "shared": 1.5}
    tests = behaviour_tests(people(2, count=12, length=12, stimuli=1, stimulus_rt=150, **effects))
    assert_found(
        tests,
        learning_slope=1,
        perseveration_minus_accuracy=1,
        perseveration_trial=-1,
        reactivation=1,
        reactivation_correlation=1,
        better_stimulus=1,
        rt_stimulus_minus_context=1,
        novel_none_minus_other=-1,
        novel_shared_minus_single=1,
        better_context=0,
        switch_cost=0,
    )
    assert_covered(tests, better_stimulus=special.expit(1) - 0.5, rt_stimulus_minus_context=150)


def test_standard_errors_allow_for_participants_who_differ_in_slope():
    rng = np.random.default_rng(0)
    participant, x = pd.Series(np.repeat(range(20), 200)), np.tile([0, 1], 2000)
    log_odds = rng.normal(0, 0.7, 20)[participant] * (x - 0.5)
    outcome = pd.Series(rng.random(4000) < special.expit(log_odds))
    own_slopes = special.logit(outcome.groupby([participant, x]).mean()).unstack().diff(axis=1)[1]
    found = mixed_logistic(outcome, pd.DataFrame({"x": x}), [participant])
    assert found.loc["x", "se"] == pytest.approx(own_slopes.sem(), rel=0.1)


def test_switch_costs_compare_only_single_changes_between_neighbours():
    # Trial, context, stimulus. Only the second and third rows count.
    shown = [(1, 0, 0), (2, 1, 0), (3, 1, 1), (4, 2, 2), (5, 2, 2), (7, 0, 2)]
    costs = [10.0, 20, 60]
    rows = [
        (name, *row, rt)
        for name, cost in enumerate(costs)
        for row, rt in zip(shown, [9000, 500 + cost, 500, 9000, 9000, 9000], strict=True)
    ]
    table = pd.DataFrame(rows, columns=["participant", "trial", "context", "stimulus", "rt"])
    tests = behaviour_tests(table.assign(phase="mixed", block=1, action=0))
    wanted = stats.ttest_1samp(costs, 0)
    assert tests.loc["switch_cost", ["t", "p", "low", "high"]].tolist() == pytest.approx(
        [wanted.statistic, wanted.pvalue, *wanted.confidence_interval()]
    )
    assert tests.loc["reactivation", "note"] == "skipped: no hidden phase"
    assert tests.drop(index="switch_cost")["note"].str.fullmatch(r"skipped: no \w+ phase").all()


@pytest.mark.parametrize(
    ("count", "change", "test", "reason"),
    [
        (2, {}, "accuracy_interaction", "needs 3 participants with such trials, has 2"),
        (3, {"action": np.nan, "chosen": np.nan}, "learning_slope", "has 0"),
        (3, {"action": 0, "stimulus": 0, "chosen": np.nan}, "accuracy_interaction", "same outcome"),
        (3, {"action": np.nan, "chosen": np.nan, "rt": np.nan}, "switch_cost", "no response times"),
        (3, {"action": np.nan, "chosen": np.nan, "rt": 1}, "switch_cost", "do not differ"),
    ],
)
def test_what_cannot_be_tested_says_why(count, change, test, reason):
    found = behaviour_tests(people(0, count, length=4).assign(**change)).loc[test]
    assert reason in found["note"]
    assert np.isnan(found["p"])
