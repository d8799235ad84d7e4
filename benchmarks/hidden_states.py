"""Filtered and smoothed means at default settings, against the exact ones.

    python benchmarks/hidden_states.py [--seeds 101 102 103] [--people 6]

The Nile is under a local level with the variances of Durbin and Koopman (2012). The learners are
the first of the bundled study, under `wandering`.
"""

import argparse
import tempfile
from contextlib import chdir

import numpy as np
import pandas as pd
from exact_states import attention_over_posterior, errors_in_sds, kalman
from statsmodels.datasets import nile

import bayesweep
from bayesweep.study.bundled import CONF
from bayesweep.study.definition import Definition

NOISE, DRIFT, DIFFUSE = 15099**0.5, 1469.1**0.5, 3000.0
EXACT_NILE = -632.5456  # of the other 99 years, given the first


@bayesweep.trialwise
class Level:
    def __init__(self, rng, size):
        self.level, self.year = rng.normal(1000, DIFFUSE, size), 1871

    def see(self, rng, year):
        self.level += rng.normal(0, DRIFT * (year - self.year) ** 0.5, len(self.level))
        self.year = year
        return {"level": self.level}

    def respond(self, rng):
        return {"volume": rng.normal(self.level, NOISE)}

    def likelihood(self, rng, volume):
        return np.exp(-0.5 * ((volume - self.level) / NOISE) ** 2) / (NOISE * (2 * np.pi) ** 0.5)


def river(table, seed, **options):
    """Return the log evidence's row, the table of trials, and the worst errors in sds."""
    table.to_csv("nile.csv", index=False)
    data = {"file": "nile.csv", "responses": "volume", "order": "year", "scored": "year > 1871"}
    data["no_response"] = "skip"
    study = bayesweep.Study(seed=seed, data=data, models={"level": {"simulator": Level}})
    evidence = bayesweep.run(study, f"nile-{seed}", report=False, **options).compare()
    trials = evidence.trials("level").set_index(["quantity", "given"]).sort_index()
    past, smoothed, _ = kalman(table.year.to_numpy(), table.volume, NOISE, DRIFT, 1000, DIFFUSE**2)
    exact = {("level", "past"): past, ("level", "all"): smoothed}
    exact |= {("volume", k[1]): (m, v + NOISE**2) for k, (m, v) in exact.items()}
    errors = {}
    for key, (mean, variance) in exact.items():
        own, sd = trials.loc[key].sort_values("trial"), np.sqrt(variance)
        pairs = (own["mean"], mean), (own.sd, sd), (own.low, mean - 1.96 * sd)
        errors[key] = [np.max(np.abs(a.to_numpy() - b) / sd) for a, b in pairs]
    return evidence.log_evidence.iloc[0], trials, pd.DataFrame(errors, ["mean", "sd", "low"])


def learners(table, seed, **options):
    """Yield each participant's errors of filtered and of smoothed attention, in sds."""
    table.to_csv("learning.csv", index=False)
    wandering = Definition.read("learning").document["models"]["wandering"]
    data = {"file": "learning.csv", "by": "participant", "responses": "correct"}
    study = bayesweep.Study(seed=seed, data=data, models={"wandering": wandering})
    evidence = bayesweep.run(study, f"learning-{seed}", report=False, **options).compare()
    for name, own in table.groupby("participant"):
        found = evidence.trials("wandering", name).query("quantity == 'attentive'")
        exact = attention_over_posterior(own, np.random.default_rng(0))
        means = (found["mean"][found.given == given].to_numpy() for given in ("past", "all"))
        yield [*map(errors_in_sds, means, exact)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103])
    parser.add_argument("--people", type=int, default=6)
    given = parser.parse_args()
    people = pd.read_csv(CONF / "studies/learning.csv").query(f"participant <= {given.people}")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for seed in given.seeds:
            row, trials, errors = river(nile.load().data, seed)
            summed = trials.loc["log_likelihood", "past"].query("year > 1871")["mean"].sum()
            print(
                f"Nile: log evidence off by {row.log_evidence - EXACT_NILE:.3f} (within "
                f"{row.high - row.log_evidence:.3f}), summed trials by {summed - EXACT_NILE:.3f}; "
                f"worst errors in sds {errors.max(axis=1).round(3).to_dict()}"
            )
        for seed in given.seeds[:1]:
            errors = np.hstack([*learners(people, seed)])
            print(
                f"Attention, filtered and smoothed, of {errors.shape[1]:,} trials: worst errors "
                f"{errors.max(axis=1).round(3)}, medians {np.median(errors, axis=1).round(3)}, "
                f"over 0.1 sd {(errors > 0.1).sum(axis=1)}"
            )


if __name__ == "__main__":
    main()
