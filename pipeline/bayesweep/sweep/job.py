"""All that a worker needs to simulate a model's rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from bayesweep.study.code import Code
from bayesweep.study.design import Design, segment_at


@dataclass(frozen=True)
class ModelJob:
    design: Design
    seed: int  # of the simulator's own streams
    code: Code  # the simulator, and then the summary if there is one
    files: Mapping[str, Path]
    passed: frozenset[str]
    takes_size: bool
    block: int | None
    timeout: float | None
    stamp: str

    @property
    def unit(self) -> int:
        """The rows that one call of the simulator makes."""
        return self.block or 1

    def segment_end(self, row: int) -> int:
        return segment_at(self.design.segments, row).stop

    def unit_around(self, row: int) -> tuple[int, int]:
        """The stored rows that are simulated together with this one."""
        segment = segment_at(self.design.segments, row)
        start = row - (row - segment.start) % self.unit
        return start, min(start + self.unit, segment.stop)
