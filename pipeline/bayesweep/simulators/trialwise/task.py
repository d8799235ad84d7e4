"""A task at work: what follows from each copy's responses, and what the task remembers of them."""

from collections.abc import Callable, Iterator, Mapping
from types import MethodType
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesweep.simulators.trialwise import interface
from bayesweep.simulators.trialwise.columns import checked_columns, for_each_copy
from bayesweep.simulators.trialwise.interface import TASK_STEPS, ModelMistake

if TYPE_CHECKING:
    from bayesweep.simulators.trialwise.trial_sequence import TrialSequence

Columns = dict[str, np.ndarray]  # with a value for each copy


class RunningTask:
    """A task for `size` copies. A function is its step `after`, and a class has one object."""

    def __init__(
        self,
        task: Callable[..., Any],
        sequence: "TrialSequence",
        rng: np.random.Generator,
        size: int,
    ) -> None:
        self._sequence, self._size = sequence, size
        self.named = interface.steps_of(task)
        # A model repeats its own draws once `between` has run, so the task must not share them.
        self._rng = np.random.default_rng(rng.integers(2**63)) if "between" in self.named else rng
        self._steps = {"after": task}
        if isinstance(task, type):
            named = {name: sequence.constant(name) for name in interface.required_by(task)}
            named |= {"size": size} if "size" in interface.named_by(task, "__init__") else {}
            own = task(self._rng, **named) if interface.arguments_of(task, "__init__") else task()
            self._steps = {step: getattr(own, step) for step in self.named}

    def step(self, step: str, trial: int, known: Mapping[str, np.ndarray]) -> Columns:
        """Return the columns that a step sets. What is not `known` comes from the table."""
        if step not in self.named:
            return {}
        sequence, title = self._sequence, "the task" if step == "after" else f"the task's `{step}`"
        named = {
            name: known[name].copy() if name in known else sequence.cells[name][trial]
            for name in self.named[step]
            if name in known or name in sequence.cells
        }
        try:
            returned = self._steps[step](self._rng, **named)
        except Exception as error:
            sequence.locate(error, title, [name for name in named if name not in known], trial)
            raise
        if isinstance(returned, Mapping):
            returned = {
                name: for_each_copy(each, self._size) if np.ndim(each) == 0 else np.array(each)
                for name, each in returned.items()
            }
        elif returned is None and isinstance(self._steps[step], MethodType):
            returned = {}  # a class's step may only update its memory
        found = checked_columns(title, returned, None, self._size)
        if both := [name for name in found if name in sequence.responses]:
            raise ModelMistake(f"{title} sets {both[0]!r}, which is a response. Leave it out")
        return found

    def replay(self, end: int) -> Iterator[tuple[int, str, Columns]]:
        """Give the task the real responses before `end`. Yield each trial, step and its columns."""
        sequence = self._sequence
        for trial, given in enumerate(sequence.given[:end]):
            known = {name: for_each_copy(sequence.cells[name][trial], self._size) for name in given}
            for step in TASK_STEPS if given == sequence.responses else TASK_STEPS[:1]:
                try:
                    made = self.step(step, trial, known)
                except Exception as error:
                    if given:
                        error.add_note(
                            f"The task was given that {sequence.described(given, trial)}."
                        )
                    raise
                yield trial, step, made
                known |= {n: sequence.real_or(n, trial, each) for n, each in made.items()}
