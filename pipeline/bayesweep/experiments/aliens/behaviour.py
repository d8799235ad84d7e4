"""The paper's tests of human behaviour. Every one is two-sided, with participants as the unit."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from bayesweep.experiments.aliens import task
from bayesweep.experiments.aliens.curves import novel_shares, scored
from bayesweep.experiments.aliens.regression import NoEstimate, mixed_logistic
from bayesweep.experiments.aliens.statistics import participant_statistics

Result = dict[str, Any]
COLUMNS = ["estimate", "low", "high", "t", "p", "participants", "method", "note"]
LEAST_PARTICIPANTS = 3
_REGRESSION = "mixed logistic regression (approximate)"


def behaviour_tests(trials: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each test. One that the trials cannot answer has only a note on why."""
    each = participant_statistics(trials)
    results: dict[str, Result] = {}
    for phase, names, test in TESTS:
        rows = trials[trials["phase"] == phase]
        try:
            if rows.empty:
                raise NoEstimate(f"no {phase} phase")
            found = test(rows, each)
        except NoEstimate as reason:
            found = [_skipped(str(reason))] * len(names)
        results |= dict(zip(names, found, strict=True))
    table = pd.DataFrame(list(results.values()), pd.Index(list(results), name="test"), COLUMNS)
    return table.astype({"participants": "Int64"})


def _learning(rows: pd.DataFrame, _: pd.DataFrame) -> list[Result]:
    rows = scored(rows)
    by, trial = rows["participant"], rows["trial"]
    trial = trial - trial.groupby(by).transform("mean")
    return [_t_test((trial * rows["correct"]).groupby(by).sum() / (trial**2).groupby(by).sum())]


def _values(rows: pd.DataFrame, _: pd.DataFrame) -> list[Result]:
    rows = scored(rows)
    values = rows[["action_value", "task_set_value"]]
    product = (values - task.CONTEXT_VALUE.mean()).prod(axis="columns")
    return _regression(rows, rows["correct"], values.assign(product=product), "trial", "block")


def _first_trials(_: pd.DataFrame, each: pd.DataFrame) -> list[Result]:
    return [_t_test(_column(each, "perseveration") - _column(each, "switch_accuracy"))]


def _perseveration(rows: pd.DataFrame, _: pd.DataFrame) -> list[Result]:
    contexts = rows.groupby(["participant", "block"])["context"].first()
    before = contexts.groupby("participant").shift().rename("before")
    rows = scored(rows).join(before, on=["participant", "block"]).dropna(subset="before")
    old, new = (
        task.CORRECT_ACTION[rows[context].to_numpy(int), rows["stimulus"].to_numpy(int)]
        for context in ("before", "context")
    )
    # Where both contexts want the same action, no such error can be made.
    errors, rows = (rows["action"] == old)[old != new], rows[old != new]
    predictors = rows[["trial", "action_value", "task_set_value", "block"]]
    return _regression(rows, errors, predictors)[:-1]


def _reactivation(_: pd.DataFrame, each: pd.DataFrame) -> list[Result]:
    return [_t_test(_column(each, "reactivation_slope"))]


def _reactivation_correlation(rows: pd.DataFrame, _: pd.DataFrame) -> list[Result]:
    early = scored(rows[rows["trial"] <= len(task.REACTIVATION_WEIGHTS)])
    means = early.groupby(["participant", "trial"], as_index=False)["correct"].mean()
    count = _enough(means["participant"].nunique())
    if (means[["trial", "correct"]].nunique() < 2).any():
        raise NoEstimate("accuracy does not vary over the first trials")
    found = stats.pearsonr(means["trial"], means["correct"])
    low, high = found.confidence_interval()
    result = {"estimate": found.statistic, "low": low, "high": high, "p": found.pvalue}
    return [result | {"participants": count, "method": "Pearson correlation"}]


def _preferences(_: pd.DataFrame, each: pd.DataFrame) -> list[Result]:
    return [_t_test(_column(each, f"{kind}_preference") - 0.5) for kind in ("context", "stimulus")]


def _preference_gap(rows: pd.DataFrame, _: pd.DataFrame) -> list[Result]:
    rows = rows.dropna(subset="chosen")
    of_contexts = rows["context"].isna()
    # The last row of this table serves the pairs of contexts.
    values = np.vstack([task.ACTION_VALUE, np.r_[task.CONTEXT_VALUE, np.nan]])
    context = rows["context"].fillna(task.CONTEXTS).to_numpy(int)
    left, right, chosen = (
        values[context, rows[name].to_numpy(int)] for name in ("left", "right", "chosen")
    )
    better, differ = pd.Series(chosen == np.maximum(left, right), rows.index), left != right
    return _regression(rows[differ], better[differ], of_contexts[differ].astype(float).to_frame())


