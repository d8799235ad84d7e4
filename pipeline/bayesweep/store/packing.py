"""Moves fits from loose files into packs, since clusters ration files. Only the driver does so."""

import json
import secrets
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path

from bayesweep.store.adaptive import AdaptiveModel
from bayesweep.store.files import sync, write_atomically
from bayesweep.store.fit_files import FitFiles
from bayesweep.store.lock import Lock
from bayesweep.store.packs import MOST_LOOSE, Member, write_pack

MOST_PACKED = 128  # fits, which is the most that a damaged pack costs
MOST_MERGED_BYTES = 2**26  # the workers wait while the driver copies


class Packer:
    """Keeps a run's loose fits to `MOST_LOOSE`, beside those that are being worked on."""

    def __init__(self, lock: Lock, say: Callable[[str], None]) -> None:
        self._lock, self._say = lock, say
        self._idle: dict[str, set[Path]] = {}  # loose files by model
        self._files: dict[str, FitFiles] = {}

    def add(self, model: AdaptiveModel, path: Path) -> None:
        """Note a fit that is saved for the last time. At one too many, pack a model's."""
        self._files[model.name] = model.files
        self._idle.setdefault(model.name, set()).add(path)
        if sum(map(len, self._idle.values())) > MOST_LOOSE:
            fullest = max(self._idle, key=lambda name: len(self._idle[name]))
            self._pack(self._files[fullest], self._idle.pop(fullest))

    def pack_all(self, models: Mapping[str, AdaptiveModel]) -> None:
        """Pack every fit unless the study is small, and clear away what a kill or damage left."""
        self._files = {name: model.files for name, model in models.items()}
        self._idle = {name: set(files.loose()) for name, files in self._files.items()}
        is_large = sum(map(len, self._idle.values())) > MOST_LOOSE
        if is_large or any(files.packs() for files in self._files.values()):
            for name, files in self._files.items():
                self._pack(files, self._idle.pop(name))

    def _pack(self, files: FitFiles, idle: Collection[Path]) -> None:
        self._lock.check()
        self.name_damaged(pack(files, idle))

    def name_damaged(self, packs: Iterable[Path]) -> None:
        """Tell the user of packs that cannot be read."""
        for path in packs:
            self._say(f"{path} is damaged. Its rows will be simulated again.")


def pack(files: FitFiles, idle: Collection[Path]) -> list[Path]:
    """Move these loose files into packs. Return the packs that were deleted as damaged.

    The new packs are written, then their list, and then the old packs and at last the loose files
    are deleted. So wherever two packed copies of a fit differ, its loose file overrides both.
    """
    before, loose = FitFiles(files.folder, files.prefix).packed(), files.loose()
    moved = [path for path in loose if path in idle]
    gathered: dict[str, Path | Member] = {path.name: path for path in moved}
    size, seen = sum(path.stat().st_size for path in moved), {path.name for path in loose}
    packs = []
    for path, members in sorted(before.packs.items(), key=lambda each: len(each[1])):
        kept = {name: member for name, member in members.items() if name not in seen}
        seen.update(kept)
        own = sum(member.size for member in kept.values())
        # Merging only packs of like size copies each fit a few times, however many follow it.
        is_small = len(kept) <= min(2 * len(gathered), MOST_PACKED - len(gathered))
        if is_small and size + own <= MOST_MERGED_BYTES:
            gathered, size = {**kept, **gathered}, size + own
        elif kept:
            packs.append(path if kept == members else _new_pack(files, kept.items()))
    items = list(gathered.items())
    for start in range(0, len(items), MOST_PACKED):
        packs.append(_new_pack(files, items[start : start + MOST_PACKED]))
    listed = json.dumps(sorted(path.name for path in packs)).encode()
    if listed != before.listed and (packs or before.listed or before.damaged):
        sync(files.folder)
        write_atomically(files.pack_list, listed)
    for spent in ([path for path in files.packs() if path not in packs], moved):
        if spent:
            sync(files.folder)
        for path in spent:
            path.unlink()
    return before.damaged


def _new_pack(files: FitFiles, sources: Iterable[tuple[str, Path | Member]]) -> Path:
    """Write a pack. A damaged member is copied as an empty one, and so still reads as damaged."""
    path = files.folder / f"{files.prefix}-{secrets.token_hex(8)}.zip"
    write_pack(path, ((n, s.read_bytes() if isinstance(s, Path) else s.read()) for n, s in sources))
    return path
