"""What a report is about, and the pieces that its sections are made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from matplotlib.figure import Figure

from bayesweep.data.observed import Observed
from bayesweep.inference.findings import Findings
from bayesweep.report.drawing import svg_address
from bayesweep.report.text import label_of
from bayesweep.store.folder import RunFolder
from bayesweep.store.simulations import Simulations
from bayesweep.study.schema import StudySpec

Context = dict[str, Any]  # what a section's template is given


@dataclass(frozen=True)
class Picture:
    address: str
    description: str  # for readers who cannot see it, and the name that it is saved under
    width: int  # pixels
    height: int

    @classmethod
    def of(cls, figure: Figure, description: str) -> "Picture":
        width, height = (round(100 * side) for side in figure.get_size_inches())
        return cls(svg_address(figure), description, width, height)


@dataclass(frozen=True)
class Panel:
    """What one of the study's own functions gave: a picture, a table or a problem."""

    title: str
    caption: str = ""
    picture: Picture | None = None
    table: Any = None
    problem: str = ""


@dataclass(frozen=True)
class Subject:
    folder: RunFolder
    spec: StudySpec
    store: Simulations
    status: dict[str, Any]
    observed: Sequence[Observed]
    findings: Findings
    panels: Sequence[Panel] = ()

    @property
    def name(self) -> str:
        return self.folder.path.resolve().name

    @cached_property
    def observed_values(self) -> dict[str, list[float]]:
        return values_by_statistic(self.observed)

    def label(self, statistic: str) -> str:
        return label_of(statistic, self.spec.statistics)


def values_by_statistic(observed: Sequence[Observed]) -> dict[str, list[float]]:
    values: dict[str, list[float]] = {}
    for dataset in observed:
        for name, value in dataset.values.items():
            values.setdefault(name, []).append(value)
    return values
