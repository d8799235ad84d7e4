"""What a user should know about their trials before trusting the Bayes factors."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from bayesweep.experiments.aliens import task
from bayesweep.experiments.aliens.curves import scored
from bayesweep.experiments.aliens.schedule import PHASES
from bayesweep.experiments.aliens.trials import NEEDED

_BLOCKS = 9
_LEAST_ACCURACY = 0.35  # the paper excluded a participant below this
_LEAST_TOP, _MOST_TOP = 5, 20  # a best reward beyond half or twice the task's is in other units
_STATISTICS_OF = {
    "context pairs": ("context_preference", "preference_gap"),
    "stimulus pairs": ("stimulus_preference", "preference_gap"),
    "novel trials": ("novel_no_task_set", "novel_high_minus_low"),
}


def design(trials: pd.DataFrame) -> pd.DataFrame:
    """Count each phase's participants, rows, missed trials and timed trials."""
    answer = trials["chosen"].where(trials["phase"] == "comparison", trials["action"])
    by_phase = trials.assign(missed=answer.isna()).groupby("phase")
    counts = by_phase.agg(
        participants=("participant", "nunique"),
        rows=("missed", "size"),
        missed=("missed", "sum"),
        timed=("rt", "count"),
    )
    return counts.reindex(list(NEEDED), fill_value=0)


def modelled(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the trials of those whom a model can follow: it has to learn first."""
    learners = trials["participant"][(trials["phase"] == "learning") & trials["action"].notna()]
    return trials[trials["participant"].isin(learners)]


def rewarded(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the trials that the agents follow. A missed one has no reward."""
    rows = trials[trials["phase"].isin(PHASES)]
    reward = rows["reward"]
    return rows.assign(reward=reward.where(np.isfinite(reward) & rows["action"].notna()))


def why_not_trialwise(trials: pd.DataFrame) -> str:
    """Return why the agents cannot follow these trials, or empty text if they can."""
    rows = rewarded(trials).dropna(subset="action")
    if len(lines := rows.index[rows["reward"].isna()]):
        return f"line {lines.min()} has an action, but no number under `reward`"
    # The agents know which action is correct, so other codes would make every model fit badly.
    codes = rows[["context", "stimulus", "action"]].to_numpy(int).T
    is_correct = codes[2] == task.CORRECT_ACTION[codes[0], codes[1]]
    if rows["reward"][is_correct].mean() <= rows["reward"][~is_correct].mean():
        return "correct actions earned no more than wrong ones. Check the codes and the rewards"
    return ""


def cautions(trials: pd.DataFrame, test_rules: str) -> Iterator[str]:
    """Yield a sentence for each thing about these trials that bears on the factors."""
    followed = modelled(trials)
    if followed.empty:
        yield "There are no learning trials for the models to follow, so no study was written."
        return
    if others := _listed(trials["participant"].drop(followed.index).unique()):
        yield f"Without learning trials, and so in the tests but not in the study: {others}."
    learning = followed[followed["phase"] == "learning"]
    accuracy = scored(learning).groupby("participant", sort=False)["correct"].mean()
    if poor := _listed(accuracy.index[accuracy < _LEAST_ACCURACY]):
        yield (
            f"Under {_LEAST_ACCURACY:.0%} correct while learning, and kept: {poor}. The paper "
            "excluded such people. If they are many, check the codes against the task's table."
        )
    if long := _listed(learning["participant"][learning["block"] > _BLOCKS].unique()):
        yield (
            f"More than the paper's {_BLOCKS} learning blocks: {long}. "
            "Refresher blocks belong in the phase `refresher`."
        )
    for reason, names in unlike_simulations(followed, test_rules).items():
        yield (
            f"{reason}. Statistics of them would vary by another amount, so the study leaves out "
            f"{', '.join(names)}."
        )
    if "reward" in followed and followed["reward"].notna().any():
        if reason := why_not_trialwise(followed):
            yield f"No study of every trial was written: {reason}."
        elif not _LEAST_TOP < (top := rewarded(followed)["reward"].max()) < _MOST_TOP:
            yield (
                f"The largest reward is {top:g}, where the task's are about 1 to 10. "
                "The priors of `beta` and `q_init` are meant for those units."
            )


def unlike_simulations(trials: pd.DataFrame, test_rules: str) -> dict[str, tuple[str, ...]]:
    """Return, by reason, statistics that rest on another number of trials than the simulated.

    The schedule does not hold their phases, so every agent does those in full.
    """
    pairs = trials[trials["phase"] == "comparison"].dropna(subset="chosen")
    of_contexts = pairs["context"].isna()
    novel = trials[trials["phase"] == "novel"].dropna(subset="action")
    found: dict[str, tuple[str, ...]] = {}
    for name, count, each in [
        (
            "context pairs",
            of_contexts.sum(),
            len(task.CONTEXT_PAIRS) * task.CONTEXT_REPEATS[test_rules],
        ),
        ("stimulus pairs", (~of_contexts).sum(), len(task.STIMULUS_PAIRS) * task.STIMULUS_REPEATS),
        ("novel trials", len(novel), task.STIMULI * task.NOVEL_REPEATS),
    ]:
        simulated = each * trials["participant"].nunique()
        if count and not 0.8 < count / simulated < 1.25:
            reason = f"People answered {count:,} {name}, and a simulated dataset has {simulated:,}"
            found[reason] = _STATISTICS_OF[name]
    return found


def _listed(names: Iterable[str]) -> str:
    listed = [repr(name[:40]) for name in names]
    return ", ".join(listed[:8]) + (f" and {len(listed) - 8:,} more" if len(listed) > 8 else "")
