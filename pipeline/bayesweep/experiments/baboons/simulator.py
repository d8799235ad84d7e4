"""The simulator: its parameters, checked, and its statistics."""

import math
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

import bayesweep
from bayesweep import InputError
from bayesweep.experiments.baboons.kernel import BLOCK, History, Learner, train
from bayesweep.experiments.baboons.stimuli import STAND_IN_NONWORDS, STAND_IN_WORDS, load_stimuli

MAX_TRIALS = 10_000_000
MAX_NGRAM = 100


@bayesweep.revision(1)
def rescorla_wagner(
    rng: np.random.Generator,
    alpha: float,
    beta: float,
    guess: float = 0.65,
    max_activation: float = 1.0,
    criterion: str = "response",
    trials: int = 50_000,
    ngram: int = 3,
    words: Path = STAND_IN_WORDS,
    nonwords: Path = STAND_IN_NONWORDS,
    curve_points: int = 0,
) -> dict[str, Any]:
    """Train one animal to tell `words` from `nonwords` by their letter n-grams.

    Weights learn at the rate `alpha * beta`, towards `max_activation` (lambda) or 0. A response
    is a coin toss with probability `guess`, and otherwise the model's prediction. A new word is
    learned after a block in which 80% of its "response"s or "prediction"s (`criterion`) are right.

    Gives `words_learned`, `presentations_per_word`, `accuracy`, `word_accuracy`,
    `nonword_accuracy` and, if `curve_points` is above 0, `accuracy_curve`: the accuracy in that
    many equal stretches of the trials. All are NaN if the weights overflow, which takes a rate
    above 2 divided by the number of cues in a string.
    """
    learner = _learner(alpha, beta, guess, max_activation, criterion)
    trials = _whole("trials", trials, BLOCK, MAX_TRIALS)
    if trials % BLOCK:
        raise InputError(f"trials must be a multiple of {BLOCK}, a block's length, not {trials}")
    curve_points = _whole("curve_points", curve_points, 0, trials)
    ngram = _whole("ngram", ngram, 1, MAX_NGRAM)
    stimuli = load_stimuli(_file("words", words), _file("nonwords", nonwords), ngram)

    history = train(rng.integers(2**64, size=4, dtype=np.uint64), stimuli, learner, trials)
    statistics = _summarise(history, stimuli.word_count, curve_points)
    if not np.isfinite(history.weights).all():
        return {name: value * math.nan for name, value in statistics.items()}
    return statistics


def _summarise(history: History, word_count: int, curve_points: int) -> dict[str, Any]:
    trials, learned = len(history.right), history.words_learned
    right = int(np.count_nonzero(history.right))
    words_right = int(np.count_nonzero(history.right & (history.shown < word_count)))
    statistics: dict[str, Any] = {
        "words_learned": learned,
        "accuracy": right / trials,
        "word_accuracy": words_right / (trials / 2),
        "nonword_accuracy": (right - words_right) / (trials / 2),
        "presentations_per_word": history.presentations / learned if learned else math.nan,
    }
    if curve_points:
        stretches = np.array_split(history.right, curve_points)
        statistics["accuracy_curve"] = np.array([np.count_nonzero(s) / len(s) for s in stretches])
    return statistics


def _learner(
    alpha: float, beta: float, guess: float, max_activation: float, criterion: str
) -> Learner:
    for name, value in [("alpha", alpha), ("beta", beta), ("guess", guess)]:
        if not (_is_number(value) and 0 <= value <= 1):
            raise InputError(f"{name} must be a number from 0 to 1, not {value!r}")
    if not (_is_number(max_activation) and 0 < max_activation < math.inf):
        raise InputError(f"max_activation must be a number above 0, not {max_activation!r}")
    if criterion not in ("response", "prediction"):
        raise InputError(f"criterion must be 'response' or 'prediction', not {criterion!r}")
    rate = float(alpha) * float(beta)
    return Learner(rate, float(max_activation), float(guess), criterion == "response")


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _whole(name: str, value: float, low: int, high: int) -> int:
    if not (_is_number(value) and low <= value <= high and value == int(value)):
        raise InputError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}")
    return int(value)


def _file(name: str, value: object) -> Path:
    # A bare string would be sought in each worker's own folder, and not be kept with the run.
    if not isinstance(value, PathLike):
        raise InputError(
            f"{name} must be a file, not {value!r}: "
            f"write `{name}: {{file: {name}.txt}}` in a study, or pass a pathlib.Path"
        )
    return Path(value)
