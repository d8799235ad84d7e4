"""What a Dask task does on its worker."""

import socket
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from distributed import WorkerPlugin, get_worker

from bayesweep.errors import RunError
from bayesweep.simulators.job import ModelJob
from bayesweep.simulators.outcome import Request
from bayesweep.simulators.piece import Piece
from bayesweep.simulators.sandbox.runner import Runner, packed
from bayesweep.simulators.trialwise.errands import Answer, Errand
from bayesweep.store.receipts import write_receipt

# A piece gets a receipt if it took this long in all, or for each call of the simulator.
# An ordinary task is shorter, and cheaper to repeat after a death than to sync every time.
RECEIPT_SECONDS, RECEIPT_SECONDS_PER_CALL = 1.5, 0.2


class Crew(WorkerPlugin):
    """A sweep's jobs on one worker. Dask also hands it to workers that join later."""

    def __init__(self, name: str, jobs: Mapping[str, ModelJob], receipts: Path) -> None:
        self.name, self._packed_jobs, self._receipts = name, packed(jobs), receipts

    def setup(self, worker: Any) -> None:
        self._runner = Runner(self._packed_jobs, worker.memory_manager.memory_limit)

    def teardown(self, worker: Any) -> None:
        self._runner.close()

    def simulate(self, request: Request | Errand) -> list[Piece] | list[Answer]:
        if not self._receipts.is_dir():
            raise RunError(
                f"a worker on {socket.gethostname()} cannot see {self._receipts.parent}. "
                "The run folder must stay in place, on a file system that the workers share."
            )
        if isinstance(request, Errand):
            return self._runner.answers(request)
        return [self._with_receipt(piece) for piece in self._runner.pieces(request)]

    def _with_receipt(self, piece: Piece) -> Piece:
        job = self._runner.jobs[piece.model]
        calls = -(-len(piece.status) // job.unit)
        if piece.seconds >= min(RECEIPT_SECONDS, calls * RECEIPT_SECONDS_PER_CALL):
            with suppress(OSError):  # the driver meets the same full disk, and reports it
                return write_receipt(self._receipts, job.stamp, piece)
        return piece


def simulate(crew: str, request: Any) -> list[Piece] | list[Answer]:
    """The request's first rows. None at all if the worker is closing."""
    found = get_worker().plugins.get(crew)
    return found.simulate(request) if isinstance(found, Crew) else []
