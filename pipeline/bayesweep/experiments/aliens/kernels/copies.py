"""The steps of the agents in `agents.py`, for many copies at once. The last axis is the copy."""

import math

import numpy as np

from bayesweep.experiments.aliens.kernels.compiling import fma, inlined, kernel, where
from bayesweep.experiments.aliens.task import LEAST_PROBABILITY

Array = np.ndarray

_SERIES = tuple(1 / math.factorial(power) for power in range(10, -1, -1))  # good to 1e-12
_LEAST_EXPONENT = -345.0  # a product of two such terms is still a normal float
_ROUNDING = 1.5 * 2**52  # added to a float, it leaves the nearest integer in the lowest bits
_LOG_2 = math.log(2)
_TILE = 512  # copies whose working values stay in the fastest cache
_NOTHING = 1e-100  # a share is dropped here, before it becomes denormal and slow


@inlined
def _exp(x: float) -> float:
    """Return e**x for x <= 0. Unlike the library's, it lets the loop around it be vectorised."""
    x = where(x < _LEAST_EXPONENT, _LEAST_EXPONENT, x)
    shifted = fma(x, 1 / _LOG_2, _ROUNDING)
    rest, total = fma(_ROUNDING - shifted, _LOG_2, x), 0.0
    for coefficient in _SERIES:
        total = fma(total, rest, coefficient)
    power = (np.float64(shifted).view(np.int64) + 1023) << 52
    return total * np.int64(power).view(np.float64)


@kernel
def forget(values: Array, share: Array, start: Array, trials: int) -> None:
    """Move each row of values a share of the way to `start`, once for each trial."""
    kept = np.empty(_TILE)
    for first in range(0, len(share), _TILE):
        shares, starts = share[first : first + _TILE], start[first : first + _TILE]
        for copy in range(len(shares)):
            kept[copy] = 1 - shares[copy]
        for _ in range(trials - 1):
            for copy in range(len(shares)):
                kept[copy] = where(kept[copy] < _NOTHING, 0.0, kept[copy]) * (1 - shares[copy])
        for row in range(len(values)):
            own = values[row, first : first + _TILE]
            for copy in range(len(shares)):
                own[copy] = fma(own[copy], kept[copy], starts[copy] * (1 - kept[copy]))


@kernel
def softmax(values: Array, beta: Array, total: Array, chances: Array) -> None:
    """Fill `chances` with the softmax over three rows, scaled to sum to `total`."""
    for copy in range(len(beta)):
        one, two, three = values[0, copy], values[1, copy], values[2, copy]
        best = where(one > two, one, two)
        best = where(best > three, best, three)
        one = _exp(beta[copy] * (one - best))
        two = _exp(beta[copy] * (two - best))
        three = _exp(beta[copy] * (three - best))
        scale = total[copy] / (one + two + three)
        chances[0, copy] = one * scale
        chances[1, copy] = two * scale
        chances[2, copy] = three * scale


@kernel
def draw_task_sets(joint: Array, action: Array, uniforms: Array) -> Array:
    """Draw each copy's task-set, in proportion to joint[task-set, action] at its action."""
    drawn = np.empty(len(action), np.int64)
    for copy in range(len(action)):
        taken = np.uint64(action[copy])
        one, two, three = joint[0, taken, copy], joint[1, taken, copy], joint[2, taken, copy]
        point = uniforms[copy] * (one + two + three)
        drawn[copy] = np.int64(point >= one) + np.int64(point >= one + two)
    return drawn


@kernel
def update(values: Array, chosen: Array, rate: Array, target: Array) -> None:
    """Apply the delta rule in each copy's chosen row."""
    for copy in range(len(chosen)):
        row = np.uint64(chosen[copy])
        values[row, copy] += rate[copy] * (target[copy] - values[row, copy])


@kernel
def infer(beliefs: Array, values: Array, action: Array) -> None:
    """Apply Bayes' rule to beliefs[task-set], with values[task-set, action] as the likelihood."""
    for copy in range(len(action)):
        taken, total = np.uint64(action[copy]), 0.0
        for row in range(3):
            beliefs[row, copy] *= max(values[row, taken, copy], LEAST_PROBABILITY)
            total += beliefs[row, copy]
        scale = 1 / total
        for row in range(3):
            beliefs[row, copy] = max(beliefs[row, copy] * scale, LEAST_PROBABILITY)
