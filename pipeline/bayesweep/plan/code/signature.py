"""Whether a simulator's arguments fit its model's parameters."""

import inspect
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from bayesweep.errors import suggest
from bayesweep.plan.code.functions import Function
from bayesweep.simulators.code.portable import CommandLine
from bayesweep.study.command import SEED
from bayesweep.study.points import Points
from bayesweep.study.problems import Problem

# To YAML 1.2 these are words, and so true to Python.
SEEMINGLY_FALSE = ("no", "off", "none")
_VAR_POSITIONAL = inspect.Parameter.VAR_POSITIONAL
_BY_NAME = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


def check_signature(
    simulator: Function, listed: Collection[str], columns: Collection[str], match: list[str]
) -> frozenset[str]:
    """Refuse parameters that do not fit the simulator's arguments. Return those that it takes."""
    call, is_command = _call_of(simulator), isinstance(simulator.code.program, CommandLine)
    arguments = list(simulator.signature.parameters.values())
    names, rest = {*listed, *columns}, arguments[1:]
    if not arguments or arguments[0].name in names or arguments[0].kind > _VAR_POSITIONAL:
        raise Problem(f"{call} must take the random generator, rng, first", "simulator")
    named = [each.name for each in rest if each.kind in _BY_NAME]
    takes_any = any(each.kind == each.VAR_KEYWORD for each in rest)
    for name in [*listed, *columns]:
        if name not in named and name not in match and not takes_any:
            key = ("parameters", name) if name in listed else ("table",)
            advice = suggest(name, named)
            if is_command:
                raise Problem(_not_in_command(name, advice), *key)
            raise Problem(f"{call} has no argument {name!r}. {advice}", *key)
    for each in rest:
        is_size = each.name == "size" and simulator.block is not None
        needed = each.default is each.empty and each.kind in (*_BY_NAME, each.POSITIONAL_ONLY)
        if needed and not is_size and (each.name not in names or each.name not in named):
            if is_command:
                raise Problem(
                    f"the command needs a value for {{{each.name}}}. If its braces are meant for "
                    f"the program, double them: {{{{{each.name}}}}}",
                    "parameters",
                )
            raise Problem(f"{call} needs a value for {each.name!r}", "parameters")
    return frozenset(names if takes_any else names & set(named))


def labels_among(
    simulator: Function, points: Points, given: Collection[str], listed: Collection[str]
) -> set[str]:
    """Return the columns of words in a table of points that only name its rows.

    One that is spelled like an argument that has no value yet is taken for a slip, and is no label.
    """
    arguments = simulator.signature.parameters
    if any(each.kind == each.VAR_KEYWORD for each in arguments.values()):
        return set()
    unfilled = [name for name in [*arguments][1:] if name not in given]
    words = (name for name, axis in points.axes.items() if axis.worded and name not in listed)
    return {n for n in words if n not in arguments and "Did you" not in suggest(n, unfilled)}


def _not_in_command(name: str, advice: str) -> str:
    if name == SEED:
        return "bayesweep gives a command its {seed}. Leave this out, or name it otherwise"
    return f'the command has no "{{{name}}}". {advice if "Did" in advice else ""}'.strip()


def _call_of(simulator: Function) -> str:
    names = list(simulator.signature.parameters)[bool(simulator.code.program) :]  # R has no rng
    return f"{simulator.reference.rpartition(':')[2]}({', '.join(names)})"


def takes_size_of(simulator: Function, passed: frozenset[str], varies: bool) -> bool:
    """Return whether a simulator is passed its block's `size`. Refuse one that cannot know it."""
    if simulator.block is None:
        return False
    if "size" in passed:
        raise Problem("is the block's length in a vectorised simulator", "parameters", "size")
    if "size" not in simulator.signature.parameters and not varies:
        raise Problem(
            "is vectorised and none of its parameters varies, so it needs an argument named "
            "`size` to know how many datasets to make",
            "simulator",
        )
    return "size" in simulator.signature.parameters


def check_words(simulator: Function, words: Mapping[str, Sequence[Any]]) -> None:
    """Refuse a word, such as no, for an argument that takes a truth value."""
    for name, argument in simulator.signature.parameters.items():
        is_switch = isinstance(argument.default, bool) or argument.annotation in (bool, "bool")
        for word in words.get(name, ()):
            if is_switch and isinstance(word, str):
                raise Problem(
                    f"the simulator takes a truth value here, and would take the word {word!r} "
                    "as true. Write true or false",
                    "parameters",
                    name,
                )
