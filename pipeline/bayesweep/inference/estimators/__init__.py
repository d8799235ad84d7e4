"""Routes from stored rows to evidence. A new one is a module here, and a line in ESTIMATORS."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from bayesweep.inference.comparison import Comparison, Weighs
from bayesweep.inference.context import AnalysisContext
from bayesweep.inference.estimators import density, full, joint_rounds, tail


class Estimator(Protocol):
    TITLE: str  # its name in a figure
    WEIGHS: Weighs

    def method(self, comparisons: Sequence[Comparison]) -> str:
        """How it came by these, for the report's methods."""

    def estimate(self, context: AnalysisContext) -> Iterable[Comparison]:
        """Each model's evidence, for the observed datasets that this estimator applies to."""


ESTIMATORS: dict[str, Estimator] = {
    "density": density,
    "tail": tail,
    "joint": joint_rounds,
    "full": full,
}
