"""Adaptive rounds, and from a row's number in one to its parameters.

A track is the rounds of one model for one observed dataset.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayesweep.study.points import Points
from bayesweep.study.priors import Prior
from bayesweep.study.proposal import Proposal

# Rows that are simulated together. Changing these changes every adaptive row: see STREAM_VERSION.
BLOCK_COPIES = 2**16  # about half a second of a simple model, which hides the cost of a task
MOST_BLOCK_ROWS = 1000  # a failure takes its whole block with it


@dataclass(frozen=True)
class Round:
    rows: int
    proposal: Proposal
    copies: int
    is_pilot: bool

    @property
    def block(self) -> int:
        return min(max(BLOCK_COPIES // self.copies, 1), MOST_BLOCK_ROWS)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"proposal": self.proposal.to_json()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        proposal = Proposal.from_json(stored["proposal"])
        return cls(stored["rows"], proposal, stored["copies"], stored["is_pilot"])


@dataclass(frozen=True)
class Rows:
    """The finished rows of one track, in order."""

    scores: np.ndarray
    point: np.ndarray
    log_ratio: np.ndarray
    log_likelihood: np.ndarray  # -inf for zero, NaN where the row failed
    noise: np.ndarray  # copies × the variance of the log likelihood

    @classmethod
    def empty(cls, dimensions: int) -> Self:
        return cls(np.empty((0, dimensions)), np.empty(0, np.int64), *np.empty((3, 0)))

    def __len__(self) -> int:
        return len(self.point)

    def __getitem__(self, which: slice) -> "Rows":
        return Rows(**{name: values[which] for name, values in vars(self).items()})


def values_at(
    priors: Mapping[str, Prior], points: Points, scores: np.ndarray, point: np.ndarray
) -> dict[str, np.ndarray]:
    """The parameters that vary. Scores have a column for each prior, ordered by name."""
    from scipy.special import ndtr

    values = {name: axis.array()[axis.codes[point]] for name, axis in points.axes.items()}
    for (name, prior), column in zip(sorted(priors.items()), scores.T, strict=True):
        values[name] = prior.quantile(ndtr(np.ascontiguousarray(column)))
    return values
