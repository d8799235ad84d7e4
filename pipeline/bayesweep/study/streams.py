"""Every random number is a pure function of the seed, the model's name and a position."""

import copy
import ctypes
import hashlib
import json
import warnings
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence

# Raise this when anything here, or in how priors use it, gives other numbers.
# A run begun under another version is then refused, not mixed.
STREAM_VERSION = 1

# A program's seed is from 1 to this. Some take 0 for the clock, and some work modulo 2**31 - 1.
LARGEST_SEED = 2**31 - 2
SOBOL_BITS = 30  # SciPy's default, fixed here since it decides the draws
_BUFFER_SPENT, _HAS_UINT32 = 4, 10  # a value of Philox's `buffer_pos`; that flag's place after it


def entropy(*parts: int | str) -> int:
    """Return a seed of 128 bits that depends on all these parts."""
    return int.from_bytes(hashlib.sha256(json.dumps(parts).encode()).digest()[:16], "little")


def uniforms(seed: int, model: str, parameter: str, start: int, count: int) -> np.ndarray:
    """Return one number strictly between 0 and 1 for each row from `start`."""
    bits = np.random.PCG64DXSM(entropy(seed, model, "prior", parameter)).advance(start)
    return ((bits.random_raw(count) >> np.uint64(12)) + 0.5) * 2.0**-52


def further_uniforms(first: np.ndarray, parameter: str, skipped: int, count: int) -> np.ndarray:
    """Return further numbers for each row whose `first` was rejected, shaped (rows, count).

    SplitMix64 (Steele, Lea and Flood 2014) is a formula, so all rows' streams are reached at once.
    """
    seeds = _mixed(first.view(np.uint64) ^ np.uint64(entropy("again", parameter) % 2**64))
    steps = np.arange(skipped + 1, skipped + count + 1, dtype=np.uint64)
    bits = _mixed(seeds[:, None] + steps * np.uint64(0x9E3779B97F4A7C15))
    return ((bits >> np.uint64(12)) + 0.5) * 2.0**-52


def _mixed(bits: np.ndarray) -> np.ndarray:
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))


def block_generator(seed: int, model: str, first_row: int) -> np.random.Generator:
    """Return the generator of the block that begins at this row."""
    return np.random.Generator(np.random.PCG64DXSM(entropy(seed, model, "block", first_row)))


class RowStreams(ISpawnableSeedSequence):
    """One generator that jumps to any row's stream.

    Philox is a function of a counter, and each row owns 2**128 of its values, so streams cannot
    overlap. Setting the counter is far cheaper than seeding a new generator. See Salmon, Moraes,
    Dror and Shaw (2011), "Parallel random numbers: as easy as 1, 2, 3".
    """

    def __init__(self, seed: int, model: str) -> None:
        self._seeds = np.random.SeedSequence(entropy(seed, model, "row"))
        self._bits = np.random.Philox(self)  # type: ignore[arg-type]
        self._generator = np.random.Generator(self._bits)
        self._row = self.n_children_spawned = 0
        self._seed, self._model = seed, model
        self._start: Any = self._bits.state
        self._memory = _philox_memory(self._bits)

    def at(self, row: int) -> np.random.Generator:
        """Return the one generator, set to the start of this row's stream."""
        self._row, self.n_children_spawned = row, 0
        if self._memory:
            counter, position = self._memory
            counter[0], counter[2] = 0, row
            if counter[1] or counter[3]:  # only `advance` gets that far
                counter[1] = counter[3] = 0
            position[0], position[_HAS_UINT32] = _BUFFER_SPENT, 0
        else:
            self._start["state"]["counter"][2] = row
            self._bits.state = self._start
        return self._generator

    def program_seed(self) -> int:
        """Return the seed of the current row, for a simulator outside Python."""
        return row_seed(self._seed, self._model, self._row)

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        """Return Philox's key, which is the same for all the model's rows."""
        return self._seeds.generate_state(n_words, dtype)

    def spawn(self, n_children: int) -> Any:
        """Return children for `rng.spawn`, which must also depend on the row alone."""
        row = np.random.SeedSequence(
            self._seeds.entropy, spawn_key=(self._row,), n_children_spawned=self.n_children_spawned
        )
        self.n_children_spawned += n_children
        return row.spawn(n_children)


