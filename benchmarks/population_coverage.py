"""How near a population's fit comes to a known evidence, and whether its posterior is calibrated.

    python benchmarks/population_coverage.py [--seeds 40] [--first 20000] [--people 500]

The problems are those of random_populations.py. The method was tuned on seeds below 20,000.
"""

import argparse
import time

import numpy as np
from adaptive_coverage import FRESH
from random_populations import fitted, random_population
from scipy import stats

from bayesweep.adaptive.population.result import EFFECT_SCALES


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--first", type=int, default=FRESH)
    parser.add_argument("--people", type=int, default=500, help="the most")
    parser.add_argument("--parameters", type=int, default=8, help="the most")
    given = parser.parse_args()
    errors, effects, ranks = [], [], []
    for seed in range(given.first, given.first + given.seeds):
        problem, start = (
            random_population(seed, given.people, given.parameters),
            time.process_time(),
        )
        (result, host), exact = fitted(problem, seed), problem.log_evidence()
        rows = np.mean([len(each.rows) for each in host.sources])
        print(
            f"{seed}: {problem.measured.shape} people and parameters, {rows:,.0f} rows each in "
            f"{len(host.saved)} steps, {time.process_time() - start:.0f} s, error "
            f"{result.log_evidence - exact:.3f} within {result.error:.3f} {result.refusal}",
            flush=True,
        )
        if result.refusal:
            continue
        errors.append((abs(result.log_evidence - exact), result.error))
        found = problem.population.effects, result.log_factors, result.factor_errors
        for effect, logs, error in zip(*found, strict=True):
            factor = exact - problem.log_evidence(effect)
            effects.append((abs(logs[EFFECT_SCALES.index(1)] - factor), error))
        if seed % 2 == 0:  # its hyperparameters are a draw from their prior
            ranks += [*np.average(result.scores < problem.truth, 0, result.weights)]
    for name, pairs in ("Evidence", errors), ("Effects' factors", effects):
        own, allowed = np.reshape(pairs, (-1, 2)).T
        print(
            f"{name}: {np.sum(own <= allowed)} of {len(own)} intervals held, median error "
            f"{np.median(own):.3f}, worst {own.max(initial=0):.2f}"
        )
    print(f"Refused: {given.seeds - len(errors)}")
    print(f"{len(ranks)} ranks are uniform with p = {stats.kstest(ranks, 'uniform').pvalue:.2f}")


if __name__ == "__main__":
    main()
