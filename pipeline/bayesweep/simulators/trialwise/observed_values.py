"""Which responses a trial could have had, for all that the table shows."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from bayesweep.data.options import LEAST_OFFERED, MOST_CODES, columns_of
from bayesweep.data.trials import Trials
from bayesweep.simulators.trialwise.columns import are_missing, are_whole, is_missing
from bayesweep.simulators.trialwise.particles import ParticipantModel

Columns = Mapping[str, np.ndarray]
# One way to respond: the values of the coded responses, and the values seen of each other one.
Option = tuple[dict[str, Any], dict[str, np.ndarray]]

_FEW_CODES = 4


class ObservedValues:
    """A participant's trials, followed by a sample of everyone's."""

    def __init__(
        self,
        model: ParticipantModel,
        trials: Trials,
        others: Columns | None = None,
        limiting: Columns | None = None,
    ) -> None:
        """Join the trials to the `others`. `limiting` has their `limiting_columns`."""
        sequence, own = model.sequence, columns_of(trials) | {**(limiting or {})}
        self.responses, self._weighs_absence = sequence.responses, sequence.weighs_absence
        self.columns = {
            name: np.concatenate([each, others[name]]) if others else each
            for name, each in own.items()
        }
        self.gaps = {name: are_missing(self.columns[name]) for name in self.responses}
        self._distinct: dict[str, list[Any]] = {}
        self._limiting = [*(limiting or ())]
        remembered = [n for n in self.responses if model.has_memory and not self.are_codes(n)]
        self._design = [name for name in sequence.design if name in model.named] + self._limiting
        self._design += [f"{name} before" for name in remembered]
        self._is_ordered = {name: self._orders(name) for name in self._design}
        if all(len(self.distinct(name)) <= _FEW_CODES for name in self.responses):
            # So few responses serve every item of a long list, such as the words to be judged.
            items = [n for n in self._design if len(self.distinct(n)) > MOST_CODES]
            self._design = [
                name
                for name in self._design
                if name not in items or self._is_ordered[name] or name in self._limiting
            ]

    def seen(self, name: str) -> np.ndarray:
        """Return a column's values, without its gaps."""
        values = self.columns[name]
        return values[~are_missing(values)]

    def distinct(self, name: str) -> list[Any]:
        """Return a column's values in order, each once, and whole numbers as integers."""
        if name not in self._distinct:
            values = self.seen(name)
            if values.dtype == object:
                self._distinct[name] = sorted({*map(as_code, values.tolist())}, key=_in_order)
            else:
                distinct = np.unique(values).astype(float)
                self._distinct[name] = distinct.astype(
                    int if are_whole(distinct) else float
                ).tolist()
        return self._distinct[name]

    def are_codes(self, name: str) -> bool:
        """Return whether a response is words, a few values or an offer's name, and no amount."""
        values = self.distinct(name)
        if len(values) <= MOST_CODES or isinstance(values[-1], str):
            return True
        own = self.columns[name]
        return any(np.mean(self.columns[each] == own) > LEAST_OFFERED for each in self._limiting)

    def condition(self, trial: int) -> dict[str, Any]:
        """Return the labels in a trial's design."""
        labels = (name for name in self._design if not self._is_ordered[name])
        return {name: self.columns[name][trial] for name in labels if not name.endswith(" before")}

    def options(
        self, trial: int, coded: Collection[str], without: tuple[str, Any] | None = None
    ) -> list[Option]:
        """Return the responses that were given on trials like this one, but for those `without`.

        A model need not know what cannot be done on a trial, such as choosing an option that was
        not offered. So other trials count only if their design is the same. Where a column has
        too many values for that, a response must have been seen both below and above this one's.
        """
        like = np.ones(len(self.gaps[self.responses[0]]), bool)
        if without:
            name, value = without
            like &= ~self.gaps[name] if is_missing(value) else self.columns[name] != value
        sides = []
        for name in self._design:
            values = self.columns[name]
            if is_missing(own := values[trial]):
                like &= are_missing(values)
            elif self._is_ordered[name]:
                sides += [values <= own, values >= own]
            else:
                like &= values == own
        found = []
        for codes, amounts, rows in self._patterns(np.flatnonzero(like), coded):
            parts = [rows[side[rows]] for side in sides] or [rows]
            if all(len(part) for part in parts):
                seen = {name: self._within(name, rows, parts) for name in amounts}
                if all(len(each) for each in seen.values()):
                    found.append((codes, seen))
        return found

    def _patterns(
        self, rows: np.ndarray, coded: Collection[str]
    ) -> list[tuple[dict[str, Any], list[str], np.ndarray]]:
        """Group rows by their coded responses and gaps. No group is a part of another."""
        keys = zip(*(self._keys(name, rows, name in coded) for name in self.responses), strict=True)
        groups: dict[tuple[Any, ...], list[int]] = {}
        for row, key in zip(rows.tolist(), keys, strict=True):
            groups.setdefault(key, []).append(row)

        def is_part(key: tuple[Any, ...]) -> bool:
            if all(each is None for each in key):
                return not self._weighs_absence
            others = (other for other in groups if other != key and None in key)
            return any(all(a in (None, b) for a, b in zip(key, o, strict=True)) for o in others)

        found = []
        for key in (key for key in groups if not is_part(key)):
            named = dict(zip(self.responses, key, strict=True))
            codes = {n: np.nan if v is None else v for n, v in named.items() if v is not ...}
            found.append((codes, [n for n in named if n not in codes], np.array(groups[key])))
        return found

    def _keys(self, name: str, rows: np.ndarray, is_coded: bool) -> list[Any]:
        """Return None for a gap, and otherwise the code, or an ellipsis for any amount."""
        cells = zip(self.columns[name][rows].tolist(), self.gaps[name][rows].tolist(), strict=True)
        return [None if is_gap else as_code(cell) if is_coded else ... for cell, is_gap in cells]

    def _within(self, name: str, rows: np.ndarray, parts: Sequence[np.ndarray]) -> np.ndarray:
        values = self.columns[name]
        low, high = max(values[p].min() for p in parts), min(values[p].max() for p in parts)
        return np.sort(values[rows][(low <= values[rows]) & (values[rows] <= high)].astype(float))

    def _orders(self, name: str) -> bool:
        """Return whether a design column is an amount, rather than a label."""
        is_number = self.columns[name].dtype.kind in "if" and name not in self._limiting
        return is_number and len(self.distinct(name)) > MOST_CODES


def _in_order(code: Any) -> tuple[bool, Any]:
    return isinstance(code, str), code


def as_code(cell: Any) -> Any:
    """Return a whole number as an integer, which is how a model gets it from the table."""
    return int(cell) if isinstance(cell, bool | float) and float(cell).is_integer() else cell
