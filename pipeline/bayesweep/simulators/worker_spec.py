"""All that a worker needs to simulate a model's rows."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from bayesweep.data.trials import Trials
from bayesweep.simulators.code.portable import UserCode
from bayesweep.study.sampler import Sampler, segment_at


@dataclass(frozen=True)
class WorkerSpec:
    """One model's code, parameters and limits, as they are sent to a worker."""

    sampler: Sampler
    seed: int  # of the simulator's own streams
    code: UserCode  # the simulator, and then the summary if there is one
    files: Mapping[str, Path]
    passed: frozenset[str]
    takes_size: bool
    block: int | None
    timeout: float | None
    rows_id: str  # names its receipts; see store/identity.py
    designs: Mapping[str, Trials | Path] = field(
        default_factory=dict
    )  # participants' trials, by key
    # The study's `task`, in which a trialwise model plays. It is "fixed", or the name of a
    # function, which then comes last in `code`.
    task: str = ""
    resolutions: Mapping[str, float] = field(default_factory=dict)
    table_sample: Mapping[str, Any] | None = None  # by column, of all participants' trials
    is_trialwise: bool = False  # it is asked for likelihoods, and not for datasets
    has_summary: bool = False  # for its plays, in that case
    # The participants' constants that its priors name, by the key of their trials.
    constants: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    @property
    def fixed(self) -> dict[str, Any]:
        """The simulator's arguments that are the same for every row."""
        return {
            n: v for n, v in {**self.sampler.constants, **self.files}.items() if n in self.passed
        }

    def task_among(self, functions: Sequence[Callable[..., Any]]) -> Any:
        """Return the model's task: its function among `functions`, "fixed", or None."""
        return (self.task or None) if self.task in ("", "fixed") else functions[-1]

    @property
    def unit(self) -> int:
        """The rows that one call of the simulator makes."""
        return self.block or 1

    def bound(self, simulator: Callable[..., Any]) -> Callable[..., Any]:
        """Return the simulator with the arguments that are the same for every row filled in."""
        fixed = self.fixed
        if self.takes_size:
            fixed["size"] = self.block
        if any(isinstance(value, list) for value in fixed.values()):
            # A list that one call altered would make the next depend on the task's size.
            return lambda rng, /, **varying: simulator(rng, **copy.deepcopy(fixed) | varying)
        return partial(simulator, **fixed) if fixed else simulator

    def segment_end(self, row: int) -> int:
        """Return the row after the last of this row's segment."""
        return segment_at(self.sampler.segments, row).stop

    def unit_around(self, row: int) -> tuple[int, int]:
        """Return the start and stop of the stored rows that are simulated in one call with this."""
        segment = segment_at(self.sampler.segments, row)
        start = row - (row - segment.start) % self.unit
        return start, min(start + self.unit, segment.stop)
