"""The user's files that their code opens by itself: how a run names them, and knows them again."""

import hashlib
import os
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path

# What a worker reports of a file in place of its digest.
OWN = "written by the simulator"
NEW = "written since the run began: "  # before the digest; an output, unless the run knows the file
CHANGED = "changed since it was read"

SCRIPTS = (".py", ".R", ".r", ".sh", ".jl", ".m", ".pl", ".slim")  # other arguments may be outputs
_PACKAGES = ("/site-packages/", "/dist-packages/", ".dist-info/", ".egg-info/")
_NOT_THE_USERS = (
    *(f"/{top}/" for top in ("proc", "sys", "dev", "etc")),
    *(
        f"/{top}/" for top in ("System", "Library", "opt/homebrew", "opt/local", "private/etc")
    ),  # macOS
    *(
        f"{prefix}/{folder}/"
        for prefix in ("", "/usr", "/usr/local", sys.prefix, sys.base_prefix)
        for folder in ("bin", "lib", "lib64", "share")
    ),
    *(f"{Path.home()}/{folder}/" for folder in (".cache", ".config", ".local", "Library/Caches")),
    *(f"{os.environ.get(name, '/dev')}/" for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")),
    sysconfig.get_path("stdlib"),
    f"{Path(__file__).parents[2]}/",
)


def is_installed(path: str) -> bool:
    """Return whether the file at this full path belongs to the system or to installed software."""
    return path.startswith(_NOT_THE_USERS) or any(part in path for part in _PACKAGES)


def digest_of(path: str | Path) -> str:
    """Return a short hash of a file's content."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def name_of(path: str, home: Path | None) -> str:
    """Return the name under which a run records a file.

    It is relative to the working directory ("./"), or to nearby code, so that a project can move.
    """
    if not Path(path).is_absolute():
        return f"./{os.path.normpath(path)}"
    relative = os.path.relpath(path, home or "/")
    return relative if home and not relative.startswith("../..") else os.path.normpath(path)


def changed_files(
    files: Mapping[str, str], home: Path | None, is_alone: bool
) -> tuple[list[str], dict[str, str]]:
    """Return a phrase for each recorded file that has changed or gone, and the digests of today.

    A run folder that `is_alone` may have left its files behind, which is no change.
    """
    changed, now = [], dict(files)
    for name in (name for name, digest in files.items() if digest != OWN):
        path = Path(name) if name.startswith("./") else Path(home or "", name)
        try:
            now[name] = digest_of(path)
        except OSError:
            if path.parent.is_dir() and not is_alone:
                changed.append(f"{path} is gone")
                del now[name]
        if now.get(name, files[name]) != files[name]:
            changed.append(f"{path} has changed")
    return changed, now
