"""PyVBMC on PyIBS's likelihoods, for two models of the learning study.

    python with_pyvbmc.py TRIALS PARTICIPANTS

Prints a CSV row for each fit. To the peer's advantage, the trials are followed once for each set of
parameters, and all its simulated responses are then drawn from the chances so found.
"""

import sys
import time
from contextlib import redirect_stdout
from functools import lru_cache

import numpy as np
import pandas as pd
from pyibs import IBS
from pyvbmc import VBMC
from scipy import stats
from scipy.special import expit

# Of alpha, beta and kappa: the prior, the hard bounds and the plausible ones.
PRIORS = stats.beta(1, 3), stats.uniform(), stats.norm(0, 1.5)
BOUNDS = np.array([[0, 0, -np.inf], [1, 1, np.inf], [0.02, 0.05, -1.5], [0.4, 0.6, 1.5]])
REPEATS = 100  # brings the log likelihood's sd to about 1, as PyVBMC's authors advise


def fit(trials, dimensions, seed):
    rows = list(trials.itertuples())

    @lru_cache(1)
    def chances(alpha, beta, kappa=0.0):
        block, drives = None, []
        for row in rows:
            if row.block != block:
                block, value, trace = row.block, [45.0] * 5, [0.0] * 5
            better, worse = row.better, row.worse
            habit = trace[better] - trace[worse]
            drives.append(beta * (value[better] - value[worse]) + kappa * habit)
            value[better] += alpha * (row.better_reward - value[better])
            value[worse] += alpha * (row.worse_reward - value[worse])
            trace[better] += 0.3 * (row.correct - trace[better])
            trace[worse] += 0.3 * (1 - row.correct - trace[worse])
        return expit(drives)

    def simulate(parameters, places, rng):
        return (rng.random(len(places)) < chances(*parameters)[places]).astype(int)

    # Without a threshold, sampling hardly ends where a real choice is next to impossible.
    limits = {"neg_logl_threshold": len(rows) * np.log(2), "max_iter": 10**18}
    ibs = IBS(simulate, trials.correct.to_numpy(), vectorized=True, random_seed=seed, **limits)

    def log_joint(parameters):
        parameters = np.ravel(parameters)
        log, sd = ibs(parameters, REPEATS, additional_output="std", return_positive=True)
        prior = sum(each.logpdf(x) for each, x in zip(PRIORS, parameters, strict=False))
        return log + prior, max(sd, 0.01)

    np.random.seed(seed)  # noqa: NPY002, as PyVBMC draws from it
    bounds = BOUNDS[:, None, :dimensions]
    options = {"specify_target_noise": True, "display": "off"}
    _, found = VBMC(log_joint, bounds[2:].mean(axis=0), *bounds, options=options).optimize()
    return found["elbo"]


if __name__ == "__main__":
    table = pd.read_csv(sys.argv[1])
    print("observed,model,log_evidence,seconds")
    for participant in range(1, int(sys.argv[2]) + 1):
        for model, dimensions in ("one_rate", 2), ("habit", 3):
            began = time.process_time()
            with redirect_stdout(sys.stderr):
                log = fit(table[table.participant == participant], dimensions, participant)
            print(participant, model, log, time.process_time() - began, sep=",", flush=True)
