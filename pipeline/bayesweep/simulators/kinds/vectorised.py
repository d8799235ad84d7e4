"""A function that makes a block of datasets a call."""

from collections.abc import Callable, MutableSequence, Sequence
from time import perf_counter
from typing import Any

import numpy as np

from bayesweep.data.statistics import datasets_of, flatten, in_order
from bayesweep.simulators.declarations import block_of
from bayesweep.simulators.designs import on_designs
from bayesweep.simulators.failures import KnownFailure, RowCollector
from bayesweep.simulators.stray_randomness import Generators
from bayesweep.simulators.worker_spec import WorkerSpec
from bayesweep.study.streams import block_generator


class InBlocks:
    """Calls a vectorised function once for each block of rows."""

    def __init__(self, spec: WorkerSpec, functions: Sequence[Callable[..., Any]]) -> None:
        self._spec = spec
        self._simulator, self._summary = on_designs(spec, spec.bound(functions[0]), *functions[1:])

    @staticmethod
    def recognises(simulator: Any) -> bool:
        """Accept a function that is declared vectorised."""
        return block_of(simulator) is not None

    def rng(self, start: int, reseeded: bool = False) -> np.random.Generator:
        """Return a new generator for the block that begins at this row."""
        made = Generators.made  # ours must not count as one that the simulator made
        rng = block_generator(self._spec.seed + reseeded, self._spec.sampler.model, start)
        Generators.made = made
        return rng

    def raw(self, start: int, varying: dict[str, np.ndarray]) -> Any:
        """Return what the simulator returns for this block."""
        return self._simulator(self.rng(start), **varying)

    def statistics(self, raw: Any) -> tuple[tuple[str, ...], np.ndarray]:
        """Return a block's statistics. A summary gets its datasets one by one."""
        if self._summary is None:
            return flatten(raw, self._spec.unit)
        flat = [flatten(self._summary(dataset)) for dataset in datasets_of(raw, self._spec.unit)]
        return flat[0][0], np.stack([in_order(flat[0][0], *each) for each in flat], axis=1)

    def fill(
        self,
        varying: dict[str, np.ndarray],
        collector: RowCollector,
        position: MutableSequence[int],
    ) -> tuple[np.ndarray, np.random.Generator]:
        """Simulate block after block. An error fails all the rows of its block."""
        request, block = collector.request, self._spec.unit
        made: list[np.ndarray | None] = []
        for start in range(request.start, request.stop, block):
            position[0] = start
            rng = self.rng(start, request.reseeded)
            rows = slice(start - request.start, start - request.start + block)
            try:
                if start in request.doomed:
                    raise KnownFailure(request.doomed[start])
                # Copies, so that a block's arrays lie in memory alike whatever the task's size.
                keywords = {name: values[rows].copy() for name, values in varying.items()}
                raw = self._simulator(rng, **keywords)
                made.append(collector.ordered(*self.statistics(raw)))
            except (Exception, SystemExit, KeyboardInterrupt) as error:
                collector.fail(start, min(start + block, request.stop), error)
                made.append(None)
            if perf_counter() > collector.deadline:
                break
        missing = np.full((len(collector.names), block), np.nan)
        return np.concatenate([missing if each is None else each for each in made], axis=1), rng
