"""One Zarr array's chunk files, read and written directly.

Zarr neither syncs a chunk to disk nor tells a deleted chunk from an empty one, and a run needs
both. The bytes are what Zarr's `bytes`, `zstd` and `crc32c` codecs give.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import google_crc32c
import numpy as np
from numcodecs import zstd

from bayesweep.errors import RunError
from bayesweep.shared_files import read_shared
from bayesweep.store.files import write_atomically

# Simulated numbers hardly compress. This level squeezes out padding and constants at memory speed.
ZSTD_LEVEL = -1
# A statistic that is undefined: NaN to every reader, but one bit from the NaN that fills a chunk.
WRITTEN_NAN = np.uint64(0x7FF8_0000_0000_0001).view(np.float64)

Places = slice | list[int]


class DamagedChunk(RunError):
    """A chunk's file is missing, or is not as it was written."""

    def __init__(self, path: Path, fault: str) -> None:
        super().__init__(path, fault)

    def __str__(self) -> str:
        path, fault = self.args
        return (
            f"the chunk {path} is damaged: {fault}. "
            f"`bayesweep run` on {path.parents[2]} simulates its rows again."
        )


@dataclass(frozen=True)
class ChunkedArray:
    """An array over (model, row) or, if it has a `width`, over (model, row, column)."""

    folder: Path
    dtype: str
    fill: float
    rows: int
    width: int | None = None

    @property
    def chunk_shape(self) -> tuple[int, ...]:
        """The shape of one chunk, without the model's axis."""
        return (self.rows,) if self.width is None else (self.rows, self.width)

    def path(self, model: int, chunk: int, band: int = 0) -> Path:
        """Return the path of a chunk's file.

        A band is the columns that share a file. Columns added later go in further bands.
        """
        return self.folder / (f"c.{model}.{chunk}" + ("" if self.width is None else f".{band}"))

    def blank(self) -> np.ndarray:
        """Return a chunk that holds only the fill value."""
        return np.full(self.chunk_shape, self.fill, self.dtype)

    def is_unwritten(self, values: np.ndarray) -> np.ndarray:
        """Return which values are the fill, going by their bits, which tell it from WRITTEN_NAN."""
        bits = f"u{values.itemsize}"
        return values.view(bits) == np.array(self.fill, self.dtype).view(bits)

    def read(self, model: int, chunk: int, band: int = 0) -> np.ndarray:
        """Return a chunk's values. Raise DamagedChunk if its checksum or size is wrong."""
        path = self.path(model, chunk, band)
        try:
            content = read_shared(path)
        except FileNotFoundError:
            raise DamagedChunk(path, "it is missing") from None
        compressed = content[:-4]
        if not compressed or content[-4:] != _checksum(compressed):
            raise DamagedChunk(path, "its checksum is wrong")
        values = np.frombuffer(zstd.decompress(compressed), self.dtype)
        if values.size != self.rows * (self.width or 1):
            raise DamagedChunk(path, "it has the wrong size")
        return values.reshape(self.chunk_shape)

    def write(
        self, values: np.ndarray, model: int, chunk: int, band: int = 0, *, durable: bool = True
    ) -> None:
        """Replace a chunk's file atomically."""
        compressed = zstd.compress(np.ascontiguousarray(values, self.dtype), ZSTD_LEVEL)
        write_atomically(self.path(model, chunk, band), with_checksum(compressed), durable=durable)

    def bands(self, columns: list[int]) -> dict[int, tuple[Places, Places]]:
        """Return, for each band with some of `columns`, their places there and in the band."""
        bands: dict[int, tuple[list[int], list[int]]] = {}
        for position, column in enumerate(columns):
            band, offset = divmod(column, self.width or 1)
            positions, offsets = bands.setdefault(band, ([], []))
            positions.append(position)
            offsets.append(offset)
        return {band: (_sliced(a), _sliced(b)) for band, (a, b) in bands.items()}

    def overlaps(self, start: int, stop: int) -> Iterator[tuple[int, slice, slice]]:
        """Yield each chunk that these rows touch, with the overlap's place in it and among them."""
        for chunk in range(start // self.rows, -(-stop // self.rows)):
            first = chunk * self.rows
            low, high = max(start, first), min(stop, first + self.rows)
            yield chunk, slice(low - first, high - first), slice(low - start, high - start)


def _sliced(places: list[int]) -> Places:
    """Return consecutive places as a slice, which NumPy copies several times faster."""
    consecutive = range(places[0], places[0] + len(places))
    return slice(consecutive.start, consecutive.stop) if places == [*consecutive] else places


def with_checksum(content: bytes) -> bytes:
    """Return the content as Zarr's `crc32c` codec stores it."""
    return content + _checksum(content)


def _checksum(content: bytes) -> bytes:
    return google_crc32c.value(content).to_bytes(4, "little")
