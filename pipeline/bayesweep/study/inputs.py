"""The files and functions that a study names, and what the run folder keeps of them."""

import hashlib
import importlib
import inspect
import os
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from pathlib import Path, PurePosixPath
from typing import Any

from bayesweep.errors import suggest
from bayesweep.study.code import Code
from bayesweep.study.definition import INPUTS, Study
from bayesweep.study.limits import MAX_INPUT_BYTES
from bayesweep.study.live_hash import LiveHash
from bayesweep.study.modules import (
    LocalModules,
    ModuleText,
    find_module,
    import_root,
    imported_from,
    is_library,
)
from bayesweep.study.problems import Key, Problem
from bayesweep.study.simulator import block_of, revision_of
from bayesweep.study.source_hash import source_hash

# Stands in a resolved study for a function that has no file.
IN_MEMORY = "<python>"


@dataclass(frozen=True)
class InputFile:
    path: Path
    kept_as: str  # relative to the run folder
    digest: str


@dataclass(frozen=True)
class Function:
    code: Code
    reference: str  # as the resolved study names it
    identity: str
    block: int | None
    signature: inspect.Signature


class Inputs:
    """Resolves what a study names, and lists the copies that its run folder needs."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._home = Path(os.path.normpath(study._base / (INPUTS if study._run_folder else "")))
        self._functions: dict[Any, Function] = {}
        self._outside: dict[Path, str] = {}
        self.copies: dict[str, bytes | Path] = {}
        self.kept_as: dict[Path, str] = {}

    def file(self, text: str, key: Key) -> InputFile:
        path = self._study._file(text, key)
        if path.stat().st_size > MAX_INPUT_BYTES:
            raise Problem(f"{path} is larger than the limit of {MAX_INPUT_BYTES:,} bytes")
        try:
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]
        except OSError as error:
            raise Problem(f"{path}: {error.strerror}") from None
        return InputFile(path, self._keep(path, path, path.parent), digest)

    def function(self, given: str | Callable[..., Any], key: Key) -> Function:
        handle = given if isinstance(given, str) else id(given)
        if handle not in self._functions:
            found = self._named(given, key) if isinstance(given, str) else self._live(given)
            self._functions[handle] = found
        return self._functions[handle]

    def _keep(self, path: Path, content: bytes | Path, root: Path) -> str:
        path = Path(os.path.normpath(path))
        if path.is_relative_to(self._home):
            relative = path.relative_to(self._home).as_posix()
        else:
            root = Path(os.path.normpath(root))
            folder = self._outside.setdefault(root, f"elsewhere-{_short_hash(root)}")
            relative = f"{folder}/{path.relative_to(root).as_posix()}"
        kept_as = str(PurePosixPath(INPUTS, relative))
        self.copies[kept_as] = content
        return kept_as

    def _named(self, reference: str, key: Key) -> Function:
        where, _, name = reference.rpartition(":")
        if where == IN_MEMORY:
            raise Problem(
                f"{name} was defined in a notebook or script, so only Python can resume this "
                "run: call bayesweep.run(study, out=...) there again"
            )
        if not where.endswith(".py"):
            return self._imported(where, name, (self._home,), reference)
        return self._from_file(Path(os.path.normpath(self._study._file(where, key))), name)

    def _from_file(self, path: Path, name: str) -> Function:
        if "." in path.stem:
            raise Problem(f"Python cannot import {path.name}: rename it without the extra dot")
        root, parts = path.parent, [path.stem]
        while root != self._home and (root / "__init__.py").is_file():
            root, parts = root.parent, [root.name, *parts]
        above = [folder for folder in root.parents if folder.is_relative_to(self._home)]
        folders = tuple(dict.fromkeys([root, path.parent, *above]))
        return self._imported(".".join(parts).removesuffix(".__init__"), name, folders, None)

    def _imported(
        self, module: str, name: str, folders: tuple[Path, ...], reference: str | None
    ) -> Function:
        try:
            texts = imported_from(module, folders)
        except (SyntaxError, ValueError, OSError) as error:
            raise Problem(f"cannot read the code:\n{_indented(error, [])}") from None
        code = Code(module, name, texts, folders if texts else ())
        with LocalModules(texts, code.folders).active():
            function = _import(module, name)
            identity = _identity(function, module, name, texts)
        for text in texts.values():
            self.kept_as[text.path] = self._keep(text.path, text.text, folders[0])
        reference = reference or f"{self.kept_as[texts[module].path]}:{name}"
        return _described(function, code, reference, identity)

    def _live(self, function: Callable[..., Any]) -> Function:
        """A function given as an object. It is kept by name if a fresh import gives the same."""
        import cloudpickle

        module = sys.modules.get(getattr(function, "__module__", None) or "")
        name = getattr(function, "__qualname__", type(function).__name__)
        live = LiveHash(function)
        if module and module.__name__ != "__main__" and getattr(module, name, None) is function:
            if is_library(module.__name__) and import_root(module.__name__):
                return self._imported(module.__name__, name, (), f"{module.__name__}:{name}")
            if on_disk := self._same_on_disk(getattr(module, "__file__", None), name, live):
                return on_disk

        own = [sys.modules[each] for each in live.modules - {"__main__"} if each in sys.modules]
        for each in own:
            cloudpickle.register_pickle_by_value(each)
        try:
            code = Code(pickled=cloudpickle.dumps(function))
        except Exception as error:
            raise Problem(f"{name} cannot be sent to a worker: {error}") from None
        finally:
            for each in own:
                cloudpickle.unregister_pickle_by_value(each)
        number = revision_of(function)
        identity = str(live) if number is None else f"revision {number}"
        short = name.rpartition(".")[2].strip("<>")
        return _described(function, code, f"{IN_MEMORY}:{short}", identity)

    def _same_on_disk(self, file: str | None, name: str, live: LiveHash) -> Function | None:
        if not file or not file.endswith(".py"):
            return None
        try:
            found = self._from_file(Path(os.path.normpath(Path(file).absolute())), name)
            with found.code.loaded() as fresh:
                return found if str(LiveHash(fresh)) == str(live) else None
        except (Problem, KeyError):
            return None


def _import(module: str, name: str) -> Callable[..., Any]:
    Code.importing = True
    try:
        found: Any = importlib.import_module(module)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [f for f in frames if "importlib" not in f.filename and f.name == "<module>"]
        raise Problem(f"cannot import {module}:\n{_indented(error, own)}") from None
    finally:
        Code.importing = False
    try:
        function = reduce(getattr, name.split("."), found)
    except AttributeError:
        known = [n for n, each in vars(found).items() if callable(each) and n[0] != "_"]
        raise Problem(f"{module} has no function {name!r}. {suggest(name, known)}") from None
    if not callable(function):
        raise Problem(f"{name} is not a function")
    return function


def _identity(function: Any, module: str, name: str, texts: dict[str, ModuleText]) -> str:
    if (number := revision_of(function)) is not None:
        return f"{name}, revision {number}"

    def find(wanted: str) -> ModuleText | None:
        top = wanted.partition(".")[0]
        if wanted in texts or not top:
            return texts.get(wanted)
        root = import_root(top)
        is_own = root and (top == module.partition(".")[0] or not is_library(top))
        return find_module(wanted, [root]) if root and is_own else None

    return source_hash(module, name, find)


def _described(function: Any, code: Code, reference: str, identity: str) -> Function:
    try:
        signature = inspect.signature(getattr(function, "py_func", function))
    except (TypeError, ValueError):
        raise Problem("its arguments cannot be read: wrap it in a Python function") from None
    return Function(code, reference, identity, block_of(function), signature)


def _indented(error: BaseException, frames: list[traceback.FrameSummary]) -> str:
    lines = "".join(traceback.format_list(frames) + traceback.format_exception_only(error))
    return "\n".join(f"  {line}" for line in lines.splitlines())


def _short_hash(folder: Path) -> str:
    return hashlib.sha256(os.fsencode(folder)).hexdigest()[:6]
