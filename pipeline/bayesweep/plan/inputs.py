"""The files that a study names, and the copies that its run folder keeps."""

import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from bayesweep.simulators.code.modules import ModuleText
from bayesweep.simulators.code.opened_files import digest_of
from bayesweep.study.definition import INPUTS, Definition
from bayesweep.study.limits import MAX_INPUT_BYTES
from bayesweep.study.problems import Key, Problem

# Where each copied module came from, so that its code still finds what lies beside it there.
ORIGINS = f"{INPUTS}/.origins.json"


@dataclass(frozen=True)
class InputFile:
    """A file that a study names, with the place of its copy and its digest."""

    path: Path
    kept_as: str  # relative to the run folder
    digest: str


@dataclass(frozen=True)
class TableCopy:
    """What a run folder keeps of a table of participants."""

    source: Path
    is_copy: bool  # the source is a run folder's own, and no original
    content: Callable[[], bytes]


class Inputs:
    """Collects the files that a study uses, and chooses a place in the run folder for each."""

    def __init__(self, study: Definition) -> None:
        self.study = study
        self.home = normal(study.base / (INPUTS if study.run_folder else ""))
        self.kept_as: dict[Path, str] = {}  # for modules, and the files of programs
        self.tables: dict[str, TableCopy] = {}  # by their places in the run folder
        self._copies: dict[str, bytes | Path] = {}
        self._origins: dict[str, str] = {}
        recorded = study.base / ORIGINS
        is_recorded = study.run_folder and recorded.is_file()
        self._earlier_origins = json.loads(recorded.read_bytes()) if is_recorded else {}

    @property
    def copies(self) -> dict[str, bytes | Path]:
        """The content or the source of each copy, by its place in the run folder."""
        origins = json.dumps(self._earlier_origins | self._origins, indent=1, sort_keys=True)
        return self._copies | ({ORIGINS: origins.encode()} if self._origins else {})

    def file(self, text: str, key: Key) -> InputFile:
        """Find the file that a key names, and plan its copy."""
        path = self.study.file(text, key)
        return self._kept(path, self.place_of(path).parent)

    def place_of(self, path: Path, with_folder: bool = False) -> PurePosixPath:
        """Return where a file's copy goes. `with_folder` keeps the name of its folder too."""
        parent = normal(path).parent
        is_renamed = with_folder and not parent.is_relative_to(self.home)
        return self._kept_folder(parent) / (parent.name if is_renamed else "") / path.name

    def has(self, place: PurePosixPath) -> bool:
        """Return whether a copy is already planned for this place."""
        return str(place) in self._copies or str(place) in self.tables

    def keep_table(self, place: PurePosixPath, copy: TableCopy) -> str:
        """Plan a table's pruned copy, and return its place."""
        self.tables[str(place)] = copy
        return str(place)

    def program_file(self, text: str, key: Key, root: Path | None = None) -> InputFile:
        """Find a file of a program, and plan its copy.

        One from outside the study's folder keeps its place below `root`.
        """
        path = normal(self.study.file(text, key))
        if path.is_relative_to(self.home) or not (root and path.is_relative_to(root)):
            root = path.parent
        found = self._kept(path, self._kept_folder(root) / path.parent.relative_to(root).as_posix())
        self.kept_as[path] = found.kept_as
        return found

    def _kept(self, path: Path, folder: PurePosixPath) -> InputFile:
        if path.stat().st_size > MAX_INPUT_BYTES:
            raise Problem(f"{path} is larger than the limit of {MAX_INPUT_BYTES:,} bytes")
        try:
            digest = digest_of(path)
        except OSError as error:
            raise Problem(f"{path}: {error.strerror}") from None
        self._copies[kept_as := str(folder / path.name)] = path
        return InputFile(path, kept_as, digest)

    def study_folder(self) -> Path:
        """Return the folder of the study as its author wrote it, and plan to record that."""
        recorded = self._earlier_origins.get(INPUTS, self.home)
        self._origins[INPUTS] = str(recorded)
        return Path(recorded)

    def origin_of(self, path: Path) -> Path:
        """Return the file of which this one is the run folder's copy, while that exists."""
        if path.is_relative_to(self.home):
            origin = self._earlier_origins.get(str(self._kept_folder(path.parent) / path.name))
            if origin and Path(origin).is_file():
                return Path(origin)
        return path

    def keep_module(self, text: ModuleText, root: Path) -> None:
        """Plan a module's copy.

        A module from outside the study's folder goes where an import from `root` finds it.
        """
        if text.path.is_relative_to(self.home):
            kept_as = self._kept_folder(text.path.parent) / text.path.name
        elif text.path.is_relative_to(root):
            kept_as = self._kept_folder(root) / text.path.relative_to(root).as_posix()
        else:
            parts = text.name.split(".")[: None if text.is_package else -1]
            kept_as = self._kept_folder(root).joinpath(*parts, text.path.name)
        self.kept_as[text.path] = str(kept_as)
        self._copies[str(kept_as)] = text.text
        if text.origin != text.path or not self.study.run_folder:
            self._origins[str(kept_as)] = str(text.origin)

    def _kept_folder(self, folder: Path) -> PurePosixPath:
        if folder.is_relative_to(self.home):
            return PurePosixPath(INPUTS, folder.relative_to(self.home).as_posix())
        digest = hashlib.sha256(os.fsencode(folder)).hexdigest()[:6]
        return PurePosixPath(INPUTS, f"elsewhere-{digest}")


def normal(path: Path) -> Path:
    """Return a full path without `..`. Links stay, so a linked file keeps the name given."""
    return Path(os.path.normpath(path.absolute()))
