"""What a command or R returned, in the form that is stored or that `summary` gets."""

from collections.abc import Collection
from typing import Any

import numpy as np

from bayesweep.data.labels import Labelled, Labels, is_word
from bayesweep.simulators.programs.output import ProgramTable


def as_statistics(returned: Any) -> Any:
    """Return a program's result as statistics by name.

    A table's single row holds numbers. Several rows make arrays, labelled by their names.
    """
    if not isinstance(returned, ProgramTable):
        return returned
    axes = [returned.row_names]
    return {
        name: column[0] if len(column) == 1 else Labelled(column, axes, are_row_names=True)
        for name, column in returned.items()
    }


def unboxed(returned: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    """Return R's JSON with each list of one value as that value, since R has no other scalars.

    One stays a list if the model's stored `names` have it so, or if the JSON has scalars too.
    """
    if isinstance(returned, ProgramTable) or any(map(np.isscalar, returned.values())):
        return returned
    is_boxed = {n: isinstance(v, np.ndarray) and v.shape == (1,) for n, v in returned.items()}
    return {n: v[0] if is_boxed[n] and f"{n}[0]" not in names else v for n, v in returned.items()}


def as_raw_data(returned: Any, by_trial: bool) -> Any:
    """Return a program's result as `summary` gets it.

    A table becomes a DataFrame, and an array named by words a dict, so that order is no matter.
    With `by_trial`, the values answer a design's trials in their order, and names are dropped.
    """
    if isinstance(returned, Labelled):
        is_named = not by_trial and all(map(_are_names, returned.labels))
        return _by_name(returned.values, *returned.labels) if is_named else returned.values
    if isinstance(returned, list):
        return [as_raw_data(each, by_trial) for each in returned]
    if not isinstance(returned, dict):
        return returned
    parts = {name: as_raw_data(each, by_trial) for name, each in returned.items()}
    if not isinstance(returned, ProgramTable):
        return parts
    import pandas as pd

    is_named = not by_trial and _are_names(returned.row_names)
    return pd.DataFrame(parts, pd.Index(returned.row_names) if is_named else None, copy=False)


def _are_names(labels: Labels) -> bool:
    if not labels or "" in labels or len(set(labels)) < len(labels):
        return False
    return any(map(is_word, labels))


def _by_name(values: np.ndarray, *axes: Labels) -> Any:
    if not axes:
        return values
    pairs = zip(axes[0] or (), values, strict=True)
    return {label: _by_name(part, *axes[1:]) for label, part in pairs}
