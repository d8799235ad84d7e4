"""Stratified resampling within each row, in place.

A copy that survives stays where it is, and only the dead are overwritten. That moves little
memory, and doing it twice changes nothing, so arrays that share memory are safe. Systematic
resampling is not used: its one random number makes equal copies all fare alike.
"""

from typing import Any

import numba
import numpy as np

# Uneven weights are carried to the next trial until they are worth half as many even ones, since
# each resampling loses some of the variety among copies.
_MOST_UNEVEN = 2.0

_BYTE, _WORD = np.dtype(np.uint8), np.dtype(np.uint64)
_kernel: Any = numba.njit(cache=True, nogil=True, error_model="numpy")


class Resampler:
    """The weights of a filter's copies, and the moves that resample their state."""

    def __init__(self, rng: np.random.Generator, rows: int, copies: int) -> None:
        self._rng, self._rows, self._copies = rng, rows, copies
        self._plan = tuple(np.empty((2, rows * copies + 1), np.uint32))  # the dead, their sources
        self._weights = np.ones(rows * copies)
        self._matched: np.ndarray | None = None  # until the moves are planned
        self._moves, self._seed = 0, np.uint64(0)
        self.has_moved = False  # some copies of one row have differed in their state

    @property
    def is_due(self) -> bool:
        """Whether some copies may have to be replaced after this trial."""
        return self._matched is not None or self._moves > 0

    @property
    def weights(self) -> np.ndarray:
        """What each copy counts for, with a mean of 1 in each row."""
        return self._weights

    def after_matching(self, matched: np.ndarray, shares: np.ndarray) -> None:
        """Note which copies matched, and fill in each row's share of them."""
        self._matched, self._seed = matched.view(np.uint8), self._new_seed()
        _share(self._matched.reshape(self._rows, -1), shares)

    def after_weighing(self, chances: np.ndarray, shares: np.ndarray, noise: np.ndarray) -> None:
        """Update the weights, and fill in each row's mean chance and added noise."""
        self._seed = self._new_seed()
        self._moves = _plan_weights(
            self._weights, chances, self._copies, self._seed, *self._plan, shares, noise
        )

    def move(self, array: np.ndarray) -> None:
        """Overwrite the dead copies' part of an array with that of their survivors."""
        if not array.size or not array.strides[0]:  # then all copies share one value
            return
        flags = array.flags
        if not flags.writeable:
            array = array.view()
            array.flags.writeable = True
        is_plain = type(array) is np.ndarray and not array.dtype.hasobject
        if is_plain and flags.c_contiguous:
            word = _BYTE if array.nbytes // len(array) % 8 else _WORD
            words = array.ravel().view(word).reshape(1, len(array), -1)
        elif is_plain and flags.f_contiguous and array.itemsize == 8:
            words = array.T.view(_WORD).reshape(-1, len(array), 1)
        else:
            dead, sources = self.planned()
            array[dead], self.has_moved = array[sources], True
            return
        # Most state follows from the parameters and the real trials, and needs no moving.
        if _differs_within_rows(words, self._copies):
            _move(words, *self.planned())
            self.has_moved = True

    def planned(self) -> tuple[np.ndarray, ...]:
        """Return the dead copies, and the survivor that replaces each."""
        if self._matched is not None:
            self._moves = _plan_matches(self._matched, self._copies, self._seed, *self._plan)
            self._matched = None
        return tuple(each[: self._moves] for each in self._plan)

    def _new_seed(self) -> np.uint64:
        return np.uint64(self._rng.bit_generator.random_raw())


@_kernel
def uniform(seed: np.uint64, index: int) -> float:
    """Return the uniform number at an index of a seed's stream.

    This is SplitMix64 (Steele, Lea and Flood 2014), which costs far less here than a call to `rng`.
    """
    bits = seed + np.uint64(index) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits >> np.uint64(32)) * 2.0**-32