def program_seed(rng: np.random.Generator) -> int:
    """Return the seed that stands in for a row's generator outside Python."""
    streams = rng.bit_generator.seed_seq
    assert isinstance(streams, RowStreams)
    return streams.program_seed()


def row_seed(seed: int, model: str, row: int) -> int:
    """Return a row's seed, which no other row of its model has.

    10**6 random seeds would hold about 230 pairs. The rows' numbers are shuffled, as simple
    generators give related draws for nearby seeds. Each model takes its own stretch of one shuffle,
    so models seldom share any seed either.
    """
    number = (_stretch(seed, model) + row) % LARGEST_SEED
    while True:
        for addend, odd in _shuffle(seed):  # each step permutes the numbers of 31 bits
            number = (number + addend) * odd % 2**31
            number ^= number >> 15
        # Black and Rogaway (2002), "Ciphers with arbitrary finite domains": cycle-walking.
        if number < LARGEST_SEED:
            return number + 1


@lru_cache
def _stretch(seed: int, model: str) -> int:
    return entropy(seed, model, "seeds") % LARGEST_SEED


@lru_cache
def _shuffle(seed: int) -> list[tuple[int, int]]:
    keys = (entropy(seed, "shuffle", step) for step in range(4))
    return [(key % 2**31, (key >> 31) % 2**31 | 1) for key in keys]


def _philox_memory(bits: np.random.Philox) -> tuple[memoryview, memoryview] | None:
    """Return views of Philox's counter and buffer position, set five times faster than `state`.

    Return None unless marked values show that NumPy lays them out as expected.
    """
    start: Any = bits.state
    marked = {"state": start["state"] | {"counter": [5, 6, 7, 8]}, "buffer_pos": 3, "has_uint32": 1}
    bits.state = start | marked
    try:
        address, size = bits.ctypes.state_address, bits.__sizeof__()
        counter_address = ctypes.c_size_t.from_address(address).value
        spans = (counter_address, 32), (address + 16, 4 * (_HAS_UINT32 + 1))
        if not all(id(bits) <= at <= id(bits) + size - length for at, length in spans):
            return None
        counter, position = (memoryview((ctypes.c_char * n).from_address(at)) for at, n in spans)
        counter, position = counter.cast("B").cast("Q"), position.cast("B").cast("i")
        found = counter.tolist(), position[0], position[_HAS_UINT32]
        return (counter, position) if found == ([5, 6, 7, 8], 3, 1) else None
    finally:
        bits.state = start


class SobolPoints:
    """A scrambled Sobol sequence (Owen 1998, "Scrambling Sobol and Niederreiter-Xing points")."""

    def __init__(self, seed: int, model: str, dimensions: int) -> None:
        from scipy.stats import qmc

        scrambler = np.random.Generator(np.random.PCG64DXSM(entropy(seed, model, "sobol")))
        self._engine = qmc.Sobol(dimensions, bits=SOBOL_BITS, rng=scrambler)

    def between(self, first: int, stop: int) -> np.ndarray:
        """Return the points from `first` up to `stop`, shaped (points, dimensions)."""
        # Skipping takes time in proportion to the distance, so the engine stays at `first`.
        if first < self._engine.num_generated:
            self._engine.reset()
        if first > self._engine.num_generated:
            self._engine.fast_forward(first - self._engine.num_generated)
        with warnings.catch_warnings(action="ignore"):  # about counts that are no power of two
            points = copy.deepcopy(self._engine).random(stop - first)
        return points + 2.0 ** -(SOBOL_BITS + 1)  # the middle of the cell, so never 0
