import numpy as np
import pandas as pd
import pytest

from bayesweep.experiments.aliens import task, twin
from bayesweep.experiments.aliens.statistics import participant_statistics, statistics


@pytest.fixture
def trials(odd_schedule, parameters_at):
    parameters = parameters_at("aliens", "hierarchical", "A")
    return twin.simulate("hierarchical", np.random.default_rng(0), odd_schedule, **parameters)


def table(phase, columns, rows):
    return pd.DataFrame(rows, columns=columns).assign(participant="ann", phase=phase)


def test_switches_count_answered_first_trials_from_the_third_block():
    # For stimulus 0 the correct actions are 1, 2 and 2.
    rows = [
        (0, 0, 1),
        (1, 0, 2),
        (0, 0, 2),
        (0, 0, 1),
        (1, 0, None),
        (1, 0, 2),
        (0, 0, 1),
        (2, 0, 1),
    ]
    found = statistics(table("learning", ["context", "stimulus", "action"], rows))
    assert found["switch_accuracy"] == 1 / 3
    assert found["perseveration"] == 2 / 3
    assert found["learning_accuracy"] == 5 / 7
    assert "hidden_accuracy" not in found


def test_preferences_leave_out_equal_pairs_and_missed_trials():
    rows = [(None, 1, 0, 0), (None, 1, 2, 2), (None, 0, 2, None), (2, 1, 2, 1), (0, 0, 3, 3)]
    found = statistics(table("comparison", ["context", "left", "right", "chosen"], rows))
    assert found == {"context_preference": 0.5, "stimulus_preference": 1, "preference_gap": -0.5}


def test_a_novel_statistic_needs_an_answer_to_each_of_its_stimuli():
    rows = [(0, 0), (0, 1), (1, 2), (2, 1), (3, None)]
    found = statistics(table("novel", ["stimulus", "action"], rows))
    assert found == {"novel_high_minus_low": (0.5 + 1 + 0) / 3 - (0 + 1) / 2}


def test_a_missed_trial_may_be_empty_or_absent(trials):
    missed = np.random.default_rng(1).random(len(trials)) < 0.1
    missed &= ~((trials["block"] == 4) & (trials["participant"] == 1)).fillna(False).to_numpy(bool)
    emptied = trials.copy()
    emptied.loc[missed, ["action", "chosen"]] = pd.NA
    assert statistics(emptied) == statistics(trials[~missed]) != statistics(trials)


def test_blocks_follow_from_the_contexts(trials):
    assert statistics(trials.drop(columns=["block", "trial"])) == statistics(trials)


def test_trials_survive_a_csv_file(trials, tmp_path):
    trials.to_csv(tmp_path / "trials.csv", index=False)
    assert statistics(pd.read_csv(tmp_path / "trials.csv")) == statistics(trials)


def test_a_participant_without_a_phase_is_left_out_of_its_mean(trials):
    each = participant_statistics(trials)
    assert each["hidden_accuracy"].isna().tolist() == [False, True, False, False, False]
    assert each["reactivation_slope"].isna().tolist() == [False, True, True, False, False]
    assert statistics(trials) == pytest.approx(each.mean().to_dict())


@pytest.mark.parametrize(
    ("is_right", "slopes"),
    [
        (lambda trial, _: trial % 7 > 1, [-0.1330767846, 0.0479790012]),
        (lambda _, value: value > 5, [-0.2269622005, 2.1938435602]),  # only the penalty bounds it
    ],
)
def test_value_effects_equal_scikit_learns_regression_with_c_of_one(is_right, slopes):
    trial = np.arange(60)
    shown = trial // 4 % 3, trial % 4
    action = (task.CORRECT_ACTION[shown] + ~is_right(trial, task.ACTION_VALUE[shown])) % 3
    rows = np.column_stack([*shown, action])
    found = statistics(table("learning", ["context", "stimulus", "action"], rows))
    effects = [found["task_set_value_effect"], found["action_value_effect"]]
    assert effects == pytest.approx(slopes, abs=1e-7)
