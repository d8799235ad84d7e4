"""The log factor of `same` over `different`, and the datasets it took, by pyABC's defaults.

python influenza_with_pyabc.py OBSERVED SEED DATASETS, with the 40 counts separated by commas.
"""

import logging
import sys
import tempfile
from math import comb

import numpy as np
import pyabc

observed, seed, budget = np.array(sys.argv[1].split(","), int), int(sys.argv[2]), int(sys.argv[3])
households = [each.sum() for each in np.split(observed, np.cumsum([2, 3, 4, 5, 6] * 2)[:-1])]
np.random.seed(seed)  # noqa: NPY002, as pyABC draws from the global generator
rng = np.random.default_rng(seed)


def season(totals, qc, qh):
    everyone, counts = [1.0], []
    for size, total in enumerate(totals, start=1):
        some = [comb(size, j) * everyone[j] * (qc * qh**j) ** (size - j) for j in range(size)]
        everyone.append(max(1 - sum(some), 0))
        counts += list(rng.multinomial(total, [*some, everyone[-1]]))
    return counts


def different(p):
    first, second = (p["qc"], p["qh"]), (p["qc2"], p["qh2"])
    return {"x": np.array(season(households[:5], *first) + season(households[5:], *second))}


def same(p):
    return different({**p, "qc2": p["qc"], "qh2": p["qh"]})


def units(*names):
    return pyabc.Distribution(**{name: pyabc.RV("uniform", 0, 1) for name in names})


logging.disable(logging.WARNING)
abc = pyabc.ABCSMC(
    [same, different],
    [units("qc", "qh"), units("qc", "qh", "qc2", "qh2")],
    lambda x, y: float(np.linalg.norm(x["x"] - y["x"])),
    population_size=300,
    sampler=pyabc.SingleCoreSampler(),
)
with tempfile.TemporaryDirectory() as folder:
    abc.new(f"sqlite:///{folder}/abc.db", {"x": observed})
    history = abc.run(max_total_nr_simulations=budget)
    chances = history.get_model_probabilities(history.max_t).p
    with np.errstate(divide="ignore"):
        print(
            np.log(chances.get(0, 0.0)) - np.log(chances.get(1, 0.0)), history.total_nr_simulations
        )
