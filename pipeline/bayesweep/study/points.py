"""A model's grid points: its table's rows crossed with its grid axes."""

import io
import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from bayesweep.study.limits import MAX_POINTS
from bayesweep.study.problems import Problem, is_number

TRIALS = "trials"  # the argument that takes a design, and the axis that lists the designs' keys


@dataclass(frozen=True)
class Axis:
    """One parameter's value at each grid point."""

    values: tuple[Any, ...]  # distinct
    codes: np.ndarray  # each point's place among them

    @classmethod
    def of(cls, column: Sequence[Any]) -> Self:
        """Return the axis that has these values, one for each point."""
        place = {value: code for code, value in enumerate(dict.fromkeys(column))}
        return cls(tuple(place), np.array([place[value] for value in column], np.int32))

    @property
    def worded(self) -> bool:
        """Whether any of its values is not a number, so that it is stored as codes."""
        return not all(map(is_number, self.values))

    def array(self) -> np.ndarray:
        """Return the distinct values, as a simulator receives them."""
        kinds = {float if is_number(value) else type(value) for value in self.values}
        return np.array(self.values, object if len(kinds) > 1 else None)


@dataclass(frozen=True)
class Points:
    """The points of a grid, as an axis for each parameter. With no axes there is one point."""

    axes: Mapping[str, Axis] = field(default_factory=dict)

    def __len__(self) -> int:
        return next((len(axis.codes) for axis in self.axes.values()), 1)

    @classmethod
    def crossing(
        cls, table: Mapping[str, Sequence[Any]], grids: Mapping[str, Sequence[Any]]
    ) -> Self:
        """Return every combination of a table's rows and the grids' values.

        Table rows vary slowest; then come the axes by name, the last one fastest.
        """
        columns = {name: Axis.of(column) for name, column in table.items()}
        groups = ([columns] if columns else []) + [{n: Axis.of(grids[n])} for n in sorted(grids)]
        sizes = [len(cls(group)) for group in groups]
        _check_count(math.prod(sizes))
        axes = {}
        for position, group in enumerate(groups):
            slower, faster = math.prod(sizes[:position]), math.prod(sizes[position + 1 :])
            for name, axis in group.items():
                axes[name] = Axis(axis.values, np.tile(np.repeat(axis.codes, faster), slower))
        return cls(dict(sorted(axes.items())))

    def times(self, name: str, values: Sequence[Any]) -> Self:
        """Return each point with each of these values, which vary fastest."""
        _check_count(len(self) * len(values))
        axes = {n: Axis(a.values, np.repeat(a.codes, len(values))) for n, a in self.axes.items()}
        axes[name] = Axis(tuple(values), np.tile(np.arange(len(values), dtype=np.int32), len(self)))
        return type(self)(dict(sorted(axes.items())))

    @property
    def has_designs(self) -> bool:
        """Whether an axis lists designs' keys. A user's own grid may be named `trials` too."""
        keys = self.axes[TRIALS].values if TRIALS in self.axes else [None]
        return all(isinstance(key, str) and re.fullmatch("[0-9a-f]{16}", key) for key in keys)

    def selected(self, keep: np.ndarray) -> Self:
        """Return the points that `keep` selects."""
        return type(self)({n: Axis(axis.values, axis.codes[keep]) for n, axis in self.axes.items()})

    def describe(self, point: int) -> str:
        """Return a point's values as text, such as alpha=0.1, n=20."""
        return ", ".join(f"{n}={axis.values[axis.codes[point]]}" for n, axis in self.axes.items())

    def extended_to(self, wanted: Self) -> tuple[Self, np.ndarray]:
        """Return these points followed by those that `wanted` adds; and those that it lacks."""
        if not self.axes:
            return self, np.empty(0, int)
        both = {}
        for name, axis in self.axes.items():
            other = wanted.axes[name]
            values = tuple(dict.fromkeys(axis.values + other.values))
            place = {value: code for code, value in enumerate(values)}
            recode = np.array([place[value] for value in other.values], np.int32)
            both[name] = Axis(values, np.concatenate([axis.codes, recode[other.codes]]))
        union, count = type(self)(both), len(self)
        setting = np.zeros(len(union), np.int64)
        for axis in both.values():
            setting = np.unique(setting * len(axis.values) + axis.codes, return_inverse=True)[1]
        # A table may repeat a row, so the nth repeat is a point of its own.
        old, new = _numbered_repeats(setting[:count]), _numbered_repeats(setting[count:])
        keep = np.concatenate([np.ones(count, bool), ~np.isin(new, old)])
        return union.selected(keep), np.flatnonzero(~np.isin(old, new))

    def to_bytes(self) -> bytes:
        """Return the points as the content of an npz file."""
        values = json.dumps({name: axis.values for name, axis in self.axes.items()})
        codes = np.array([axis.codes for axis in self.axes.values()], "<i4")
        content = io.BytesIO()
        np.savez_compressed(content, values=np.frombuffer(values.encode(), np.uint8), codes=codes)
        return content.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Return the points that `to_bytes` gave."""
        with np.load(io.BytesIO(content)) as arrays:
            columns = zip(json.loads(bytes(arrays["values"])).items(), arrays["codes"], strict=True)
            return cls({name: Axis(tuple(values), codes) for (name, values), codes in columns})


def _check_count(points: int) -> None:
    if points > MAX_POINTS:
        raise Problem(
            f"the grid has {points:,} points, past the limit of {MAX_POINTS:,}. "
            "Use priors, with `sampling: sobol`, to cover a large space"
        )


def _numbered_repeats(setting: np.ndarray) -> np.ndarray:
    order = np.argsort(setting, kind="stable")
    repeat = np.empty_like(setting)
    repeat[order] = np.arange(len(setting)) - np.searchsorted(setting[order], setting[order])
    return setting * MAX_POINTS + repeat
