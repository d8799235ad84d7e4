"""The four kinds of parameter, and the values that a study in Python may give for them."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from os import PathLike
from typing import Any

import numpy as np

from bayesweep.errors import suggest
from bayesweep.study.joint_prior import JointPrior
from bayesweep.study.limits import MAX_AXIS_VALUES, MAX_EXACT_INTEGER
from bayesweep.study.priors import Prior, document_of_frozen, parse_prior
from bayesweep.study.problems import Key, Problem, check_keys, count_up_to, finite, is_number, under


@dataclass(frozen=True)
class Constant:
    """A parameter that has the same value in every row."""

    value: Any


@dataclass(frozen=True)
class Grid:
    """A parameter that takes each of these values in turn."""

    values: tuple[Any, ...]


@dataclass(frozen=True)
class File:
    """A parameter that is the path of a file, which the run keeps a copy of."""

    path: str


Parameter = Constant | Prior | Grid | File


def parse_parameter(given: Any) -> Parameter:
    """Check what a study gives for a parameter, and return it as one of the four kinds."""
    if not isinstance(given, dict):
        return Constant(_constant(given))
    if "prior" in given:
        return parse_prior(given)
    if "grid" in given:
        check_keys(given, ["grid"], [])
        with under("grid"):
            return Grid(_axis_values(given["grid"]))
    if "file" in given:
        check_keys(given, ["file"], [])
        if not isinstance(given["file"], str):
            raise Problem(f"must be a path, not {given['file']!r}", "file")
        return File(given["file"])
    advice = [suggest(key, ["prior", "grid", "file"]) for key in given]
    near = next((each for each in advice if each.startswith("Did")), "")
    raise Problem(f"needs one of the keys prior, grid and file, or a plain value. {near}".strip())


def joint_prior(parameters: Mapping[str, Parameter], constraint: str | None) -> JointPrior:
    """Return the joint prior of a model's parameters, under its constraint."""
    priors = {name: each for name, each in parameters.items() if isinstance(each, Prior)}
    constants = {n: each.value for n, each in parameters.items() if isinstance(each, Constant)}
    return JointPrior(priors, constraint, constants)


def parse_priors(given: Mapping[str, Any]) -> dict[str, dict[str, Prior]]:
    """Parse priors that are given by "model.parameter", into a dict for each model."""
    priors: dict[str, dict[str, Prior]] = {}
    for key, prior in given.items():
        model, _, parameter = key.rpartition(".")
        with under("prior", key):
            if not model:
                raise Problem("name the model too, as in MODEL.PARAMETER, or *.PARAMETER for all")
            priors.setdefault(model, {})[parameter] = parse_prior(as_document(prior))
    return priors


def _constant(value: Any) -> Any:
    if isinstance(value, list):
        return [_constant(each) for each in value]
    if isinstance(value, str) and re.fullmatch(r"[-+]?\d+(,\d+)+", value):
        raise Problem(f"{value} is not a number: write it without commas, with a decimal point")
    if is_number(value) and value != value:
        raise Problem("must not be NaN")
    if isinstance(value, int) and abs(value) > 1e308:
        raise Problem("is too large to store")
    if value is None or isinstance(value, int | float | str):
        return value
    raise Problem(f"a constant is a number, a word or a list of them, not {type(value).__name__}")


def _axis_values(given: Any) -> tuple[Any, ...]:
    if isinstance(given, dict):
        given = _range(given)
    if not isinstance(given, list) or not given:
        raise Problem("must be a list of values, or a range like {start: 0, stop: 1, num: 11}")
    for position, value in enumerate(given):
        if not isinstance(value, int | float | str) or value != value:
            raise Problem(f"must be a number or a word, not {value!r}", position)
        if isinstance(value, int) and abs(value) > MAX_EXACT_INTEGER:
            raise Problem(f"must lie within {MAX_EXACT_INTEGER:,} of 0", position)
    value, count = Counter(given).most_common(1)[0]
    if count > 1:
        raise Problem(f"holds {value!r} {count} times. To repeat points, use draws")
    return tuple(given)


def _range(given: dict[str, Any]) -> list[float] | list[int]:
    check_keys(given, ["start", "stop", "num"], ["log"])
    start, stop = finite(given["start"], "start"), finite(given["stop"], "stop")
    count = count_up_to(MAX_AXIS_VALUES, given["num"], "num")
    if not isinstance(given.get("log", False), bool):
        raise Problem(f"must be true or false, not {given['log']!r}", "log")

    steps = max(count - 1, 1)
    if given.get("log"):
        if min(start, stop) <= 0:
            raise Problem("a log range needs start and stop above 0")
        low, high = math.log10(start), math.log10(stop)
        # Twelve digits drop the rounding error, so 0.001 to 1 passes through 0.01 exactly.
        inner = [float(f"{10 ** (low + (high - low) * k / steps):.12g}") for k in range(1, steps)]
        values = [float(start), *inner, float(stop)][:count]
    else:
        # Exact arithmetic on the decimals as typed gives 0.06, not 0.06000000000000001.
        (a, b), (c, d) = (Fraction(str(end)).as_integer_ratio() for end in (start, stop))
        values = [(a * d * (steps - k) + c * b * k) / (b * d * steps) for k in range(count)]
    if isinstance(start, int) and isinstance(stop, int) and all(v.is_integer() for v in values):
        return [int(value) for value in values]
    return values


def as_document(value: Any, key: Key = ()) -> Any:
    """Return a copy of a study's value, made only of functions and of what YAML can hold."""
    is_parameter = len(key) == 4 and key[2] == "parameters"
    if hasattr(value, "dist") and hasattr(value, "kwds"):
        with under(*key):
            return as_document(document_of_frozen(value), key)
    if isinstance(value, PathLike):
        return {"file": str(value)} if is_parameter else str(value)
    if isinstance(value, Mapping):
        return {as_document(name): as_document(each, (*key, name)) for name, each in value.items()}
    if isinstance(value, np.ndarray) and is_parameter:
        raise Problem("give {'grid': values} to sweep these, or a list to pass them whole", *key)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [as_document(each, (*key, position)) for position, each in enumerate(value)]
    return value
