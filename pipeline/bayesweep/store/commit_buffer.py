"""Collects finished rows and commits them in batches."""

import time
from dataclasses import replace

import numpy as np

from bayesweep.data.statistics import CHANGED_STATISTICS, describe_change
from bayesweep.simulators.row_batch import DONE, FAILED, PENDING, RowBatch
from bayesweep.store.failures import log_failures
from bayesweep.store.files import sync
from bayesweep.store.folder import RunFolder
from bayesweep.store.lock import Lock
from bayesweep.store.provenance import Provenance
from bayesweep.store.receipts import read_receipts
from bayesweep.store.writer import Writer

COMMIT_SECONDS, LONGEST_COMMIT_SECONDS = 1.0, 10.0  # the work that a killed driver may lose
COMMIT_SHARE = 0.03  # of the time, at most: commits grow rarer on a slow file system
MAX_HELD_BYTES = 16 * 2**20  # bounds the driver's memory when rows come fast
# The first commit waits this long to hear from every model, so that the statistics' order in the
# store does not depend on which worker answered first.
INTRODUCTION_SECONDS = 5.0


class CommitBuffer:
    """Finished rows that wait in the driver's memory for the next commit."""

    def __init__(
        self, folder: RunFolder, writer: Writer, lock: Lock, provenance: Provenance
    ) -> None:
        self._folder, self._lock, self.provenance = folder, lock, provenance
        self.writer = writer
        self.counts = {model: writer.counts(model) for model in writer.models}
        self._held: list[RowBatch] = []
        self._held_bytes = 0
        self._held_since = self._next_commit = self._last_cost = 0.0
        self._unheard = {m for m, each in writer.models.items() if not each.statistics}

    def add(self, batch: RowBatch) -> None:
        """Hold a batch, unless its model was withdrawn or a file that it read has changed."""
        if not self.provenance.admits(batch):
            return
        if not self._held:
            self._held_since = time.monotonic()
        self._held.append(batch)
        self._held_bytes += batch.parameters.nbytes + batch.statistics.nbytes
        self._unheard.discard(batch.model)

    def add_receipts(self) -> None:
        """Hold the batches that workers left in receipts."""
        for model, record in list(self.provenance.records.items()):
            for batch in read_receipts(self._folder.receipts, record.rows_id(model)):
                self.add(batch)

    def withdraw(self, model: str, why: str) -> None:
        """Make pending all rows of the model's present code. Their values stay in the store."""
        self._lock.check()
        record = replace(self.provenance.records[model], unsound=why)
        self.provenance.revise(model, record)
        self.provenance.save()
        self._held = [batch for batch in self._held if batch.model != model]
        sound = [rows for each in record.earlier_sources for rows in each["rows"]]
        array = self.writer.arrays["status"]
        for chunk, start, stop in self.writer.chunks(model):
            before = self.writer.status(model, start, stop)
            status = np.where(np.isin(before, (DONE, FAILED)), np.int8(PENDING), before)
            for low, high in sound:
                rows = slice(max(low - start, 0), max(high - start, 0))
                status[rows] = before[rows]
            array.write(status, self.writer.layout.index(model), chunk)
        sync(array.folder)
        self.counts[model] = self.writer.counts(model)

    def commit_if_due(self) -> None:
        """Commit if enough time has passed, or too many rows are held."""
        now = time.monotonic()
        is_waiting = self._unheard and now < self._held_since + INTRODUCTION_SECONDS
        if self._held_bytes > MAX_HELD_BYTES or (now >= self._next_commit and not is_waiting):
            self.commit()

    def commit(self) -> None:
        """Write the held rows and their failures, and delete their receipts."""
        if not self._held:
            return
        self._lock.check()
        self.provenance.save()
        self._name_statistics()
        began = time.monotonic()
        batches = [self._conforming(batch) for batch in self._held]
        log_failures(self._folder.failures, batches)
        for model, change in self.writer.commit(batches).items():
            self.counts[model] += change
        for batch in batches:
            if batch.receipt:
                (self._folder.receipts / batch.receipt).unlink(missing_ok=True)
        self._held, self._held_bytes, self._unheard = [], 0, set()
        cost, self._last_cost = self._last_cost, time.monotonic() - began
        pause = min(cost, self._last_cost) / COMMIT_SHARE  # one slow commit may be chance
        self._next_commit = began + min(max(COMMIT_SECONDS, pause), LONGEST_COMMIT_SECONDS)

    def counts_with_held(self) -> dict[str, np.ndarray]:
        """Return each model's rows by status, as they will be after the next commit."""
        counts = {model: each.copy() for model, each in self.counts.items()}
        for batch in self._held:
            rows = min(len(batch.status), counts[batch.model][PENDING])
            done = min(batch.done, rows)
            counts[batch.model] += (-rows, done, rows - done)
        return counts

    def _name_statistics(self) -> None:
        """Give a model that has no statistics yet those of its first batch."""
        names = {
            batch.model: batch.names
            for batch in reversed(self._held)
            if batch.names and not self.writer.models[batch.model].statistics
        }
        if names:
            self.writer.name_statistics(names)

    def _conforming(self, batch: RowBatch) -> RowBatch:
        expected = self.writer.models[batch.model].statistics
        if not batch.names or batch.names == expected or set(batch.names) == set(expected):
            return batch
        return batch.failed(CHANGED_STATISTICS, describe_change(expected, batch.names))
