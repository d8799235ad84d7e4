"""A simulator takes a random generator and its parameters, and returns statistics by name.

Take every random number from `rng`, so that a run can be repeated and resumed.
"""

import numpy as np


def same_rate(rng, rate, people):
    return statistics(rng.poisson(rate, people))


def own_rates(rng, rate, similarity, people):
    rates = rng.gamma(similarity, rate / similarity, people)
    return statistics(rng.poisson(rates))


def statistics(errors):
    mean = errors.mean()
    return {"total": errors.sum(), "dispersion": errors.var(ddof=1) / mean if mean else np.nan}
