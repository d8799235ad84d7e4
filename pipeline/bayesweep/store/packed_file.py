"""A file in a pack, for workers that expect a path. It imports little, since each one loads it."""

import zipfile
from pathlib import Path, PosixPath
from typing import Any


class PackedFile(PosixPath):
    """The path of a pack, whose `read_bytes` gives one member."""

    member = ""

    def read_bytes(self) -> bytes:
        """Return the member's content."""
        with zipfile.ZipFile(self) as pack:
            return pack.read(self.member)

    def __reduce__(self) -> tuple[Any, ...]:
        return packed_file, (Path(self), self.member)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PackedFile) and self.__reduce__() == other.__reduce__()

    def __hash__(self) -> int:
        return hash((str(self), self.member))


def packed_file(pack: Path, member: str) -> PackedFile:
    """Return the path through which a member of a pack is read."""
    path = PackedFile(pack)
    path.member = member
    return path
