"""One row again, in this process, with the parameters and random stream that it had."""

import faulthandler
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bayesweep.errors import InputError, suggest
from bayesweep.execution.briefing import job_of
from bayesweep.simulators.piece import DONE
from bayesweep.simulators.plan import Plan
from bayesweep.simulators.sandbox.compile_lock import cache_folder
from bayesweep.simulators.simulation import Simulation
from bayesweep.store.folder import RunFolder
from bayesweep.store.manifest import read_records
from bayesweep.store.record import check_change, new_record
from bayesweep.store.simulations import Simulations
from bayesweep.store.trials import earlier_designs
from bayesweep.study.definition import Definition


def replay_row(path: Path, model: str, row: int) -> Iterator[str]:
    """Lines as they become known. What the simulator raises is left for a debugger to catch."""
    folder = RunFolder.existing(path)
    records = read_records(folder)
    if model not in records:
        raise InputError(f"the run has no model {model!r}. {suggest(model, records)}")
    record = records[model]
    if not 0 <= row < record.rows:
        raise InputError(f"{model} has rows 0 to {record.rows - 1}, so no row {row}")
    plan = Plan(Definition.read(folder.path), earlier_designs(folder))
    # The code may have been edited to debug it, but the row must still mean the same.
    wanted = {name: new_record(plan, each, each.draws) for name, each in plan.models.items()}
    check_change({model: record}, wanted, True, folder.given, {})

    job = job_of(plan, model, record)
    start = job.unit_around(row)[0]
    varying = job.sampler.settings(start, start + job.unit)[1]
    values = {name: each.tolist()[row - start] for name, each in varying.items()}
    block = f" (number {row - start} in its block of {job.block})" if job.block else ""
    yield f"Row {row} of {model}{block}, by {plan.models[model].simulator.reference}"
    for name, value in sorted({**job.sampler.constants, **job.files, **values}.items()):
        yield f"  {name} = {value}"

    faulthandler.enable(2)  # standard error, whatever has replaced `sys.stderr`
    os.environ["NUMBA_CACHE_DIR"] = str(cache_folder([job.code]))
    if "numba" in sys.modules:
        sys.modules["numba"].config.reload_config()
    simulation = Simulation(job)
    with simulation.loaded():
        names, statistics = simulation.kind.statistics(simulation.raw(row))
    found = dict(zip(names, statistics.reshape(len(names), -1)[:, row - start], strict=True))
    yield "Statistics"
    yield from (f"  {name} = {value}" for name, value in found.items())
    yield _verdict(Simulations.open(folder.store), model, row, found)


def _verdict(store: Simulations, model: str, row: int, found: dict[str, float]) -> str:
    rows = store.read(model, row, row + 1)
    if rows.status[0] != DONE:
        return "The store has no statistics for this row."
    same = found.keys() == rows.statistics.keys() and all(
        np.array_equal(rows.statistics[name], [value], equal_nan=True)
        for name, value in found.items()
    )
    return "These equal the stored values." if same else "These differ from the stored values."
