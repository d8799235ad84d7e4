"""The functions that a study names or holds: found, identified and made ready to travel."""

import importlib
import inspect
import sys
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from bayesweep.errors import suggest
from bayesweep.plan.code.live_hash import LiveHash
from bayesweep.plan.code.source_hash import source_hashes
from bayesweep.plan.inputs import Inputs, normal
from bayesweep.simulators.code.modules import (
    LocalModules,
    ModuleText,
    find_module,
    import_root,
    imported_from,
    is_library,
)
from bayesweep.simulators.code.portable import UserCode
from bayesweep.simulators.declarations import block_of, is_trialwise, revision_of
from bayesweep.study.problems import Key, Problem

# Stands in a resolved study for a function that has no file.
IN_MEMORY = "<python>"


@dataclass(frozen=True)
class Function:
    """A simulator, summary, task or panel: its code, its identity and its signature."""

    code: UserCode
    reference: str  # as the resolved study names it
    # Called on demand: it may read a whole package, and panels need none.
    identify: Callable[[], list[str]]
    block: int | None
    signature: inspect.Signature
    is_trialwise: bool
    in_memory: Callable[..., Any] | None = None

    @cached_property
    def identities(self) -> list[str]:
        """The identity to record, and then any by which an older run may know the same code."""
        return self.identify()


class Functions:
    """Finds a study's Python functions, each only once."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._found: dict[Any, Function] = {}

    def find(self, given: str | Callable[..., Any], key: Key) -> Function:
        """Return the function that is given as an object, or by a name such as models.py:f."""
        handle = given if isinstance(given, str) else id(given)
        if handle not in self._found:
            found = self._named(given, key) if isinstance(given, str) else self._live(given)
            self._found[handle] = found
        return self._found[handle]

    def _named(self, reference: str, key: Key) -> Function:
        where, _, name = reference.rpartition(":")
        if where == IN_MEMORY:
            raise Problem(
                f"{name} was defined in a notebook or script, so only Python can resume this "
                "run: call bayesweep.run(study, out=...) there again"
            )
        if not where.endswith(".py"):
            return self._imported(where, name, (self._inputs.home,), reference)
        return self._from_file(normal(self._inputs.study.file(where, key)), name)

    def _from_file(self, path: Path, name: str) -> Function:
        if "." in path.stem:
            raise Problem(f"Python cannot import {path.name}: rename it without the extra dot")
        home, root, parts = self._inputs.home, path.parent, [path.stem]
        while root != home and (root / "__init__.py").is_file():
            root, parts = root.parent, [root.name, *parts]
        above = [folder for folder in root.parents if folder.is_relative_to(home)]
        folders = tuple(dict.fromkeys([root, path.parent, *above]))
        return self._imported(".".join(parts).removesuffix(".__init__"), name, folders, None)

    def _imported(
        self, module: str, name: str, folders: tuple[Path, ...], reference: str | None
    ) -> Function:
        def nearby(wanted: str) -> ModuleText | None:
            text = find_module(wanted, folders)
            return text and replace(text, origin=self._inputs.origin_of(text.path))

        def in_project(wanted: str) -> ModuleText | None:
            root = import_root(wanted)
            is_elsewhere = root and not is_library(wanted)
            return nearby(wanted) or find_module(wanted, [root] if root and is_elsewhere else [])

        local = _texts(module, nearby)
        with LocalModules(local, folders if local else ()).active():
            function = _import(module, name)
            # Only now, as importing may have added to the search path.
            texts = _texts(module, in_project) | local
        for text in texts.values():
            self._inputs.keep_module(text, folders[0])
        code = UserCode(((module, name),), texts, folders if local else ())
        reference = reference or f"{self._inputs.kept_as[texts[module].path]}:{name}"
        return _described(
            function, code, reference, partial(_identity, function, module, name, texts)
        )

    def _live(self, function: Callable[..., Any]) -> Function:
        """Describe a function that is given as an object.

        It is kept by name if a fresh import gives the same.
        """
        module = sys.modules.get(getattr(function, "__module__", None) or "")
        name = getattr(function, "__qualname__", type(function).__name__)
        fingerprint = str(LiveHash(function))
        if module and module.__name__ != "__main__" and getattr(module, name, None) is function:
            if is_library(module.__name__) and import_root(module.__name__):
                folders = (self._inputs.home,)
                return self._imported(module.__name__, name, folders, f"{module.__name__}:{name}")
            if on_disk := self._same_on_disk(getattr(module, "__file__", None), name, fingerprint):
                return on_disk

        code = UserCode((None,), pickled=_pickled([function]))
        number = revision_of(function)
        identity = fingerprint if number is None else f"{name}, revision {number}"
        reference = f"{IN_MEMORY}:{name.rpartition('.')[2].strip('<>')}"
        return replace(
            _described(function, code, reference, lambda: [identity]), in_memory=function
        )

    def _same_on_disk(self, file: str | None, name: str, fingerprint: str) -> Function | None:
        if not file or not file.endswith(".py"):
            return None
        try:
            found = self._from_file(normal(Path(file)), name)
            with found.code.loaded() as fresh:
                return found if str(LiveHash(fresh)) == fingerprint else None
        except (Problem, KeyError):
            return None


def combine_code(first: Function, *others: Function) -> UserCode:
    """Return the code of them all, in which a class or sentinel of their project is one object."""
    if not others:
        return first.code
    functions = (first, *others)
    texts: dict[str, ModuleText] = {}
    for name, text in (item for each in functions for item in each.code.texts.items()):
        if texts.setdefault(name, text).path != text.path:
            raise Problem(
                f"it and the summary or task use different modules named {name}: "
                f"{texts[name].path} and {text.path}. Rename one"
            )
    pickled = _pickled([each.in_memory for each in functions if each.in_memory])
    folders = tuple(dict.fromkeys(folder for each in functions for folder in each.code.folders))
    references = sum((each.code.references for each in functions), ())
    return UserCode(references, texts, folders, pickled, first.code.program)


def _pickled(functions: Sequence[Callable[..., Any]]) -> bytes:
    """Pickle functions with the project's modules by value, since their files may have changed."""
    import cloudpickle

    names = LiveHash(functions).modules - {"__main__"}
    own = [sys.modules[name] for name in names if name in sys.modules]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(tuple(functions))
    except Exception as error:
        raise Problem(f"it cannot be sent to a worker: {error}") from None
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


