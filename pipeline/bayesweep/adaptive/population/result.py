"""What a population's fit found."""

import math
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Self

import numpy as np

# The multiples of `effect_sd` at which each effect's factor is also given.
EFFECT_SCALES = (0.25, 0.5, 0.7, 1.0, 1.4, 2.0)


class Refusal(StrEnum):
    """Why a population has no evidence. The values are stored."""

    ALONE = "alone"  # someone's one-by-one fit has a fault that the population would share
    FAILED = "failed"
    UNDERFLOW = "underflow"
    BIASED = "biased"
    CLIPPED = "clipped"
    MODES = "modes"
    HEAVY_TAIL = "heavy tail"
    NOT_SMOOTH = "not smooth"


def _nothing() -> np.ndarray:
    return np.empty(0)


@dataclass(frozen=True)
class PopulationResult:
    """A population's evidence and posterior, or why it has none. Its fields are stored."""

    log_evidence: float = math.nan
    error: float = math.inf  # half the width of its 95% interval
    refusal: str = ""
    person: str = ""  # who is the cause of the refusal, if anyone
    scores: np.ndarray = field(default_factory=_nothing)  # of the hyperparameters, by draw
    weights: np.ndarray = field(default_factory=_nothing)
    # By effect: its log factor at each of `EFFECT_SCALES`, NaN where unknown, and its `error`.
    log_factors: np.ndarray = field(default_factory=_nothing)
    factor_errors: np.ndarray = field(default_factory=_nothing)
    people: np.ndarray = field(default_factory=_nothing)  # scores by person, draw and parameter
    effective: np.ndarray = field(default_factory=_nothing)  # what each person's draws are worth

    @classmethod
    def among(cls, stored: dict[str, Any]) -> Self | None:
        """Return the result that is stored, or None while the fit goes on."""
        return cls(**stored) if "log_evidence" in stored else None
