"""Keeps old results inside the run folder, when `--redo` or a change of code retires them."""

import os
import shutil
from itertools import count
from pathlib import Path

from bayesweep.store.files import PARTIAL
from bayesweep.store.folder import RunFolder


def set_aside_run(folder: RunFolder) -> Path:
    """Copy the run as it stands to set-aside/N, where it opens like any run. Return that place.

    The store replaces its files and never edits them, so hard links keep the old content for free.
    """

    def copy(source: str, target: str) -> None:
        if Path(source) == folder.failures:  # the one file that grows in place
            shutil.copy2(source, target)
            return
        try:
            os.link(source, target)
        except OSError:  # some file systems have no hard links
            shutil.copy2(source, target)

    def left_out(parent: str, names: list[str]) -> list[str]:
        """Return the files of the run's drivers and jobs, which do not say what the run is."""
        others = (folder.logs.name, folder.set_aside.name)
        is_top = Path(parent) == folder.path
        return [name for name in names if is_top and (name.startswith(".") or name in others)]

    partial = folder.path / f".set-aside{PARTIAL}"
    shutil.rmtree(partial, ignore_errors=True)  # a killed driver's
    shutil.copytree(folder.path, partial, ignore=left_out, copy_function=copy)
    folder.set_aside.mkdir(exist_ok=True)
    places = (folder.set_aside / str(number) for number in count(1))
    return partial.rename(next(each for each in places if not each.exists()))


def set_aside_fit(folder: RunFolder, path: Path) -> None:
    """Move a file of adaptive fits to set-aside/rounds."""
    aside = folder.set_aside / path.parent.name
    aside.mkdir(parents=True, exist_ok=True)
    path.replace(aside / path.name)
