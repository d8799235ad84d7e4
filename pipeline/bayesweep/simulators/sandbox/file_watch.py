"""Notices which of the user's files a simulator reads, through Python's audit events."""

import os
import re
import shlex
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any, ClassVar

from bayesweep.simulators.code.opened_files import (
    CHANGED,
    NEW,
    OWN,
    SCRIPTS,
    digest_of,
    is_installed,
    name_of,
)
from bayesweep.simulators.worker_spec import WorkerSpec

MOST_NEW = 100  # a program may leave a file for every row, and each batch lists them all
_LONGEST_SCRIPT = 2**20
_WRITES = {"os.rename": 1, "os.remove": 0}  # the event's argument that names the file
_EVENTS = {"open", "subprocess.Popen", "os.system", "ctypes.dlopen", *_WRITES}
_SOURCE_READERS = ("tokenize", "numba.")  # for tracebacks and caches; code has its own identity


class FileWatch:
    """The files that one model has read in this process."""

    listening: ClassVar["FileWatch | None"] = None

    def __init__(self, spec: WorkerSpec) -> None:
        texts = spec.code.texts.values()
        known = [*spec.files.values(), *(path for t in texts for path in (t.path, t.origin))]
        known += [each for each in spec.designs.values() if isinstance(each, Path)]
        known += spec.code.program.files.values() if spec.code.program else ()
        self._known = {os.path.normpath(path.absolute()) for path in known}
        self._home, self._began, self._cwd = spec.code.home, 0.0, Path.cwd()
        self._read: dict[str, tuple[str, str]] = {}  # by path: its name, and its digest or NEW
        self._writable: set[str] = set()
        self._started: set[str] = set()

    @staticmethod
    def install() -> None:
        """Add the audit hook, which is needed once in a process."""
        sys.addaudithook(_audit_hook)

    @contextmanager
    def active(self, began: float) -> Iterator[None]:
        """Note the files that are read while inside. One changed since `began` may be an output."""
        FileWatch.listening, self._began = self, began
        try:
            yield
        finally:
            FileWatch.listening = None

    def files(self) -> dict[str, str]:
        """Return each file that was read so far, with its digest or what became of it.

        All that were read so far, as a simulator may keep what it has read.
        """
        files, new = {}, 0
        for path, (name, first) in list(self._read.items()):
            now = self._content(path) if first == NEW else _digest(path)
            new += first == now == NEW
            if first == NEW and (not now or new > MOST_NEW):
                del self._read[path]
            elif first == now == NEW:  # it may be an input that was only touched
                files[name] = NEW + _digest(path)
            else:
                files[name] = first if now == first else OWN if path in self._writable else CHANGED
        return files

    def note(self, given: Any, flags: int) -> None:
        """Note that a file is opened with these flags, if it is one of the user's."""
        text = os.fsdecode(given)
        if text.endswith(".pyc"):
            text = source_from_cache(text)
        if not (path := _user_path(text, "" if text.startswith("/") else os.getcwd())):  # noqa: PTH109
            return
        is_read = not flags & (os.O_WRONLY | os.O_TRUNC)
        is_unseen = path not in self._read and path not in self._known
        if is_read and is_unseen and (content := self._content(path)):
            name = name_of(text if Path.cwd() == self._cwd else path, self._home)
            self._read[path] = name, content
        if flags & (os.O_WRONLY | os.O_RDWR) and path in self._read:
            self._writable.add(path)

    def note_program(self, word: str, folder: str = "") -> None:
        """Note a program that is started, and those that it starts in turn, if it is a script."""
        path = Path(folder, word)
        if "/" not in word and not word.endswith(SCRIPTS):
            if word in self._started:
                return
            self._started.add(word)
            path = Path(shutil.which(word) or path)
        self.note(path, os.O_RDONLY)
        full = _user_path(str(path.absolute()), "")
        if full and full not in self._started and path.is_file():
            self._started.add(full)
            for each in _named_in(path):
                self.note_program(each)

    def _content(self, path: str) -> str:
        with suppress(OSError):
            if stat.S_ISREG((status := Path(path).stat()).st_mode):
                return NEW if status.st_ctime > self._began else _digest(path)
        return ""


def _audit_hook(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS or (watch := FileWatch.listening) is None:
        return
    FileWatch.listening = None  # it opens files itself
    try:
        with suppress(OSError, TypeError, ValueError):  # a descriptor, or no file at all
            if event in _WRITES:
                watch.note(arguments[_WRITES[event]], os.O_WRONLY)
            elif event == "ctypes.dlopen":
                watch.note(arguments[0], os.O_RDONLY)
            elif event == "os.system":
                for program in _programs(["sh", "-c", os.fsdecode(arguments[0])]):
                    watch.note_program(program)
            elif event == "subprocess.Popen":
                executable, words, folder, _ = arguments
                for program in _programs([*map(os.fsdecode, [executable, *words[1:]])]):
                    watch.note_program(program, os.fsdecode(folder or ""))
            elif not sys._getframe(1).f_globals.get("__name__", "").startswith(_SOURCE_READERS):  # noqa: SLF001
                watch.note(arguments[0], arguments[2])
    finally:
        FileWatch.listening = watch


def _programs(words: list[str]) -> Iterator[str]:
    """Yield the files that a command may run, also through a shell."""
    yield from (word for place, word in enumerate(words) if not place or word.endswith(SCRIPTS))
    if words[2:] and words[1] == "-c":
        yield from _programs(shlex.split(words[2]))


def _named_in(script: Path) -> Iterator[str]:
    """Yield the programs that a script names by a full path or, if a shell runs it, by the PATH."""
    with script.open("rb") as file:
        text = os.fsdecode(file.read(_LONGEST_SCRIPT))
    if not (text.startswith("#!") or script.suffix in SCRIPTS):
        return
    is_shell = script.suffix == ".sh" or re.match(r"#!.*sh\b", text)
    code = os.path.expandvars(re.sub(r"(?m)^\s*#.*", "", text))
    for word in map(os.path.expanduser, dict.fromkeys(re.findall(r"[\w~./+@-]+", code))):
        if word.startswith("/") and os.path.isfile(word):  # noqa: PTH113
            yield from [word] if word.endswith(SCRIPTS) or os.access(word, os.X_OK) else ()
        elif is_shell and "/" not in word and shutil.which(word):
            yield word


@lru_cache(maxsize=4096)
def _user_path(text: str, folder: str) -> str:
    """Return the full path, unless the file belongs to the system or to installed software."""
    path = os.path.normpath(Path(folder, text))
    return "" if is_installed(path) else path


def _digest(path: str) -> str:
    try:
        status = Path(path).stat()
        return _digest_as_of(path, status.st_ctime_ns, status.st_size, status.st_ino)
    except OSError:
        return ""


@lru_cache(maxsize=2**16)
def _digest_as_of(path: str, *_version: int) -> str:
    return digest_of(path)
