"""Users' functions and programs, in a form that can travel to a worker."""

import importlib
import pickle
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, ClassVar, Self

from bayesweep.simulators.code.modules import LocalModules, ModuleText


@dataclass(frozen=True)
class Program:
    """A simulator that is not written in Python."""

    files: Mapping[str, Path]  # the user's own, by the name under which the program knows each
    home: Path | None = field(default=None, kw_only=True)  # the study's folder

    def copied_to(self, copies: Mapping[Path, Path]) -> Self:
        """Return the program that reads these copies of its files."""
        return replace(self, files={name: copies[path] for name, path in self.files.items()})


@dataclass(frozen=True)
class CommandLine(Program):
    """A command that is run once for each row."""

    words: tuple[str, ...]  # one that is among `files` stands for that file

    @property
    def is_in_r(self) -> bool:
        """Whether it runs R."""
        return any(Path(w).name in ("R", "Rscript") or w.endswith((".R", ".r")) for w in self.words)


@dataclass(frozen=True)
class RFunction(Program):
    """A function in an R script."""

    script: str  # among `files`
    name: str
    digest: str  # of all the files


@dataclass(frozen=True)
class UserCode:
    """Functions that share their modules, as a simulator and its summary must."""

    # Each is a module and a name in it, or None for the next of those that are pickled.
    references: tuple[tuple[str, str] | None, ...]
    texts: Mapping[str, ModuleText] = field(default_factory=dict)
    folders: tuple[Path, ...] = ()
    pickled: bytes = pickle.dumps(())
    program: Program | None = None  # a simulator outside Python, which comes before the functions

    # True while a user's module is being imported, when starting a run would recurse for ever.
    importing: ClassVar[bool] = False

    @contextmanager
    def loaded(self) -> Iterator[Callable[..., Any]]:
        """Yield the first function, with the user's modules importable."""
        with self.all_loaded() as functions:
            yield functions[0]

    @contextmanager
    def all_loaded(self) -> Iterator[list[Callable[..., Any]]]:
        """Yield all the functions, with the user's modules importable."""
        with self._modules.active():
            yield self._functions

    @property
    def home(self) -> Path | None:
        """The folder of the user's own module, if the functions have one."""
        modules = (each[0] for each in self.references if each and each[0] in self.texts)
        return next((self.texts[name].origin.parent for name in modules), None)

    def copied_to(self, copies: Mapping[Path, Path]) -> Self:
        """Return the code that reads these copies of its files."""
        texts = {name: replace(text, path=copies[text.path]) for name, text in self.texts.items()}
        return replace(self, texts=texts, program=self.program and self.program.copied_to(copies))

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if not key.startswith("_")}

    @cached_property
    def _modules(self) -> LocalModules:
        return LocalModules(self.texts, self.folders)

    @cached_property
    def _functions(self) -> list[Any]:
        UserCode.importing = True
        try:
            unpickled = iter(pickle.loads(self.pickled))
            found = [_named(*each) if each else next(unpickled) for each in self.references]
            return [self.program, *found] if self.program else found
        finally:
            UserCode.importing = False


def _named(module: str, name: str) -> Any:
    return reduce(getattr, name.split("."), importlib.import_module(module))
