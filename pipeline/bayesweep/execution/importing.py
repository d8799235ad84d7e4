"""Pending rows of imported models, from the run's copy of their table to the store."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from bayesweep.data.imported import imported_rows
from bayesweep.data.large_table import TableBatch
from bayesweep.errors import RunError
from bayesweep.plan.imported import ImportedPlan
from bayesweep.simulators.code.opened_files import digest_of
from bayesweep.simulators.row_batch import DONE, PENDING, RowBatch
from bayesweep.store.simulations import Simulations


def imported_batches(
    models: Mapping[str, ImportedPlan], folder: Path, store: Simulations
) -> Iterator[RowBatch]:
    """Yield the batches of imported rows that hold any pending row.

    Text has no index, so a resumed import reads past the stored rows.
    """
    pending = {name: store.stretches(name, PENDING) for name in models}
    for file in dict.fromkeys(each.file for name, each in models.items() if pending[name]):
        if digest_of(path := folder / file.kept_as) != file.digest:
            raise RunError(f"{file.path} changed while it was being imported. Is it complete yet?")
        own = {name: each for name, each in models.items() if each.file == file}
        specs = {name: each.spec for name, each in own.items()}
        statistics = {name: each.statistics for name, each in own.items()}
        for name, start, batch in imported_rows(path, specs, statistics):
            if any(low < start + len(batch) and start < high for low, high in pending[name]):
                yield RowBatch(
                    name,
                    start,
                    np.full(len(batch), DONE, np.int8),
                    np.zeros(len(batch), np.int32),
                    _columns(batch, own[name].parameters),
                    tuple(statistics[name]),
                    _columns(batch, statistics[name]),
                )


def _columns(batch: TableBatch, names: Sequence[str]) -> np.ndarray:
    return np.array([batch.numbers(name) for name in names], float).reshape(-1, len(batch))
