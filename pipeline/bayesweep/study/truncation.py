"""Keeping draws to what a joint prior allows, by drawing again until it does."""

import json
import math
from collections.abc import Iterable, Iterator
from functools import lru_cache, reduce

import numpy as np

from bayesweep.errors import suggest
from bayesweep.study.joint_prior import JointPrior, Values
from bayesweep.study.limits import RAREST_CONSTRAINT
from bayesweep.study.points import Points
from bayesweep.study.problems import Key, Problem
from bayesweep.study.streams import SobolPoints, further_uniforms, uniforms
from bayesweep.study.where import names_used

TRIED_DRAWS = 2**16  # in which the rarest constraint that is allowed is met 65 times
# Attempts at one row. The rarest constraint fails the first number with a chance of e^-32.
TRIED_ATTEMPTS, MOST_ATTEMPTS = 2**15, 2**24
BATCH_VALUES = 2**18  # drawn at once: 2 MB
# Draws that settle the share that a constraint keeps: enough that meet it, or the most in all.
AMPLE_KEPT, MOST_COUNTED = 2**17, 2**23


def allowed(prior: JointPrior, shares: Values, grid: Values) -> np.ndarray:
    """Return which of these points of the unit cube are draws that the prior allows."""
    return _drawn(prior, shares, grid)[1]