def _preference_times(rows: pd.DataFrame, _: pd.DataFrame) -> list[Result]:
    return [_slower(rows, rows["context"].notna(), rows["context"].isna())]


def _novel_choices(rows: pd.DataFrame, each: pd.DataFrame) -> list[Result]:
    shares = novel_shares(rows)
    task_sets = (task.CORRECT_ACTION[..., None] == range(task.ACTIONS)).sum(axis=0)

    def contrast(these: np.ndarray, those: np.ndarray) -> Result:
        return _t_test(pd.Series(shares[:, these].mean(axis=1) - shares[:, those].mean(axis=1)))

    return [
        contrast(task_sets == 0, task_sets > 0),
        contrast(task_sets == 2, task_sets == 1),
        _t_test(_column(each, "novel_high_minus_low")),
    ]


def _switch_costs(rows: pd.DataFrame, _: pd.DataFrame) -> list[Result]:
    shown = ["trial", "context", "stimulus"]
    change = rows[shown] - rows.groupby(["participant", "block"])[shown].shift()
    context, stimulus = (change[name] != 0 for name in ("context", "stimulus"))
    follows = change["trial"] == 1
    return [_slower(rows, follows & context & ~stimulus, follows & stimulus & ~context)]


def _slower(rows: pd.DataFrame, these: pd.Series, those: pd.Series) -> Result:
    if rows["rt"].isna().all():
        return _skipped("no response times")
    one, other = (rows[which].groupby("participant")["rt"].mean() for which in (these, those))
    return _t_test(one - other)


def _regression(
    rows: pd.DataFrame, outcome: pd.Series, predictors: pd.DataFrame, *groups: str
) -> list[Result]:
    count = _enough(rows["participant"].nunique())
    fit = mixed_logistic(outcome, predictors, [rows[name] for name in ("participant", *groups)])
    return [_result(estimate, se, count, _REGRESSION) for estimate, se in fit.to_numpy()]


def _t_test(values: pd.Series) -> Result:
    values = values.dropna()
    try:
        return _result(values.mean(), values.sem(), _enough(len(values)), "t test")
    except NoEstimate as reason:
        return _skipped(str(reason))


def _result(estimate: float, se: float, count: int, method: str) -> Result:
    result = {"estimate": estimate, "participants": count, "method": method}
    if se <= 1e-9 * abs(estimate) + 1e-15:  # only rounding errors
        return result | _skipped("the participants do not differ")
    margin, t = stats.t.isf(0.025, count - 1) * se, estimate / se
    p = 2 * stats.t.sf(abs(t), count - 1)
    return result | {"low": estimate - margin, "high": estimate + margin, "t": t, "p": p}


def _enough(count: int) -> int:
    if count < LEAST_PARTICIPANTS:
        raise NoEstimate(f"needs {LEAST_PARTICIPANTS} participants with such trials, has {count}")
    return count


def _column(each: pd.DataFrame, name: str) -> pd.Series:
    return each.get(name, pd.Series(dtype=float))


def _skipped(reason: str) -> Result:
    return {"note": f"skipped: {reason}"}


# A phase, the names of some tests, and a function of its rows and each participant's statistics.
TESTS: list[tuple[str, list[str], Callable[[pd.DataFrame, pd.DataFrame], list[Result]]]] = [
    ("learning", ["learning_slope"], _learning),
    (
        "learning",
        ["accuracy_action_value", "accuracy_task_set_value", "accuracy_interaction"],
        _values,
    ),
    ("learning", ["perseveration_minus_accuracy"], _first_trials),
    (
        "learning",
        ["perseveration_trial", "perseveration_action_value", "perseveration_task_set_value"],
        _perseveration,
    ),
    ("hidden", ["reactivation"], _reactivation),
    ("hidden", ["reactivation_correlation"], _reactivation_correlation),
    ("comparison", ["better_context", "better_stimulus"], _preferences),
    ("comparison", ["better_context_minus_stimulus"], _preference_gap),
    ("comparison", ["rt_stimulus_minus_context"], _preference_times),
    (
        "novel",
        ["novel_none_minus_other", "novel_shared_minus_single", "novel_high_minus_low"],
        _novel_choices,
    ),
    ("mixed", ["switch_cost"], _switch_costs),
]
