"""One animal's training, compiled. plain.py is its readable twin, and gives the same numbers.

There is no fast-math and every sum has a fixed order, so each CPU gives the same bits.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy import int64, uint64

from bayesweep.experiments.baboons.stimuli import Stimuli

BLOCK = 100


class Learner(NamedTuple):
    """The parameters of one simulated animal."""

    rate: float  # alpha * beta
    max_activation: float
    guess: float
    judge_response: bool  # whether a word is learned by right responses, or by right predictions


class History(NamedTuple):
    """What one animal was shown, how it responded, and what it learned."""

    shown: np.ndarray  # each trial's stimulus
    right: np.ndarray  # whether its response was right
    weights: np.ndarray  # at the end: a row per cue, to word and to nonword
    words_learned: int
    presentations: int  # of the learned words, while they were new


def train(state: np.ndarray, stimuli: Stimuli, learner: Learner, trials: int) -> History:
    """Train one animal. `state` is the four words of an SFC64 generator."""
    shown, right = np.empty(trials, np.uint32), np.empty(trials, np.bool_)
    weights = np.zeros((len(stimuli.cue_names), 2))
    learned, presentations = _train(
        tuple(state), stimuli.cues, stimuli.starts, stimuli.word_count, *learner,
        shown, right, weights,
    )  # fmt: skip
    return History(shown, right, weights, learned, presentations)


State = tuple[uint64, uint64, uint64, uint64]  # a tuple, so that it stays in registers


@njit(inline="always")
def _draw(state: State) -> tuple[State, uint64]:
    """Return the next state and 64 bits of Chris Doty-Humphrey's SFC64, as NumPy gives them."""
    a, b, c, counter = state
    bits = a + b + counter
    rotated = (c << uint64(24)) | (c >> uint64(40))
    return (b ^ (b >> uint64(11)), c + (c << uint64(3)), rotated + bits, counter + uint64(1)), bits


@njit(inline="always")
def _below(count: int, bits: uint64) -> int:
    """Return a whole number from 0 to count - 1, from the low 32 bits."""
    return int(int64(((bits & uint64(0xFFFFFFFF)) * uint64(count)) >> uint64(32)))


@njit(inline="always")
def _draw_block(
    state: State, order: np.ndarray, word_count: int, learned: int, block: np.ndarray
) -> State:
    """Fill a block. `order` has the learned words, the new one, the rest, and the nonwords."""
    new_left = 50 if learned == 0 else 0 if learned == word_count else 25
    words_left = 50
    for trial in range(BLOCK):
        state, bits = _draw(state)
        slot = _below(BLOCK - trial, bits >> uint64(32))
        # Arithmetic in place of branches, which the CPU could not predict.
        is_new, is_word = int(slot < new_left), int(slot < words_left)
        first = is_new * learned + (1 - is_word) * word_count
        count = (is_word - is_new) * learned + (1 - is_word) * (len(order) - word_count)
        block[trial] = order[uint64(first + _below(count, bits))]
        new_left -= is_new
        words_left -= is_word
    return state


@njit(inline="always")
def _learn(
    weights: np.ndarray, cues: np.ndarray, start: int, stop: int,
    is_word: bool, rate: float, max_activation: float,
) -> tuple[float, float]:  # fmt: skip
    """Apply the Rescorla-Wagner rule, and return the two activations from before it."""
    word, nonword = 0.0, 0.0
    for i in range(start, stop):
        word += weights[cues[i], 0]
        nonword += weights[cues[i], 1]
    word_target = max_activation * is_word
    word_change = rate * (word_target - word)
    nonword_change = rate * ((max_activation - word_target) - nonword)
    for i in range(start, stop):
        weights[cues[i], 0] += word_change
        weights[cues[i], 1] += nonword_change
    return word, nonword


@njit(cache=True, nogil=True)
def _train(
    state: State, cues: np.ndarray, starts: np.ndarray, word_count: int,
    rate: float, max_activation: float, guess: float, judge_response: bool,
    shown: np.ndarray, right: np.ndarray, weights: np.ndarray,
) -> tuple[int, int]:  # fmt: skip
    order = np.empty(len(starts) - 1, np.uint32)
    for i in range(len(order)):
        order[i] = i
    for i in range(word_count - 1, 0, -1):
        state, bits = _draw(state)
        other = _below(i + 1, bits)
        order[i], order[other] = order[other], order[i]

    learned, presentations, shown_while_new = 0, 0, 0
    for first in range(0, len(shown), BLOCK):
        block, block_right = shown[first : first + BLOCK], right[first : first + BLOCK]
        state = _draw_block(state, order, word_count, learned, block)
        new_word = order[learned]  # a nonword once none is left, and then not judged
        new_shown, new_right = 0, 0
        for trial in range(BLOCK):
            stimulus = block[trial]
            is_word = stimulus < word_count
            start, stop = starts[stimulus], starts[stimulus + uint64(1)]
            word, nonword = _learn(weights, cues, start, stop, is_word, rate, max_activation)

            state, bits = _draw(state)
            tie_coin, guess_coin = (bits & uint64(1)) != 0, (bits & uint64(2)) != 0
            guesses = int64(bits >> uint64(11)) * 2.0**-53 < guess
            prediction = (word > nonword) | ((word == nonword) & tie_coin)
            response = (guesses & guess_coin) | (~guesses & prediction)
            block_right[trial] = response == is_word
            judged = response if judge_response else prediction
            new_shown += stimulus == new_word
            new_right += (stimulus == new_word) & judged
        shown_while_new += new_shown
        if learned < word_count and 5 * new_right >= 4 * new_shown:
            learned += 1
            presentations = shown_while_new
    return learned, presentations
