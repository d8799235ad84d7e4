"""The two ways in which a command stops early."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something the user supplied is wrong, and nothing was changed. Exit status 2."""


class RunError(RuntimeError):
    """A fault stopped the run. What was committed is safe. Exit status 1."""


def suggest(name: object, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest known name, or else lists them."""
    names = list(known)
    by_lower_case = {each.lower(): each for each in names}
    if near := get_close_matches(str(name).lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[near[0]]!r}?"
    listed = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
    return f"Choose from: {listed}." if names else "There are none."
