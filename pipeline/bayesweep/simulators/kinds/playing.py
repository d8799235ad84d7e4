"""A trialwise model with a task, which plays a block of datasets by itself."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bayesweep.simulators.declarations import is_trialwise
from bayesweep.simulators.designs import Design, in_blocks
from bayesweep.simulators.job import ModelJob
from bayesweep.simulators.kinds.vectorised import InBlocks


class Playing(InBlocks):
    def __init__(self, job: ModelJob, functions: Sequence[Callable[..., Any]]) -> None:
        from bayesweep.simulators.trialwise.playing import play  # other kinds need none of it

        cls: Any = functions[0]
        task = job.task_among(functions)

        def played(rng: np.random.Generator, design: Design, varying: Any, rows: int) -> Any:
            return play(cls, task, design.trials, job.fixed, rng, varying, rows)

        self._job, self._simulator = job, in_blocks(job, played)
        self._summary = lambda responses: functions[1](responses.frame())

    @staticmethod
    def recognises(simulator: Any) -> bool:
        return is_trialwise(simulator)
