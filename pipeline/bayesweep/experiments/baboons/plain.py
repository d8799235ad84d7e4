"""One animal's training, written to be read. A test holds kernel.py to the same numbers."""

from collections.abc import Iterator

import numpy as np

from bayesweep.experiments.baboons.kernel import BLOCK, History, Learner
from bayesweep.experiments.baboons.stimuli import Stimuli

WORD, NONWORD = 0, 1


def train(state: np.ndarray, stimuli: Stimuli, learner: Learner, trials: int) -> History:
    """Train one animal, as `kernel.train` does."""
    random = _random_bits(state)
    unlearned = _shuffled(random, list(range(stimuli.word_count)))  # the first is the new word
    learned: list[int] = []
    nonwords = list(range(stimuli.word_count, len(stimuli.strings)))
    weights = np.zeros((len(stimuli.cue_names), 2))
    shown, right = [], []
    presentations = shown_while_new = 0

    for _ in range(trials // BLOCK):
        new_word = unlearned[:1]
        new_word_right = []
        for stimulus in _block(random, new_word, learned, nonwords):
            outcome = WORD if stimulus < stimuli.word_count else NONWORD
            cues = stimuli.cues[stimuli.starts[stimulus] : stimuli.starts[stimulus + 1]]
            activation = sum((weights[cue] for cue in cues), start=np.zeros(2))
            prediction, response = _choose(random, activation, learner.guess)

            target = np.zeros(2)
            target[outcome] = learner.max_activation
            weights[cues] += learner.rate * (target - activation)

            shown.append(stimulus)
            right.append(response == outcome)
            if stimulus in new_word:
                new_word_right.append((response if learner.judge_response else prediction) == WORD)

        shown_while_new += len(new_word_right)
        if new_word and np.mean(new_word_right) >= 0.8:
            learned.append(unlearned.pop(0))
            presentations = shown_while_new
    return History(np.array(shown), np.array(right), weights, len(learned), presentations)


def _block(
    random: Iterator[int], new_word: list[int], learned: list[int], nonwords: list[int]
) -> list[int]:
    """Take the 100 slots in a random order, and draw each one's stimulus from its pool."""
    slots = [new_word or learned] * 25 + [learned or new_word] * 25 + [nonwords] * 50
    block = []
    while slots:
        bits = next(random)
        pool = slots.pop(_below(len(slots), bits >> 32))
        block.append(pool[_below(len(pool), bits)])
    return block


def _choose(random: Iterator[int], activation: np.ndarray, guess: float) -> tuple[int, int]:
    """Return the prediction and the response."""
    bits = next(random)
    tie_coin = WORD if bits & 1 else NONWORD
    guess_coin = WORD if bits & 2 else NONWORD
    uniform = (bits >> 11) / 2**53
    prediction = tie_coin if activation[WORD] == activation[NONWORD] else int(activation.argmax())
    return prediction, guess_coin if uniform < guess else prediction


def _random_bits(state: np.ndarray) -> Iterator[int]:
    generator = np.random.SFC64()
    generator.state = {**generator.state, "state": {"state": state}}
    while True:
        yield int(generator.random_raw())


def _below(count: int, bits: int) -> int:
    return (bits % 2**32) * count // 2**32


def _shuffled(random: Iterator[int], items: list[int]) -> list[int]:
    for i in reversed(range(1, len(items))):
        other = _below(i + 1, next(random))
        items[i], items[other] = items[other], items[i]
    return items
