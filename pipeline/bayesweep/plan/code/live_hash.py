"""Identify a function that lives in memory, as in a notebook, by its code and the values it uses.

Its source cannot be trusted: the cell or file may have been edited since it was run.
"""

import dis
import hashlib
import inspect
import sys
from collections.abc import Iterator
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from bayesweep.simulators.code.modules import is_library

_UNSTABLE_MEMBERS = {"__doc__", "__dict__", "__weakref__", "__module__", "__firstlineno__"}
_CACHES = {"__slotnames__", "_abc_impl", "__dataclass_fields__", "__dataclass_params__"}


class LiveHash:
    """A hash of a value and of all that it refers to. `str` gives the digest."""

    def __init__(self, function: Any) -> None:
        self.modules: set[str] = set()  # of the project, which must travel to workers by value
        self._hash = hashlib.sha256()
        self._seen: dict[int, tuple[int, Any]] = {}
        self._visit(function)

    def __str__(self) -> str:
        return self._hash.hexdigest()[:16]

    def _add(self, *parts: object) -> None:
        self._hash.update(repr(parts).encode())

    def _visit(self, value: Any) -> None:
        if value is None or isinstance(value, int | float | complex | str | bytes | np.generic):
            return self._add(value)
        if isinstance(value, tuple | list):
            if isinstance(value, list) and self._is_repeat(value):
                return None
            self._add(type(value).__name__, len(value))
            for each in value:
                self._visit(each)
            return None
        return None if self._is_repeat(value) else self._visit(self._parts(value))

    def _is_repeat(self, value: Any) -> bool:
        if id(value) in self._seen:
            self._add("again", self._seen[id(value)][0])
            return True
        self._seen[id(value)] = len(self._seen), value  # kept alive, so its id is not reused
        return False

    def _parts(self, value: Any) -> Any:
        """Return simpler values that stand for this one."""
        if isinstance(value, dict):
            return tuple(value.items())
        if isinstance(value, set | frozenset):
            return sorted(str(LiveHash(each)) for each in value)
        if isinstance(value, np.ndarray):
            content = value.tolist() if value.dtype.hasobject else _digest(value)
            return str(value.dtype), value.shape, content
        if isinstance(value, PurePath):
            return str(value)
        if isinstance(value, np.random.RandomState):  # SciPy's distributions hold the global one
            return None
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, FunctionType | type):
            return self._definition(value)
        if hasattr(value, "py_func") or hasattr(value, "__wrapped__"):  # Numba, functools.cache
            return getattr(value, "py_func", None) or value.__wrapped__
        if isinstance(value, property):
            return value.fget
        try:
            recipe = value.__reduce_ex__(4)
        except Exception:  # a lock or an open file: it cannot reach a worker either
            return type(value).__name__
        return [list(part) if isinstance(part, Iterator) else part for part in recipe]

    def _definition(self, value: FunctionType | type) -> Any:
        module = value.__module__ or "__main__"
        if is_library(module) and _is_importable(module):
            return module, value.__qualname__, getattr(value, "__wrapped__", None)
        self.modules.add(module)
        if isinstance(value, type):
            members = vars(value).items()
            return value.__bases__, [m for m in members if m[0] not in _UNSTABLE_MEMBERS | _CACHES]
        steps = list(_steps(value.__code__))
        names = dict.fromkeys(name for _, name in steps if isinstance(name, str))
        read = dict.fromkeys(name for step, name in steps if step in ("LOAD_GLOBAL", "LOAD_NAME"))
        outer = [value.__globals__[name] for name in read if name in value.__globals__]
        outer += [cell.cell_contents for cell in value.__closure__ or ()]
        for each in outer:  # grows as packages lead to their modules
            if inspect.ismodule(each) and not is_library(each.__name__):
                self.modules.add(each.__name__)
                members = [vars(each)[name] for name in names if name in vars(each)]  # type: ignore[assignment]
                outer += [m for m in members if not any(m is known for known in outer)]
        return steps, outer, value.__defaults__, value.__kwdefaults__, vars(value)


def _is_importable(module: str) -> bool:
    """Return False for code that `exec` or a notebook runs under a made-up module name."""
    return getattr(sys.modules.get(module), "__spec__", None) is not None


def _steps(code: CodeType) -> Iterator[tuple[str, Any]]:
    """Yield instructions with their operands' values: a docstring or a moved line is no change."""
    yield "ARGUMENTS", code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    for instruction in dis.get_instructions(code):
        if isinstance(instruction.argval, CodeType):
            yield from _steps(instruction.argval)
        else:
            yield instruction.opname, instruction.argval


def _digest(array: np.ndarray) -> str:
    return hashlib.sha256(array.tobytes()).hexdigest()
