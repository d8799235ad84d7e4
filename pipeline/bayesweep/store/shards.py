"""Zarr arrays whose chunks share a few files, and which cost only the chunks that have values.

Zarr's own writer holds a whole shard in memory and visits each of its chunks. The bytes here are
what its `sharding_indexed` codec gives.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import zarr
from numcodecs import zstd
from zarr.codecs import Crc32cCodec, ZstdCodec

from bayesweep.store.chunks import ZSTD_LEVEL, with_checksum

_NO_CHUNK = 2**64 - 1


class Shard:
    """One file of an array, as it is being written."""

    def __init__(self, array: zarr.Array, file: BinaryIO) -> None:
        assert array.shards is not None
        self._file, self._chunks, self._fill = file, array.chunks, array.fill_value
        self._dtype = array.dtype.newbyteorder("<")
        self.index = np.full((*np.floor_divide(array.shards, array.chunks), 2), _NO_CHUNK, "<u8")

    def blank(self) -> np.ndarray:
        """Return a chunk without values."""
        return np.full(self._chunks, self._fill, self._dtype)

    def write(self, place: Sequence[int], chunk: np.ndarray) -> None:
        """Add a chunk, whose place is counted in chunks within the shard."""
        content = with_checksum(zstd.compress(chunk, ZSTD_LEVEL))
        self.index[tuple(place)] = self._file.tell(), len(content)
        self._file.write(content)


def create_sharded(
    group: zarr.Group,
    name: str,
    sizes: Mapping[str, int],
    chunks: Mapping[str, int],
    fill: Any,
    split: str | None = None,
    attributes: Any = None,
) -> zarr.Array:
    """Create an array in one shard, or in one for each chunk of its first dimension, `split`."""
    chunk = {each: min(size or 1, chunks[each]) for each, size in sizes.items()}
    counts = {each: 1 if each == split else -(-(sizes[each] or 1) // chunk[each]) for each in sizes}
    return group.create_array(
        name,
        shape=tuple(sizes.values()),
        chunks=tuple(chunk.values()),
        shards=tuple(chunk[each] * counts[each] for each in sizes),
        dtype=np.asarray(fill).dtype,
        fill_value=fill,
        dimension_names=list(sizes),
        attributes=attributes,
        chunk_key_encoding={"name": "default", "separator": "."},
        compressors=[ZstdCodec(level=ZSTD_LEVEL), Crc32cCodec()],
    )


@contextmanager
def writing_shard(group: Path, array: zarr.Array, number: int = 0) -> Iterator[Shard]:
    """Write one shard of an array that `create_sharded` made in this folder."""
    key = array.metadata.encode_chunk_key((number, *[0] * (array.ndim - 1)))
    with (group / array.path / key).open("wb") as file:
        yield (shard := Shard(array, file))
        file.write(with_checksum(shard.index.tobytes()))
