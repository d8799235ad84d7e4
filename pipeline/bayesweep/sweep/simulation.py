"""Calling a simulator for a stretch of rows."""

import copy
import math
import sys
import traceback
from array import array
from collections.abc import Callable, Iterator, Mapping, MutableSequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from bayesweep.store.layout import DONE, FAILED
from bayesweep.store.piece import Failure, Piece
from bayesweep.study.streams import RowStreams, block_generator
from bayesweep.sweep import stray_randomness
from bayesweep.sweep.job import ModelJob
from bayesweep.sweep.raw_form import RawForm
from bayesweep.sweep.statistics import BadStatistics, datasets_of, flatten, in_order

_PLAIN_NUMBERS = {float, int, bool, np.float64, np.float32, np.int64, np.int32, np.bool_}
_KEYWORD_BATCH = 256
_HERE = str(Path(__file__).parent)


@dataclass(frozen=True)
class Request:
    model: str
    start: int  # of a unit; the rows lie in one segment
    stop: int
    names: tuple[str, ...] = ()  # the statistics that the model is known to give
    seconds: float = math.inf  # after which to return the rows made so far
    # Units, by first row, that killed their process. They fail without a call.
    doomed: Mapping[int, Failure] = field(default_factory=dict)
    form_only: bool = False  # asks for the form of the first row's raw data, in place of rows


