"""A model plays a participant's design by itself, and learns from its own responses."""

from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesweep.data.trials import Trials, are_equal
from bayesweep.simulators.trialwise.columns import are_whole, for_each_copy, is_missing
from bayesweep.simulators.trialwise.interface import ModelMistake, Task, check_class
from bayesweep.simulators.trialwise.particles import ParticipantModel, Particles, Varying
from bayesweep.simulators.trialwise.task import Columns, RunningTask
from bayesweep.simulators.trialwise.trial_sequence import TrialSequence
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
    player = Player(copies, task)
    played: dict[str, dict[int, np.ndarray]] = {
        name: {} for name in (*sequence.responses, *sequence.set_by_task)
    }
    for trial in range(sequence.length):
        own = player.shown(trial)
        copies.see(trial, _copied(own))
        if sequence.answered[trial]:
            own = player.answered(trial, own)
            blank = [] if sequence.weighs_absence else [*sequence.responses]
            blank = [name for name in blank if name not in sequence.given[trial]]
            blank += [name for name in sequence.set_by_task if name not in own]
            own |= {name: for_each_copy(np.nan, rows) for name in blank}
        else:
            # An outcome may have come without any response.
            real = (name for name in sequence.set_by_task if name in sequence.cells)
            real = (name for name in real if not is_missing(sequence.cells[name][trial]))
            own = {name: sequence.column(name, trial, rows) for name in real} | own
        for name, values in own.items():
            played.setdefault(name, {})[trial] = values.copy()
        copies.learn(trial, own)
    return {name: _stacked(each, rows, sequence.length) for name, each in played.items()}


class Player:
    """Lets some copies of a model answer trials by themselves, in a task if there is one."""

    def __init__(self, copies: Particles, task: Task, start: int = 0) -> None:
        """The task first follows the real responses up to the trial `start`."""
        self._copies, self._sequence, self._task = copies, copies.sequence, None
        self._between: Columns = {}  # the latest values of the columns between two responses
        if callable(task):
            self._task = RunningTask(task, copies.sequence, copies.rng, copies.size)
            deque(self._task.replay(start), maxlen=0)

    def shown(self, trial: int) -> Columns:
        """Return the columns that the task sets before a trial."""
        return self._step("before", trial, {})

    def answered(self, trial: int, shown: Columns) -> Columns:
        """Return what was `shown`, with the copies' responses and all that the task then sets."""
        first: Columns = {}
        if self._task and "between" in self._task.named:
            first = self._first_responses(trial, shown, self._task.named["between"])
            self._between = self._step("between", trial, shown | first)
        known = shown | self._between
        known |= self._responses(self._copies, trial, known)
        for name in (name for name in first if not are_equal(first[name], known[name])):
            raise ModelMistake(
                f"`respond` gives another {name!r} once it knows {', '.join(self._between)}, which "
                f"comes later. Draw {name!r} first, and without that",
                trial,
            )
        return known | self._step("after", trial, known)

    def _first_responses(self, trial: int, shown: Columns, names: list[str]) -> Columns:
        """Return the responses that precede the task's `between`, and undo the call.

        `respond` gives all responses at once, so this call gets stand-ins for what `between` will
        set. The next call has the true values and the same random numbers.
        """
        copies, sequence = self._copies, self._sequence
        wanted = (n for n in copies.model.methods["respond"] if n in sequence.cells)
        wanted = (n for n in wanted if n in sequence.by_copy and n not in shown | self._between)
        stand_ins = {n: for_each_copy([*sequence.real(n), 0][0], copies.size) for n in wanted}
        before = copies.rng.bit_generator.state
        given = self._responses(copies.twin(), trial, stand_ins | shown | self._between)
        copies.rng.bit_generator.state = before
        return {name: values for name, values in given.items() if name in names}

    def _responses(self, copies: Particles, trial: int, known: Columns) -> Columns:
        given, fractional = copies.respond(trial, _copied(known)), self._sequence.fractional
        return {name: _as_in_table(each, name not in fractional) for name, each in given.items()}

    def _step(self, step: str, trial: int, known: Columns) -> Columns:
        made = self._task.step(step, trial, known) if self._task else {}
        return {n: _as_in_table(each, self._sequence.is_whole(n)) for n, each in made.items()}


def _copied(columns: Columns) -> Columns:
    """Return columns that a model may change."""
    return {name: values.copy() for name, values in columns.items()}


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
