"""What an object of a user's class holds, and how to copy and compare that."""

import random
from collections import deque
from collections.abc import Callable, Iterable
from copy import deepcopy
from functools import cache
from itertools import count
from pathlib import PurePath
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

Path = tuple[Any, ...]  # from the object: an attribute's name, or a key inside a tuple of one
Plain = int | float | complex | str | bytes | np.generic | None

_Leaf = np.ndarray | Plain
_NOT_ENTERED = (type, ModuleType, FunctionType, MethodType, PurePath, random.Random)
_ARRAY_LIBRARIES = ("pandas", "polars", "xarray", "scipy", "torch", "jax", "jaxlib")
_TABLE_BYTES = 2**16  # a larger array without a row for each copy is a table to look things up in


def contents(thing: Any) -> list[tuple[Path, Any]]:
    """Return everything inside an object, through lists, dicts and other objects."""
    found: list[tuple[Path, Any]] = [((), thing)]
    entered = set()
    for path, each in found:  # which grows meanwhile
        readers = _readers(type(each))  # type: ignore[arg-type]
        if readers and id(each) not in entered:
            entered.add(id(each))
            for read in readers:
                found += [((*path, key), value) for key, value in read(each)]
    return found


@cache
def _readers(cls: type) -> list[Callable[[Any], Iterable[tuple[Any, Any]]]]:
    """Return the functions that list what a thing of this class holds."""
    if issubclass(cls, _Leaf) or issubclass(cls, _NOT_ENTERED) or is_foreign_array(cls):
        return []
    readers: list[Callable[[Any], Iterable[tuple[Any, Any]]]] = []
    if issubclass(cls, dict):
        readers.append(lambda each: zip(zip(each), each.values(), strict=True))
    if issubclass(cls, list | tuple | deque):
        readers.append(lambda each: zip(zip(count()), each, strict=False))
    if cls.__dictoffset__:
        readers.append(lambda each: vars(each).items())
    if slots := _slots(cls):
        readers.append(lambda each: [(name, getattr(each, name, None)) for name in slots])
    return readers


def spelled(path: Path) -> str:
    """Return a path as the user would write it, such as `self.values['left']`."""
    return "self" + "".join(f".{p}" if isinstance(p, str) else f"[{p[0]!r}]" for p in path)


def fingerprint(thing: Any) -> dict[Path, Any]:
    """Return the values inside an object, in a form that can be kept and compared."""
    return {
        path: each.tobytes() if isinstance(each, np.ndarray) else repr(each)
        for path, each in contents(thing)
        if isinstance(each, _Leaf | set)
    }


def duplicate(thing: Any, size: int) -> Any:
    """Copy an object that holds `size` copies. What cannot be its state is shared, not copied."""
    shared = {}
    for _, each in contents(thing):
        if isinstance(each, np.ndarray):
            is_state = each.nbytes < _TABLE_BYTES or each.shape[:1] == (size,)
        else:
            is_state = isinstance(each, set | MethodType) or bool(_readers(type(each)))  # type: ignore[arg-type]
        if not is_state:
            shared[id(each)] = each
    return deepcopy(thing, shared)


def is_foreign_array(cls: type) -> bool:
    """Return whether a class is another library's array, such as a DataFrame."""
    return cls.__module__.partition(".")[0] in _ARRAY_LIBRARIES and hasattr(cls, "shape")


def _slots(cls: type) -> list[str]:
    return [
        name
        for base in cls.__mro__
        if "__slots__" in vars(base)
        for name, each in vars(base).items()
        if isinstance(each, MemberDescriptorType)
    ]
