"""The values that the simulators accept."""

from typing import Any

import numpy as np

import bayesweep

# Past this, a choice would turn on rounding errors in the values.
MAX_BETA = 1e9

_RATE = (0.0, 1.0)
_RANGES = {
    "alpha": _RATE,
    "beta": (0.0, MAX_BETA),
    "forget": _RATE,
    "alpha_ts": _RATE,
    "beta_ts": (0.0, MAX_BETA),
    "forget_ts": _RATE,
    "q_init": (-1e3, 1e3),
    "reward_noise": (0.0, 1e3),
}
_BAYESIAN_RANGES = _RANGES | {"q_init": (1e-6, 1.0)}  # there it is a probability
WORDS = {"hidden_start": ("initial", "remembered"), "test_rules": ("paper", "published")}


def checked(model: str, parameters: dict[str, Any], size: int | None) -> dict[str, np.ndarray]:
    """Check the parameters, and return each as an array with a value for each dataset."""
    ranges = _BAYESIAN_RANGES if model == "bayesian" else _RANGES
    arrays = {
        name: _words(name, value) if name in WORDS else _numbers(name, value, *ranges[name])
        for name, value in parameters.items()
    }
    if size is None:
        size = next((len(array) for array in arrays.values() if array.ndim), 1)
    for name, array in arrays.items():
        if array.shape not in ((), (size,)):
            raise bayesweep.InputError(
                f"{name} must be one value, or one for each of {size} datasets, "
                f"not an array of shape {array.shape}"
            )
    return {name: np.broadcast_to(array, size) for name, array in arrays.items()}


def _numbers(name: str, value: Any, low: float, high: float) -> np.ndarray:
    array = np.asarray(value)
    wrong = array[~((array >= low) & (array <= high))] if array.dtype.kind in "iuf" else array
    if wrong.size:
        raise bayesweep.InputError(
            f"{name} must be a number from {low:g} to {high:g}, not {wrong.ravel().tolist()[0]!r}"
        )
    return array.astype(np.float64)


def _words(name: str, value: Any) -> np.ndarray:
    array = np.asarray(value, dtype=object)
    for word in array.flat:
        if word not in WORDS[name]:
            raise bayesweep.InputError(f"{name} must be {' or '.join(WORDS[name])}, not '{word}'")
    return array
