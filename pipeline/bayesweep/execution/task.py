"""What a Dask task does on its worker."""

import socket
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from distributed import WorkerPlugin, get_worker

from bayesweep.errors import RunError
from bayesweep.simulators.requests import FitRequest, Reply, Request, SimulateRows
from bayesweep.simulators.row_batch import RowBatch
from bayesweep.simulators.sandbox.runner import Runner, packed
from bayesweep.simulators.worker_spec import WorkerSpec
from bayesweep.store.folder import RunFolder
from bayesweep.store.receipts import write_receipt

# A batch gets a receipt if it took this long in all, or for each call of the simulator.
# An ordinary task is shorter, and cheaper to repeat after a death than to sync every time.
RECEIPT_SECONDS, RECEIPT_SECONDS_PER_CALL = 1.5, 0.2
# A worker's first batch of a new model includes imports, so its time says little of the simulator.
FIRST_RECEIPT_SECONDS = 5.0


class RunnerPlugin(WorkerPlugin):
    """Gives each worker the models' specs. Dask also hands it to workers that join later."""

    def __init__(self, name: str, specs: Mapping[str, WorkerSpec], folder: RunFolder) -> None:
        self.name, self._packed_specs = name, packed(specs)
        self._lock, self._receipts = folder.lock, folder.receipts
        self._started_models: set[str] = set()

    def setup(self, worker: Any) -> None:
        """Make the worker's runner, which starts a sandbox when it is first needed."""
        self._runner = Runner(self._packed_specs, worker.memory_manager.memory_limit)

    def teardown(self, worker: Any) -> None:
        """End the worker's sandboxes."""
        self._runner.close()

    def run(self, request: Request) -> list[RowBatch] | Reply | None:
        """Return the first rows of a `SimulateRows`, or the reply to a `FitRequest`."""
        if not self._lock.is_dir():
            raise RunError(
                f"a worker on {socket.gethostname()} cannot see {self._lock.parent}. "
                "The run folder must stay in place, on a file system that the workers share."
            )
        if isinstance(request, FitRequest):
            return self._runner.reply(request)
        assert isinstance(request, SimulateRows)
        is_first = not request.names and request.model not in self._started_models
        self._started_models.add(request.model)
        batches = self._runner.batches(request)
        return [self._with_receipt(batch, is_first) for batch in batches] or None

    def _with_receipt(self, batch: RowBatch, is_first: bool) -> RowBatch:
        """Return the batch, having saved it as a receipt if it was slow to simulate."""
        spec = self._runner.specs[batch.model]
        calls = -(-len(batch.status) // spec.unit)
        least = min(RECEIPT_SECONDS, calls * RECEIPT_SECONDS_PER_CALL)
        if batch.seconds >= (FIRST_RECEIPT_SECONDS if is_first else least):
            with suppress(OSError):  # the driver meets the same full disk, and reports it
                return write_receipt(self._receipts, spec.rows_id, batch)
        return batch


def run_request(plugin: str, request: Request) -> list[RowBatch] | Reply | None:
    """Run the request on this worker. Return nothing if the worker is shutting down."""
    found = get_worker().plugins.get(plugin)
    return found.run(request) if isinstance(found, RunnerPlugin) else None
