"""What a run keeps of its `data`: the trials that its rows were made on, and their form."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bayesweep.data.trials import Trials
from bayesweep.errors import RunError
from bayesweep.store.files import sync, write_if_changed
from bayesweep.store.folder import RunFolder
from bayesweep.store.packed_file import packed_file
from bayesweep.store.packs import MOST_LOOSE, ZIP_FAULTS, members_of, write_pack


def trials_file(run: Path, key: str) -> Path:
    """Return the path whose `read_bytes` gives the trials that a run keeps under this key."""
    loose, pack = _loose(run, key), _pack(run, key)
    return loose if loose.is_file() or not pack.is_file() else packed_file(pack, loose.name)


def keep_trials(folder: RunFolder, trials: Iterable[Trials]) -> None:
    """Write the trials that the folder lacks, or whose files are not as they were written.

    Models that name different columns have different trials, so a large study's go into packs.
    Trials that have a loose file keep it, since workers may know them by that path.
    """
    checksums = data_notes(folder).get("trials", {})
    wanted = {each.key: each for each in trials}
    is_large, by_pack = len(checksums | wanted) > MOST_LOOSE, defaultdict(list)
    for key, each in wanted.items():
        path = _loose(folder.path, key)
        if is_large and not path.is_file():
            by_pack[_pack(folder.path, key)].append(each)
        elif not path.is_file() or zlib.crc32(path.read_bytes()) != checksums.get(key):
            write_if_changed(path, content := each.to_parquet())
            checksums[key] = zlib.crc32(content)
    for pack, some in by_pack.items():
        members = members_of(pack) if pack.is_file() else None
        held = {name: member.read() for name, member in (members or {}).items()}
        new = {}
        for each in some:
            name = _loose(folder.path, each.key).name
            if zlib.crc32(held.get(name, b"")) != checksums.get(each.key):
                new[name] = each.to_parquet()
                checksums[each.key] = zlib.crc32(new[name])
        if new:
            pack.parent.mkdir(parents=True, exist_ok=True)
            write_pack(pack, (held | new).items())
            sync(pack.parent)
    if checksums:
        note_data(folder, trials=checksums)


def read_trials(folder: RunFolder, key: str) -> Trials:
    """Return the stored trials that have this key."""
    path = trials_file(folder.path, key)
    try:
        return Trials.from_parquet(path.read_bytes())
    except (OSError, *ZIP_FAULTS) as error:
        raise RunError(f"{path} is damaged or missing: run the study again") from error


def data_notes(folder: RunFolder) -> dict[str, Any]:
    """Return what data.json holds, or nothing if there is none."""
    return json.loads(folder.data_notes.read_bytes()) if folder.data_notes.is_file() else {}


def note_data(folder: RunFolder, **notes: Any) -> None:
    """Add these keys to data.json, or replace them."""
    write_if_changed(folder.data_notes, json.dumps(data_notes(folder) | notes, indent=1).encode())


def _loose(run: Path, key: str) -> Path:
    return run / "trials" / f"{key}.parquet"


def _pack(run: Path, key: str) -> Path:
    return run / "trials" / f"{key[0]}.zip"
