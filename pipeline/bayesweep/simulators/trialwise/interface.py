"""What a trialwise class must look like. Nothing here runs the class."""

import ast
import inspect
import textwrap
from collections.abc import Callable, Collection
from difflib import get_close_matches
from types import CodeType
from typing import Any, Literal

from bayesweep.errors import InputError, suggest
from bayesweep.study.problems import Problem

Task = Callable[..., Any] | Literal["fixed"] | None
LIKELIHOODS = ("log_likelihood", "likelihood")
TASK_STEPS = ("before", "between", "after")  # the responses of a trial

_BY_NAME = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
_LIKE_LEARN = ("learn", "update")
_MISSPELT = 0.85  # the likeness above which an optional argument was meant to be a column


class ModelMistake(InputError):
    """A trialwise model breaks a rule or does not suit the table, as shows only when it runs.

    `trial` says where, among the participant's. If a value is to blame, whoever has it, `cells`
    are the columns and values by which to find its row.
    """

    def __init__(
        self, message: str, trial: int | None = None, cells: dict[str, Any] | None = None
    ) -> None:
        super().__init__(message)
        self.bayesweep_trial, self.cells = trial, cells


def trial_of(error: BaseException) -> int | None:
    """Return the trial at which a mistake was found, or the user's code raised an error."""
    return getattr(error, "bayesweep_trial", None)


def has(cls: type, method: str) -> bool:
    """Return whether a class has a method. A subclass drops one by setting it to None."""
    return getattr(cls, method, None) is not None


def likelihood_of(cls: type) -> str | None:
    """Return the name of the method that states the likelihood, if there is one.

    The class nearest to `cls` decides. Beside another way to weigh the model, a `log_likelihood`
    that takes no `rng` is the user's own helper.
    """
    for base in cls.__mro__:
        if callable(getattr(cls, "log_likelihood", None)) and "log_likelihood" in vars(base):
            first = [each.name for each in arguments_of(cls, "log_likelihood")[:1]]
            if first == ["rng"] or not (has(cls, "respond") or has(cls, "likelihood")):
                return "log_likelihood"
        if "likelihood" in vars(base):
            return "likelihood" if has(cls, "likelihood") else None
    return None


def methods_of(cls: type) -> list[str]:
    """Return the methods that bayesweep calls on this class, in a trial's order."""
    wanted = ("see", "respond", likelihood_of(cls), "learn")
    return [each for each in wanted if each and has(cls, each)]


def code_of(cls: type) -> list[CodeType]:
    """Return the compiled code of a class's methods, with its bases' and all nested in them."""
    functions = (each for base in cls.__mro__ for each in vars(base).values())
    codes = [each.__code__ for each in functions if hasattr(each, "__code__")]
    for code in codes:  # which grows meanwhile
        codes += [each for each in code.co_consts if isinstance(each, CodeType)]
    return codes


def arguments_of(cls: type, method: str) -> list[inspect.Parameter]:
    """Return a method's arguments without `self`. An undefined constructor has none."""
    if method == "__init__":
        return list(inspect.signature(cls).parameters.values())
    takes_self = inspect.isfunction(inspect.getattr_static(cls, method))
    return list(inspect.signature(getattr(cls, method)).parameters.values())[takes_self:]


def named_by(cls: type, method: str) -> list[str]:
    """Return the names that a method takes after `rng`, or none if the class lacks it."""
    return _names(arguments_of(cls, method)) if has(cls, method) else []


def steps_of(task: Callable[..., Any]) -> dict[str, list[str]]:
    """Return a task's steps, with the names that each takes after `rng`."""
    return {step: _names(arguments) for step, (_, arguments) in _task_steps(task).items()}


def _task_steps(task: Callable[..., Any]) -> dict[str, tuple[Any, list[inspect.Parameter]]]:
    if not isinstance(task, type):
        return {"after": (task, list(inspect.signature(task).parameters.values()))}
    steps = (step for step in TASK_STEPS if has(task, step))
    return {step: (getattr(task, step), arguments_of(task, step)) for step in steps}