@_kernel
def _share(matched: np.ndarray, shares: np.ndarray) -> None:
    for row in range(len(shares)):
        count = 0
        for copy in range(matched.shape[1]):
            count += matched[row, copy]
        shares[row] = count / matched.shape[1]


@_kernel
def _plan_matches(
    matched: np.ndarray,
    copies: int,
    seed: np.uint64,
    dead: np.ndarray,
    sources: np.ndarray,
) -> int:
    """Draw a match to replace each copy that missed, and return the number of moves."""
    alive, moves = np.empty(copies + 1, np.uint32), 0
    for first in range(0, len(matched), copies):
        hits, own_dead, own_sources = matched[first : first + copies], dead[moves:], sources[moves:]
        living = 0
        for copy in range(copies):  # without a branch, which would be mispredicted
            alive[np.uint64(living)] = own_dead[np.uint64(copy - living)] = first + copy
            living += hits[copy]
        if 0 < living < copies:
            stratum = living / (copies - living)
            for each in range(copies - living):
                point = (each + uniform(seed, first + each)) * stratum
                own_sources[each] = min(np.int64(point), living - 1)
            for each in range(copies - living):
                own_sources[each] = alive[own_sources[each]]
            moves += copies - living
    return moves


@_kernel
def _plan_weights(
    weights: np.ndarray,
    chances: np.ndarray,
    copies: int,
    seed: np.uint64,
    dead: np.ndarray,
    sources: np.ndarray,
    shares: np.ndarray,
    noise: np.ndarray,
) -> int:
    """Reweigh each row, resample those that are too uneven, and count the moves."""
    moves = 0
    for row in range(len(shares)):
        first = row * copies
        own, new = weights[first : first + copies], chances[first : first + copies]
        total, before, least = 0.0, 0.0, np.inf
        for copy in range(copies):
            total += own[copy] * new[copy]
            before += own[copy] * own[copy]
            least = min(least, new[copy])
        shares[row] = least if least < 0 else total / copies
        if least < 0 or not 0 < total < np.inf:
            continue
        after, last = 0.0, 0
        for copy in range(copies):
            own[copy] = own[copy] * new[copy] / total * copies
            after += own[copy] * own[copy]
            last = copy if own[copy] > 0 else last
        noise[row] = (after - before) / copies
        # A copy that could not have given the response must not learn from it.
        if after > _MOST_UNEVEN * copies or least == 0:
            drawn, reached, filled = 0, 0.0, moves
            point = uniform(seed, first)
            for copy in range(copies):
                reached += own[copy]
                offspring = 0
                while drawn < copies and (point < reached or copy == last):
                    if offspring:
                        sources[filled] = first + copy
                        filled += 1
                    offspring, drawn = offspring + 1, drawn + 1
                    point = drawn + uniform(seed, first + drawn)
                if not offspring:
                    dead[moves] = first + copy
                    moves += 1
            own[:] = 1.0
    return moves


@_kernel
def _differs_within_rows(words: np.ndarray, copies: int) -> bool:
    """Return whether any row's copies, which lie along the middle axis, differ."""
    width, flat = words.shape[2], words.reshape(-1)
    for first in range(0, len(flat), copies * width):
        row = flat[first : first + copies * width]
        earlier, later, changed = row[:-width], row[width:], np.uint64(0)
        for word in range(len(later)):
            changed |= np.uint64(earlier[word] ^ later[word])
        if changed:
            return True
    return False


@_kernel
def _move(words: np.ndarray, dead: np.ndarray, sources: np.ndarray) -> None:
    for index in range(len(words)):
        plane = words[index]
        if plane.shape[1] == 1:
            flat = plane.reshape(-1)
            for each in range(len(dead)):
                flat[dead[each]] = flat[sources[each]]
        else:
            for each in range(len(dead)):
                for word in range(plane.shape[1]):
                    plane[dead[each], word] = plane[sources[each], word]