def _texts(module: str, find: Callable[[str], ModuleText | None]) -> dict[str, ModuleText]:
    try:
        return imported_from(module, find)
    except (SyntaxError, ValueError, OSError) as error:
        raise Problem(f"cannot read the code:\n{_indented(error, [])}") from None


def _import(module: str, name: str) -> Callable[..., Any]:
    UserCode.importing = True
    try:
        found: Any = importlib.import_module(module)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [f for f in frames if "importlib" not in f.filename and f.name == "<module>"]
        raise Problem(f"cannot import {module}:\n{_indented(error, own)}") from None
    finally:
        UserCode.importing = False
    try:
        function = attrgetter(name)(found)
    except AttributeError:
        known = [n for n, each in vars(found).items() if callable(each) and n[0] != "_"]
        raise Problem(f"{module} has no function {name!r}. {suggest(name, known)}") from None
    if not callable(function):
        raise Problem(f"{name} is not a function")
    return function


def _identity(function: Any, module: str, name: str, texts: dict[str, ModuleText]) -> list[str]:
    """Return a function's declared revision, or else the hashes of its source."""
    package = module.partition(".")[0]
    if (number := revision_of(function)) is not None:
        return [f"{package}:{name}, revision {number}"]
    root = import_root(package)

    def find(wanted: str) -> ModuleText | None:
        """Find a module. An installed simulator's own package counts as its project."""
        is_installed_with_it = root and wanted.partition(".")[0] == package and module not in texts
        return find_module(wanted, [root]) if root and is_installed_with_it else texts.get(wanted)

    return source_hashes(module, name, find)


def _described(
    function: Any, code: UserCode, reference: str, identify: Callable[[], list[str]]
) -> Function:
    try:
        signature = inspect.signature(getattr(function, "py_func", function))
    except (TypeError, ValueError):
        raise Problem("its arguments cannot be read: wrap it in a Python function") from None
    return Function(
        code, reference, identify, block_of(function), signature, is_trialwise(function)
    )


def _indented(error: BaseException, frames: list[traceback.FrameSummary]) -> str:
    lines = "".join(traceback.format_list(frames) + traceback.format_exception_only(error))
    return "\n".join(f"  {line}" for line in lines.splitlines())
