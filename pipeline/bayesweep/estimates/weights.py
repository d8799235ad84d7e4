"""The weights of a sample: what they are worth, and how to resample and temper them.

Stored adaptive rows depend on every bit of this arithmetic.
"""

import math
from dataclasses import dataclass

import numpy as np


def effective_size(total: float, squares: float) -> float:
    """Return Kish's (1965) effective sample size, from the sums of weights and of their squares."""
    return float(total**2 / squares) if total else 0.0


@dataclass(frozen=True)
class Weights:
    """A weight for each row of a sample, in any unit."""

    values: np.ndarray

    @classmethod
    def from_logs(cls, logs: np.ndarray) -> "Weights":
        """Return the weights that have these logs, in units of the largest."""
        if not np.isfinite(logs).any():
            raise ValueError("No row has any weight, so there is no posterior to draw from.")
        return cls(np.exp(logs - logs.max()))

    @property
    def effective(self) -> float:
        """The number of equally weighted rows that these are worth."""
        return effective_size(self.values.sum(), np.square(self.values).sum())

    @property
    def efficiency(self) -> float:
        """The share of the rows that `effective` is."""
        return effective_size(self.values.mean(), np.square(self.values).mean())

    def systematic(self, draws: int, offset: float) -> np.ndarray:
        """Return the rows at even steps through the summed weights, with `offset` in [0, 1)."""
        summed = np.cumsum(self.values)
        return np.searchsorted(summed, (np.arange(draws) + 1 - offset) / draws * summed[-1])

    def resample(self, draws: int, rng: np.random.Generator) -> np.ndarray:
        """Return the rows of equally weighted draws, in random order."""
        return rng.permutation(self.systematic(draws, rng.random()))


def temper(logs: np.ndarray, wanted: float) -> tuple[float, np.ndarray]:
    """Return the highest power, up to 1, that leaves weights worth `wanted` rows, and those.

    They describe a step from the proposal towards the posterior (Korba and Portier 2022).
    """
    logs = logs - logs.max()
    wanted = min(wanted, np.isfinite(logs).sum() / 2)
    low, high = -30.0, 0.0  # logs of the power
    if Weights(np.exp(logs)).effective >= wanted:
        low = high
    while high - low > 0.02:
        middle = (low + high) / 2
        if Weights(np.exp(math.exp(middle) * logs)).effective >= wanted:
            low = middle
        else:
            high = middle
    return math.exp(low), np.exp(math.exp(low) * logs)
