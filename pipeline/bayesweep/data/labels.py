"""The labels along an array's axes: R's names, a pandas index, or a printed table's row names.

A labelled element is stored under its label, since its position may differ from one dataset, model
or locale to the next.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

Labels = tuple[str, ...] | None  # of one axis; None where only the positions count
DROP_LABELS = "`unname()` in R, or `.to_numpy()` in pandas"
_COUNTS = ("count", "proportion")  # what `value_counts` calls its result
_SEPARATORS = str.maketrans("[],", "();")  # of the parts of a name, and of names


class BadLabels(Exception):
    """An array's labels cannot tell its elements apart."""


@dataclass(frozen=True)
class Labelled:
    """An array from outside Python, with the labels of each axis."""

    values: np.ndarray
    labels: Sequence[Labels]
    are_row_names: bool = False  # a table has those even if nobody gave any


def labelled(value: Any, first_axis: int) -> tuple[Any, Sequence[Labels]]:
    """Split a value into its numbers and its labels. A block's datasets lie before `first_axis`."""
    if isinstance(value, Labelled):
        if value.are_row_names and value.labels[0]:
            return value.values, [_of_row_names(value.labels[0])]
        return value.values, value.labels
    if hasattr(value, "axes"):  # pandas
        are_values = value.ndim == 1 and value.name in _COUNTS
        return value, [_of_index(index, are_values) for index in value.axes[first_axis:]]
    if hasattr(value, "indexes"):  # xarray
        indexes = map(value.indexes.get, value.dims[first_axis:])
        return value, [None if index is None else _of_index(index, True) for index in indexes]
    return value, ()


def _of_index(index: Any, are_values: bool) -> Labels:
    if index.dtype.kind in "iu" and index.name is None and not are_values:
        return None if index.is_monotonic_increasing else _of_row_names(index.tolist())
    return tuple(" ".join(map(str, each)) if type(each) is tuple else str(each) for each in index)


def _of_row_names(names: Sequence[Any]) -> Labels:
    """Return row names as labels, or None for whole numbers that only number the rows."""
    if not all(str(each).removeprefix("-").isdecimal() for each in names):
        return tuple(names)
    numbers = list(map(int, names))
    if numbers != sorted(numbers) and len(set(numbers)) == len(numbers):
        raise BadLabels(
            "has whole numbers out of order as its labels, which may or may not say what each "
            f"value is. If they do, sort by them. If not, drop them with {DROP_LABELS}"
        )
    return None


@lru_cache(maxsize=64)
def sorted_labels(labels: tuple[str, ...]) -> tuple[tuple[int, ...], tuple[str, ...]] | None:
    """Return the order that sorts an axis in any locale, and its labels as they stand in names.

    Numbers are quoted, so that the label 1 is never taken for the position 1. One label that is
    merely repeated gives None.
    """
    if len(labels) > 1 and len(set(labels)) == 1:
        return None
    keys = list(map(_key, labels))
    if "" in labels or len(set(keys)) < len(keys):
        raise BadLabels(
            f"has labels that are missing or repeated: {list(labels)!r:.80}. Give each value its "
            f"own, or drop them with {DROP_LABELS}"
        )
    order = sorted(range(len(keys)), key=keys.__getitem__)
    return tuple(order), tuple(keys[k][1] for k in order)


def is_word(label: str) -> bool:
    """Return whether a label is anything but a finite number."""
    return _key(label)[0] == np.inf


def _key(label: str) -> tuple[float, str]:
    try:
        number = float(label)
    except ValueError:
        number = np.nan
    return (
        (number, f"'{number:.15g}'")
        if np.isfinite(number)
        else (np.inf, label.translate(_SEPARATORS))
    )
