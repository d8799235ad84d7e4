"""`bayesweep check`: simulate a little of each model, and look for the usual mistakes."""

import time
from contextlib import closing
from dataclasses import dataclass, field, replace

import numpy as np

from bayesweep.simulators.job import ModelJob
from bayesweep.simulators.outcome import Request
from bayesweep.simulators.piece import DONE, Piece
from bayesweep.simulators.sandbox.probe import SECONDS_AT_EACH, Unsound, places
from bayesweep.simulators.sandbox.runner import Runner, packed

SECONDS_PER_MODEL = 5.0  # someone is waiting at the terminal
LONGEST_CALL_SECONDS = 60.0  # so that `check` ends even if a simulator hangs


@dataclass
class Rehearsal:
    statistics: tuple[str, ...] = ()
    rows: int = 0
    seconds_per_row: float | None = None
    faults: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def rehearse(job: ModelJob) -> Rehearsal:
    is_capped = job.timeout is None or job.timeout > LONGEST_CALL_SECONDS
    job = replace(job, timeout=LONGEST_CALL_SECONDS if is_capped else job.timeout)
    with closing(Runner(packed({job.sampler.model: job}), None)) as runner:
        try:
            return _summed(_sample(runner, job), job, is_capped)
        except Unsound as error:
            return Rehearsal(faults=[str(error)])


def _sample(runner: Runner, job: ModelJob) -> list[Piece]:
    pieces: list[Piece] = []
    deadline = time.monotonic() + SECONDS_PER_MODEL
    for start, stop in places(job):
        if any(piece.start <= start < piece.stop for piece in pieces):
            continue
        names = next((piece.names for piece in pieces if piece.names), ())
        stop = stop if pieces else job.unit_around(start)[1]  # the first call may compile
        request = Request(job.sampler.model, start, stop, names, SECONDS_AT_EACH, probe=not names)
        pieces += runner.pieces(request)
        if len(pieces) == 1 and pieces[0].done:
            deadline = time.monotonic() + SECONDS_PER_MODEL
        elif time.monotonic() > deadline:
            break
    return pieces


def _summed(pieces: list[Piece], job: ModelJob, is_capped: bool) -> Rehearsal:
    rehearsal = Rehearsal(
        statistics=next((piece.names for piece in pieces if piece.names), ()),
        rows=sum(len(piece.status) for piece in pieces),
        warnings=[piece.caution for piece in pieces if piece.caution],
    )
    good = [piece for piece in pieces if piece.done]
    if timed := good[1:] or good:
        # Each place counts alike, though a fast one gives more rows.
        calls = [-(-len(piece.status) // job.unit) for piece in timed]
        each = [piece.seconds / count for piece, count in zip(timed, calls, strict=True)]
        rehearsal.seconds_per_row = float(np.mean(each)) / job.unit
    first_of_cause = {f.cause: f for piece in reversed(pieces) for f in piece.failures}
    for cause, failure in first_of_cause.items():
        if cause == "timeout" and is_capped:
            rehearsal.warnings.append(
                f"row {failure.rows[0][0]} takes over {LONGEST_CALL_SECONDS:g} s and was not "
                "waited for, so the estimates leave it out"
            )
        else:
            detail = failure.traceback if failure.message in failure.traceback else ""
            detail = detail or f"{failure.message}\n{failure.traceback}"
            rehearsal.faults.append(f"row {failure.rows[0][0]} failed: {cause}\n{detail}".rstrip())
    if good:
        values = np.concatenate([p.statistics[:, p.status == DONE] for p in good], axis=1)
        undefined = [
            n for n, v in zip(rehearsal.statistics, values, strict=True) if np.isnan(v).all()
        ]
        if undefined:
            rehearsal.warnings.append(f"always NaN so far: {', '.join(undefined[:10])}")
    return rehearsal