def truncated(
    prior: JointPrior, shares: Values, grid: Values, most: int = MOST_ATTEMPTS
) -> dict[str, np.ndarray]:
    """Return the columns and the grid's values, drawing again where a row is not allowed.

    Each row is a pure function of its own `shares`.
    """
    if not prior.is_restricted:
        return prior.at(shares, grid)[0]
    values, is_kept = _drawn(prior, shares, grid)
    if is_kept.all():
        return values
    shares = {name: np.array(each) for name, each in shares.items()}
    # A column that has no say keeps its coordinate, and with it the evenness of a Sobol sequence.
    deciding = sorted(_deciding(prior))
    budget = max(BATCH_VALUES // len(deciding), 1)
    waiting = [(np.flatnonzero(~is_kept), 0)]  # rows, and the attempts that they have had
    while waiting:
        rows, had = waiting.pop()
        if had >= most:
            where = ", ".join(f"{name}={grid[name][rows[0]]}" for name in prior.axes)
            raise _too_rare(f"none of {had:,} draws" + (f" at {where}" if where else ""))
        tries = min(had + 1, budget)
        if len(rows) > (room := budget // tries):
            waiting.append((rows[room:], had))
            rows = rows[:room]
        again = {
            name: further_uniforms(shares[name][rows], name, had, tries).ravel()
            for name in deciding
        }
        beside = {name: grid[name][rows].repeat(tries) for name in prior.axes}
        is_kept = allowed(prior, again, beside).reshape(len(rows), tries)
        found = np.flatnonzero(is_kept.any(axis=1))
        for name in deciding:
            shares[name][rows[found]] = again[name][found * tries + is_kept[found].argmax(axis=1)]
        if len(found) < len(rows):
            waiting.append((np.delete(rows, found), had + tries))
    return prior.at(shares, grid)[0]


def sample(prior: JointPrior, points: Points, count: int) -> dict[str, np.ndarray]:
    """Return draws of the columns and the grid, which are the same at every call."""
    return truncated(prior, _shares(prior, 0, count), _grid(points, points.axes, 0, count))


def check_prior(prior: JointPrior, points: Points) -> None:
    """Refuse a cycle, a name that is nothing, an invalid argument, or a constraint too rare."""
    _ = prior.order
    _check_names(prior, points)
    if not prior.is_restricted:
        return
    if prior.constraint and not prior.constrained & prior.keys():
        raise Problem("names no parameter with a prior. `where` keeps grid points", "constraint")
    points = _distinct(points, prior.axes)
    unknown = dict.fromkeys(prior, np.array(np.nan))
    prior.meets_constraint(unknown | _grid(points, prior.axes, 0, len(points)), has_every_word=True)
    deciding = _deciding(prior)
    total, kept = max(TRIED_DRAWS, len(points)), 0
    for start, count in _batches(total, len(deciding)):
        grid = _grid(points, prior.axes, start, count)
        values, valid = prior.at(_shares(deciding, start, count), grid)
        is_met = np.broadcast_to(prior.meets_constraint(values), count)
        kept += int(is_met.sum())
        for column, is_valid in valid.items():
            if (is_wrong := is_met & ~is_valid).any():
                raise _invalid(prior, column, values, int(is_wrong.argmax()))
    if kept < total / RAREST_CONSTRAINT:
        raise _too_rare(f"{kept:,} of {total:,} draws")
    for start, count in _batches(len(points), len(deciding)) if depends_on_grid(prior) else ():
        grid = _grid(points, prior.axes, start, count)
        truncated(prior, _shares(deciding, start, count), grid, TRIED_ATTEMPTS)


def depends_on_grid(prior: JointPrior) -> list[str]:
    """Return the axes at whose values the constraint keeps different shares of the priors."""
    return sorted(prior.constrained - prior.keys())


def share_kept(prior: JointPrior) -> float:
    """Return the share of the priors that the constraint keeps. It must not depend on the grid."""
    return _share_kept(json.dumps(prior.to_json())) if prior.constraint else 1.0


@lru_cache
def _share_kept(stored: str) -> float:
    prior = JointPrior.from_json(json.loads(stored))
    names = sorted(prior.constrained)
    sobol, kept, tried = SobolPoints(0, "", len(names)), 0, 0
    step = 2 ** int(math.log2(BATCH_VALUES / len(names)))
    # A Sobol sequence is most even at a power of two.
    while tried < MOST_COUNTED and (kept < AMPLE_KEPT or tried & (tried - 1)):
        shares = dict(zip(names, sobol.between(tried, tried + step).T, strict=True))
        kept, tried = kept + int(allowed(prior, shares, {}).sum()), tried + step
    return kept / tried


def _drawn(
    prior: JointPrior, shares: Values, grid: Values
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return the values at these points of the cube, and which of them are allowed.

    An invalid argument that is too rare for `check_prior` to meet counts as not allowed.
    """
    values, valid = prior.at(shares, grid)
    is_kept = reduce(np.logical_and, valid.values(), prior.meets_constraint(values))
    return values, np.broadcast_to(is_kept, len(next(iter(shares.values()))))


def _deciding(prior: JointPrior) -> set[str]:
    dependent = [column for column, each in prior.items() if each.expressions]
    return (prior.constrained | prior.with_ancestors(dependent)) & prior.keys()


def _batches(total: int, width: int) -> Iterator[tuple[int, int]]:
    step = max(BATCH_VALUES // width, 1)
    return ((start, min(step, total - start)) for start in range(0, total, step))


def _shares(columns: Iterable[str], start: int, count: int) -> dict[str, np.ndarray]:
    return {name: uniforms(0, "", name, start, count) for name in columns}


def _grid(points: Points, names: Iterable[str], start: int, count: int) -> dict[str, np.ndarray]:
    point = np.arange(start, start + count) % len(points)
    return {name: points.axes[name].array()[points.axes[name].codes[point]] for name in names}


def _distinct(points: Points, names: list[str]) -> Points:
    """Return one point for each setting of these axes."""
    setting = np.zeros(len(points), np.int64)
    for axis in (points.axes[name] for name in names):
        setting = np.unique(setting * len(axis.values) + axis.codes, return_inverse=True)[1]
    return points.selected(np.unique(setting, return_index=True)[1])


def _check_names(prior: JointPrior, points: Points) -> None:
    unknown = {*prior.axes} - {*points.axes}
    texts: list[tuple[Key, str]] = [
        (("parameters", prior.parameter_of(column), each.key_of(key)), text)
        for column, each in prior.items()
        for key, text in each.expressions.items()
    ]
    for key, text in [*texts, (("constraint",), prior.constraint or "0")]:
        for name in sorted(names_used(text) & unknown):
            if size := prior.size_of(name):
                raise Problem(f"{name!r} has {size} values. Name one, as in {name}[0]", *key)
            advice = suggest(name, [*prior, *points.axes, *prior.scalars])
            raise Problem(f"{name!r} is not a parameter of this model. {advice:.200}", *key)


def _invalid(prior: JointPrior, column: str, values: Values, row: int) -> Problem:
    names = sorted(prior.with_ancestors([column]) - {column})
    at = ", ".join(f"{name} = {values[name][row]:.4g}" for name in names[-5:])
    given = prior.given(column, {name: values[name][row : row + 1] for name in names})
    keys = prior[column].expressions
    found = ", ".join(f"{given.key_of(k)} = {given.arguments[k].item():.4g}" for k in keys)
    name = prior.parameter_of(column)
    return Problem(
        f"{prior.written[name]} is not a valid prior with {found}, as happens where {at}. Change "
        "the priors, or rule out such draws with a `constraint`",
        *("parameters", name),
    )


def _too_rare(met: str) -> Problem:
    return Problem(
        f"is met by {met}, and at least 1 in {RAREST_CONSTRAINT:,} must meet it. Narrow the "
        "priors, or let one prior's argument name another parameter, as in high: split",
        "constraint",
    )
