"""Sobol indices from stored rows, against exact ones and beside SALib.

python benchmarks/influence.py [--seeds 20] [--first-seed 1000] [--rows 10000] [--salib]

Problems are fed to the estimator directly, as prior draws. `--salib` needs SALib installed.
"""

import argparse
import time

import numpy as np
from scipy.special import ndtri

from bayesweep.inference.sweeps.emulator import Basis
from bayesweep.inference.sweeps.influence import Design
from bayesweep.inference.sweeps.sample import SweptParameter

G = np.array([0, 1, 4.5, 9, 99, 99, 99, 99])
SHARES = (np.arange(2**15) + 0.5) / 2**15


def ishigami(u):
    x = np.pi * (2 * u - 1)
    return np.sin(x[0]) + 7 * np.sin(x[1]) ** 2 + 0.1 * x[2] ** 4 * np.sin(x[0])


def g_function(u):
    return np.prod((np.abs(4 * u - 2) + G[:, None]) / (1 + G[:, None]), axis=0)


def final_size(u):
    """An epidemic's attack rate, which is 0 below a threshold that runs across the axes."""
    r0, share = (0.1 + 0.5 * u[0]) / (0.1 + 0.3 * u[1]) * (1 - 0.5 * u[2]), 1.0
    for _ in range(60):
        share = 1 - np.exp(-r0 * share)
    return share * (0.8 + 0.2 * u[3])


def random_function(seed):
    """Return a count of parameters, a mean and a noise's sd: products of shapes and of ridges."""
    rng = np.random.default_rng([seed, 1])
    count = int(rng.integers(2, 13))
    shapes = [
        lambda t, c: t - c,
        lambda t, c: np.abs(t - c),
        lambda t, c: (t > c) - 0.5,
        lambda t, c: np.sin(12 * c * t),
        lambda t, c: np.exp(5 * c * t),
        lambda t, c: np.exp(-50 * (t - c) ** 2),
        lambda t, c: np.exp(c * ndtri(t)),
    ]
    terms = []
    for _ in range(rng.integers(1, 6)):
        factors = [
            (rng.choice(count, rng.choice([1, 1, 1, 2]), replace=False), rng.choice(shapes))
            for _ in range(rng.integers(1, 4))
        ]
        terms.append([(*each, rng.uniform(0.2, 0.8)) for each in factors])

    def parts(u):
        return [np.prod([f(u[k].mean(axis=0), c) for k, f, c in each], axis=0) for each in terms]

    weights = rng.lognormal(0, 0.7, len(terms)) / np.std(parts(rng.random((count, 20_000))), axis=1)
    weights = np.nan_to_num(weights, posinf=0)
    size = np.linalg.norm(np.ones(len(terms))) * rng.choice([0, 0, 0.3, 1, 2])
    return count, lambda u: weights @ np.array(parts(u)), lambda u: size * (0.2 + 1.6 * u[-1])


def exact(count, mean, noise, draws=2**19):
    """Return first-order and total indices by Jansen's estimators, on a long Sobol sequence."""
    from scipy.stats import qmc

    a, b = np.split(qmc.Sobol(2 * count, seed=0).random(draws).T.clip(1e-12), 2)
    at_a, at_b = mean(a), mean(b)
    explained = np.r_[at_a, at_b].var()
    mixed = [mean(np.where(np.arange(count)[:, None] == k, b, a)) for k in range(count)]
    first = [np.mean((at_b - at_b.mean()) * (each - at_a)) for each in mixed]
    total = [np.mean((at_a - each) ** 2) / 2 for each in mixed]
    return np.array([first, total]).T.clip(0) / (explained + np.mean(noise(a) ** 2))


def estimate(count, mean, noise, rows, seed):
    rng = np.random.default_rng(seed)
    u = rng.random((count, rows))
    parameters = [SweptParameter(f"x{k}", each, (), SHARES) for k, each in enumerate(u)]
    design = Design(parameters, Basis.of(parameters, rows), np.zeros(rows, int), 1, np.arange(rows))
    return design.indices(mean(u) + noise(u) * rng.normal(size=rows))[0]


def saltelli(count, mean, rows, seed):
    from SALib.analyze import sobol as analysis
    from SALib.sample import sobol as design

    problem = {"num_vars": count, "names": [*map(str, range(count))], "bounds": [[0, 1]] * count}
    u = design.sample(problem, rows, calc_second_order=False, seed=seed)
    found = analysis.analyze(problem, mean(u.T), calc_second_order=False, num_resamples=2)
    return np.array([found["S1"], found["ST"]]).T


def judge(name, cases, rows):
    errors, held, widths, refused, began = [], [], [], 0, time.process_time()
    for problem, truth, seed in cases:
        if (found := estimate(*problem, rows, seed)) is None:
            refused += 1
            continue
        value, low, high = (found[:-1, [k, k + 3]] for k in range(3))
        errors.append(np.abs(value - truth).max())
        is_held = (low - 5e-4 <= truth) & (truth <= high + 5e-4)  # the reference's own error
        held.append(np.c_[is_held.ravel(), truth.ravel() > 0.01])
        widths.append((high - low).max())
    held = np.concatenate(held or [np.ones((1, 2), bool)])
    print(
        f"{name}, {rows:,} rows: {refused} of {len(cases)} refused; worst error of a problem: "
        f"median {np.median(errors):.4f}, most {np.max(errors, initial=0):.4f}; intervals held "
        f"{held[:, 0].mean():.1%}, and {held[held[:, 1], 0].mean():.1%} of those above 0.01; "
        f"widest {np.median(widths):.3f}; {(time.process_time() - began) / len(cases):.2f} s each",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000])
    parser.add_argument("--salib", action="store_true")
    asked = parser.parse_args()
    seeds = range(asked.first_seed, asked.first_seed + asked.seeds)
    fixed = {
        "Ishigami": (3, ishigami, lambda u: 0),
        "g-function": (8, g_function, lambda u: 0),
        "Ishigami with noise": (3, ishigami, lambda u: 6 * u[1]),
        "Epidemic": (5, final_size, lambda u: 0),
    }
    for name, problem in list(fixed.items())[: 2 if asked.salib else None]:
        truth = exact(*problem)
        for base in (1024, 2048, 4096) if asked.salib else ():
            errors = [np.abs(saltelli(*problem[:2], base, s) - truth).max() for s in seeds]
            rows = base * (problem[0] + 2)
            print(f"{name}, SALib from {rows:,}: median worst error {np.median(errors):.4f}")
            judge(name, [(problem, truth, seed) for seed in seeds], rows // 5)
        for rows in () if asked.salib else asked.rows:
            judge(name, [(problem, truth, seed) for seed in seeds], rows)
    if not asked.salib:
        problems = {
            seed: random_function(seed) for seed in range(seeds[0], seeds[0] + 3 * len(seeds))
        }
        cases = [(each, exact(*each, 2**17), seed) for seed, each in problems.items()]
        for rows in asked.rows:
            judge("Random functions", cases, rows)


if __name__ == "__main__":
    main()
