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
from bayesweep.simulators.job import ModelJob
from bayesweep.simulators.joint_errands import Chore, Stretch
from bayesweep.simulators.outcome import Request
from bayesweep.simulators.piece import Piece
from bayesweep.simulators.sandbox.child import BETWEEN_ROWS
from bayesweep.simulators.sandbox.compile_lock import cache_folder
from bayesweep.simulators.sandbox.probe import Probe
from bayesweep.simulators.sandbox.process import Died, Sandbox
from bayesweep.simulators.trialwise.errands import Answer, Errand

# A sandbox hands over its rows this often, so that its death loses no more than this.
PIECE_SECONDS = 2.0
START_ATTEMPTS = 3  # one or two deaths outside the simulator may be chance


def packed(jobs: Mapping[str, ModelJob]) -> tuple[list[str], bytes]:
    """The jobs, with the folders from which this process imports what they need."""
    return [str(Path(folder).absolute()) for folder in sys.path], pickle.dumps(dict(jobs))


def raw_form(packed_job: tuple[list[str], bytes]) -> RawForm | str:
    """The form of the job's first dataset, or why it has none."""
    ((model, job),) = pickle.loads(packed_job[1]).items()
    try:
        sandbox = Sandbox(*packed_job, None, cache_folder([job.code]))
        try:
            return sandbox.simulate(Request(model, 0, 1, form_only=True), job.timeout)
        finally:
            sandbox.kill()
    except (Died, RunError) as error:
        return str(error)


class Runner:
    def __init__(self, packed_jobs: tuple[list[str], bytes], memory_limit: int | None) -> None:
        self.jobs: dict[str, ModelJob] = pickle.loads(packed_jobs[1])
        self._packed_jobs, self._memory_limit = packed_jobs, memory_limit
        self._cache = cache_folder(job.code for job in self.jobs.values())
        # A user's own worker may have several threads, each of which needs a sandbox.
        self._idle: list[Sandbox] = []
        self._busy: set[Sandbox] = set()
        self._is_closed = False
        self._probes = {name: Probe(job, self._repeat) for name, job in self.jobs.items()}

    def close(self) -> None:
        self._is_closed = True
        for sandbox in [*self._idle, *self._busy]:
            sandbox.kill()

    def pieces(self, request: Request) -> Iterator[Piece]:
        """The request's first rows: all of them, unless its time runs out or this is closed."""
        for piece in self._unvetted(request):
            if piece.done:
                piece = self._probes[request.model].vetted(request, piece)
                request = replace(request, probe=False)
            if not self._is_closed:  # or its probe may have been cut short
                yield piece

    def answers(self, errand: Errand) -> list[Answer]:
        """One, unless this is closed."""
        if isinstance(errand, Chore):
            return [Answer(errand.model, errand.work())]
        if isinstance(errand, Stretch):
            given, asked = errand.given, {"names": errand.names, "began": errand.began}
            request = Request(errand.model, given.start, given.stop, given=given, **asked)  # type: ignore[arg-type]
            pieces = list(self._unvetted(request))
            seconds = sum(piece.seconds for piece in pieces)
            return [] if self._is_closed else [Answer(errand.model, pieces, seconds=seconds)]
        deaths: Counter[int] = Counter()
        while not self._is_closed:
            try:
                return [self._in_sandbox(errand, self.jobs[errand.model].timeout)]
            except Died as death:
                deaths[death.row] += 1
                if death.row == BETWEEN_ROWS and deaths[death.row] >= START_ATTEMPTS:
                    raise _never_starts(errand.model, death) from None
                if death.row != BETWEEN_ROWS and deaths[death.row] >= death.proof:
                    return [] if self._is_closed else [Answer(errand.model, failure=death.failure)]
        return []

    def _repeat(self, request: Request) -> list[Piece]:
        with suppress(RunError):  # some modules cannot be imported twice, which is no fault
            return list(self._unvetted(request))
        return []

    def _unvetted(self, request: Request) -> Iterator[Piece]:
        job, deadline = self.jobs[request.model], time.monotonic() + request.seconds
        job = request.given.job(job) if request.given else job
        deaths: Counter[int] = Counter()
        doomed = dict(request.doomed)
        start, stop, began = request.start, request.stop, time.monotonic()
        while start < request.stop and not self._is_closed:
            try:
                part = replace(
                    request, start=start, stop=stop, seconds=_piece_seconds(request), doomed=doomed
                )
                piece: Piece = self._in_sandbox(part, job.timeout)
            except Died as death:
                deaths[death.row] += 1
                if death.row != BETWEEN_ROWS:
                    stop = job.unit_around(death.row)[1]
                    if deaths[death.row] >= death.proof:
                        doomed[death.row] = death.failure
                elif deaths[death.row] >= START_ATTEMPTS:
                    raise _never_starts(request.model, death) from None
                continue
            if any(start <= row < piece.stop for row in doomed):  # the deaths took time too
                piece = replace(piece, seconds=time.monotonic() - began)
            yield piece
            start, stop, began = piece.stop, request.stop, time.monotonic()
            request = replace(request, names=piece.names or request.names)
            if began > deadline:
                return

    def _in_sandbox(self, request: Request | Errand, timeout: float | None) -> Any:
        try:
            sandbox = self._idle.pop()
        except IndexError:
            sandbox = Sandbox(*self._packed_jobs, self._memory_limit, self._cache)
        self._busy.add(sandbox)
        try:
            reply = sandbox.simulate(request, timeout)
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


def _piece_seconds(request: Request) -> float:
    """A large cluster has long tasks. Its pieces grow too, lest receipts flood the file system."""
    if math.isinf(request.seconds):
        return PIECE_SECONDS
    return min(request.seconds, max(PIECE_SECONDS, request.seconds / 5))
