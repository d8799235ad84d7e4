"""The user's files that their code opens by itself: how a run names them, and knows them again."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

# What a worker reports of a file in place of its digest.
OWN = "written by the simulator"
NEW = "written since the run began: "  # before the digest; an output, unless the run knows the file
CHANGED = "changed since it was read"


def digest_of(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def name_of(path: str, home: Path | None) -> str:
    """Relative to the working directory ("./"), or to nearby code, so that a project can move."""
    if not Path(path).is_absolute():
        return f"./{os.path.normpath(path)}"
    relative = os.path.relpath(path, home or "/")
    return relative if home and not relative.startswith("../..") else os.path.normpath(path)


def changed_files(files: Mapping[str, str], home: Path | None, is_alone: bool) -> list[str]:
    """A run folder that `is_alone` may have left its files behind, which is no change."""
    changed = []
    for name in (name for name, digest in files.items() if digest != OWN):
        path = Path(name) if name.startswith("./") else Path(home or "", name)
        try:
            changed += [f"{path} has changed"] * (digest_of(path) != files[name])
        except OSError:
            changed += [f"{path} is gone"] * (path.parent.is_dir() and not is_alone)
    return changed
