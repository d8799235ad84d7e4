"""Random generators other than the `rng` that a simulator is given."""

import pickle
import random
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

CAUSE = "randomness that does not come from `rng`"
ADVICE = (
    "the same row gave different statistics twice, so some randomness does not come from `rng`, "
    "or the simulator keeps state between calls. Workers would then repeat each other's noise. "
    "Use rng.normal() for np.random.normal(), and pass random_state=rng to SciPy."
)
_GENERATORS = np.random.Generator | np.random.RandomState | random.Random


def generators_in(namespaces: Iterable[Mapping[str, Any]]) -> list[Any]:
    return [
        each for names in namespaces for each in names.values() if isinstance(each, _GENERATORS)
    ]


def state_of(generators: list[Any]) -> bytes:
    """With that of the global generators. It changes when any of them is drawn from."""
    return pickle.dumps([generators, np.random.get_state(), random.getstate()])  # noqa: NPY002
