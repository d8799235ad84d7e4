"""`bayesweep check`: simulate a little of each model, and look for the usual mistakes."""

import time
from contextlib import closing
from dataclasses import dataclass, field, replace

import numpy as np

from bayesweep.store.layout import DONE
from bayesweep.store.piece import Piece
from bayesweep.sweep import stray_randomness
from bayesweep.sweep.backlog import GOLDEN_RATIO
from bayesweep.sweep.job import ModelJob
from bayesweep.sweep.runner import Runner, packed
from bayesweep.sweep.simulation import Request

PLACES = 24  # spread over the model's rows, since cost and faults often depend on the parameters
SECONDS_AT_EACH = 0.02
MOST_CALLS_AT_EACH = 500
SECONDS_PER_MODEL = 5.0
LONGEST_CALL_SECONDS = 60.0


@dataclass
class Trial:
    statistics: tuple[str, ...] = ()
    rows: int = 0
    seconds_per_row: float | None = None
    faults: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def try_model(job: ModelJob) -> Trial:
    is_capped = job.timeout is None or job.timeout > LONGEST_CALL_SECONDS
    job = replace(job, timeout=LONGEST_CALL_SECONDS if is_capped else job.timeout)
    # "reseeded" has the same parameters as "first", but other random streams.
    jobs = {"first": job, "reseeded": replace(job, seed=job.seed + 1)}
    with closing(Runner(packed(jobs), None)) as runner:
        pieces = _sample(runner, job)
        trial = _summed(pieces, job, is_capped)
        good = [piece for piece in pieces if piece.done]
        if good:
            _check_randomness(runner, jobs, good, trial)
    return trial


def _sample(runner: Runner, job: ModelJob) -> list[Piece]:
    pieces: list[Piece] = []
    deadline = time.monotonic() + SECONDS_PER_MODEL
    rows = [int(k * GOLDEN_RATIO % 1 * job.design.rows) for k in range(PLACES)]
    for row in rows:
        start = job.unit_around(row)[0]
        if any(piece.start <= start < piece.stop for piece in pieces):
            continue
        names = next((piece.names for piece in pieces if piece.names), ())
        # The first call may compile, so it stands alone.
        stop = min(start + job.unit * (MOST_CALLS_AT_EACH if pieces else 1), job.design.rows)
        pieces += runner.pieces(Request("first", start, stop, names, SECONDS_AT_EACH))
        if len(pieces) == 1 and pieces[0].done:
            deadline = time.monotonic() + SECONDS_PER_MODEL
        elif time.monotonic() > deadline:
            break
    return pieces


def _summed(pieces: list[Piece], job: ModelJob, is_capped: bool) -> Trial:
    trial = Trial(
        statistics=next((piece.names for piece in pieces if piece.names), ()),
        rows=sum(len(piece.status) for piece in pieces),
    )
    good = [piece for piece in pieces if piece.done]
    if timed := good[1:] or good:
        # Each place counts alike, though a fast one gives more rows.
        calls = [-(-len(piece.status) // job.unit) for piece in timed]
        each = [piece.seconds / count for piece, count in zip(timed, calls, strict=True)]
        trial.seconds_per_row = float(np.mean(each)) / job.unit
    first_of_cause = {f.cause: f for piece in reversed(pieces) for f in piece.failures}
    for cause, failure in first_of_cause.items():
        if cause == "timeout" and is_capped:
            trial.warnings.append(
                f"row {failure.rows[0][0]} takes over {LONGEST_CALL_SECONDS:g} s and was not "
                "waited for, so the estimates leave it out"
            )
        else:
            detail = failure.traceback if failure.message in failure.traceback else ""
            detail = detail or f"{failure.message}\n{failure.traceback}"
            trial.faults.append(f"row {failure.rows[0][0]} failed: {cause}\n{detail}".rstrip())
    if good:
        values = np.concatenate([p.statistics[:, p.status == DONE] for p in good], axis=1)
        undefined = [n for n, v in zip(trial.statistics, values, strict=True) if np.isnan(v).all()]
        if undefined:
            trial.warnings.append(f"always NaN so far: {', '.join(undefined[:10])}")
    return trial


def _check_randomness(
    runner: Runner, jobs: dict[str, ModelJob], good: list[Piece], trial: Trial
) -> None:
    # From the end, so that a generator seeded at import is not at the same place again.
    some, seconds = [], 0.0
    for piece in reversed(good):
        if seconds < 0.3:
            some.append(piece)
            seconds += piece.seconds
    with closing(Runner(packed(jobs), None)) as other_process:
        repeats = all(_same(other_process, "first", each) for each in some)
    if not repeats or not _same(runner, "first", some[0]):
        trial.faults.append(stray_randomness.ADVICE)
    elif all(_same(runner, "reseeded", each) for each in some):
        trial.warnings.append(
            "its statistics do not depend on `rng`. That is right only if it is deterministic: "
            "a seed of its own would give every dataset the same noise"
        )


def _same(runner: Runner, job: str, piece: Piece) -> bool:
    again = runner.pieces(Request(job, piece.start, piece.stop, piece.names))
    values = np.concatenate([each.statistics for each in again], axis=1)
    return np.array_equal(values, piece.statistics, equal_nan=True)
