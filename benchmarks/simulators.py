"""Simulators whose cost is known, so that what is measured is bayesweep."""

import os
import time

import bayesweep


def mean_of_ten(rng, mu):
    return {"mean": rng.normal(mu, 1, 10).mean()}


@bayesweep.vectorized
def means_of_ten(rng, mu):
    return {"mean": rng.normal(mu[:, None], 1, (len(mu), 10)).mean(axis=1)}


@bayesweep.vectorized
def ten_statistics(rng, mu):
    return {f"x{k}": rng.normal(mu, 1 + k) for k in range(10)}


def busy(rng, seconds):
    """Uses this much CPU. Time lost to other processes then counts as not busy."""
    began, until = time.time(), time.process_time() + seconds
    while time.process_time() < until:
        pass
    return {"began": began, "ended": time.time(), "process": os.getpid()}


def sleeping(rng, seconds, mu):
    time.sleep(seconds)
    return {f"x{k}": rng.normal(mu) for k in range(10)}


@bayesweep.vectorized(block=50)
def answering(rng, trials, skill):
    return {"correct": rng.random((len(skill), len(trials))) < skill[:, None]}


def accuracy(data):
    return {"accuracy": data["correct"].to_numpy().mean()}
