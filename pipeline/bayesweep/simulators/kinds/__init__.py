"""Ways of calling a simulator. A new one is a module here, and a line in KINDS."""

from collections.abc import Callable, MutableSequence, Sequence
from typing import Any, Protocol

import numpy as np

from bayesweep.simulators.failures import RowCollector
from bayesweep.simulators.kinds.function import OneAtATime
from bayesweep.simulators.kinds.playing import Playing
from bayesweep.simulators.kinds.program import Command, InR
from bayesweep.simulators.kinds.vectorised import InBlocks
from bayesweep.simulators.worker_spec import WorkerSpec


class Kind(Protocol):
    """A way to call a simulator, inside the sandbox.

    In its methods, `varying` has a value of each parameter for each row.
    """

    def __init__(self, spec: WorkerSpec, functions: Sequence[Callable[..., Any]]) -> None:
        """Prepare to call `functions`: the simulator, and then the summary if there is one."""

    @staticmethod
    def recognises(simulator: Any) -> bool:
        """Return whether this kind can call the simulator."""

    def rng(self, start: int, reseeded: bool = False) -> np.random.Generator:
        """Return the generator of the call that begins at this row, before its first draw."""

    def raw(self, start: int, varying: dict[str, np.ndarray]) -> Any:
        """Make one call, and return what it returns. Errors propagate."""

    def statistics(self, raw: Any) -> tuple[tuple[str, ...], np.ndarray]:
        """Return the names and values of the statistics of what `raw` returned."""

    def fill(
        self,
        varying: dict[str, np.ndarray],
        collector: RowCollector,
        position: MutableSequence[int],
    ) -> tuple[np.ndarray, np.random.Generator]:
        """Simulate until the deadline. Return statistics by (name, row), and the last generator."""


# The first that recognises a simulator calls it.
KINDS: list[type[Kind]] = [Command, InR, Playing, InBlocks, OneAtATime]
