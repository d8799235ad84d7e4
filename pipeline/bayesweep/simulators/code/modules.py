"""The user's own Python modules: finding them, and importing a fixed copy of their text."""

import ast
import sys
import sysconfig
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any


@dataclass(frozen=True)
class ModuleText:
    """The source of one of the user's modules, as it was when the study was read."""

    name: str
    path: Path  # where tracebacks and Numba's cache find this text
    text: bytes
    origin: Path  # its `__file__`: the user's own file, beside whatever data their code opens

    @property
    def is_package(self) -> bool:
        """Whether this is a package's `__init__.py`."""
        return self.path.name == "__init__.py"

    def parse(self) -> ast.Module:
        """Return the module's syntax tree."""
        return ast.parse(self.text, str(self.path))

    def imported_by(self, statement: ast.Import | ast.ImportFrom) -> list[str]:
        """Return the modules that a statement may load, packages first."""
        prefix = self.target(statement) + "." if isinstance(statement, ast.ImportFrom) else ""
        return [each for alias in statement.names for each in with_parents(prefix + alias.name)]

    def target(self, statement: ast.ImportFrom) -> str:
        """Return the absolute name of the module that a `from` statement reads."""
        if not statement.level:
            return statement.module or ""
        parts = self.name.split(".") + (["__init__"] if self.is_package else [])
        return ".".join([*parts[: -statement.level], statement.module or ""]).strip(".")


def find_module(name: str, folders: Sequence[Path]) -> ModuleText | None:
    """Return a module's text, found as Python would find it, without running anything."""
    for folder in folders if name else ():
        base = folder.joinpath(*name.split("."))
        for path in (base / "__init__.py", base.with_name(base.name + ".py")):
            if path.is_file():
                return ModuleText(name, path, path.read_bytes(), path)
    return None


def imported_from(entry: str, find: Callable[[str], ModuleText | None]) -> dict[str, ModuleText]:
    """Return a module, and all that it may import, directly or not, as far as `find` gives them."""
    found: dict[str, ModuleText] = {}
    wanted = with_parents(entry)
    while wanted:
        name = wanted.pop()
        if name in found or not (module := find(name)):
            continue
        found[name] = module
        for node in ast.walk(module.parse()):
            if isinstance(node, ast.Import | ast.ImportFrom):
                wanted += module.imported_by(node)
    return found


def with_parents(name: str) -> list[str]:
    """Return a module's name after those of its packages: a, a.b, a.b.c."""
    parts = name.split(".")
    return [".".join(parts[:length]) for length in range(1, len(parts) + 1) if parts[0]]


def import_root(name: str) -> Path | None:
    """Return the folder from which Python imports this module's top-level package."""
    top = name.partition(".")[0]
    spec = getattr(sys.modules.get(top), "__spec__", None) or PathFinder.find_spec(top)
    if spec is None or not (spec.has_location or spec.submodule_search_locations):
        return None
    return Path(next(iter(spec.submodule_search_locations or [spec.origin or ""]))).parent


def is_library(name: str) -> bool:
    """Return whether a module is installed software, and not part of the user's project."""
    if name == "__main__":
        return False
    root = import_root(name)
    if root is None or name.partition(".")[0] == "bayesweep":
        return True
    installed = {"site-packages", "dist-packages"} & set(root.parts)
    return bool(installed) or root.is_relative_to(sysconfig.get_path("stdlib"))


class LocalModules(MetaPathFinder, Loader):
    """Modules that exist only while active, so that two studies may each have a models.py."""

    def __init__(self, texts: Mapping[str, ModuleText], folders: Sequence[Path]) -> None:
        self._texts, self._folders = texts, [str(folder) for folder in folders]
        self._tops = {name.partition(".")[0] for name in texts}
        self._loaded: dict[str, ModuleType] = {}

    @contextmanager
    def active(self) -> Iterator[None]:
        """Make these modules importable while inside, in place of any others of their names."""
        displaced, path = self._remove_own(), sys.path[:]
        sys.modules.update(self._loaded)
        sys.meta_path.insert(0, self)
        sys.path[:0] = self._folders
        try:
            yield
        finally:
            self._folders = [folder for folder in sys.path if folder not in path]
            sys.path[:] = path
            sys.meta_path.remove(self)
            self._loaded = self._remove_own()
            sys.modules.update(displaced)

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> ModuleSpec | None:
        """Return the spec of one of these modules, or None for any other."""
        if (text := self._texts.get(fullname)) is None:
            return None
        spec = ModuleSpec(fullname, self, origin=str(text.origin))
        spec.has_location = True
        spec.submodule_search_locations = [str(text.origin.parent)] if text.is_package else None
        return spec

    def exec_module(self, module: ModuleType) -> None:
        """Run the module's fixed text, whatever its file now holds."""
        text = self._texts[module.__name__]
        exec(compile(text.text, text.path, "exec"), vars(module))

    def _remove_own(self) -> dict[str, ModuleType]:
        loaded = list(sys.modules) if self._tops else []
        own = [name for name in loaded if name.partition(".")[0] in self._tops]
        return {name: sys.modules.pop(name) for name in own}
