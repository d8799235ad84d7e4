"""What the paper's behavioural figures plot, from people's trials or a model's."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesweep.experiments.aliens import task


class Behaviour(NamedTuple):
    """The answered trials and the novel choices of people, or of one simulated dataset."""

    trials: pd.DataFrame  # as `scored` gives them
    novel: np.ndarray | None  # the share of each action, by stimulus

    @classmethod
    def of(cls, trials: pd.DataFrame) -> "Behaviour":
        """Return the behaviour in a table of trials."""
        shares = np.ma.masked_invalid(novel_shares(trials[trials["phase"] == "novel"]))
        novel = shares.mean(axis=0).filled(np.nan) if shares.count() else None
        return cls(scored(trials[trials["phase"].isin(["learning", "hidden"])]), novel)

    def accuracy(self, phase: str, by: str) -> pd.DataFrame:
        """Return the mean over participants and its standard error, at each value of a column."""
        rows = self.trials[self.trials["phase"] == phase]
        each = rows.groupby([by, "participant"])["correct"].mean()
        return each.groupby(by).agg(accuracy="mean", se="sem", participants="size")


def scored(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the answered trials, with `correct`, both values, and the stimulus's `showing`."""
    rows = rows.dropna(subset="action")
    context, stimulus, action = rows[["context", "stimulus", "action"]].to_numpy(int).T
    return rows.assign(
        correct=(action == task.CORRECT_ACTION[context, stimulus]).astype(float),
        action_value=task.ACTION_VALUE[context, stimulus],
        task_set_value=task.CONTEXT_VALUE[context],
        showing=(rows["trial"] - 1) // task.STIMULI + 1,
    )


def novel_shares(rows: pd.DataFrame) -> np.ndarray:
    """Return each action's share by participant and stimulus, or NaN if none was answered."""
    rows = rows.dropna(subset="action")
    participant, names = rows["participant"].factorize()
    counts = np.zeros((len(names), task.STIMULI, task.ACTIONS))
    cells = participant, *rows[["stimulus", "action"]].to_numpy(int).T
    np.add.at(counts, cells, rows["weight"].fillna(1).to_numpy())
    with np.errstate(invalid="ignore"):
        return counts / counts.sum(axis=2, keepdims=True)
