"""Finished rows on their way from a worker to the store."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

PENDING, DONE, FAILED, ABSENT = range(4)  # a row's status, as the store holds it


@dataclass
class Failure:
    """Rows that failed for one cause, with the first one's message and traceback."""

    cause: str
    message: str
    traceback: str = ""
    rows: list[tuple[int, int]] = field(default_factory=list)

    def add(self, start: int, stop: int) -> None:
        """Add these rows, joined to the last ones if they follow on."""
        if self.rows and self.rows[-1][1] == start:
            start = self.rows.pop()[0]
        self.rows.append((start, stop))


@dataclass(frozen=True)
class RowBatch:
    """Consecutive rows of one model, each done or failed."""

    model: str
    start: int
    status: np.ndarray
    point: np.ndarray
    parameters: np.ndarray  # (the model's parameters in the store's order, rows)
    names: tuple[str, ...]  # of the statistics; none if every row failed
    statistics: np.ndarray  # (names, rows); NaN in a failed row
    failures: tuple[Failure, ...] = ()
    seconds: float = 0.0
    receipt: str = ""  # the file that holds it until it is committed, if any
    cpu: str = ""
    software: dict[str, str] = field(default_factory=dict)  # the versions that made it
    files: dict[str, str] = field(default_factory=dict)  # that the code has read, with digests
    caution: str = ""  # about the model
    # For the probe: the other generators that were drawn from, each with its state at the end.
    generators: dict[str, str] = field(default_factory=dict)
    made_generator: bool = False
    used_rng: bool = True  # in the last call

    @property
    def stop(self) -> int:
        """The row after its last."""
        return self.start + len(self.status)

    @property
    def done(self) -> int:
        """How many of its rows are done."""
        return int(np.count_nonzero(self.status == DONE))

    def part(self, rows: slice) -> Self:
        """Return some of its rows, counted from its first."""
        return replace(
            self,
            start=self.start + rows.start,
            status=self.status[rows],
            point=self.point[rows],
            parameters=self.parameters[:, rows],
            statistics=self.statistics[:, rows],
        )

    def failed(self, cause: str, message: str) -> Self:
        """Return this batch with its done rows failed for this cause."""
        failure = Failure(cause, message)
        for row in (self.start + np.flatnonzero(self.status == DONE)).tolist():
            failure.add(row, row + 1)
        return replace(
            self,
            status=np.full_like(self.status, FAILED),
            names=(),
            statistics=self.statistics[:0],
            failures=(*self.failures, failure),
        )
