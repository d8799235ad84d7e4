"""A function that makes one dataset a call."""

from array import array
from collections.abc import Callable, Iterator, Mapping, MutableSequence, Sequence
from itertools import chain, repeat
from time import perf_counter
from typing import Any

import numpy as np

from bayesweep.data.statistics import flatten
from bayesweep.simulators.designs import on_designs
from bayesweep.simulators.failures import KnownFailure, RowCollector
from bayesweep.simulators.worker_spec import WorkerSpec
from bayesweep.study.streams import RowStreams

_PLAIN_NUMBERS = {float, int, bool, np.float64, np.float32, np.int64, np.int32, np.bool_}
_KEYWORD_BATCH = 256  # rows whose arguments are made at once, which bounds their memory


class OneAtATime:
    """Calls a function once for each row, on that row's own random stream."""

    def __init__(self, spec: WorkerSpec, functions: Sequence[Callable[..., Any]]) -> None:
        self._simulator, self._summary = on_designs(spec, spec.bound(functions[0]), *functions[1:])
        self._streams = [RowStreams(spec.seed + other, spec.sampler.model) for other in (0, 1)]

    @staticmethod
    def recognises(simulator: Any) -> bool:
        """Accept any function."""
        return callable(simulator)

    def rng(self, start: int, reseeded: bool = False) -> np.random.Generator:
        """Return the generator, set to the start of this row's stream."""
        return self._streams[reseeded].at(start)

    def raw(self, start: int, varying: dict[str, np.ndarray]) -> Any:
        """Return what the simulator returns for this row."""
        return self._simulator(self.rng(start), **next(_keywords(varying)))

    def statistics(self, raw: Any) -> tuple[tuple[str, ...], np.ndarray]:
        """Return one dataset's statistics, through the summary if there is one."""
        return flatten(self._summary(raw) if self._summary else raw)

    def fill(
        self,
        varying: dict[str, np.ndarray],
        collector: RowCollector,
        position: MutableSequence[int],
    ) -> tuple[np.ndarray, np.random.Generator]:
        """Simulate row after row. This loop is hot: a trivial simulator takes microseconds."""
        request, deadline = collector.request, collector.deadline
        simulator, summary = self._simulator, self._summary
        stream_at = self._streams[request.reseeded].at
        rng = stream_at(request.start)  # the same object for every row
        doomed, numbers, failed = request.doomed, array("d"), []
        plain_keys = collector.names or None  # a dict of plain numbers with these needs no checks
        for row, keywords in zip(
            range(request.start, request.stop), _keywords(varying), strict=False
        ):
            position[0] = row
            filled = len(numbers)
            try:
                if row in doomed:
                    raise KnownFailure(doomed[row])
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
                    numbers.frombytes(collector.ordered(*flatten(result)).tobytes())
                    plain_keys = collector.names
            except (Exception, SystemExit, KeyboardInterrupt) as error:
                del numbers[filled:]
                collector.fail(row, row + 1, error)
                failed.append(row - request.start)
            if perf_counter() > deadline:
                break
        statistics = np.full((len(collector.names), row + 1 - request.start), np.nan)
        if numbers:
            done = np.delete(np.arange(statistics.shape[1]), failed)
            statistics[:, done] = np.frombuffer(numbers).reshape(len(done), -1).T
        return statistics, rng


def _keywords(varying: Mapping[str, np.ndarray]) -> Iterator[dict[str, Any]]:
    """Return an iterator of each row's parameters as plain Python values, or arrays for vectors."""
    if not varying:
        return repeat({})
    count = len(next(iter(varying.values())))
    batches = range(0, count, _KEYWORD_BATCH)
    return chain.from_iterable(_keyword_batch(varying, start) for start in batches)


def _keyword_batch(varying: Mapping[str, np.ndarray], start: int) -> list[dict[str, Any]]:
    """Return some rows' keywords. Filling them a column at a time is several times faster."""
    rows: list[dict[str, Any]] = []
    for name, values in varying.items():
        part = values[start : start + _KEYWORD_BATCH]
        column = part.tolist() if part.ndim == 1 else list(part.copy())
        if not rows:
            rows = [{name: value} for value in column]
            continue
        for keywords, value in zip(rows, column, strict=True):
            keywords[name] = value
    return rows
