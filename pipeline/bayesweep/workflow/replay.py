"""One row again, in this process, with the parameters and random stream that it had."""

import faulthandler
import os
import sys
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bayesweep.adaptive.methods import METHODS
from bayesweep.errors import InputError, RunError, suggest
from bayesweep.plan.diff import Diff
from bayesweep.plan.run_inputs import earlier_designs
from bayesweep.plan.study import Plan
from bayesweep.plan.worker_specs import prior_spec, trialwise_spec
from bayesweep.simulators.failures import ProgramDied, ProgramFailed
from bayesweep.simulators.kinds.program import Command, InR
from bayesweep.simulators.requests import (
    EstimateLikelihood,
    Explore,
    RoundRows,
    SimulateRound,
    TrialRequest,
)
from bayesweep.simulators.row_batch import DONE
from bayesweep.simulators.sandbox.compile_lock import cache_folder
from bayesweep.simulators.simulation import Simulation
from bayesweep.simulators.worker_spec import WorkerSpec
from bayesweep.store.adaptive import AdaptiveModel, read_adaptive
from bayesweep.store.folder import RunFolder
from bayesweep.store.identity import IMPORTED, ModelRecord
from bayesweep.store.manifest import read_records
from bayesweep.store.simulations import Simulations
from bayesweep.store.trials import trials_file
from bayesweep.study.definition import Definition
from bayesweep.study.points import TRIALS
from bayesweep.study.rounds import values_at
from bayesweep.study.streams import program_seed


def replay_row(path: Path, model: str, row: int, observed: str | None = None) -> Iterator[str]:
    """Yield lines about a row that is made again. What the model raises is left to a debugger."""
    folder = RunFolder.existing(path)
    records, adaptive = read_records(folder), read_adaptive(folder)
    if model not in records | adaptive:
        raise InputError(f"the run has no model {model!r}. {suggest(model, records | adaptive)}")
    if model in records and records[model].source == IMPORTED:
        raise InputError(f"{model} is imported, so it has no simulator to make a row again")
    if observed is not None and model not in adaptive:
        raise InputError(f"--observed names adaptive rows, and {model} has none")
    if observed is not None or model not in records:
        return _adaptive_row(folder, adaptive[model], row, observed)
    return _prior_row(folder, model, records[model], row)


def _prior_row(folder: RunFolder, model: str, record: ModelRecord, row: int) -> Iterator[str]:
    """Make a row from the prior again, yielding lines about it."""
    if not 0 <= row < record.rows:
        raise InputError(f"{model} has rows 0 to {record.rows - 1}, so no row {row}")
    found = yield from _simulated(folder, model, record, row, f"Row {row} of {model}")
    rows = Simulations.open(folder.store).read(model, row, row + 1)
    stored = {name: values[0] for name, values in rows.statistics.items()}
    yield _verdict(rows.status[0], stored, found)


def _adaptive_row(
    folder: RunFolder, model: AdaptiveModel, row: int, observed: str | None
) -> Iterator[str]:
    """Make a row of a fit again: by default, of the fit to the first observed dataset."""
    observed = next(iter(model.keys)) if observed is None else observed
    if (key := model.keys.get(observed)) is None:
        raise InputError(f"there is no dataset {observed!r}. {suggest(observed, model.keys):.200}")
    state = model.state(key)
    if not (0 <= row < len(state) or any(row in each["rows"] for each in state.status.failures)):
        raise InputError(f"{model.name} has {len(state):,} rows for {observed}, so no row {row}")
    request, place = METHODS[type(model)].replay(model, key, state, row)
    title = f"Row {row} of {model.name} for {observed}"
    if isinstance(request, Explore):
        yield f"The search for the posterior of {model.name} for {observed}, from its last step"
        _attempt(_trialwise_spec(folder, request), request)
        yield "It went on without a fault."
        return
    stored = {name: values[row] for name, values in state.arrays.items()}
    if isinstance(request, SimulateRound):
        record, names = read_records(folder)[model.name], model.statistics(key)
        found = yield from _simulated(folder, model.name, record, place, title, request.rows)
        weighed = {name: value for name, value in found.items() if name in names}
        statistics = dict(zip(names, stored["statistics"], strict=True))
        yield _verdict(stored["status"], statistics, weighed)
        return
    assert isinstance(request, EstimateLikelihood)
    value = yield from _log_likelihood(folder, model, request, place, title)
    if stored["status"] != DONE:
        yield "The store has no likelihood for this row."
    elif value == stored["log_likelihood"]:
        yield "This equals the stored value."
    else:
        yield "This differs from the stored value."


