"""The log evidence of the published Iowa population, by a quadrature that uses none of bayesweep.

    python benchmarks/iowa_quadrature.py

Each person's three scores are summed over a grid of 2.3 million points. The centres and spreads
are integrated by importance sampling from a fixed Student t. It takes about two minutes.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import logsumexp, ndtr

TABLE = Path(__file__).resolve().parents[2] / "shared/iowa/busemeyer.csv"
GRIDS = np.arange(-8, 7, 0.1), np.arange(-3.5, 5, 0.075), np.arange(-4.5, 3.5, 0.06)  # a, c and w
DRAWS, LARGEST_SPREAD, AT_ONCE = 20_000, 1.5, 500


def log_likelihood(trials):
    """Return it at every grid point, by c, a and w."""
    a, c, w = ndtr(GRIDS[0]), 4 * ndtr(GRIDS[1]) - 2, ndtr(GRIDS[2])
    values, others = np.zeros((4, len(a), len(w))), []
    for deck, win, loss in zip(trials.choice - 1, trials.win, trials.loss, strict=True):
        others.append(np.delete(values - values[deck], deck, 0).astype(np.float32))
        values[deck] += a[:, None] * ((1 - w) * win + w * loss - values[deck])
    logs = np.full((len(c), len(a), len(w)), np.log(0.25))
    for place, power in enumerate(c):
        for cards, gaps in enumerate(others[1:], 1):
            odds = np.exp((np.float32((cards / 10) ** power) * gaps).clip(-40, 80))
            logs[place] -= np.log(1 + odds.sum(axis=0))
    return logs


def chances(grid, centres, spreads):
    """Return each population's chance of each grid value. A tiny spread must not exceed 1."""
    found = stats.norm.pdf(grid, centres[:, None], spreads[:, None]) * (grid[1] - grid[0])
    found /= np.maximum(found.sum(axis=1, keepdims=True), 1)
    return np.where(found < 1e-10, 0, found).astype(np.float32)


def main():
    sds = np.array([0.27, 0.15, 0.14, 0.25, 0.14, 0.18])
    proposal = stats.multivariate_t(
        [-1.07, 0.61, -0.61, 1.2, 0.63, 0.63], np.diag(sds**2), 8, seed=1
    )
    draws = proposal.rvs(DRAWS)
    draws = draws[((draws[:, 3:] > 0) & (draws[:, 3:] < LARGEST_SPREAD)).all(axis=1)]
    logs = stats.norm.logpdf(draws[:, :3]).sum(axis=1) - proposal.logpdf(draws)
    logs -= 3 * np.log(LARGEST_SPREAD)
    a, c, w = (chances(grid, draws[:, k], draws[:, 3 + k]) for k, grid in enumerate(GRIDS))
    for _, trials in pd.read_csv(TABLE).groupby("participant"):
        own = log_likelihood(trials)
        scaled = np.exp(np.maximum(own - own.max(), -40)).astype(np.float32)
        for part in (slice(start, start + AT_ONCE) for start in range(0, len(draws), AT_ONCE)):
            over_c = np.tensordot(c[part], scaled, 1)
            summed = np.einsum("maw,ma,mw->m", over_c, a[part], w[part], optimize=True)
            logs[part] += own.max() + np.log(summed)
    weights = np.exp(logs - logsumexp(logs))
    error = np.sqrt(weights @ weights - 1 / DRAWS)
    print(f"{logsumexp(logs) - np.log(DRAWS):.3f}, with a standard error of {error:.3f}")


if __name__ == "__main__":
    main()
