"""What every adaptive method provides."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from bayesweep.estimates.intervals import Estimate
from bayesweep.estimates.weighted_draws import WeightedDraws
from bayesweep.simulators.requests import FitRequest, Reply
from bayesweep.store.adaptive import AdaptiveModel
from bayesweep.store.adaptive_state import AdaptiveState, AdaptiveStatus
from bayesweep.study.reweighting import Reweighting

Model = TypeVar("Model", bound=AdaptiveModel, contravariant=True)


@dataclass(frozen=True)
class FitResult:
    """What one stored fit says."""

    key: str
    status: AdaptiveStatus
    evidence: Estimate
    posterior: WeightedDraws | None  # None where the fit cannot be trusted


class Rounds(Protocol[Model]):
    """What the driver needs to take fits through their rounds."""

    def is_due(self, model: Model, key: str) -> bool:
        """Return whether a stored fit has work left."""

    def next_tasks(self, model: Model, key: str, state: AdaptiveState) -> Sequence[FitRequest]:
        """Return a fit's next requests, once all earlier ones have returned. If none, it ends."""

    def accept(self, model: Model, state: AdaptiveState, request: Any, reply: Reply) -> None:
        """Put a worker's reply into the fit."""


class Method(Rounds[Model], Protocol[Model]):
    """A way to fit a model in rounds. It keeps nothing of a fit outside that fit's state."""

    @staticmethod
    def result(model: Model, key: str, reweighting: Reweighting | None) -> FitResult:
        """Return a stored fit's evidence and posterior, under the study's priors or others."""

    @staticmethod
    def replay(model: Model, key: str, state: AdaptiveState, row: int) -> tuple[FitRequest, int]:
        """Return the request that makes a row again, and the row's place among its rows."""
