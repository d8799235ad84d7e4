"""Simulators whose cost is known, so that what is measured is bayesweep."""

import time
from pathlib import Path

import bayesweep


def mean_of_ten(rng, mu):
    return {"mean": rng.normal(mu, 1, 10).mean()}


@bayesweep.vectorized
def means_of_ten(rng, mu):
    return {"mean": rng.normal(mu[:, None], 1, (len(mu), 10)).mean(axis=1)}


@bayesweep.vectorized
def ten_statistics(rng, mu):
    return {f"x{k}": rng.normal(mu, 1 + k) for k in range(10)}


def busy(rng, seconds, log):
    """Uses this much CPU. Its times go to `log`, since statistics must repeat and these do not."""
    began, until = time.time(), time.process_time() + seconds
    while time.process_time() < until:
        pass
    row = rng.random()
    with Path(log).open("a") as file:
        print(row, seconds, began, time.time(), sep=",", file=file)
    return {"row": row}


def sleeping(rng, seconds, mu):
    time.sleep(seconds)
    return {f"x{k}": rng.normal(mu) for k in range(10)}


@bayesweep.vectorized(block=50)
def answering(rng, trials, skill):
    return {"correct": rng.random((len(skill), len(trials))) < skill[:, None]}


def accuracy(data):
    return {"accuracy": data["correct"].to_numpy().mean()}
