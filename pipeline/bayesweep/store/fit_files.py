"""Finds a model's fits in rounds/, while the driver may be packing them.

    <model>-<fit>-<key>.npz   a loose fit, which overrides any packed copy
    <model>-<token>.zip       a pack of such files. It never changes, and its name is never reused
    <model>.json              the names of the model's packs, which hold no fit twice
    <model>.population.npz    how far the fit of its population has got, or its result

`store/packing.py` replaces the list before it deletes a file. So a fit that is neither loose nor in
the packs that a reader knows does not exist, unless the list has changed.
"""

import errno
import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from bayesweep import shared_files
from bayesweep.errors import RunError
from bayesweep.store.adaptive_state import AdaptiveStatus, DamagedState
from bayesweep.store.packs import Member, members_of

Found = TypeVar("Found")


@dataclass(frozen=True)
class Packed:
    """A model's packs at one moment."""

    listed: bytes  # the content of the list of packs
    packs: dict[Path, dict[str, Member]]
    damaged: list[Path]
    members: dict[str, Member]  # of all the packs


class FitFiles:
    """The files of one model's fits, also of those that the study may yet come back to."""

    def __init__(self, folder: Path, prefix: str) -> None:
        self.folder, self.prefix = folder, prefix
        self.pack_list = folder / f"{prefix}.json"
        self.population = folder / f"{prefix}.population.npz"
        self._packed: Packed | None = None

    def __reduce__(self) -> tuple[type, tuple[Path, str]]:
        return FitFiles, (self.folder, self.prefix)

    def loose(self) -> list[Path]:
        """Return the loose files."""
        return sorted(self.folder.glob(f"{self.prefix}-*.npz"))

    def packs(self) -> list[Path]:
        """Return the packs, also any that a killed driver has left off the list."""
        return sorted(self.folder.glob(f"{self.prefix}-*.zip"))

    def paths(self) -> list[Path]:
        """Return all files, in an order in which removing them never uncovers an older copy."""
        population, listed = (filter(Path.exists, [e]) for e in (self.population, self.pack_list))
        return [*population, *self.packs(), *listed, *self.loose()]

    def names(self) -> list[str]:
        """Return the name of each fit's file."""
        return list(dict.fromkeys([*(each.name for each in self.loose()), *self.packed().members]))

    def path(self, name: str) -> Path:
        """Return the file that holds a fit, or the loose one that would."""
        found = self._find(name, _existing, lambda member: _existing(member.pack))
        return found or self.folder / name

    def read(self, name: str) -> tuple[Path, bytes] | None:
        """Return a fit's place, for messages, and its content. Return None if it has no file.

        Raise DamagedState if it may be in a pack that cannot be read.
        """
        found = self._find(
            name,
            lambda path: (path, shared_files.read_shared(path)),
            lambda member: (member.pack / name, member.read()),
        )
        if found is None and self._packed and self._packed.damaged:
            raise DamagedState(self._packed.damaged[0])
        return found

    def status(self, name: str) -> AdaptiveStatus:
        """Return a fit's status. If its file is missing or damaged, all its rows are pending."""

        def read(source: Path | Member) -> AdaptiveStatus:
            with source.open("rb") if isinstance(source, Path) else source.open() as file:
                return AdaptiveStatus.read(Path(name), file)

        return self._find(name, read, read) or AdaptiveStatus()

    def packed(self) -> Packed:
        """Look at the packs afresh. They are sought in the folder if their list is of no use."""
        listed, paths = self._listed(), []
        with suppress(ValueError, TypeError):
            paths = [self.folder / Path(name).name for name in json.loads(listed)]
        if not (paths and all(path.is_file() for path in paths)):
            paths = self.packs()
        known, packs, damaged = self._packed.packs if self._packed else {}, {}, []
        for path in paths:
            try:
                members = known.get(path) or members_of(path)
            except OSError as error:
                if error.errno == errno.ENOENT or (
                    error.errno == errno.ESTALE and not path.exists()
                ):
                    continue  # the driver has just merged it, so the list has changed
                raise
            if members:
                packs[path] = members
            else:
                damaged.append(path)
        every = {name: member for each in packs.values() for name, member in each.items()}
        self._packed = packed = Packed(listed, packs, damaged, every)
        return packed

    def _find(
        self, name: str, loose: Callable[[Path], Found], member: Callable[[Member], Found]
    ) -> Found | None:
        """Read a fit's loose file, or else its packed one, and look again if it has moved."""
        packed, pauses = self._packed, iter(shared_files.STALE_PAUSES)
        while True:
            try:
                with suppress(FileNotFoundError):
                    return loose(self.folder / name)
                if packed and name in packed.members:
                    return member(packed.members[name])
                if packed and packed.listed == self._listed():
                    return None
            except FileNotFoundError:
                pass
            except OSError as error:
                if error.errno != errno.ESTALE:
                    raise
                if (pause := next(pauses, None)) is None:
                    raise RunError(
                        f"{self.folder} has a stale NFS handle. Check the mount, and try again."
                    ) from error
                time.sleep(pause)
            packed = self.packed()

    def _listed(self) -> bytes:
        try:
            return shared_files.read_shared(self.pack_list)
        except FileNotFoundError:
            return b""


def _existing(path: Path) -> Path:
    path.stat()
    return path
