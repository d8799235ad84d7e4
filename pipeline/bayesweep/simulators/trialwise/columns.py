"""Cells and columns, as they pass between a table and a user's code."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesweep.simulators.trialwise.interface import ModelMistake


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
