"""Python's ways of saying what a study file says."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np

from bayesweep.study.priors import document_of_frozen
from bayesweep.study.problems import Key, Problem, under


def plain(value: Any, key: Key = ()) -> Any:
    """A copy made of what YAML can hold, and functions."""
    is_parameter = len(key) == 4 and key[2] == "parameters"
    if hasattr(value, "dist") and hasattr(value, "kwds"):
        with under(*key):
            return plain(document_of_frozen(value), key)
    if isinstance(value, PathLike):
        return {"file": str(value)} if is_parameter else str(value)
    if isinstance(value, Mapping):
        return {plain(name): plain(each, (*key, name)) for name, each in value.items()}
    if isinstance(value, np.ndarray) and is_parameter:
        raise Problem("give {'grid': values} to sweep these, or a list to pass them whole", *key)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [plain(each, (*key, position)) for position, each in enumerate(value)]
    return value
