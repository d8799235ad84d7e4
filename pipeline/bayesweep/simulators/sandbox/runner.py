"""Gets a stretch of rows out of a sandbox, whatever the simulator does to it."""

import math
import pickle
import sys
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from bayesweep.data.raw_form import RawForm
from bayesweep.errors import RunError
from bayesweep.simulators.requests import (
    Compute,
    FitRequest,
    Reply,
    SimulateRound,
    SimulateRows,
    TrialRequest,
)
from bayesweep.simulators.row_batch import RowBatch
from bayesweep.simulators.sandbox.child import BETWEEN_ROWS
from bayesweep.simulators.sandbox.compile_lock import cache_folder
from bayesweep.simulators.sandbox.probe import Probe
from bayesweep.simulators.sandbox.process import Died, Sandbox
from bayesweep.simulators.worker_spec import WorkerSpec

# A sandbox hands over its rows this often, so that its death loses no more than this.
BATCH_SECONDS = 2.0
START_ATTEMPTS = 3  # one or two deaths outside the simulator may be chance


def packed(specs: Mapping[str, WorkerSpec]) -> tuple[list[str], bytes]:
    """Return the folders from which this process imports, and the specs pickled."""
    return [str(Path(folder).absolute()) for folder in sys.path], pickle.dumps(dict(specs))


def raw_form(packed_spec: tuple[list[str], bytes]) -> RawForm | str:
    """Simulate one model's first dataset in a sandbox. Return its form, or why it has none."""
    ((model, spec),) = pickle.loads(packed_spec[1]).items()
    try:
        sandbox = Sandbox(*packed_spec, None, cache_folder([spec.code]))
        try:
            return sandbox.ask(SimulateRows(model, 0, 1, form_only=True), spec.timeout)
        finally:
            sandbox.kill()
    except (Died, RunError) as error:
        return str(error)


class Runner:
    """A worker's sandboxes, which it starts again whenever one dies."""

    def __init__(self, packed_specs: tuple[list[str], bytes], memory_limit: int | None) -> None:
        self.specs: dict[str, WorkerSpec] = pickle.loads(packed_specs[1])
        self._packed_specs, self._memory_limit = packed_specs, memory_limit
        self._cache = cache_folder(spec.code for spec in self.specs.values())
        # A user's own worker may have several threads, each of which needs a sandbox.
        self._idle: list[Sandbox] = []
        self._busy: set[Sandbox] = set()
        self._is_closed = False
        self._probes = {name: Probe(spec, self._repeat) for name, spec in self.specs.items()}

    def close(self) -> None:
        """Kill every sandbox, and take no more requests."""
        self._is_closed = True
        for sandbox in [*self._idle, *self._busy]:
            sandbox.kill()

    def batches(self, request: SimulateRows) -> Iterator[RowBatch]:
        """Yield the request's rows, probed, until they end, time runs out or this is closed."""
        for batch in self._unchecked(request):
            if batch.done:
                batch = self._probes[request.model].check(request, batch)
                request = replace(request, probe=False)
            if not self._is_closed:  # or its probe may have been cut short
                yield batch

    def reply(self, request: FitRequest) -> Reply | None:
        """Run the request. Return nothing if the worker is shutting down."""
        if isinstance(request, Compute):
            return Reply(request.model, request.work())
        if isinstance(request, SimulateRound):
            rows, model = request.rows, request.model
            asked = SimulateRows(model, rows.start, rows.stop, request.names, round_rows=rows)
            batches = list(self._unchecked(replace(asked, began=request.began)))
            seconds = sum(batch.seconds for batch in batches)
            return None if self._is_closed else Reply(model, batches, seconds=seconds)
        assert isinstance(request, TrialRequest)
        deaths: Counter[int] = Counter()
        while not self._is_closed:
            try:
                return self._in_sandbox(request, self.specs[request.model].timeout)
            except Died as death:
                deaths[death.row] += 1
                if death.row == BETWEEN_ROWS and deaths[death.row] >= START_ATTEMPTS:
                    raise _never_starts(request.model, death) from None
                if death.row != BETWEEN_ROWS and deaths[death.row] >= death.repeats:
                    return None if self._is_closed else Reply(request.model, failure=death.failure)
        return None

    def _repeat(self, request: SimulateRows) -> list[RowBatch]:
        with suppress(RunError):  # some modules cannot be imported twice, which is no fault
            return list(self._unchecked(request))
        return []

    def _unchecked(self, request: SimulateRows) -> Iterator[RowBatch]:
        """Yield the request's rows. A call that keeps killing its sandbox fails by itself."""
        spec, deadline = self.specs[request.model], time.monotonic() + request.seconds
        spec = request.round_rows.applied_to(spec) if request.round_rows else spec
        deaths: Counter[int] = Counter()
        doomed = dict(request.doomed)
        start, stop, began = request.start, request.stop, time.monotonic()
        while start < request.stop and not self._is_closed:
            try:
                part = replace(
                    request, start=start, stop=stop, seconds=_batch_seconds(request), doomed=doomed
                )
                batch: RowBatch = self._in_sandbox(part, spec.timeout)
            except Died as death:
                deaths[death.row] += 1
                if death.row != BETWEEN_ROWS:
                    stop = spec.unit_around(death.row)[1]
                    if deaths[death.row] >= death.repeats:
                        doomed[death.row] = death.failure
                elif deaths[death.row] >= START_ATTEMPTS:
                    raise _never_starts(request.model, death) from None
                continue
            if any(start <= row < batch.stop for row in doomed):  # the deaths took time too
                batch = replace(batch, seconds=time.monotonic() - began)
            yield batch
            start, stop, began = batch.stop, request.stop, time.monotonic()
            request = replace(request, names=batch.names or request.names)
            if began > deadline:
                return

    def _in_sandbox(self, request: SimulateRows | TrialRequest, timeout: float | None) -> Any:
        try:
            sandbox = self._idle.pop()
        except IndexError:
            sandbox = Sandbox(*self._packed_specs, self._memory_limit, self._cache)
        self._busy.add(sandbox)
        try:
            reply = sandbox.ask(request, timeout)
        except BaseException:
            sandbox.kill()
            raise
        finally:
            self._busy.discard(sandbox)
        self._idle.append(sandbox)
        return reply


def _never_starts(model: str, death: Died) -> RunError:
    return RunError(
        f"the process for {model!r} keeps dying outside the simulator, perhaps while importing "
        f"it: {death}\n{death.failure.traceback}"
    )


def _batch_seconds(request: SimulateRows) -> float:
    """Return how often a sandbox hands over its rows.

    A large cluster has long tasks. Its batches grow too, lest receipts flood the file system.
    """
    if math.isinf(request.seconds):
        return BATCH_SECONDS
    return min(request.seconds, max(BATCH_SECONDS, request.seconds / 5))
