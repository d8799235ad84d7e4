"""Softmax in float32, in powers of two: multiply an inverse temperature by LOG2_E first."""

import math

from numpy import float32, int32

from bayesweep.experiments.aliens.kernels.compiling import inlined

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
    """Unlike `max`, this has no rule for NaN, and so is one instruction."""
    return one if one > other else other


@inlined
def pick(index: int32, first: float32, second: float32, third: float32) -> float32:
    """Indexing, by masks."""
    earlier = first if index == 0 else second
    return third if index == 2 else earlier


@inlined
def exp2(x: float32) -> float32:
    """2**x, for x up to 60."""
    x = larger(x, -_FARTHEST)
    rounded = x + _ROUNDER
    rest = x - (rounded - _ROUNDER)
    power = _ONE + rest * (_C1 + rest * (_C2 + rest * (_C3 + rest * (_C4 + rest * _C5))))
    exponent = int32(float32(rounded).view(int32) << 23)
    return int32(float32(power).view(int32) + exponent).view(float32)


@inlined
def odds_against(lead: float32) -> float32:
    """The odds against the option that leads the only other one by `lead`."""
    return exp2(-larger(lead, -_FARTHEST))


@inlined
def weigh(first: float32, third: float32) -> tuple[float32, float32, float32]:
    """Three options' weights, given how far the first and the third are above the second."""
    second = float32(0)
    top = larger(larger(first, third), second)
    # The top option's weight is 1, so two powers are enough.
    first_is_top, third_is_top = first == top, third == top
    early = exp2((second if first_is_top else first) - top)
    late = exp2((second if third_is_top and not first_is_top else third) - top)
    if first_is_top:
        return _ONE, early, late
    if third_is_top:
        return early, late, _ONE
    return early, _ONE, late


@inlined
def sample(uniform: float32, first: float32, second: float32, third: float32) -> int32:
    """Option 0, 1 or 2, in proportion to the weights."""
    point = uniform * (first + second + third)
    earlier = int32(0) if point < first else int32(1)
    return earlier if point < first + second else int32(2)


@inlined
def choose(uniform: float32, first: float32, third: float32) -> int32:
    """Sample from the softmax; the options are given as for `weigh`."""
    weights = weigh(first, third)
    return sample(uniform, weights[0], weights[1], weights[2])
