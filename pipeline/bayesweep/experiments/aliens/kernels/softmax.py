"""Softmax in float32, in powers of two: multiply an inverse temperature by LOG2_E first."""

import math

from numpy import float32, int32

from bayesweep.experiments.aliens.kernels.compiling import fma, inlined, where

LOG2_E = 1 / math.log(2)

_ONE = float32(1)
_FARTHEST = float32(60)  # 2**-60 is as good as zero, and far from the slow denormal numbers
_ROUNDER = float32(1.5 * 2**23)  # adding it leaves the nearest whole number in the low bits
# A polynomial within 2e-7 of 2**x, relatively, for x from -1/2 to 1/2.
_C1, _C2, _C3, _C4, _C5 = map(
    float32, (0.69314698, 0.24022242, 0.055507337, 0.0096715126, 0.0013264733)
)


@inlined
def larger(one: float32, other: float32) -> float32:
    """Return the larger value. Unlike `max`, it has no rule for NaN, and is one instruction."""
    return where(one > other, one, other)


@inlined
def pick(index: int32, first: float32, second: float32, third: float32) -> float32:
    """Return the value at `index` of the three, by masks."""
    return where(index == 2, third, where(index == 0, first, second))


@inlined
def exp2(x: float32) -> float32:
    """Return 2**x, for x up to 60."""
    x = larger(x, -_FARTHEST)
    rounded = x + _ROUNDER
    rest = x - (rounded - _ROUNDER)
    power = fma(rest, fma(rest, fma(rest, fma(rest, fma(rest, _C5, _C4), _C3), _C2), _C1), _ONE)
    exponent = int32(float32(rounded).view(int32) << 23)
    return int32(float32(power).view(int32) + exponent).view(float32)


@inlined
def odds_against(lead: float32) -> float32:
    """Return the odds against the option that leads the only other one by `lead`."""
    return exp2(-larger(lead, -_FARTHEST))


@inlined
def weigh(first: float32, third: float32) -> tuple[float32, float32, float32]:
    """Return three options' weights, given how far the first and third are above the second."""
    second = float32(0)
    top = larger(third, larger(first, second))
    # The top option's weight is 1, so two powers are enough.
    first_is_top, third_is_top = first == top, third > larger(first, second)
    early = exp2(where(first_is_top, second, first) - top)
    late = exp2(where(third_is_top, second, third) - top)
    return (
        where(first_is_top, _ONE, early),
        where(first_is_top, early, where(third_is_top, late, _ONE)),
        where(third_is_top, _ONE, late),
    )


@inlined
def sample(uniform: float32, first: float32, second: float32, third: float32) -> int32:
    """Draw option 0, 1 or 2, in proportion to the weights."""
    point = uniform * (first + second + third)
    return where(point < first + second, where(point < first, int32(0), int32(1)), int32(2))


@inlined
def choose(uniform: float32, first: float32, third: float32) -> int32:
    """Sample from the softmax; the options are given as for `weigh`."""
    weights = weigh(first, third)
    return sample(uniform, weights[0], weights[1], weights[2])
