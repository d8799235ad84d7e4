"""Parquet's lists, structs and durations, as plain columns of numbers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesweep.errors import InputError
from bayesweep.study.limits import MAX_STATISTICS

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


class UnevenList(InputError):
    """A list that is longer or shorter than the others in its column."""

    def __init__(self, name: str, row: int, length: int, usual: int) -> None:
        super().__init__(
            f"the list in {name!r} has {length:,} values, but the first has {usual:,}. A statistic "
            "has one length in all rows"
        )
        self.row = row


def is_nested(kind: pa.DataType) -> bool:
    """Return whether a type is a list or a struct."""
    return _is_list(kind) or pa.types.is_struct(kind)


def flattened(name: str, cells: pa.Array, lengths: dict[str, int]) -> Iterator[tuple[str, Any]]:
    """Yield a column's plain parts, under names such as sfs[0] and n[correct].

    `lengths` has each list's length, and learns it from the first that is not null or empty.
    """
    if pa.types.is_struct(cells.type):
        for field, part in zip(cells.type, cells.flatten(), strict=True):
            yield from flattened(f"{name}[{field.name}]", part, lengths)
    elif _is_list(cells.type):
        sizes = pc.list_value_length(cells).fill_null(0).to_numpy()
        if name not in lengths and sizes.any():
            lengths[name] = int(sizes[sizes > 0][0])
        usual, values = lengths.get(name, 0), cells.flatten()
        if usual > MAX_STATISTICS:
            raise InputError(f"{name!r} has {usual:,} values, past the limit of {MAX_STATISTICS:,}")
        for row in np.flatnonzero((sizes > 0) & (sizes != usual))[:1].tolist():
            raise UnevenList(name, row, sizes[row], usual)
        starts = np.cumsum(sizes) - sizes
        for place in range(usual):
            part = values.take(pa.array(starts + place, mask=sizes == 0))
            yield from flattened(f"{name}[{place}]", part, lengths)
    elif pa.types.is_duration(cells.type):
        counts = cells.cast(pa.int64()).cast(pa.float64(), safe=False)
        yield name, pc.divide(counts, float(_PER_SECOND[cells.type.unit]))
    else:
        yield name, cells


def _is_list(kind: pa.DataType) -> bool:
    types = pa.types
    return types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
