"""A participant's trials as a model receives them, and what counts as the same response."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from bayesweep.data.trials import Trials
from bayesweep.simulators.trialwise.columns import (
    are_missing,
    are_whole,
    checked_columns,
    for_each_copy,
    is_missing,
    shown,
)
from bayesweep.simulators.trialwise.interface import ModelMistake, Task
from bayesweep.simulators.trialwise.task import RunningTask

# In bins. It keeps a rounded value that lies on an edge from falling to either side by chance.
_EDGE = 0.5 + 1e-9
_EXACT_WHOLE = 2**53  # beyond this a float is whole only by rounding


class TrialSequence:
    """One participant's cells by column and trial, and which trials count."""

    def __init__(
        self, trials: Trials, resolutions: Mapping[str, float] | None = None, task: Task = None
    ) -> None:
        self.responses, self.length = trials.responses, len(trials.table)
        self.cells = {name: _cells(column.to_numpy()) for name, column in trials.table.items()}
        self.widths = {n: w for n, w in (resolutions or {}).items() if n in self.responses and w}
        # By trial, the responses that are not missing.
        self.given = [
            tuple(name for name in self.responses if not is_missing(self.cells[name][trial]))
            for trial in range(self.length)
        ]
        self.weighs_absence = trials.weighs_absence
        # Under `no_response: weigh`, giving no response is an answer too.
        self.answered = np.array([bool(names) for names in self.given], bool) | self.weighs_absence
        self.scored = np.asarray(trials.scored, bool) & self.answered
        self.limits: dict[str, np.ndarray] = {}  # by trial, the least and most that can match
        self.words = {name for name in self.responses if self._holds(name, str)}
        self.fractional = {name for name in self.responses if self._holds(name, float)}
        self.set_by_task = self._set_by(task) if callable(task) else {}
        # What a task shows before the last response is no outcome, though it differs by copy.
        listed = dict.fromkeys(trials.outcomes, "after") | self.set_by_task
        self.outcomes = tuple(name for name, step in listed.items() if step == "after")
        self.by_copy = {*self.responses, *listed}
        self.design = [n for n in self.cells if n not in self.responses + self.outcomes]

    def real(self, name: str) -> list[Any]:
        """Return a column's cells, without the empty ones."""
        return [cell for cell in self.cells[name] if not is_missing(cell)]

    def constant(self, name: str) -> Any:
        """Return the one value that a column has for this participant."""
        return self.real(name)[0]

    def real_or(self, name: str, trial: int, otherwise: np.ndarray) -> np.ndarray:
        """Return a real cell for each copy, or these values if the table has none."""
        cell = self.cells[name][trial] if name in self.cells else None
        return otherwise if is_missing(cell) else for_each_copy(cell, len(otherwise))

    def is_whole(self, name: str) -> bool:
        """Return whether the table has a column, with only whole numbers in it."""
        return name in self._whole

    @cached_property
    def may_be_empty(self) -> set[str]:
        """The columns that are empty on some trial with a whole response, so models expect it."""
        trials = [trial for trial, given in enumerate(self.given) if given == self.responses]
        return {n for n, cells in self.cells.items() if any(is_missing(cells[t]) for t in trials)}

    @cached_property
    def _whole(self) -> set[str]:
        return {n for n in self.cells if all(isinstance(cell, int) for cell in self.real(n))}

    def column(self, name: str, trial: int, size: int) -> Any:
        """Return a cell as a method gets it: for each copy, unless it is of the design."""
        cell = self.cells[name][trial]
        return for_each_copy(cell, size) if name in self.by_copy else cell

    def volume(self, trial: int) -> float:
        """Return the size of a trial's bin, which turns a share of matches into a density."""
        return float(np.prod([self.widths.get(name, 1.0) for name in self.given[trial]]))

    def binned(self, name: str, values: Any) -> Any:
        """Return the values' bins, centred on multiples of the resolution, if there is one."""
        return np.floor(values / self.widths[name] + _EDGE) if name in self.widths else values

    def bin_ends(self, name: str, trial: int) -> np.ndarray:
        """Return the lower and upper end of the bin that holds a real response."""
        middle = self.binned(name, self.cells[name][trial])
        return (middle + np.array([-_EDGE, 1 - _EDGE])) * self.widths[name]

    def matches(self, simulated: Mapping[str, np.ndarray], trial: int) -> np.ndarray:
        """Return whether each copy gave the real response, as far as that is known."""
        if not self.given[trial]:
            return self.are_silent(simulated)
        found = None
        for name in self.given[trial]:
            values, real = simulated[name], self.cells[name][trial]
            if values.dtype == bool and name not in self.widths and real in (0, 1):
                real = bool(real)  # or NumPy would first turn every value into an integer
            same = self.binned(name, values) == self.binned(name, real)
            if name in self.limits:
                low, high = self.limits[name][trial]
                same &= (low <= values) & (values <= high)
            found = same if found is None else found & same
        assert found is not None
        return found

    def are_silent(self, simulated: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return whether each copy gave no response at all."""
        return np.logical_and.reduce([are_missing(simulated[name]) for name in self.responses])

    def described(self, names: Iterable[str], trial: int) -> str:
        """Say what these columns hold at a trial."""
        return " and ".join(f"{name!r} is {shown(self.cells[name][trial])}" for name in names)

    def locate(self, error: Exception, call: str, names: Iterable[str], trial: int) -> None:
        """Note on an error in the user's code where it arose, and what the table holds there."""
        names = [name for name in names if name in self.cells]
        note = f"In {call}, at trial {trial + 1}"
        note += f", where {self.described(names, trial)}." if names else "."
        for name in (name for name in self.cells if name not in (*names, *self.responses)):
            if is_missing(self.cells[name][trial]):
                note += f" {name!r} is empty there."
        error.add_note(note)
        error.bayesweep_trial = trial  # type: ignore[attr-defined]

    def check_matchable(self, simulated: Mapping[str, np.ndarray]) -> None:
        """Raise ModelMistake at a continuous response that has no resolution."""
        for name in self.responses:
            if name not in self.widths and (
                name in self.fractional or not are_whole(simulated[name])
            ):
                where = "the table" if name in self.fractional else "`respond`"
                raise ModelMistake(
                    f"{where} gives {name!r} values that are not whole, and simulated ones would "
                    f"never equal real ones. Give it a `resolution` under `statistics`, in the "
                    "table's units, or give the model a `likelihood`"
                )

    def checked_responses(self, returned: Any, size: int) -> dict[str, np.ndarray]:
        """Return what `respond` gave in the table's types, or raise ModelMistake."""
        simulated = checked_columns("`respond`", returned, self.responses, size)
        for name, values in simulated.items():
            if values.dtype.kind == "U" and (gaps := values == "nan").any():
                # NumPy makes that word of a NaN among words.
                simulated[name] = values = np.where(gaps, np.nan, values.astype(object))
            if name in self.words and values.dtype.kind == "f" and np.isnan(values).all():
                simulated[name] = values = values.astype(object)
            if values.dtype == object and name not in self.words and self.real(name):
                try:
                    simulated[name] = values = np.array(
                        [np.nan if v is None else v + 0 for v in values]
                    )
                except TypeError:
                    values = values.astype(str)
            is_words = values.dtype.kind in "OUT"
            if is_words != (name in self.words) and (real := self.real(name)):
                raise ModelMistake(
                    f"`respond` gives {name!r} values such as {values[:1].tolist()[0]!r}, but the "
                    f"table has values such as {real[0]!r}. Code the response as the table does",
                    cells={name: real[0]},
                )
        return simulated

    def _holds(self, name: str, kind: type) -> bool:
        return any(isinstance(cell, kind) for cell in self.real(name))

    def _set_by(self, task: Callable[..., Any]) -> dict[str, str]:
        """Return the step at which a task sets each column.

        Every trial is tried, since a task may set other columns in a later phase.
        """
        running = RunningTask(task, self, np.random.default_rng(0), 2)
        return {name: step for _, step, made in running.replay(self.length) for name in made}


def _cells(column: np.ndarray) -> list[Any]:
    """Return a column's cells, with whole numbers as integers even beside a NaN."""
    cells = column.tolist()
    if (
        column.dtype.kind in "bf"
        and not (np.abs(column) > _EXACT_WHOLE).any()
        and are_whole(column)
    ):
        return [cell if is_missing(cell) else int(cell) for cell in cells]
    return [np.nan if is_missing(cell) else cell for cell in cells]
