"""`bayesweep check`: simulate a little of each model, and look for the usual mistakes."""

import time
from contextlib import closing
from dataclasses import dataclass, field, replace

import numpy as np

from bayesweep.simulators.requests import SimulateRows
from bayesweep.simulators.row_batch import DONE, RowBatch
from bayesweep.simulators.sandbox.probe import SECONDS_AT_EACH, Unsound, sample_ranges
from bayesweep.simulators.sandbox.runner import Runner, packed
from bayesweep.simulators.worker_spec import WorkerSpec

SECONDS_PER_MODEL = 5.0  # someone is waiting at the terminal
LONGEST_CALL_SECONDS = 60.0  # so that `check` ends even if a simulator hangs


@dataclass
class DryRun:
    """What a few rows of a model showed: its statistics, its speed and its faults."""

    statistics: tuple[str, ...] = ()
    rows: int = 0
    seconds_per_row: float | None = None
    faults: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def dry_run(spec: WorkerSpec) -> DryRun:
    """Simulate rows from all over a model for a few seconds, and return what they show."""
    is_capped = spec.timeout is None or spec.timeout > LONGEST_CALL_SECONDS
    spec = replace(spec, timeout=LONGEST_CALL_SECONDS if is_capped else spec.timeout)
    with closing(Runner(packed({spec.sampler.model: spec}), None)) as runner:
        try:
            return _summarise(_sample(runner, spec), spec, is_capped)
        except Unsound as error:
            return DryRun(faults=[str(error)])


def _sample(runner: Runner, spec: WorkerSpec) -> list[RowBatch]:
    batches: list[RowBatch] = []
    deadline = time.monotonic() + SECONDS_PER_MODEL
    for start, stop in sample_ranges(spec):
        if any(batch.start <= start < batch.stop for batch in batches):
            continue
        names = next((batch.names for batch in batches if batch.names), ())
        stop = stop if batches else spec.unit_around(start)[1]  # the first call may compile
        request = SimulateRows(
            spec.sampler.model, start, stop, names, SECONDS_AT_EACH, probe=not names
        )
        batches += runner.batches(request)
        if len(batches) == 1 and batches[0].done:
            deadline = time.monotonic() + SECONDS_PER_MODEL
        elif time.monotonic() > deadline:
            break
    return batches


def _summarise(batches: list[RowBatch], spec: WorkerSpec, is_capped: bool) -> DryRun:
    tried = DryRun(
        statistics=next((batch.names for batch in batches if batch.names), ()),
        rows=sum(len(batch.status) for batch in batches),
        warnings=[batch.caution for batch in batches if batch.caution],
    )
    good = [batch for batch in batches if batch.done]
    if timed := good[1:] or good:
        # Each place counts alike, though a fast one gives more rows.
        calls = [-(-len(batch.status) // spec.unit) for batch in timed]
        each = [batch.seconds / count for batch, count in zip(timed, calls, strict=True)]
        tried.seconds_per_row = float(np.mean(each)) / spec.unit
    first_of_cause = {f.cause: f for batch in reversed(batches) for f in batch.failures}
    for cause, failure in first_of_cause.items():
        if cause == "timeout" and is_capped:
            tried.warnings.append(
                f"row {failure.rows[0][0]} takes over {LONGEST_CALL_SECONDS:g} s and was not "
                "waited for, so the estimates leave it out"
            )
        else:
            detail = failure.traceback if failure.message in failure.traceback else ""
            detail = detail or f"{failure.message}\n{failure.traceback}"
            tried.faults.append(f"row {failure.rows[0][0]} failed: {cause}\n{detail}".rstrip())
    if good:
        values = np.concatenate([b.statistics[:, b.status == DONE] for b in good], axis=1)
        undefined = [n for n, v in zip(tried.statistics, values, strict=True) if np.isnan(v).all()]
        if undefined:
            tried.warnings.append(f"always NaN so far: {', '.join(undefined[:10])}")
    return tried
