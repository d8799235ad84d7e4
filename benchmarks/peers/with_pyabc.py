"""One generation that accepts every draw, stored in pyABC's database.

The faster of its one-process and two-process samplers counts.
"""

import logging
import sys
import time

import numpy as np
import pyabc

rng = np.random.default_rng(1)


def simulate(parameters):
    return {"mean": rng.normal(parameters["mu"], 1, 10).mean()}


def rate(sampler, count, database):
    abc = pyabc.ABCSMC(
        simulate,
        pyabc.Distribution(mu=pyabc.RV("norm", 0, 1)),
        lambda x, observed: abs(x["mean"] - observed["mean"]),
        population_size=count,
        eps=pyabc.ConstantEpsilon(np.inf),
        sampler=sampler,
    )
    abc.new(f"sqlite:///{database}.db", {"mean": 0.5})
    began = time.perf_counter()
    abc.run(max_nr_populations=1)
    return count / (time.perf_counter() - began)


if __name__ == "__main__":
    logging.disable(logging.INFO)
    samplers = [pyabc.SingleCoreSampler(), pyabc.MulticoreEvalParallelSampler(2)]
    print(max(rate(each, int(sys.argv[1]), k) for k, each in enumerate(samplers)))
