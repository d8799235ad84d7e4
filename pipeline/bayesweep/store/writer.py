"""The only writer of a store. A commit writes values, syncs, and then writes status."""

import shutil
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bayesweep.simulators.row_batch import ABSENT, DONE, FAILED, PENDING, RowBatch
from bayesweep.store.chunks import WRITTEN_NAN, DamagedChunk
from bayesweep.store.files import PARTIAL, sync
from bayesweep.store.layout import Layout, ModelLayout
from bayesweep.store.metadata import write_metadata
from bayesweep.store.simulations import Simulations, holds_values, runs, tally

VALUE_ARRAYS = ("parameters", "point", "statistics")


class Writer(Simulations):
    """A store that the holder of the lock can add to."""

    @classmethod
    def create(cls, path: Path, layout: Layout) -> "Writer":
        """Make a new store, which appears under its name only when it is whole."""
        unfinished = path.with_name(f".{path.name}{PARTIAL}")
        shutil.rmtree(unfinished, ignore_errors=True)
        write_metadata(unfinished, replace(layout, models={}))
        cls(unfinished, replace(layout, models={})).lay_out(layout)
        unfinished.rename(path)
        sync(path.parent)
        return cls.open(path)

    def lay_out(self, layout: Layout) -> None:
        """Move to a layout with other models or rows. Repeating it after a crash completes it."""
        before = self.layout
        for index, (name, model) in enumerate(layout.models.items()):
            had = before.models[name].rows if name in before.models else 0
            for chunk in range(-(-layout.rows // layout.chunk_rows)):
                self._conform_status(index, chunk, model.rows, had)
        sync(self.arrays["status"].folder)
        self._switch_to(layout)

    def name_statistics(self, statistics: Mapping[str, Sequence[str]]) -> None:
        """Give columns to the statistics of models that had none."""
        models = {m: replace(self.models[m], statistics=tuple(s)) for m, s in statistics.items()}
        self._switch_to(self.layout.with_models(models))

    def commit(self, batches: Iterable[RowBatch]) -> dict[str, np.ndarray]:
        """Store these rows, apart from any that are done already: those never change.

        Returns the change in each model's count of rows by status.
        """
        by_chunk: dict[tuple[str, int], list[RowBatch]] = defaultdict(list)
        status_array = self.arrays["status"]
        for batch in batches:
            for chunk, _, among in status_array.overlaps(batch.start, batch.stop):
                by_chunk[batch.model, chunk].append(batch.part(among))
        statuses = {key: self._write_values(*key, parts) for key, parts in by_chunk.items()}
        for name in VALUE_ARRAYS:
            sync(self.arrays[name].folder)
        change: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(ABSENT, int))
        for (model, chunk), (before, after) in statuses.items():
            status_array.write(after, self.layout.index(model), chunk)
            change[model] += tally(after) - tally(before)
        sync(status_array.folder)
        return change

    def reopen(self, model: str, statuses: tuple[int, ...] = (FAILED,)) -> None:
        """Make a model's rows with these statuses pending."""
        for chunk, start, stop in self.chunks(model):
            status = self.status(model, start, stop)
            if (reopened := np.isin(status, statuses)).any():
                status[reopened] = PENDING
                self.arrays["status"].write(status, self.layout.index(model), chunk)
        sync(self.arrays["status"].folder)

    def repair(self, *, thorough: bool) -> list[tuple[str, int, int, DamagedChunk]]:
        """Make the rows of damaged chunks pending, and list them.

        Unless `thorough`, values are checked only in chunks that a commit may have to add to.
        """
        damage = []
        for model, layout in self.models.items():
            index = self.layout.index(model)
            for chunk, start, stop in self.chunks(model):
                try:
                    status = self.status(model, start, stop)
                    if thorough or ((status == PENDING) | (status == FAILED)).any():
                        self._verify(model, start, status)
                except DamagedChunk as error:
                    self.arrays["status"].write(self._unfinished(chunk, layout.rows), index, chunk)
                    sync(self.arrays["status"].folder)
                    damage.append((model, start, min(stop, layout.rows), error))
        return damage

    def _switch_to(self, layout: Layout) -> None:
        write_metadata(self.path, layout)
        self.layout, self.arrays = layout, layout.arrays(self.path)
        vars(self).pop("models", None)

    def _unfinished(self, chunk: int, rows: int) -> np.ndarray:
        """Return the status of a chunk in which nothing is finished."""
        status = np.full(self.layout.chunk_rows, ABSENT, np.int8)
        status[: max(rows - chunk * self.layout.chunk_rows, 0)] = PENDING
        return status

    def _conform_status(self, index: int, chunk: int, rows: int, had: int) -> None:
        array = self.arrays["status"]
        status = self._unfinished(chunk, rows)
        try:
            stored = array.read(index, chunk)
        except DamagedChunk:
            if chunk * array.rows >= min(had, rows):  # else it held rows: `repair` reports it
                array.write(status, index, chunk, durable=False)  # losing it loses no row
            return
        if min(had, rows) >= (chunk + 1) * array.rows:  # all its rows are the model's, as before
            return
        status = np.where((status == ABSENT) | (stored == ABSENT), status, stored)
        if not np.array_equal(status, stored):
            array.write(status, index, chunk)

    def _verify(self, model: str, start: int, status: np.ndarray) -> None:
        for first in range(0, len(status), self.span_rows):
            span = status[first : first + self.span_rows]
            for name in (each for each in VALUE_ARRAYS if holds_values(each, span).any()):
                self.columns(model, name, start + first, span)

    def _write_values(
        self, model: str, chunk: int, batches: list[RowBatch]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Write all but the status of one chunk's new rows. Return the status before and after."""
        start = chunk * self.layout.chunk_rows
        before = self.status(model, start, start + self.layout.chunk_rows)
        is_open = (before == PENDING) | (before == FAILED)
        after = before.copy()
        kept = []
        for batch in batches:
            for low, high in runs(is_open[batch.start - start : batch.stop - start]):
                part = batch.part(slice(low, high))
                after[part.start - start : part.stop - start] = part.status
                is_open[part.start - start : part.stop - start] = part.status != DONE
                kept.append(part)
        for name in VALUE_ARRAYS:
            self._write_array(name, model, start, holds_values(name, before), kept)
        return before, after

    def _write_array(
        self, name: str, model: str, start: int, held: np.ndarray, batches: list[RowBatch]
    ) -> None:
        array, index = self.arrays[name], self.layout.index(model)
        bands = array.bands(self.columns_of(model, name))
        updates = defaultdict(list)
        for batch in batches:
            values = _values_of(batch, name, self.models[model])
            for chunk, inside, among in array.overlaps(batch.start, batch.stop):
                if len(values):
                    updates[chunk].append((inside, values[:, among]))
        for chunk, parts in updates.items():
            first = chunk * array.rows - start
            has_rows = held[first : first + array.rows].any()
            for band, (positions, offsets) in bands.items():
                stored = array.read(index, chunk, band).copy() if has_rows else array.blank()
                table = stored.reshape(array.rows, -1)
                for inside, values in parts:
                    table[inside, offsets] = values[positions].T
                array.write(stored, index, chunk, band)


def _values_of(batch: RowBatch, array: str, layout: ModelLayout) -> np.ndarray:
    """Return a batch's values for an array, shaped (columns, rows), in the layout's order."""
    if array == "point":
        return batch.point[np.newaxis]
    if array == "parameters":
        return batch.parameters
    values = batch.statistics
    if batch.names and batch.names != layout.statistics:
        place = {name: position for position, name in enumerate(batch.names)}
        values = values[[place[name] for name in layout.statistics]]
    if (undefined := np.isnan(values)).any():
        return np.where(undefined, np.where(batch.status == DONE, WRITTEN_NAN, np.nan), values)
    return values
