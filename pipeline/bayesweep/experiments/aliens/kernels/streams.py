"""Random numbers: a xoshiro128++ generator (Blackman & Vigna, 2021) in every lane.

Each starts at a random point of one cycle of 2**128 - 1. Among 10**9 datasets, with three streams
of under 10**5 numbers each, the chance that any two overlap is below 10**-14.
"""

import math

import numpy as np
from numpy import float32, int32, uint32

from bayesweep.experiments.aliens.kernels.compiling import LANES, fma, inlined, lanes, scratch, step

WORDS = 4
CHOICES, NOISE, TRANSFER = STREAMS = range(3)

new_stream = scratch(uint32, WORDS)

_ONE = float32(1)
_ONE_BITS = 0x3F800000
_ROOT_HALF_BITS = 0x3F3504F3


def draw_keys(rng: np.random.Generator, size: int) -> np.ndarray:
    """Draw the generators' first states, by stream, word and dataset."""
    return rng.integers(2**32, size=(size, len(STREAMS), WORDS), dtype=uint32).transpose(1, 2, 0)


@step
def start(stream: np.ndarray, key: np.ndarray) -> None:
    """Set each lane's generator to its first state."""
    for word in range(WORDS):
        for lane in range(lanes()):
            stream[word, lane] = key[word, lane]


@inlined
def _rotate(word: uint32, by: int) -> uint32:
    return uint32(uint32(word << uint32(by)) | uint32(word >> uint32(32 - by)))


@inlined
def next_bits(stream: np.ndarray, lane: int) -> uint32:
    """Return a lane's next 32 random bits."""
    a, b, c, d = stream[0, lane], stream[1, lane], stream[2, lane], stream[3, lane]
    bits = uint32(_rotate(uint32(a + d), 7) + a)
    c, d = uint32(c ^ a), uint32(d ^ b)
    stream[0, lane] = a ^ d
    stream[1, lane] = b ^ c
    stream[2, lane] = c ^ uint32(b << uint32(9))
    stream[3, lane] = _rotate(d, 11)
    return bits


@inlined
def _fraction(bits: uint32) -> float32:
    """Return the top 23 bits, as the middle of one of 2**23 equal parts of (0, 1)."""
    from_one_to_two = uint32(uint32(bits >> uint32(9)) | uint32(_ONE_BITS)).view(float32)
    return from_one_to_two - float32(1 - 2.0**-24)


@inlined
def uniform(stream: np.ndarray, lane: int) -> float32:
    """Return a lane's next number, strictly between 0 and 1."""
    return _fraction(next_bits(stream, lane))


@inlined
def _log(x: float32) -> float32:
    """Return the natural log: split off a power of two, and sum artanh's series for the rest."""
    bits = float32(x).view(int32)
    exponent = int32(int32(bits - _ROOT_HALF_BITS) >> 23)
    near_one = int32(bits - (exponent << 23)).view(float32)
    ratio = (near_one - _ONE) / (near_one + _ONE)
    square = ratio * ratio
    series = fma(square, fma(square, float32(2 / 7), float32(2 / 5)), float32(2 / 3))
    return fma(float32(exponent), float32(math.log(2)), ratio * fma(square, series, float32(2)))


@inlined
def _direction(bits: uint32) -> tuple[float32, float32]:
    """Return a uniform point on the unit circle: a small angle doubled, and mirrored by a bit."""
    angle = (_fraction(bits) - float32(0.5)) * float32(math.pi / 2)
    square = angle * angle
    series = fma(square, fma(square, float32(-1 / 5040), float32(1 / 120)), float32(-1 / 6))
    sine = fma(angle * square, series, angle)
    series = fma(square, fma(square, float32(1 / 40320), float32(-1 / 720)), float32(1 / 24))
    cosine = fma(square, fma(square, series, float32(-1 / 2)), _ONE)
    across = (cosine - sine) * (cosine + sine)
    return -across if bits & uint32(1) else across, (sine + sine) * cosine


@step
def fill_normals(stream: np.ndarray, normals: np.ndarray) -> None:
    """Draw two standard normals for each lane, by Box and Muller's method. They reach 6.6 sd."""
    for lane in range(LANES):
        whole = int32(next_bits(stream, lane) >> uint32(1))
        tail = fma(float32(whole), float32(2.0**-31), float32(2.0**-32))
        normals[0, lane] = np.sqrt(float32(-2) * _log(tail))
    for lane in range(LANES):
        radius = normals[0, lane]
        across, up = _direction(next_bits(stream, lane))
        normals[0, lane], normals[1, lane] = radius * across, radius * up
