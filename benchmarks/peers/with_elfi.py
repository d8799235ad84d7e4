"""Rejection sampling with every draw kept in an on-disk pool, on two processes."""

import sys
import time

import elfi
import numpy as np


def one(mu, batch_size=1, random_state=None):
    return random_state.normal(mu, 1, 10).mean()


def many(mu, batch_size=1, random_state=None):
    return random_state.normal(np.reshape(mu, (-1, 1)), 1, (batch_size, 10)).mean(axis=1)


def rate(simulator, count, batch_size):
    model = elfi.ElfiModel()
    mu = elfi.Prior("norm", 0, 1, model=model, name="mu")
    mean = elfi.Simulator(simulator, mu, observed=np.array([0.5]), name="mean")
    pool = elfi.ArrayPool(["mu", "mean"], name=f"pool-{batch_size}")
    sampler = elfi.Rejection(elfi.Distance("euclidean", mean), batch_size=batch_size, pool=pool)
    began = time.perf_counter()
    sampler.sample(100, n_sim=count, bar=False)
    pool.flush()
    return count / (time.perf_counter() - began)


if __name__ == "__main__":
    elfi.set_client("multiprocessing", num_processes=2)
    simulator = many if sys.argv[2:] == ["vectorised"] else elfi.tools.vectorize(one)
    print(max(rate(simulator, int(sys.argv[1]), size) for size in (10_000, 100_000)))
