"""Reading a store, a span of rows at a time, with every chunk checked."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from bayesweep.simulators.row_batch import ABSENT, DONE, FAILED, PENDING
from bayesweep.store.chunks import DamagedChunk
from bayesweep.store.layout import Layout, ModelLayout


@dataclass(frozen=True)
class StoredRows:
    """Consecutive rows of a model. Statistics are NaN unless done; the rest, while pending."""

    start: int
    status: np.ndarray
    point: np.ndarray
    parameters: dict[str, np.ndarray]
    statistics: dict[str, np.ndarray]


class Simulations:
    """The store as it was laid out when opened. A live run may finish more of its rows."""

    def __init__(self, path: Path, layout: Layout) -> None:
        self.path = path
        self.layout = layout
        self.arrays = layout.arrays(path)

    @classmethod
    def open(cls, path: Path) -> Self:
        """Open a store for reading."""
        return cls(Path(path).absolute(), Layout.read(Path(path)))

    @cached_property
    def models(self) -> Mapping[str, ModelLayout]:
        """Each model's layout, but for those that were dropped before they had any data."""
        return {name: each for name, each in self.layout.models.items() if each.rows}

    @property
    def span_rows(self) -> int:
        """How many rows are read at a time: those of the shortest chunk."""
        return min(array.rows for array in self.arrays.values())

    def spans(self, model: str) -> list[tuple[int, int]]:
        """Return the start and stop of each span of the model's rows, cut where chunks end."""
        rows, step = self.models[model].rows, self.span_rows
        return [(start, min(start + step, rows)) for start in range(0, rows, step)]

    def chunks(self, model: str) -> Iterator[tuple[int, int, int]]:
        """Yield the number, start and stop of each status chunk that holds rows of the model."""
        step = self.layout.chunk_rows
        for chunk, start in enumerate(range(0, self.models[model].rows, step)):
            yield chunk, start, start + step

    def counts(self, model: str) -> np.ndarray:
        """Return how many of the model's rows are pending, done and failed."""
        tallies = [tally(self.status(model, start, stop)) for _, start, stop in self.chunks(model)]
        return np.sum(tallies, axis=0)

    def stretches(
        self, model: str, status: int, start: int = 0, stop: int | None = None
    ) -> list[tuple[int, int]]:
        """Return the (start, stop) of each stretch of rows that have this status."""
        found: list[tuple[int, int]] = []
        stop = self.models[model].rows if stop is None else stop
        for _, _, among in self.arrays["status"].overlaps(start, stop):
            first = start + among.start
            for low, high in runs(self.status(model, first, start + among.stop) == status):
                joins = found and found[-1][1] == first + low
                found.append((found.pop()[0] if joins else first + low, first + high))
        return found

    def status(self, model: str, start: int, stop: int) -> np.ndarray:
        """Return these rows' status, which is ABSENT past the model's last row."""
        array, layout = self.arrays["status"], self.layout.models[model]
        status = np.full(stop - start, ABSENT, np.int8)
        own = status[: max(layout.rows - start, 0)]
        for chunk, inside, among in array.overlaps(start, start + len(own)) if len(own) else ():
            own[among] = array.read(self.layout.index(model), chunk)[inside]
        # The layout says which rows exist: the chunks lag behind it during an extension.
        own[own == ABSENT] = PENDING
        if not layout.statistics:  # finished after this layout was read, in unknown columns
            own[own == DONE] = PENDING
        return status

    def read(self, model: str, start: int, stop: int) -> StoredRows:
        """Return these rows, with their parameters and statistics."""
        # Status first: a commit writes it last, so whatever it calls finished is in place.
        status = self.status(model, start, stop)
        layout = self.models[model]
        parameters = self.columns(model, "parameters", start, status)
        statistics = self.columns(model, "statistics", start, status)
        return StoredRows(
            start,
            status,
            self.columns(model, "point", start, status)[0],
            dict(zip(layout.parameters, parameters, strict=True)),
            dict(zip(layout.statistics, statistics, strict=True)),
        )

    def columns(self, model: str, name: str, start: int, status: np.ndarray) -> np.ndarray:
        """Return an array's values for rows of this status, shaped (the model's columns, rows)."""
        array = self.arrays[name]
        columns = self.columns_of(model, name)
        held = holds_values(name, status)
        values = np.empty((len(columns), len(status)), array.dtype)
        for chunk, inside, among in array.overlaps(start, start + len(status)):
            if not held[among].any():
                continue
            for band, (positions, offsets) in array.bands(columns).items():
                stored = array.read(self.layout.index(model), chunk, band).reshape(array.rows, -1)
                values[positions, among] = found = stored[inside].T[offsets]
                if (array.is_unwritten(found[0]) & held[among]).any():
                    path = array.path(self.layout.index(model), chunk, band)
                    raise DamagedChunk(path, "it lacks finished rows, as in a copy of a live run")
        if not held.all():
            values[:, ~held] = array.fill
        return values

    def columns_of(self, model: str, array: str) -> list[int]:
        """Return the positions of a model's columns in an array."""
        return [0] if array == "point" else self.layout.columns(model, array)


def holds_values(array: str, status: np.ndarray) -> np.ndarray:
    """Return which rows have values in an array. A failed row has parameters but no statistics."""
    return status == DONE if array == "statistics" else (status == DONE) | (status == FAILED)


def tally(status: np.ndarray) -> np.ndarray:
    """Count the pending, done and failed rows."""
    return np.array([np.count_nonzero(status == each) for each in (PENDING, DONE, FAILED)])


def runs(mask: np.ndarray) -> list[tuple[int, int]]:
    """Return the (start, stop) of each stretch of true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
