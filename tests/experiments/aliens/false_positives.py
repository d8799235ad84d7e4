"""How often each test of behaviour finds an effect that is not there.

From the repository's root: PYTHONPATH=tests python -m experiments.aliens.false_positives
"""

import numpy as np
import pandas as pd
from scipy import stats

from bayesweep.experiments.aliens import regression
from bayesweep.experiments.aliens.behaviour import behaviour_tests
from experiments.aliens.people import people

SAMPLES = 100


def p_values(seed):
    """As reported, and as the variational fit's own standard deviations would have them."""
    sandwich, variational = regression._sandwich, []

    def noting(fit, participants):
        variational.extend(2 * stats.norm.sf(np.abs(fit.fe_mean / fit.fe_sd))[1:])
        return sandwich(fit, participants)

    regression._sandwich = noting
    try:
        tests = behaviour_tests(people(seed))
    finally:
        regression._sandwich = sandwich
    del variational[6]  # block is only controlled for
    fitted = tests.index[tests["method"].str.startswith("mixed")]
    return pd.DataFrame({"reported": tests["p"], "variational": pd.Series(variational, fitted)})


if __name__ == "__main__":
    p = pd.concat(p_values(seed) for seed in range(SAMPLES))
    print((p < 0.05).astype(float).where(p.notna()).groupby(level=0, sort=False).mean())
