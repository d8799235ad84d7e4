"""What a simulator can declare about itself."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, TypeVar, overload

from bayesweep.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

DEFAULT_BLOCK = 4096
MAX_BLOCK = 2**20


@overload
def vectorized(function: Function, /) -> Function: ...
@overload
def vectorized(*, block: int = ...) -> Callable[[Function], Function]: ...
def vectorized(function: Any = None, /, *, block: int = DEFAULT_BLOCK) -> Any:
    """Declare that a simulator makes `block` datasets in one call.

    Parameters that vary arrive as arrays of that length, constants as they are. A simulator
    with an argument named `size` also receives the length.
    """
    if not isinstance(block, Integral) or not 1 <= block <= MAX_BLOCK:
        raise InputError(f"block must be a whole number from 1 to {MAX_BLOCK:,}, not {block!r}")
    if function is not None and not callable(function):
        raise InputError(f"name the block's length: @bayesweep.vectorized(block={function!r})")
    declare = _declaring("_bayesweep_block", int(block))
    return declare if function is None else declare(function)


def trialwise(cls: Class) -> Class:
    """Declare that a class, and any subclass, models a participant one trial at a time.

    An object holds `size` copies of the participant. A trial calls `see`, then `respond` or
    `likelihood`, then `learn`. Each takes `rng`, and then the table's columns that it names.
    """
    if not isinstance(cls, type):
        raise InputError("@bayesweep.trialwise goes above a class, and takes no arguments")
    cls._bayesweep_trialwise = True  # type: ignore[attr-defined]
    return cls


def revision(number: int) -> Callable[[Function], Function]:
    """Identify a simulator by this number, not by its source. Raise it when results change."""
    if not isinstance(number, int):
        raise InputError("give the revision's number: @bayesweep.revision(1)")
    return _declaring("_bayesweep_revision", number)


def block_of(function: Callable[..., Any]) -> int | None:
    """Return how many datasets a vectorised function makes in a call, or None for any other."""
    return getattr(function, "_bayesweep_block", None)


def is_trialwise(simulator: object) -> bool:
    """Return whether this is a class that is declared trialwise, or a subclass of one."""
    return isinstance(simulator, type) and hasattr(simulator, "_bayesweep_trialwise")


def revision_of(function: Callable[..., Any]) -> int | None:
    """Return the revision that a simulator declares, if any."""
    if isinstance(function, type):  # a subclass has code of its own, which no base vouches for
        return vars(function).get("_bayesweep_revision")
    return getattr(function, "_bayesweep_revision", None)


def _declaring(attribute: str, value: int) -> Callable[[Function], Function]:
    def declare(function: Function) -> Function:
        setattr(function, attribute, value)
        return function

    return declare