class Simulation:
    def __init__(self, job: ModelJob) -> None:
        self.job = job
        self._streams = RowStreams(job.seed, job.design.model)
        self._repeats = False  # known to, though it uses other generators

    @contextmanager
    def loaded(self) -> Iterator[None]:
        with self.job.code.all_loaded() as functions:
            self._simulator = self._bound(functions[0])
            self.summary = functions[1] if functions[1:] else None
            modules = [sys.modules[name] for name in self.job.code.texts if name in sys.modules]
            namespaces = [*map(vars, modules), *(getattr(f, "__globals__", {}) for f in functions)]
            self._generators = stray_randomness.generators_in(namespaces)
            yield

    def rows(self, request: Request, position: MutableSequence[int]) -> Piece:
        """Simulate, while `loaded`, keeping the current row in `position[0]` for a watcher."""
        if self._repeats:
            return self._rows(request, position)
        before = stray_randomness.state_of(self._generators)
        piece = self._rows(request, position)
        if not piece.done or stray_randomness.state_of(self._generators) == before:
            return piece
        # Another generator was used, which is sound only if `rng` seeded it.
        again = self._rows(replace(request, stop=piece.stop, seconds=math.inf), position)
        self._repeats = np.array_equal(piece.statistics, again.statistics, equal_nan=True)
        if self._repeats:
            return piece
        return piece.failed(stray_randomness.CAUSE, stray_randomness.ADVICE)

    def _rows(self, request: Request, position: MutableSequence[int]) -> Piece:
        began, job = perf_counter(), self.job
        start, count = request.start, request.stop - request.start
        point, varying = job.design.settings(start, start + -(-count // job.unit) * job.unit)
        parameters = job.design.stored(point, varying)  # before a simulator can alter them
        outcome = _Outcome(request, began + request.seconds)
        passed = {name: values for name, values in varying.items() if name in job.passed}
        statistics = (self._blocks if job.block else self._singles)(passed, outcome, position)
        made = min(statistics.shape[1], count)
        status = np.full(made, DONE, np.int8)
        for failure in outcome.failures.values():
            for low, high in failure.rows:
                status[low - start : high - start] = FAILED
        return Piece(
            request.model,
            start,
            status,
            point[:made].astype(np.int32),
            np.ascontiguousarray(parameters[:, :made]),
            outcome.names,
            np.ascontiguousarray(statistics[:, :made]),
            tuple(outcome.failures.values()),
            perf_counter() - began,
        )

    def raw(self, row: int) -> Any:
        """What the simulator returns for this row, or for its block. Errors propagate."""
        job = self.job
        start = job.unit_around(row)[0]
        varying = job.design.settings(start, start + job.unit)[1]
        passed = {name: values for name, values in varying.items() if name in job.passed}
        if job.block:
            return self._simulator(self._block_generator(start), **passed)
        return self._simulator(self._streams.at(row), **next(_keywords(passed)))

    def raw_form(self, request: Request, position: MutableSequence[int]) -> RawForm:
        position[0] = request.start
        raw, block = self.raw(request.start), self.job.block
        return RawForm.of(datasets_of(raw, block)[0] if block else raw)

    def statistics(self, raw: Any) -> tuple[tuple[str, ...], np.ndarray]:
        block = self.job.block
        if self.summary is None:
            return flatten(raw, block)
        if block is None:
            return flatten(self.summary(raw))
        flat = [flatten(self.summary(dataset)) for dataset in datasets_of(raw, block)]
        return flat[0][0], np.stack([in_order(flat[0][0], *each) for each in flat], axis=1)

    def _bound(self, simulator: Callable[..., Any]) -> Callable[..., Any]:
        job = self.job
        fixed = {n: v for n, v in {**job.design.constants, **job.files}.items() if n in job.passed}
        if job.takes_size:
            fixed["size"] = job.block
        if any(isinstance(value, list) for value in fixed.values()):
            # A list that one call altered would make the next depend on the task's size.
            return lambda rng, /, **varying: simulator(rng, **copy.deepcopy(fixed), **varying)
        return partial(simulator, **fixed) if fixed else simulator

    def _block_generator(self, start: int) -> np.random.Generator:
        return block_generator(self.job.seed, self.job.design.model, start)

    def _singles(
        self, varying: dict[str, np.ndarray], outcome: "_Outcome", position: MutableSequence[int]
    ) -> np.ndarray:
        """The hot loop: a trivial simulator takes only a few microseconds."""
        request, deadline = outcome.request, outcome.deadline
        simulator, summary, stream_at = self._simulator, self.summary, self._streams.at
        doomed, numbers, failed = request.doomed, array("d"), []
        plain_keys = outcome.names or None  # a dict of plain numbers with these needs no checks
        for row, keywords in zip(
            range(request.start, request.stop), _keywords(varying), strict=False
        ):
            position[0] = row
            filled = len(numbers)
            try:
                if row in doomed:
                    raise _Doomed(doomed[row])
                result = simulator(stream_at(row), **keywords)
                if summary is not None:
                    result = summary(result)
                if (
                    type(result) is dict
                    and tuple(result) == plain_keys
                    and _PLAIN_NUMBERS.issuperset(map(type, values := result.values()))
                ):
                    numbers.extend(values)
                else:
                    numbers.frombytes(outcome.ordered(*flatten(result)).tobytes())
                    plain_keys = outcome.names
            except (Exception, SystemExit, KeyboardInterrupt) as error:
                del numbers[filled:]
                outcome.fail(row, row + 1, error)
                failed.append(row - request.start)
            if perf_counter() > deadline:
                break
        statistics = np.full((len(outcome.names), row + 1 - request.start), np.nan)
        if numbers:
            done = np.delete(np.arange(statistics.shape[1]), failed)
            statistics[:, done] = np.frombuffer(numbers).reshape(len(done), -1).T
        return statistics

    def _blocks(
        self, varying: dict[str, np.ndarray], outcome: "_Outcome", position: MutableSequence[int]
    ) -> np.ndarray:
        request, block = outcome.request, self.job.unit
        made: list[np.ndarray | None] = []
        for start in range(request.start, request.stop, block):
            position[0] = start
            rows = slice(start - request.start, start - request.start + block)
            try:
                if start in request.doomed:
                    raise _Doomed(request.doomed[start])
                # Copies, so that a block's arrays lie in memory alike whatever the task's size.
                keywords = {name: values[rows].copy() for name, values in varying.items()}
                raw = self._simulator(self._block_generator(start), **keywords)
                made.append(outcome.ordered(*self.statistics(raw)))
            except (Exception, SystemExit, KeyboardInterrupt) as error:
                outcome.fail(start, min(start + block, request.stop), error)
                made.append(None)
            if perf_counter() > outcome.deadline:
                break
        missing = np.full((len(outcome.names), block), np.nan)
        return np.concatenate([missing if each is None else each for each in made], axis=1)


class _Doomed(Exception):
    pass


class _Outcome:
    """The statistics' names and the failures, as a request's rows reveal them."""

    def __init__(self, request: Request, deadline: float) -> None:
        self.request, self.deadline, self.names = request, deadline, request.names
        self.failures: dict[str, Failure] = {}

    def ordered(self, names: tuple[str, ...], values: np.ndarray) -> np.ndarray:
        self.names = self.names or names
        return in_order(self.names, names, values)

    def fail(self, start: int, stop: int, error: BaseException) -> None:
        if isinstance(error, _Doomed):
            known = error.args[0]
            failure = Failure(known.cause, known.message, known.traceback)
        elif isinstance(error, BadStatistics):
            failure = Failure(error.cause, str(error))
        else:
            failure = Failure(_cause_of(error), "")
        if failure.cause not in self.failures and not failure.message:  # formatting is slow
            failure.message = traceback.format_exception_only(error)[0].strip()[:2000]
            failure.traceback = _users_traceback(error)
        self.failures.setdefault(failure.cause, failure).add(start, stop)


def _keywords(varying: Mapping[str, np.ndarray]) -> Iterator[dict[str, Any]]:
    """Each row's parameters as plain Python values."""
    if not varying:
        return repeat({})
    count = len(next(iter(varying.values())))
    batches = range(0, count, _KEYWORD_BATCH)
    return chain.from_iterable(_keyword_batch(varying, start) for start in batches)


def _keyword_batch(varying: Mapping[str, np.ndarray], start: int) -> list[dict[str, Any]]:
    """Filled a column at a time, which is several times faster than a dict from each row."""
    rows: list[dict[str, Any]] = []
    for name, values in varying.items():
        column = values[start : start + _KEYWORD_BATCH].tolist()
        if not rows:
            rows = [{name: value} for value in column]
            continue
        for keywords, value in zip(rows, column, strict=True):
            keywords[name] = value
    return rows


def _cause_of(error: BaseException) -> str:
    """The kind and the place. Messages often hold values, and would make a group of each row."""
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    return f"{type(error).__name__} at {Path(frame.f_code.co_filename).name}:{line}"


def _users_traceback(error: BaseException) -> str:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(_HERE):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames, limit=-30))[-20_000:]
