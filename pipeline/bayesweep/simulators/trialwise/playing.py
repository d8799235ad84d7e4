"""A model plays a participant's design by itself, and learns from its own responses."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesweep.data.trials import Trials
from bayesweep.simulators.trialwise.interface import Task, check_class
from bayesweep.simulators.trialwise.particles import ParticipantModel, Particles, Varying
from bayesweep.simulators.trialwise.trial_sequence import (
    TrialSequence,
    are_whole,
    for_each_copy,
    is_missing,
)
from bayesweep.study.problems import Problem


def play(
    cls: type,
    task: Task,
    trials: Trials,
    constants: Mapping[str, Any],
    rng: np.random.Generator,
    varying: Varying,
    rows: int,
) -> dict[str, np.ndarray]:
    """Simulate sessions, and return the responses and the task's columns by row and trial.

    A response is NaN where the real one is missing, unless its absence is weighed: then the model
    decides when it gives none. Other outcomes stay as they really were.
    """
    if task is None:
        raise Problem("is needed for a model to play by itself", "task")
    sequence = TrialSequence(trials, task=task)
    check_class(
        cls, [*constants, *varying], sequence.design, sequence.responses, sequence.outcomes, task
    )
    copies = Particles(ParticipantModel(cls, sequence, constants), rng, varying, rows, 1)
    played: dict[str, dict[int, np.ndarray]] = {
        name: {} for name in (*sequence.responses, *sequence.set_by_task)
    }
    for trial in range(sequence.length):
        copies.see(trial)
        if not sequence.answered[trial]:
            for name in (name for name in sequence.set_by_task if name in sequence.cells):
                if not is_missing(sequence.cells[name][trial]):  # it came without any response
                    played[name][trial] = sequence.column(name, trial, rows)
            copies.learn(trial)
            continue
        own = {
            name: _as_in_table(values, name not in sequence.fractional)
            for name, values in copies.respond(trial).items()
        }
        if callable(task):
            for name, values in sequence.consequences(task, rng, trial, own).items():
                own[name] = _as_in_table(values, sequence.is_whole(name))
        for name in sequence.responses:
            if name not in sequence.given[trial] and not sequence.weighs_absence:
                own[name] = for_each_copy(np.nan, rows)
        for name in sequence.set_by_task:
            if name not in own:
                own[name] = for_each_copy(np.nan, rows)
        for name, values in own.items():
            played.setdefault(name, {})[trial] = values.copy()
        copies.learn(trial, own)
    return {name: _stacked(each, rows, sequence.length) for name, each in played.items()}


def _as_in_table(values: np.ndarray, is_whole: bool) -> np.ndarray:
    """Return values in the table's type, as a copy that `learn` may change."""
    if values.dtype.kind in "biu" or (
        is_whole and values.dtype.kind == "f" and np.isfinite(values).all() and are_whole(values)
    ):
        return values.astype(np.int64)
    return values.copy()


def _stacked(by_trial: dict[int, np.ndarray], rows: int, length: int) -> np.ndarray:
    """Return an array by row and trial, with NaN at trials that have no values."""
    kinds = {values.dtype.kind for values in by_trial.values()}
    if kinds == {"i"} and len(by_trial) == length:
        table = np.empty((rows, length), np.int64)
    else:
        table = np.full((rows, length), np.nan, float if kinds <= {"i", "f"} else object)
    for trial, values in by_trial.items():
        table[:, trial] = values
    return table
