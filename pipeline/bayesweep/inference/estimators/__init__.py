"""Routes from stored rows to evidence. A new one is a module here, and a line in ESTIMATORS."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from bayesweep.inference.comparison import Comparison, Weighs
from bayesweep.inference.context import AnalysisContext
from bayesweep.inference.estimators import density, full, joint_rounds, tail


class Estimator(Protocol):
    """A way to find each model's evidence. A module serves as one."""

    TITLE: str  # its name in a figure
    WEIGHS: Weighs

    def method(self, comparisons: Sequence[Comparison]) -> str:
        """Return how these comparisons were made, for the report's methods."""

    def estimate(self, context: AnalysisContext) -> Iterable[Comparison]:
        """Return each model's evidence, for the observed datasets that this applies to."""


ESTIMATORS: dict[str, Estimator] = {
    "density": density,
    "tail": tail,
    "joint": joint_rounds,
    "full": full,
}
