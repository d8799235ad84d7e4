"""What a run keeps of its `data`: the trials that its rows were made on, and their form."""

import json
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bayesweep.data.trials import Trials
from bayesweep.errors import RunError
from bayesweep.store.files import write_if_changed
from bayesweep.store.folder import RunFolder


def trials_file(run: Path, key: str) -> Path:
    """Return the path at which a run keeps the trials that have this key."""
    return run / "trials" / f"{key}.parquet"


def keep_trials(folder: RunFolder, trials: Iterable[Trials]) -> None:
    """Write the trials that the folder lacks, or whose files are not as they were written."""
    checksums = data_notes(folder).get("trials", {})
    for key, each in {each.key: each for each in trials}.items():
        path = trials_file(folder.path, key)
        if not path.is_file() or zlib.crc32(path.read_bytes()) != checksums.get(key):
            write_if_changed(path, content := each.to_parquet())
            checksums[key] = zlib.crc32(content)
    if checksums:
        note_data(folder, trials=checksums)


def read_trials(folder: RunFolder, key: str) -> Trials:
    """Return the stored trials that have this key."""
    path = trials_file(folder.path, key)
    try:
        return Trials.from_parquet(path.read_bytes())
    except (OSError, ValueError) as error:
        raise RunError(f"{path} is damaged or missing: run the study again") from error


def data_notes(folder: RunFolder) -> dict[str, Any]:
    """Return what data.json holds, or nothing if there is none."""
    return json.loads(folder.data_notes.read_bytes()) if folder.data_notes.is_file() else {}


def note_data(folder: RunFolder, **notes: Any) -> None:
    """Add these keys to data.json, or replace them."""
    write_if_changed(folder.data_notes, json.dumps(data_notes(folder) | notes, indent=1).encode())