def required_by(cls: Any) -> list[str]:
    """Return what a constructor needs beside `rng` and `size`. A function has no constructor."""
    arguments = arguments_of(cls, "__init__")[1:] if isinstance(cls, type) else []
    needed = (e.name for e in arguments if e.default is e.empty and e.kind in _BY_NAME)
    return [name for name in needed if name != "size"]


def constructor_takes(cls: type, parameters: Collection[str]) -> list[str]:
    """Return those of `size` and the parameters that the constructor takes."""
    named = named_by(cls, "__init__")
    takes_any = any(each.kind == each.VAR_KEYWORD for each in arguments_of(cls, "__init__"))
    return [name for name in ("size", *parameters) if takes_any or name in named]


def check_class(
    cls: type,
    parameters: Collection[str],
    design: Collection[str],
    responses: Collection[str],
    outcomes: Collection[str],
    task: Task = None,
) -> None:
    """Raise a `Problem`, keyed from the model, at the first mistake in its signatures."""
    if not has(cls, "respond") and not likelihood_of(cls):
        raise Problem(f"{cls.__name__} needs a method `respond` or `likelihood`", "simulator")
    if task is not None and not has(cls, "respond"):
        raise Problem(f"{cls.__name__} cannot play a task without a method `respond`", "task")
    if not responses:
        raise Problem("is trialwise, so `data` must list the `responses`", "simulator")
    _check_constructor(cls, parameters, design)
    columns, steps = [*design, *responses, *outcomes], _task_steps(task) if callable(task) else {}
    set_at = dict.fromkeys(outcomes, "after")
    set_at |= {name: step for step, (code, _) in steps.items() for name in _written_in_return(code)}
    hidden = {name for name, step in set_at.items() if step == "after"} - {*responses}
    for method in methods_of(cls):
        _check_method(cls, method, parameters, columns, responses, hidden)
    for name in (name for name in named_by(cls, "see") if set_at.get(name) == "between"):
        raise Problem(
            f"{cls.__name__}.see names {name!r}, which follows the first response. Name it in "
            "`respond`, `likelihood` or `learn`",
            "simulator",
        )
    _check_unused_methods(cls, responses, hidden)
    if callable(task):
        _check_task(task, [*dict.fromkeys([*columns, *set_at])], design, responses, set_at)


def _check_task(
    task: Callable[..., Any],
    columns: list[str],
    design: Collection[str],
    responses: Collection[str],
    set_at: dict[str, str],
) -> None:
    """Refuse a task without steps, or with one that names what is not yet known."""
    if not (steps := _task_steps(task)):
        raise Problem(f"{task.__name__} needs a method `before`, `between` or `after`", "task")
    if isinstance(task, type) and (arguments := arguments_of(task, "__init__")):
        _check_rng(call := f"{task.__name__}.__init__", arguments, ["size", *columns], "task")
        for name in (name for name in required_by(task) if name not in design):
            advice = suggest(name, design)
            raise Problem(f"{call} names {name!r}, which is not a column. {advice}", "task")
    for step, (_, arguments) in steps.items():
        call = f"{task.__name__}.{step}" if isinstance(task, type) else "the task"
        names, later = _check_arguments(call, arguments, columns, "task"), TASK_STEPS.index(step)
        for name in names:
            if name in responses and step == "before":
                raise Problem(f"{call} runs before the response {name!r}. Use `after`", "task")
            if name not in responses and set_at.get(name) in TASK_STEPS[later:]:
                raise Problem(f"takes responses and design, but {name!r} is an outcome", "task")
        if step == "between" and len({*names} & {*responses}) in (0, len(responses)):
            raise Problem(
                f"{call} runs between two responses, so it must name the first and not the last",
                "task",
            )


def _check_unused_methods(cls: type, responses: Collection[str], outcomes: Collection[str]) -> None:
    """Refuse a method that is plainly meant to be `learn`, or the model would never learn."""
    used = {name for code in code_of(cls) for name in code.co_names}
    for name in () if hasattr(cls, "learn") else {*dir(cls)} - used - {*methods_of(cls)}:
        if not name.startswith("_") and inspect.isfunction(getattr(cls, name)):
            named = {each.name for each in arguments_of(cls, name)}
            if named & {*outcomes} or (named & {*responses} and name.startswith(_LIKE_LEARN)):
                raise Problem(
                    f"{cls.__name__}.{name} is never called. To update the state after a trial, "
                    "name the method `learn`. If the model is not to learn, set `learn = None`",
                    "simulator",
                )


