"""The twelve statistics, from a table with a row for each trial of each participant.

| phase            | columns that it uses                                                  |
|------------------|-----------------------------------------------------------------------|
| learning, hidden | context, stimulus, action; block and trial, if rows may be absent     |
| comparison       | left, right, chosen: contexts, or stimuli if the row has a context    |
| novel            | stimulus, action; weight, if rows are probabilities and not choices   |

A missed trial has an empty action or choice, or no row, and counts neither way. Other phases are
ignored. The values are taken as checked.
"""

from collections.abc import Iterable
from fractions import Fraction

import numpy as np
import pandas as pd

from bayesweep.experiments.aliens import task
from bayesweep.experiments.aliens.schedule import number_trials

COLUMNS = {
    "participant": "object",
    "phase": "object",
    **dict.fromkeys(["block", "trial", "context", "stimulus", "action"], "Int64"),
    "reward": "float64",
    **dict.fromkeys(["left", "right", "chosen"], "Int64"),
    "weight": "float64",
}

# Fractions are exact, so that a share here equals the same share from a simulator, to the last bit.
Values = dict[str, Fraction]


def statistics(trials: pd.DataFrame) -> dict[str, float]:
    """Return each statistic's mean over the participants who have it, if any has."""
    everyone = list(_by_participant(trials).values())
    names = dict.fromkeys(name for values in everyone for name in values)
    return {name: float(_mean(each[name] for each in everyone if name in each)) for name in names}


def participant_statistics(trials: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each participant, with NaN where their trials give no value."""
    everyone = _by_participant(trials)
    return pd.DataFrame(list(everyone.values()), index=list(everyone)).astype(float)


def _by_participant(trials: pd.DataFrame) -> dict[object, Values]:
    numbers = {name: "float64" for name, kind in COLUMNS.items() if kind != "object"}
    table = trials.reindex(columns=list(COLUMNS)).astype(numbers).reset_index(drop=True)
    if table[["block", "trial"]].isna().all(axis=None):
        table = number_trials(table)
    return {name: _participant(own) for name, own in table.groupby("participant", sort=False)}


def _participant(trials: pd.DataFrame) -> Values:
    learning, hidden, comparison, novel = (
        trials[trials["phase"] == phase] for phase in ("learning", "hidden", "comparison", "novel")
    )
    return {
        **_switches(learning),
        **_reactivation(_answered(hidden)),
        **_preferences(comparison.dropna(subset="chosen")),
        **_novel_choices(_answered(novel)),
        **_value_effects(_answered(learning)),
        **_share("learning_accuracy", _correct(_answered(learning))),
        **_share("hidden_accuracy", _correct(_answered(hidden))),
    }


def _switches(learning: pd.DataFrame) -> Values:
    first = _answered(learning)
    first = first[(first["trial"] == 1) & (first["block"] >= task.FIRST_SWITCH_BLOCK)]
    previous = (first["block"] - 1).map(learning.groupby("block")["context"].first())
    as_before = first.assign(context=previous).dropna(subset="context")
    return _share("switch_accuracy", _correct(first)) | _share("perseveration", _correct(as_before))


def _reactivation(hidden: pd.DataFrame) -> Values:
    correct = _correct(hidden)
    slope = Fraction(0)
    for trial, weight in enumerate(task.REACTIVATION_WEIGHTS, start=1):
        answers = correct[(hidden["trial"] == trial).to_numpy()]
        if not len(answers):
            return {}
        slope += Fraction(weight) * _mean(answers.tolist())
    return {"reactivation_slope": slope}


def _preferences(choices: pd.DataFrame) -> Values:
    better: dict[str, list[bool]] = {"context_preference": [], "stimulus_preference": []}
    for context, left, right, chosen in choices[["context", "left", "right", "chosen"]].to_numpy():
        if np.isnan(context):
            name, value = "context_preference", task.CONTEXT_VALUE
        else:
            name, value = "stimulus_preference", task.ACTION_VALUE[int(context)]
        pair = value[[int(left), int(right)]]
        if pair[0] != pair[1]:
            better[name].append(bool(value[int(chosen)] == pair.max()))
    shares = {name: _mean(answers) for name, answers in better.items() if answers}
    if len(shares) == len(better):
        shares["preference_gap"] = shares["context_preference"] - shares["stimulus_preference"]
    return shares


def _novel_choices(novel: pd.DataFrame) -> Values:
    counts = np.zeros((task.STIMULI, task.ACTIONS))
    np.add.at(counts, _codes(novel, "stimulus", "action"), novel["weight"].fillna(1).to_numpy())
    shown = counts.sum(axis=1)

    def shares(cells: list[tuple[int, int]]) -> list[Fraction]:
        return [Fraction(counts[cell]) / Fraction(shown[cell[0]]) for cell in cells]

    found = {}
    if all(shown[stimulus] for stimulus, _ in task.NO_TASK_SET):
        found["novel_no_task_set"] = sum(shares(task.NO_TASK_SET), Fraction(0)) / task.STIMULI
    if all(shown[stimulus] for stimulus, _ in task.HIGH_TASK_SET + task.LOW_TASK_SET):
        high, low = _mean(shares(task.HIGH_TASK_SET)), _mean(shares(task.LOW_TASK_SET))
        found["novel_high_minus_low"] = high - low
    return found


def _value_effects(learning: pd.DataFrame) -> Values:
    if learning.empty:
        return {}
    context, stimulus = _codes(learning, "context", "stimulus")
    values = np.column_stack([task.CONTEXT_VALUE[context], task.ACTION_VALUE[context, stimulus]])
    correct = _correct(learning)
    slopes = np.zeros(2)  # their limit when all trials are correct, or none
    if correct.any() and not correct.all():
        slopes = _ridge_slopes(values, correct)
    return {
        "task_set_value_effect": Fraction(slopes[0]),
        "action_value_effect": Fraction(slopes[1]),
    }


def _ridge_slopes(values: np.ndarray, correct: np.ndarray) -> np.ndarray:
    """Return the slopes of a logistic regression that adds half their sum of squares to the loss.

    The penalty is part of the statistic, so it is not left to a library's way of scaling one.
    """
    from scipy import optimize, special

    design = np.column_stack([np.ones(len(values)), values - values.mean(axis=0)])
    penalty = np.diag([0.0, 1.0, 1.0])

    def gradient_and_hessian(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        chance = special.expit(design @ weights)
        gradient = design.T @ (chance - correct) + penalty @ weights
        return gradient, design.T * (chance * (1 - chance)) @ design + penalty

    # The loss is strictly convex, so its gradient vanishes at the optimum alone.
    return optimize.root(gradient_and_hessian, np.zeros(3), jac=True, method="lm", tol=1e-12).x[1:]


def _answered(trials: pd.DataFrame) -> pd.DataFrame:
    return trials[trials["action"].notna()]


def _codes(trials: pd.DataFrame, *columns: str) -> tuple[np.ndarray, ...]:
    return tuple(trials[column].to_numpy(dtype=int) for column in columns)


def _correct(trials: pd.DataFrame) -> np.ndarray:
    return trials["action"].to_numpy() == task.CORRECT_ACTION[_codes(trials, "context", "stimulus")]


def _share(name: str, answers: np.ndarray) -> Values:
    return {name: _mean(answers.tolist())} if len(answers) else {}


def _mean(values: Iterable[Fraction | bool]) -> Fraction:
    listed = list(values)
    return Fraction(sum(listed), len(listed))
