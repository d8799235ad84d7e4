"""What a Dask task does on its worker."""

import pickle
import socket
import sys
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from distributed import WorkerPlugin, get_worker

from bayesweep.errors import RunError
from bayesweep.store.piece import Failure, Piece
from bayesweep.store.receipts import write_receipt
from bayesweep.sweep.child import BETWEEN_ROWS
from bayesweep.sweep.job import ModelJob
from bayesweep.sweep.sandbox import Died, Sandbox
from bayesweep.sweep.simulation import Request

# A long task returns its rows to the worker this often, so a death loses no more than this.
PIECE_SECONDS = 2.0
# A piece gets a receipt if it took this long in all, or for each call of the simulator.
RECEIPT_SECONDS = 1.5
RECEIPT_SECONDS_PER_CALL = 0.2

_crews: dict[str, "Crew"] = {}


class Crew(WorkerPlugin):
    """A sweep's jobs and sandboxes on one worker. Dask hands it to workers that join later too."""

    def __init__(self, name: str, jobs: Mapping[str, ModelJob], receipts: Path) -> None:
        self.name = name
        self._pickled_jobs = pickle.dumps(dict(jobs))
        self._receipts = receipts
        self._search_path = [str(Path(folder).absolute()) for folder in sys.path]

    def setup(self, worker: Any) -> None:
        self._jobs: dict[str, ModelJob] = pickle.loads(self._pickled_jobs)
        self._memory_limit = worker.memory_manager.memory_limit
        self._idle: list[Sandbox] = []
        self._busy: set[Sandbox] = set()
        self._is_closed = False
        _crews[f"{self.name} {worker.id}"] = self

    def teardown(self, worker: Any) -> None:
        self._is_closed = True
        _crews.pop(f"{self.name} {worker.id}", None)
        for sandbox in [*self._idle, *self._busy]:
            sandbox.kill()

    def pieces(self, request: Request) -> Iterator[Piece]:
        if not self._receipts.is_dir():
            raise RunError(
                f"a worker on {socket.gethostname()} cannot see {self._receipts.parent}. "
                "The run folder must stay in place, on a file system that the workers share."
            )
        job, deadline = self._jobs[request.model], time.monotonic() + request.seconds
        deaths: Counter[int] = Counter()
        doomed: dict[int, Failure] = {}
        start, stop = request.start, request.stop
        while start < request.stop and not self._is_closed:
            began = time.monotonic()
            part = replace(request, start=start, stop=stop, seconds=PIECE_SECONDS, doomed=doomed)
            try:
                piece = self._in_sandbox(part, job)
            except Died as death:
                deaths[death.row] += 1
                if death.row == BETWEEN_ROWS and deaths[death.row] > 2:
                    raise RunError(
                        f"the process for {request.model!r} keeps dying outside the simulator, "
                        f"perhaps while importing it: {death}\n{death.failure.traceback}"
                    ) from None
                if death.row != BETWEEN_ROWS:
                    stop = job.unit_around(death.row)[1]
                    if deaths[death.row] >= death.proof:
                        doomed[death.row] = death.failure
                continue
            if any(start <= row < piece.stop for row in doomed):
                piece = replace(
                    piece, seconds=max(time.monotonic() - began, RECEIPT_SECONDS_PER_CALL)
                )
            yield self._with_receipt(piece, job)
            start, stop = piece.stop, request.stop
            request = replace(request, names=piece.names or request.names)
            if time.monotonic() > deadline:
                return

    def _in_sandbox(self, request: Request, job: ModelJob) -> Piece:
        try:
            sandbox = self._idle.pop()
        except IndexError:
            sandbox = Sandbox(self._search_path, self._pickled_jobs, self._memory_limit)
        self._busy.add(sandbox)
        try:
            piece = sandbox.simulate(request, job.timeout)
        except BaseException:
            sandbox.kill()
            raise
        finally:
            self._busy.discard(sandbox)
        self._idle.append(sandbox)
        return piece

    def _with_receipt(self, piece: Piece, job: ModelJob) -> Piece:
        calls = -(-len(piece.status) // job.unit)
        if piece.seconds >= min(RECEIPT_SECONDS, calls * RECEIPT_SECONDS_PER_CALL):
            with suppress(OSError):  # the driver meets the same full disk, and reports it
                return write_receipt(self._receipts, job.stamp, piece)
        return piece


def simulate(crew: str, request: Request) -> list[Piece]:
    """The request's first rows: all of them, unless its time ran out or the worker is closing."""
    found = _crews.get(f"{crew} {get_worker().id}")
    return list(found.pieces(request)) if found else []
