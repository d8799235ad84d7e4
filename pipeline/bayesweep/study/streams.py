"""Every random number is a pure function of the seed, the model's name and a position."""

import copy
import hashlib
import json
import warnings
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence

# Raise this when anything here, or in how priors use it, gives other numbers.
# A run begun under another version is then refused, not mixed.
STREAM_VERSION = 1

SOBOL_BITS = 30


def entropy(*parts: int | str) -> int:
    return int.from_bytes(hashlib.sha256(json.dumps(parts).encode()).digest()[:16], "little")


def uniforms(seed: int, model: str, parameter: str, start: int, count: int) -> np.ndarray:
    """One number strictly between 0 and 1 for each row from `start`."""
    bits = np.random.PCG64DXSM(entropy(seed, model, "prior", parameter)).advance(start)
    return ((bits.random_raw(count) >> np.uint64(12)) + 0.5) * 2.0**-52


def block_generator(seed: int, model: str, first_row: int) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64DXSM(entropy(seed, model, "block", first_row)))


class RowStreams(ISpawnableSeedSequence):
    """One generator that jumps to any row's stream.

    Philox is a function of a counter, and each row owns 2**128 of its values, so streams cannot
    overlap. Setting the counter is far cheaper than seeding a new generator.
    """

    def __init__(self, seed: int, model: str) -> None:
        self._seeds = np.random.SeedSequence(entropy(seed, model, "row"))
        self._bits = np.random.Philox(self)  # type: ignore[arg-type]
        self._counter = [0, 0, 0, 0]
        self._spawned = 0
        # Lists, because the setter reads them several times faster than arrays.
        state: dict[str, Any] = dict(self._bits.state)
        position = {"counter": self._counter, "key": state["state"]["key"].tolist()}
        self._state: Any = state | {"state": position, "buffer": [0, 0, 0, 0]}
        self._generator = np.random.Generator(self._bits)

    def at(self, row: int) -> np.random.Generator:
        self._counter[2] = row
        self._spawned = 0
        self._bits.state = self._state
        return self._generator

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return self._seeds.generate_state(n_words, dtype)

    def spawn(self, n_children: int) -> Any:
        """Children for `rng.spawn`, which must also depend on the row alone."""
        row = np.random.SeedSequence(
            self._seeds.entropy, spawn_key=(self._counter[2],), n_children_spawned=self._spawned
        )
        self._spawned += n_children
        return row.spawn(n_children)


class SobolPoints:
    """A scrambled Sobol sequence, read by draw."""

    def __init__(self, seed: int, model: str, dimensions: int) -> None:
        from scipy.stats import qmc

        scrambler = np.random.Generator(np.random.PCG64DXSM(entropy(seed, model, "sobol")))
        self._engine = qmc.Sobol(dimensions, bits=SOBOL_BITS, rng=scrambler)

    def between(self, first: int, stop: int) -> np.ndarray:
        # Skipping takes time in proportion to the distance, so the engine stays at `first`.
        if first < self._engine.num_generated:
            self._engine.reset()
        if first > self._engine.num_generated:
            self._engine.fast_forward(first - self._engine.num_generated)
        with warnings.catch_warnings(action="ignore"):  # about counts that are no power of two
            points = copy.deepcopy(self._engine).random(stop - first)
        return points + 2.0 ** -(SOBOL_BITS + 1)  # the middle of the cell, so never 0
