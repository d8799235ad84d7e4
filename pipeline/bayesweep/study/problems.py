"""Faults in a study, and the checks of single values that raise them."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from bayesweep.errors import InputError, suggest

Key = tuple[str | int, ...]


class Problem(InputError):
    """A fault under one key. `Origin.locating` adds the file and line."""

    def __init__(self, message: str, *key: str | int) -> None:
        super().__init__(message, *key)
        self.message, self.key = message, key

    def __str__(self) -> str:
        return f"{dotted(self.key)}: {self.message}" if self.key else self.message


@contextmanager
def under(*key: str | int) -> Iterator[None]:
    """Place the input errors that are raised inside under this key."""
    try:
        yield
    except Problem as problem:
        raise Problem(problem.message, *key, *problem.key) from problem.__cause__
    except InputError as error:
        raise Problem(str(error), *key) from error.__cause__


def dotted(key: Key) -> str:
    """Return a key as it is typed, such as models.flat.draws."""
    return ".".join(map(str, key))


def check_keys(given: Mapping[Any, Any], required: Iterable[str], optional: Iterable[str]) -> None:
    """Raise Problem at a key that is unknown, or required and missing."""
    known = [*required, *optional]
    for key in given:
        if key not in known:
            raise Problem(f"unknown key. {suggest(key, known)}", key)
    for key in required:
        if key not in given:
            raise Problem("is required", key)


def is_number(value: object) -> bool:
    """Return whether a value is an int or a float, and not a truth value."""
    return isinstance(value, int | float) and not isinstance(value, bool)


def finite(value: Any, *key: str | int) -> Any:
    """Return a finite number as it is, or raise Problem."""
    if not is_number(value) or not abs(value) < 1e308 or math.isnan(value):
        raise Problem(f"must be a finite number, not {value!r}", *key)
    return value


def whole(value: Any, *key: str | int) -> int:
    """Return a whole number as an int, or raise Problem. YAML reads 1e6 as a float."""
    if not is_number(value) or not abs(value) < 1e308 or value != int(value):
        raise Problem(f"must be a whole number, not {value!r}", *key)
    return int(value)


def count_up_to(limit: int, value: Any, *key: str | int) -> int:
    """Return a whole number from 1 to `limit`, or raise Problem."""
    if not 1 <= whole(value, *key) <= limit:
        raise Problem(f"must be from 1 to the limit of {limit:,}, not {value:,}", *key)
    return int(value)
