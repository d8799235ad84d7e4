"""What a report is about, and the pieces that its sections are made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from matplotlib.figure import Figure

from bayesweep.data.observed import Observed
from bayesweep.inference.findings import Findings
from bayesweep.inference.sweeps.influence import SweptModel
from bayesweep.report.drawing import svg_address
from bayesweep.store.adaptive import AdaptiveModel, read_adaptive
from bayesweep.store.folder import RunFolder
from bayesweep.store.simulations import Simulations
from bayesweep.study.schema import StudySpec

Context = dict[str, Any]  # what a section's template is given


@dataclass(frozen=True)
class Picture:
    """A figure, ready to be embedded in the page."""

    address: str
    description: str  # for readers who cannot see it, and the name that it is saved under
    width: int  # pixels
    height: int

    @classmethod
    def of(cls, figure: Figure, description: str) -> "Picture":
        """Render a figure as SVG."""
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
    """The run that a report is about, with its findings."""

    folder: RunFolder
    spec: StudySpec
    store: Simulations
    status: dict[str, Any]
    findings: Findings
    panels: Sequence[Panel] = ()
    sweeps: Sequence[SweptModel] = ()

    @property
    def name(self) -> str:
        """The name of the run's folder."""
        return self.folder.path.resolve().name

    @property
    def observed(self) -> Sequence[Observed]:
        """The observed datasets."""
        return self.findings.request.observed

    @cached_property
    def adaptive(self) -> dict[str, AdaptiveModel]:
        """The models that were fitted in rounds, by name."""
        return read_adaptive(self.folder)

    def label(self, statistic: str) -> str:
        """Return the name that readers see for a statistic."""
        return self.findings.label(statistic)
