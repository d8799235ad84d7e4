"""Simulate the learning study's bundled table from the study's own models.

    python -m bayesweep.experiments.learning.make_stand_in conf/studies/learning.csv

The task is that of Fontanesi et al. (2019), with the pairs, means and spread of rewards that the
examples of their `rlssm` package give for it. No real trial is used.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesweep.experiments.learning import models

SEED = 1
BLOCKS, REPEATS = 3, 20  # each pair is shown this often in a block
PAIRS = ((2, 1), (3, 1), (4, 2), (4, 3))  # the better option, and the worse
MEAN_REWARD, REWARD_SD = {1: 34, 2: 38, 3: 50, 4: 54}, 5

_RATE, _BETA = (0.05, 0.3), (0.1, 0.4)
# In the table's order: a model, how many follow it, and the ranges of their parameters.
PARTICIPANTS: list[tuple[type, int, dict[str, tuple[float, float]]]] = [
    (models.Habit, 20, {"alpha": _RATE, "beta": _BETA, "kappa": (1.5, 3)}),
    (
        models.Wandering,
        3,
        {"alpha": _RATE, "beta": (0.5, 1), "drift_off": (0.05, 0.15), "come_back": (0.1, 0.3)},
    ),
    (models.TwoRates, 2, {"alpha_up": (0.3, 0.6), "alpha_down": (0.02, 0.1), "beta": _BETA}),
    (models.OneRate, 1, {"alpha": _RATE, "beta": _BETA}),
    (models.LastOutcome, 1, {"lapse": (0.1, 0.4)}),
]


def make_table() -> pd.DataFrame:
    """Simulate the trials of all the participants."""
    rng, sessions = np.random.default_rng(SEED), []
    for model, count, ranges in PARTICIPANTS:
        for _ in range(count):
            parameters = {name: rng.uniform(*ends, size=1) for name, ends in ranges.items()}
            sessions.append(pd.DataFrame(_play(rng, model(rng, 1, **parameters))))
    numbers = range(1, len(sessions) + 1)
    return pd.concat(sessions, keys=numbers, names=["participant"]).reset_index("participant")


def _play(rng: np.random.Generator, agent: models.OneRate) -> Iterator[dict[str, Any]]:
    """Yield one participant's trials. No model has response times, so `rt` is only noise."""
    pairs = [rng.permutation(PAIRS * REPEATS).tolist() for _ in range(BLOCKS)]
    shown = [(block, *pair) for block, own in enumerate(pairs, start=1) for pair in own]
    for trial, (block, better, worse) in enumerate(shown, start=1):
        rewards = rng.normal([MEAN_REWARD[better], MEAN_REWARD[worse]], REWARD_SD).round()
        agent.see(rng, block, better, worse)
        correct = agent.respond(rng)["correct"].astype(int)
        agent.learn(rng, correct, rewards[:1], rewards[1:])
        yield {
            "block": block,
            "trial": trial,
            "better": better,
            "worse": worse,
            "better_reward": int(rewards[0]),
            "worse_reward": int(rewards[1]),
            "correct": correct[0],
            "rt": round(0.5 + rng.lognormal(-0.3, 0.4), 3),
        }


def main() -> None:
    """Write the table to the file on the command line."""
    parser = argparse.ArgumentParser(description="Simulate the learning study's table.")
    parser.add_argument("file", type=Path, help="where to write it, as CSV")
    make_table().to_csv(parser.parse_args().file, index=False)


if __name__ == "__main__":
    main()
