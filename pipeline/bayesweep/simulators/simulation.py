"""Calling a simulator for a stretch of rows."""

import copy
import sys
from collections.abc import Callable, Iterator, MutableSequence
from contextlib import contextmanager
from time import perf_counter
from typing import Any

import numpy as np

from bayesweep.data.raw_form import RawForm
from bayesweep.data.statistics import datasets_of
from bayesweep.simulators.failures import RowCollector
from bayesweep.simulators.kinds import KINDS
from bayesweep.simulators.requests import RoundRows, SimulateRows
from bayesweep.simulators.row_batch import DONE, FAILED, RowBatch
from bayesweep.simulators.stray_randomness import Generators, position_of
from bayesweep.simulators.worker_spec import WorkerSpec


class Simulation:
    """One model's simulator, called in this process."""

    def __init__(self, spec: WorkerSpec, last_output: Callable[[], str] = str) -> None:
        self.spec, self._last_output = spec, last_output

    @contextmanager
    def loaded(self) -> Iterator[None]:
        """Import the user's code and choose its kind. The other methods work only inside."""
        with self.spec.code.all_loaded() as functions:
            self._functions = functions
            self.kind = next(k for k in KINDS if k.recognises(functions[0]))(self.spec, functions)
            modules = [sys.modules[name] for name in self.spec.code.texts if name in sys.modules]
            self._namespaces = [*map(vars, modules)]
            self._namespaces += [getattr(each, "__globals__", {}) for each in functions]
            yield

    def reply(self, request: SimulateRows, position: MutableSequence[int]) -> RowBatch | RawForm:
        """Return the rows that a request asks for, or the form of the first one's raw data."""
        own = self.of(request.round_rows) if request.round_rows else self
        return (own.raw_form if request.form_only else own.rows)(request, position)

    def of(self, rows: RoundRows) -> "Simulation":
        """Return a simulation whose rows are those of an adaptive round."""
        own = copy.copy(self)
        own.spec = rows.applied_to(self.spec)
        own.kind = type(self.kind)(own.spec, self._functions)
        return own

    def rows(self, request: SimulateRows, position: MutableSequence[int]) -> RowBatch:
        """Simulate a request's rows, keeping the current one in `position[0]` for a watcher."""
        began, spec = perf_counter(), self.spec
        start, count = request.start, request.stop - request.start
        point, varying = spec.sampler.parameters_at(
            start, start + -(-count // spec.unit) * spec.unit
        )
        parameters = spec.sampler.stored(point, varying)  # before a simulator can alter them
        collector = RowCollector(request, began + request.seconds, self._last_output)
        passed = {name: values for name, values in varying.items() if name in spec.passed}
        generators, Generators.made = Generators(self._namespaces), 0
        statistics, rng = self.kind.fill(passed, collector, position)
        made_generator, reached = Generators.made > 0, position_of(rng)
        made = min(statistics.shape[1], count)
        status = np.full(made, DONE, np.int8)
        for failure in collector.failures.values():
            for low, high in failure.rows:
                status[low - start : high - start] = FAILED
        return RowBatch(
            request.model,
            start,
            status,
            point[:made].astype(np.int32),
            np.ascontiguousarray(parameters[:, :made]),
            collector.names,
            np.ascontiguousarray(statistics[:, :made]),
            tuple(collector.failures.values()),
            perf_counter() - began,
            generators=generators.used(),
            made_generator=made_generator,
            used_rng=reached != position_of(self.kind.rng(position[0], request.reseeded)),
        )

    def raw(self, row: int) -> Any:
        """Return what the simulator returns for this row, or for its block. Errors propagate."""
        spec = self.spec
        start = spec.unit_around(row)[0]
        varying = spec.sampler.parameters_at(start, start + spec.unit)[1]
        passed = {name: values for name, values in varying.items() if name in spec.passed}
        return self.kind.raw(start, passed)

    def raw_form(self, request: SimulateRows, position: MutableSequence[int]) -> RawForm:
        """Return the form of the raw data of the request's first row."""
        position[0] = request.start
        raw, block = self.raw(request.start), self.spec.block
        return RawForm.of(datasets_of(raw, block)[0] if block else raw)
