"""Packs: uncompressed zip files that each stand in for many small files."""

import io
import os
import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

from bayesweep.store.files import replacing

MOST_LOOSE = 200  # files of one kind that a run leaves unpacked
# What zipfile raises on damaged bytes. A flipped flag can claim encryption or compression.
ZIP_FAULTS = (zipfile.BadZipFile, ValueError, KeyError, EOFError, RuntimeError, zlib.error)

_LOCAL_HEADER = struct.Struct("<26xHH")  # it ends with the lengths of the name and the extra field


class Member(NamedTuple):
    """A file in a pack. It is read by its offset, since zipfile would parse the directory anew."""

    pack: Path
    offset: int
    size: int
    checksum: int

    @contextmanager
    def open(self) -> Iterator[Any]:
        """Open it as a binary file, without checking it."""
        with self.pack.open("rb", buffering=0) as file:
            header = _Stretch(file, self.offset, _LOCAL_HEADER.size).read()
            lengths = _LOCAL_HEADER.unpack(header.ljust(_LOCAL_HEADER.size))
            yield _Stretch(file, self.offset + len(header) + sum(lengths), self.size)

    def read(self) -> bytes:
        """Return its content, or nothing if that is damaged."""
        with self.open() as file:
            content = file.read()
        return content if zlib.crc32(content) == self.checksum else b""


def members_of(pack: Path) -> dict[str, Member] | None:
    """Return a pack's files by name, or None if its directory is damaged."""
    with pack.open("rb") as file:
        length = os.fstat(file.fileno()).st_size
        try:
            with zipfile.ZipFile(_Stretch(file, 0, length)) as archive:
                entries = archive.infolist()
        except ZIP_FAULTS:
            return None
    if not entries or entries[0].header_offset:
        return None  # it was cut short, and zipfile has found the directory of a zip inside it
    return {
        each.filename: Member(pack, each.header_offset, each.file_size, each.CRC)
        for each in entries
        if 0 <= each.header_offset <= length - each.file_size
    }


def write_pack(path: Path, files: Iterable[tuple[str, bytes]]) -> None:
    """Write a pack, whole or not at all, from names and contents. One is held at a time."""
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in files:
            archive.writestr(zipfile.ZipInfo(name), content)


class _Stretch(io.RawIOBase):
    """Some consecutive bytes of an open file, as a file of their own."""

    def __init__(self, file: IO[bytes], start: int, size: int) -> None:
        self._file, self._start, self._size, self._position = file, start, size, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, self._size)[whence], 0)
        return self._position

    def read(self, size: int = -1) -> bytes:
        left = max(self._size - self._position, 0)
        count = left if size < 0 else min(size, left)
        stop, parts = self._position + count, []
        self._file.seek(self._start + self._position)
        while part := self._file.read(count):  # one call gives at most 2 GB
            parts.append(part)
            self._position += len(part)
            if not (count := stop - self._position):
                break
        return b"".join(parts)
