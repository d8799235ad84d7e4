"""From what a simulator returns to named columns of numbers."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from bayesweep.data.elements import Axis, element_names
from bayesweep.data.labels import DROP_LABELS, BadLabels, labelled, sorted_labels
from bayesweep.study.limits import MAX_STATISTICS

CHANGED_STATISTICS = "the statistics changed name or shape"


class BadStatistics(Exception):
    """The simulator returned, but not statistics that can be stored."""

    def __init__(self, message: str, cause: str = "the statistics are not numbers by name") -> None:
        super().__init__(message)
        self.cause = cause


def flatten(result: Any, block: int | None = None) -> tuple[tuple[str, ...], np.ndarray]:
    """Return the statistics' names and values: shaped (names,), or (names, block) for a block."""
    if not hasattr(result, "keys") or not len(result):
        hint = "A simulator that returns raw data needs a `summary`."
        raise BadStatistics(
            f"expected a dict of statistics, like {{'total': 10}}, but got {result!r:.60}. "
            + ("Is its `return` missing?" if result is None else hint)
        )
    datasets = () if block is None else (block,)
    shapes, columns = [], []
    for name in result.keys():  # noqa: SIM118
        array, axes = _arranged(name, result[name], block)
        shapes.append((name, axes))
        columns.append(array.reshape(*datasets, -1).T)
    return _names(tuple(shapes)), np.concatenate(columns, dtype=float)


def in_order(expected: Sequence[str], names: Sequence[str], values: np.ndarray) -> np.ndarray:
    """Return the values in the `expected` order. Raise BadStatistics if the names differ."""
    if names == expected:
        return values
    if set(names) != set(expected):
        raise BadStatistics(describe_change(expected, names), CHANGED_STATISTICS)
    place = {name: position for position, name in enumerate(names)}
    return values[[place[name] for name in expected]]


def describe_change(expected: Sequence[str], found: Sequence[str]) -> str:
    """Say which statistics a dataset lacks or adds, and what to do about it."""
    gone, new = sorted({*expected} - {*found}), sorted({*found} - {*expected})
    parts = [
        f"{verb} {', '.join(names[:5])}{', ...' if len(names) > 5 else ''}"
        for verb, names in (("lacks", gone), ("adds", new))
        if names
    ]
    advice = (
        "Give the same statistics and lengths every time, with NaN for a value that is undefined."
    )
    if any(name.endswith("]") and not re.search(r"\[\d+\]$", name) for name in gone + new):
        advice = (
            "An array's labels name its elements, so give the same labels every time. To store it "
            f"by position, as the rows of earlier releases were, drop them with {DROP_LABELS}."
        )
    return f"compared with the model's first dataset, this one {' and '.join(parts)}. {advice}"


def datasets_of(raw: Any, block: int) -> list[Any]:
    """Split a vectorised simulator's raw data, whose first axis is the dataset."""
    parts = raw.values() if isinstance(raw, Mapping) else [raw]
    if any(not hasattr(part, "__len__") or len(part) != block for part in parts):
        raise BadStatistics(
            f"raw data must have one entry for each of the block's {block} datasets"
        )
    if isinstance(raw, Mapping):
        return [dict(zip(raw, each, strict=True)) for each in zip(*parts, strict=True)]
    return list(raw)


def _arranged(name: Any, value: Any, block: int | None) -> tuple[np.ndarray, tuple[Axis, ...]]:
    """Return a statistic's numbers, sorted along each labelled axis, and one dataset's axes."""
    first = int(block is not None)
    try:
        value, labels = labelled(value, first)
        array = _numbers(name, value, block)
        axes: list[Axis] = list(array.shape[first:])
        for axis, own in enumerate(labels):
            if own and (found := sorted_labels(own)):
                order, axes[axis] = found
                array = array.take(order, first + axis)
    except BadLabels as error:
        raise BadStatistics(f"{name!r} {error}", "a statistic's labels are ambiguous") from None
    return array, tuple(axes)


def _numbers(name: Any, value: Any, block: int | None) -> np.ndarray:
    if not isinstance(name, str) or not name:
        raise BadStatistics(f"a statistic's name must be text, not {name!r}")
    try:
        array = np.asanyarray(value)
    except ValueError:
        array = np.array(None)
    if array.dtype.kind not in "biuf":
        raise BadStatistics(
            f"{name!r} must be a number or an array of them (NaN if undefined), not {value!r:.60}"
        )
    if isinstance(array, np.ma.MaskedArray):
        array = np.ma.filled(array.astype(float), np.nan)
    if block is not None and array.shape[:1] != (block,):
        raise BadStatistics(
            f"{name!r} has shape {array.shape}, but needs one value for each dataset of the "
            f"block: shape ({block},), or ({block}, ...) for an array",
            "a statistic does not have one value per dataset",
        )
    if not array.size:
        raise BadStatistics(f"{name!r} is an empty array")
    return np.asarray(array)  # an np.matrix would keep two axes whatever is done to it


@lru_cache(maxsize=64)
def _names(shapes: tuple[tuple[str, tuple[Axis, ...]], ...]) -> tuple[str, ...]:
    lengths = ([a if isinstance(a, int) else len(a) for a in axes] for _, axes in shapes)
    if sum(map(math.prod, lengths)) > MAX_STATISTICS:
        raise BadStatistics(
            f"there are more statistics than the limit of {MAX_STATISTICS:,}, "
            "counting each element of an array"
        )
    names = [element for name, shape in shapes for element in element_names(name, shape)]
    if len(set(names)) < len(names):
        raise BadStatistics("a statistic has the same name as an element of an array")
    return tuple(names)