def _names(arguments: list[inspect.Parameter]) -> list[str]:
    return [each.name for each in arguments[1:] if each.kind in _BY_NAME]


def _check_rng(call: str, arguments: list[inspect.Parameter], known: list[str], key: str) -> None:
    first = arguments[0] if arguments else None
    if not first or first.name in known or first.kind > first.POSITIONAL_OR_KEYWORD:
        raise Problem(f"{call} must take the random generator, rng, first", key)


def _check_constructor(cls: type, parameters: Collection[str], design: Collection[str]) -> None:
    call, arguments = f"{cls.__name__}.__init__", arguments_of(cls, "__init__")
    if "size" in parameters:
        raise Problem("is the number of copies in a trialwise model", "parameters", "size")
    if arguments:
        _check_rng(call, arguments, ["size", *parameters], "simulator")
    taken = constructor_takes(cls, parameters)
    for name in parameters:
        if name not in taken and not any(name in named_by(cls, each) for each in methods_of(cls)):
            nearest = suggest(name, [each for each in _names(arguments) if each != "size"])
            raise Problem(f"{call} has no argument {name!r}. {nearest}", "parameters", name)
    for each in arguments[1:]:
        needed = each.default is each.empty and each.kind in (*_BY_NAME, each.POSITIONAL_ONLY)
        if needed and each.name not in (*taken, *design):
            raise Problem(
                f"{call} needs a value for {each.name!r}, which is no parameter or design column",
                "parameters",
            )


def _check_method(
    cls: type,
    method: str,
    parameters: Collection[str],
    columns: list[str],
    responses: Collection[str],
    outcomes: Collection[str],
) -> None:
    call = f"{cls.__name__}.{method}"
    if not callable(getattr(cls, method)):
        raise Problem(f"{call} must be a method", "simulator")
    names = _check_arguments(call, arguments_of(cls, method), [*columns, *parameters], "simulator")
    for name in names:
        if name in columns and name in parameters:
            message = f"{call} names {name!r}, which is also a column. Rename the parameter"
            raise Problem(message, "parameters", name)
        if name in outcomes and method != "learn":
            raise Problem(
                f"{call} names {name!r}, an outcome, which follows the response and would give "
                "it away. Only `learn` may name it. If it comes between two responses, take it out "
                "of `outcomes`",
                "simulator",
            )
        if name in responses and method in ("see", "respond"):
            raise Problem(
                f"{call} names {name!r}, the response that it is to predict. Only `likelihood` "
                "and `learn` may name it",
                "simulator",
            )
    if method in LIKELIHOODS and (left_out := [each for each in responses if each not in names]):
        raise Problem(
            f"{call} must name every response, but leaves out {left_out[0]!r}. Models can be "
            "compared only on the same responses",
            "simulator",
        )


def _check_arguments(
    call: str, arguments: list[inspect.Parameter], known: list[str], key: str
) -> list[str]:
    """Refuse an argument that cannot be supplied, and return those that are `known`."""
    _check_rng(call, arguments, known, key)
    for each in arguments[1:]:
        if each.kind not in _BY_NAME:
            raise Problem(f"{call} must take each column that it wants by name, not {each}", key)
        misspelt = get_close_matches(each.name, known, cutoff=_MISSPELT)
        if each.name not in known and (each.default is each.empty or misspelt):
            nearest = suggest(each.name, known)
            raise Problem(f"{call} names {each.name!r}, which is not a column. {nearest}", key)
    return [name for name in _names(arguments) if name in known]


def _written_in_return(task: Callable[..., Any]) -> list[str]:
    """Return the columns that a task's source shows it to set. Calling it may show others."""
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(task)))
    except (OSError, TypeError, SyntaxError):
        return []
    return [
        str(key.value)
        for node in getattr(tree.body[0], "body", ())
        if isinstance(node, ast.Return) and isinstance(node.value, ast.Dict)
        for key in node.value.keys
        if isinstance(key, ast.Constant)
    ]
