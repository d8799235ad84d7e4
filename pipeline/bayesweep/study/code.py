"""A user's function in a form that can travel to a worker."""

import importlib
import pickle
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, ClassVar, Self

from bayesweep.study.modules import LocalModules, ModuleText


@dataclass(frozen=True)
class Code:
    """Either a name in a module, with the text of the local modules it needs, or a pickle."""

    module: str = ""
    name: str = ""
    texts: Mapping[str, ModuleText] = field(default_factory=dict)
    folders: tuple[Path, ...] = ()
    pickled: bytes | None = None

    # True while a user's module is being imported, when starting a run would recurse for ever.
    importing: ClassVar[bool] = False

    @contextmanager
    def loaded(self) -> Iterator[Callable[..., Any]]:
        with self._modules.active():
            yield self._function

    def copied_to(self, copies: Mapping[Path, Path]) -> Self:
        texts = {name: replace(text, copy=copies[text.path]) for name, text in self.texts.items()}
        return replace(self, texts=texts)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if not key.startswith("_")}

    @cached_property
    def _modules(self) -> LocalModules:
        return LocalModules(self.texts, self.folders)

    @cached_property
    def _function(self) -> Callable[..., Any]:
        Code.importing = True
        try:
            if self.pickled is not None:
                return pickle.loads(self.pickled)
            module: Any = importlib.import_module(self.module)
            return reduce(getattr, self.name.split("."), module)
        finally:
            Code.importing = False
