"""A worker leaves each slow result in a file, so that a driver's death loses none."""

import io
import json
import zipfile
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from bayesweep.simulators.row_batch import Failure, RowBatch
from bayesweep.store.files import write_atomically

_ARRAYS = ("status", "point", "parameters", "statistics")


def write_receipt(folder: Path, rows_id: str, batch: RowBatch) -> RowBatch:
    """Save a batch under its model's `rows_id`, and return it with its receipt's name."""
    fields = {key: value for key, value in asdict(batch).items() if key not in _ARRAYS}
    arrays = {key: getattr(batch, key) for key in _ARRAYS}
    content = io.BytesIO()
    np.savez(content, fields=np.frombuffer(json.dumps(fields).encode(), np.uint8), **arrays)
    name = f"{rows_id}-{batch.start}-{batch.stop}.npz"
    write_atomically(folder / name, content.getvalue())
    return replace(batch, receipt=name)


def read_receipts(folder: Path, rows_id: str) -> Iterator[RowBatch]:
    """Yield the batches that are saved under this `rows_id`, apart from any damaged ones."""
    for path in sorted(folder.glob(f"{rows_id}-*.npz")):
        try:
            with np.load(io.BytesIO(path.read_bytes())) as stored:
                fields = json.loads(bytes(stored["fields"]))
                fields |= {key: stored[key] for key in _ARRAYS}
        except (FileNotFoundError, zipfile.BadZipFile, ValueError, KeyError, EOFError):
            continue  # its checksum failed, so its rows are simulated again
        failures = tuple(Failure(**each) for each in fields["failures"])
        changes = {"names": tuple(fields["names"]), "failures": failures, "receipt": path.name}
        yield RowBatch(**fields | changes)
