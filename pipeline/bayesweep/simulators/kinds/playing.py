"""A trialwise model with a task, which plays a block of datasets by itself."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bayesweep.simulators.declarations import is_trialwise
from bayesweep.simulators.designs import Design, in_blocks
from bayesweep.simulators.kinds.vectorised import InBlocks
from bayesweep.simulators.worker_spec import WorkerSpec


class Playing(InBlocks):
    """Lets a trialwise model play each design, with a copy of the participant for each row."""

    def __init__(self, spec: WorkerSpec, functions: Sequence[Callable[..., Any]]) -> None:
        from bayesweep.simulators.trialwise.playing import play  # other kinds need none of it

        cls: Any = functions[0]
        task = spec.task_among(functions)

        def played(rng: np.random.Generator, design: Design, varying: Any, rows: int) -> Any:
            return play(cls, task, design.trials, spec.fixed, rng, varying, rows)

        self._spec, self._simulator = spec, in_blocks(spec, played, is_played=True)
        self._summary = lambda responses: functions[1](responses.frame())

    @staticmethod
    def recognises(simulator: Any) -> bool:
        """Accept a class that is declared trialwise."""
        return is_trialwise(simulator)
