"""Calling a simulator for a stretch of rows."""

import copy
import math
import sys
import traceback
from array import array
from collections.abc import Callable, Iterator, Mapping, MutableSequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from subprocess import CalledProcessError, TimeoutExpired
from time import perf_counter, time
from typing import Any

import numpy as np

from bayesweep.store.layout import DONE, FAILED
from bayesweep.store.piece import Failure, Piece
from bayesweep.study.streams import RowStreams, block_generator
from bayesweep.sweep.job import ModelJob
from bayesweep.sweep.raw_form import RawForm
from bayesweep.sweep.statistics import BadStatistics, datasets_of, flatten, in_order
from bayesweep.sweep.stray_randomness import Generators, position_of

_PLAIN_NUMBERS = {float, int, bool, np.float64, np.float32, np.int64, np.int32, np.bool_}
_KEYWORD_BATCH = 256
LAST_OUTPUT = 2000  # characters that a failure shows of what a program wrote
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
    began: float = field(default_factory=time)  # of the sweep: a younger file may be an output
    probe: bool = False  # asks for every test of its randomness, of which these are two:
    reseeded: bool = False  # the same parameters, with other random streams
    reimported: bool = False  # by a new import of the user's modules


class Simulation:
    def __init__(self, job: ModelJob, last_output: Callable[[], str] = str) -> None:
        self.job, self._last_output = job, last_output
        self._streams = [RowStreams(job.seed + other, job.design.model) for other in (0, 1)]

    @contextmanager
    def loaded(self) -> Iterator[None]:
        with self.job.code.all_loaded() as functions:
            self._simulator = self._bound(functions[0])
            self.summary = functions[1] if functions[1:] else None
            modules = [sys.modules[name] for name in self.job.code.texts if name in sys.modules]
            self._namespaces = [*map(vars, modules)]
            self._namespaces += [getattr(each, "__globals__", {}) for each in functions]
            yield

    def rows(self, request: Request, position: MutableSequence[int]) -> Piece:
        """Simulate, while `loaded`, keeping the current row in `position[0]` for a watcher."""
        began, job = perf_counter(), self.job
        start, count = request.start, request.stop - request.start
        point, varying = job.design.settings(start, start + -(-count // job.unit) * job.unit)
        parameters = job.design.stored(point, varying)  # before a simulator can alter them
        outcome = _Outcome(request, began + request.seconds, self._last_output)
        passed = {name: values for name, values in varying.items() if name in job.passed}
        generators, Generators.made = Generators(self._namespaces), 0
        statistics, rng = (self._blocks if job.block else self._singles)(passed, outcome, position)
        made_generator, reached = Generators.made > 0, position_of(rng)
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
            generators=generators.used(),
            made_generator=made_generator,
            used_rng=reached != position_of(self._rng(position[0], request.reseeded)),
        )

    def raw(self, row: int) -> Any:
        """What the simulator returns for this row, or for its block. Errors propagate."""
        job = self.job
        start = job.unit_around(row)[0]
        varying = job.design.settings(start, start + job.unit)[1]
        passed = {name: values for name, values in varying.items() if name in job.passed}
        if job.block:
            return self._simulator(self._rng(start), **passed)
        return self._simulator(self._rng(row), **next(_keywords(passed)))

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

    def _rng(self, start: int, reseeded: bool = False) -> np.random.Generator:
        if not self.job.block:
            return self._streams[reseeded].at(start)
        made = Generators.made
        rng = block_generator(self.job.seed + reseeded, self.job.design.model, start)
        Generators.made = made
        return rng

    def _singles(
        self, varying: dict[str, np.ndarray], outcome: "_Outcome", position: MutableSequence[int]
    ) -> tuple[np.ndarray, np.random.Generator]:
        """The hot loop: a trivial simulator takes only a few microseconds."""
        request, deadline = outcome.request, outcome.deadline
        simulator, summary = self._simulator, self.summary
        stream_at = self._streams[request.reseeded].at
        rng = stream_at(request.start)  # the same object for every row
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
        return statistics, rng

    def _blocks(
        self, varying: dict[str, np.ndarray], outcome: "_Outcome", position: MutableSequence[int]
    ) -> tuple[np.ndarray, np.random.Generator]:
        request, block = outcome.request, self.job.unit
        made: list[np.ndarray | None] = []
        for start in range(request.start, request.stop, block):
            position[0] = start
            rng = self._rng(start, request.reseeded)
            rows = slice(start - request.start, start - request.start + block)
            try:
                if start in request.doomed:
                    raise _Doomed(request.doomed[start])
                # Copies, so that a block's arrays lie in memory alike whatever the task's size.
                keywords = {name: values[rows].copy() for name, values in varying.items()}
                raw = self._simulator(rng, **keywords)
                made.append(outcome.ordered(*self.statistics(raw)))
            except (Exception, SystemExit, KeyboardInterrupt) as error:
                outcome.fail(start, min(start + block, request.stop), error)
                made.append(None)
            if perf_counter() > outcome.deadline:
                break
        missing = np.full((len(outcome.names), block), np.nan)
        return np.concatenate([missing if each is None else each for each in made], axis=1), rng


class _Doomed(Exception):
    pass


class _Outcome:
    """The statistics' names and the failures, as a request's rows reveal them."""

    def __init__(self, request: Request, deadline: float, last_output: Callable[[], str]) -> None:
        self._last_output = last_output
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
            output = _captured(error) or self._last_output()
            failure.traceback = with_output(_users_traceback(error), output)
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


def with_output(stack: str, output: str) -> str:
    output = output[-LAST_OUTPUT:].strip()
    return f"{stack.rstrip()}\nThe last output was:\n{output}\n".lstrip() if output else stack


def _captured(error: BaseException | None) -> str:
    """What a failed program wrote, where `subprocess` kept that, also behind another error."""
    while error is not None:
        if isinstance(error, CalledProcessError | TimeoutExpired):
            text = error.stderr or error.output or ""
            return text.decode(errors="replace") if isinstance(text, bytes) else text
        error = error.__context__
    return ""


def _cause_of(error: BaseException) -> str:
    """The kind and the place. Messages often hold values, and would make a group of each row."""
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    return f"{type(error).__name__} at {Path(frame.f_code.co_filename).name}:{line}"


def _users_traceback(error: BaseException) -> str:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(_HERE):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames, limit=-30))[-20_000:]
