"""What a Dask task does on its worker."""

import os
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from distributed import WorkerPlugin, get_worker

from bayesweep.errors import RunError
from bayesweep.simulators.missing import absent_files, lacks_software
from bayesweep.simulators.requests import FitRequest, Reply, Request, SimulateRound, SimulateRows
from bayesweep.simulators.row_batch import Failure, RowBatch
from bayesweep.simulators.sandbox.runner import Runner, packed
from bayesweep.simulators.worker_spec import WorkerSpec
from bayesweep.store.folder import RunFolder
from bayesweep.store.receipts import write_receipt

# A batch gets a receipt if it took this long in all, or for each call of the simulator.
# An ordinary task is shorter, and cheaper to repeat after a death than to sync every time.
RECEIPT_SECONDS, RECEIPT_SECONDS_PER_CALL = 1.5, 0.2
# A worker's first batch of a new model includes imports, so its time says little of the simulator.
FIRST_RECEIPT_SECONDS = 5.0


class Doubtful(NamedTuple):
    """A task's outcome with a failure that is its machine's, if the driver has one of the files."""

    outcome: list[RowBatch] | Reply
    files: list[str]
    host: str
    fault: RunError

    def settled(self) -> list[RowBatch] | Reply | RunError:
        """Return the fault if the driver's machine, which calls this, has what that one lacks."""
        is_there = any(os.path.exists(each) for each in self.files)  # noqa: PTH110
        return self.fault if is_there and self.host != socket.gethostname() else self.outcome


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

    def run(self, request: Request) -> list[RowBatch] | Reply | Doubtful | None:
        """Return the first rows of a `SimulateRows`, or the reply to a `FitRequest`."""
        if not self._lock.is_dir():
            raise RunError(
                f"a worker on {socket.gethostname()} cannot see {self._lock.parent}. "
                "The run folder must stay in place, on a file system that the workers share."
            )
        if isinstance(request, FitRequest):
            reply = self._runner.reply(request)
            found = reply.found if reply and isinstance(request, SimulateRound) else []
            failures = [each for batch in found for each in batch.failures]
            return reply and _judged(
                reply, reply.model, [*filter(None, [reply.failure]), *failures]
            )
        assert isinstance(request, SimulateRows)
        is_first = not request.names and request.model not in self._started_models
        self._started_models.add(request.model)
        batches: list[RowBatch] = []
        for batch in self._runner.batches(request):
            if isinstance(
                found := _judged([*batches, batch], batch.model, batch.failures), Doubtful
            ):
                return found  # without a receipt, from which its rows would be stored as failed
            batches.append(self._with_receipt(batch, is_first))
        return batches or None

    def _with_receipt(self, batch: RowBatch, is_first: bool) -> RowBatch:
        """Return the batch, having saved it as a receipt if it was slow to simulate."""
        spec = self._runner.specs[batch.model]
        calls = -(-len(batch.status) // spec.unit)
        least = min(RECEIPT_SECONDS, calls * RECEIPT_SECONDS_PER_CALL)
        if batch.seconds >= (FIRST_RECEIPT_SECONDS if is_first else least):
            with suppress(OSError):  # the driver meets the same full disk, and reports it
                return write_receipt(self._receipts, spec.rows_id, batch)
        return batch


def _judged(outcome: Any, model: str, failures: Sequence[Failure]) -> Any:
    """Return the outcome, or its doubt. Raise RunError if this machine lacks some software."""
    host = socket.gethostname()

    def fault(failure: Failure, lacking: str) -> RunError:
        said = (
            failure.traceback
            if failure.message in failure.traceback
            else f"{failure.message}\n{failure.traceback}"
        )
        return RunError(
            f"{host} lacks {lacking} that {model} needs, so no row was failed for "
            f"it:\n{said.strip()[-1500:]}\nMend that, or keep jobs off that machine, and run the "
            "same command again."
        )

    for failure in filter(lacks_software, failures):
        raise fault(failure, "a program or library")
    absent = [(failure, files) for failure in failures if (files := absent_files(failure))]
    files = [each for _, own in absent for each in own]
    return Doubtful(outcome, files, host, fault(absent[0][0], "a file")) if absent else outcome


def run_request(plugin: str, request: Request) -> list[RowBatch] | Reply | Doubtful | None:
    """Run the request on this worker. Return nothing if the worker is shutting down."""
    found = get_worker().plugins.get(plugin)
    return found.run(request) if isinstance(found, RunnerPlugin) else None