def _simulated(
    folder: RunFolder,
    model: str,
    record: ModelRecord,
    row: int,
    title: str,
    rows: RoundRows | None = None,
) -> Generator[str, None, dict[str, float]]:
    """Simulate a row, yielding lines about it. Return its statistics."""
    plan = plan_of(folder)
    spec = prior_spec(plan, model, record)
    spec = rows.applied_to(spec) if rows else spec
    start = spec.unit_around(row)[0]
    varying = spec.sampler.parameters_at(start, start + spec.unit)[1]
    values = {name: each.tolist()[row - start] for name, each in varying.items()}
    block = f" (number {row - start} in its block of {spec.block})" if spec.block else ""
    yield f"{title}{block}, by {plan.models[model].simulator.reference}"
    for name, value in sorted({**spec.sampler.constants, **spec.files, **values}.items()):
        yield f"  {name} = {value}"

    _as_in_the_sandbox(spec)
    simulation = Simulation(spec)
    with _briefly_failing(), simulation.loaded():
        if isinstance(simulation.kind, Command):
            design = {TRIALS: f"{TRIALS}.csv"} if spec.designs else {}
            yield f"Command\n  {simulation.kind.spelled(row, spec.fixed | values | design)}"
        elif isinstance(simulation.kind, InR):
            yield f"After set.seed({program_seed(simulation.kind.rng(row))})"
        names, statistics = simulation.kind.statistics(simulation.raw(row))
    found = dict(zip(names, statistics.reshape(len(names), -1)[:, row - start], strict=True))
    yield "Statistics"
    yield from (f"  {name} = {value}" for name, value in found.items())
    return found


def _log_likelihood(
    folder: RunFolder, model: AdaptiveModel, block: EstimateLikelihood, place: int, title: str
) -> Generator[str, None, float]:
    """Find the likelihood of a block's row, yielding lines about it. Return its log."""
    spec = _trialwise_spec(folder, block)
    scores, point, _ = block.draw(spec.seed, model.region(block.key))
    values = values_at(model.priors_of(block.key), model.record.points, scores, point)
    yield f"{title} (number {place} in its block of {block.rows})"
    for name, value in sorted((spec.fixed | {n: v[place] for n, v in values.items()}).items()):
        yield f"  {name} = {value}"
    found = _attempt(spec, block).log_likelihood[place]
    yield f"log likelihood = {found}"
    return found


def _trialwise_spec(folder: RunFolder, request: TrialRequest) -> WorkerSpec:
    designs = {request.key: trials_file(folder.path, request.key)}
    return replace(trialwise_spec(plan_of(folder), request.model), designs=designs)


def _attempt(spec: WorkerSpec, request: TrialRequest) -> Any:
    """Run a trialwise model's request in this process."""
    from bayesweep.simulators.trialwise.request_handler import RequestHandler

    _as_in_the_sandbox(spec)
    handler = RequestHandler(spec)
    with handler.loaded():
        return handler.attempt(request)


def plan_of(folder: RunFolder) -> Plan:
    """Return the run's plan. Its code may have been edited, but a row must still mean the same."""
    plan = Plan(Definition.read(folder.path), earlier_designs(folder))
    Diff.between(folder, plan, plan.draws, accept_code_change=True).check()
    return plan


@contextmanager
def _briefly_failing() -> Iterator[None]:
    """Report a program's failure without Python's traceback, which says nothing about it."""
    try:
        yield
    except (ProgramFailed, ProgramDied) as error:
        raise RunError(str(error)) from None


def _as_in_the_sandbox(spec: WorkerSpec) -> None:
    """Give this process a sandbox's crash reports and its cache of compiled code."""
    faulthandler.enable(2)  # standard error, whatever has replaced `sys.stderr`
    os.environ["NUMBA_CACHE_DIR"] = str(cache_folder([spec.code]))
    if "numba" in sys.modules:
        sys.modules["numba"].config.reload_config()


def _verdict(status: int, stored: dict[str, float], found: dict[str, float]) -> str:
    """Say whether the statistics that were found equal the stored ones."""
    if status != DONE:
        return "The store has no statistics for this row."
    same = found.keys() == stored.keys() and all(
        np.array_equal(stored[name], value, equal_nan=True) for name, value in found.items()
    )
    return "These equal the stored values." if same else "These differ from the stored values."
