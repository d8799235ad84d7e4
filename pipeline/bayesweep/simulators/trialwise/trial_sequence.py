"""A participant's trials as a model receives them, and what counts as the same response."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from bayesweep.data.trials import Trials
from bayesweep.simulators.trialwise.interface import ModelMistake, Task, named_by_task

# In bins. It keeps a rounded value that lies on an edge from falling to either side by chance.
_EDGE = 0.5 + 1e-9
_EXACT_WHOLE = 2**53  # beyond this a float is whole only by rounding


def is_missing(cell: Any) -> bool:
    """Return whether a cell is NaN or None."""
    return cell is None or cell != cell


def are_missing(values: np.ndarray) -> np.ndarray:
    """Return whether each value is NaN or None."""
    if values.dtype == object:
        return np.array([is_missing(each) for each in values.tolist()], bool)
    return values != values


def shown(cell: Any) -> str:
    """Spell a cell or a parameter for a message."""
    cell = cell.tolist() if isinstance(cell, np.generic | np.ndarray) else cell
    if is_missing(cell):
        return "empty"
    return f"{cell + 0:.6g}" if isinstance(cell, int | float) else f"{cell!r:.60}"


def are_whole(values: np.ndarray) -> bool:
    """Return whether all the values that are not missing are whole numbers."""
    return values.dtype.kind != "f" or not (np.abs(values - np.rint(values)) > 0).any()


def for_each_copy(cell: Any, size: int) -> np.ndarray:
    """Return a new array filled with a cell, which a model may keep and change."""
    return np.full(size, cell)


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
        self.set_by_task = self._set_by(task) if callable(task) else ()
        self.outcomes = tuple(dict.fromkeys([*trials.outcomes, *self.set_by_task]))
        self.by_copy = {*self.responses, *self.outcomes}
        self.design = [name for name in self.cells if name not in self.by_copy]

    def real(self, name: str) -> list[Any]:
        """Return a column's cells, without the empty ones."""
        return [cell for cell in self.cells[name] if not is_missing(cell)]

    def is_whole(self, name: str) -> bool:
        """Return whether the table has a column, with only whole numbers in it."""
        return name in self.cells and all(isinstance(cell, int) for cell in self.real(name))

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

    def consequences(
        self,
        task: Callable[..., Any],
        rng: np.random.Generator,
        trial: int,
        responses: Mapping[str, np.ndarray],
    ) -> dict[str, np.ndarray]:
        """Return the columns that the task sets after these responses."""
        named = {
            name: responses[name].copy() if name in responses else self.cells[name][trial]
            for name in named_by_task(task)
            if name in self.cells
        }
        size = len(responses[self.responses[0]])
        try:
            returned = task(rng, **named)
        except Exception as error:
            self.locate(error, "the task", [n for n in named if n not in responses], trial)
            raise
        if isinstance(returned, Mapping):
            returned = {
                name: for_each_copy(each, size) if np.ndim(each) == 0 else each
                for name, each in returned.items()
            }
        found = checked_columns("the task", returned, None, size)
        if both := [name for name in found if name in self.responses]:
            raise ModelMistake(f"the task sets {both[0]!r}, which is a response. Leave it out")
        return found

    def _holds(self, name: str, kind: type) -> bool:
        return any(isinstance(cell, kind) for cell in self.real(name))

    def _set_by(self, task: Callable[..., Any]) -> tuple[str, ...]:
        """Return the names of the columns that a task sets.

        Every trial is tried, since a task may set other columns in a later phase.
        """
        rng, names = np.random.default_rng(0), {}
        for trial, given in enumerate(self.given):
            if given == self.responses:
                real = {name: for_each_copy(self.cells[name][trial], 2) for name in given}
                try:
                    names.update(self.consequences(task, rng, trial, real))
                except Exception as error:
                    error.add_note(f"The task was given that {self.described(given, trial)}.")
                    raise
        return tuple(names)


def checked_columns(
    source: str, returned: Any, names: tuple[str, ...] | None, size: int
) -> dict[str, np.ndarray]:
    """Return an array for each of `names`, or else for every name that was returned."""
    if not isinstance(returned, Mapping):
        example = names[0] if names else "reward"
        raise ModelMistake(
            f"{source} must return a dict, such as {{{example!r}: ...}}, "
            f"not {type(returned).__name__}"
        )
    found = {}
    for name in names or returned:
        if name not in returned:
            raise ModelMistake(
                f"{source} returns {', '.join(map(repr, returned)) or 'nothing'}, but not the "
                f"response {name!r}. Name it as the table does"
            )
        found[name] = values = np.asarray(returned[name])
        if values.shape != (size,):
            raise ModelMistake(
                f"{source} must give {name!r} a value for each copy, in the shape ({size},), "
                f"not {values.shape}"
            )
    return found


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
