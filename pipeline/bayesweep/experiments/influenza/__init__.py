"""Influenza in the households of Tecumseh, Michigan (Longini and Koopman 1982).

Each member escapes infection from the community with probability qc, and from each infected
housemate with probability qh. A dataset counts households by season, size and members infected.
"""

from math import comb

import numpy as np

import bayesweep

# By season: how many households had 1, 2, ... 5 susceptible members.
HOUSEHOLDS = {1977: (79, 105, 48, 44, 11), 1980: (54, 84, 60, 62, 19)}


def chances(qc: np.ndarray, qh: np.ndarray, largest: int = 5) -> list[np.ndarray]:
    """Return, for each size of household from 1, the chance that 0, 1, ... members are infected."""
    everyone, found = [np.ones_like(qc)], []
    for size in range(1, largest + 1):
        some = [comb(size, j) * everyone[j] * (qc * qh**j) ** (size - j) for j in range(size)]
        everyone.append((1 - np.sum(some, axis=0)).clip(0))
        found.append(np.stack([*some, everyone[-1]], axis=-1))
    return found


def _season(
    rng: np.random.Generator, year: int, qc: np.ndarray, qh: np.ndarray
) -> dict[str, np.ndarray]:
    sizes = enumerate(zip(HOUSEHOLDS[year], chances(qc, qh), strict=True), start=1)
    return {f"size_{size}_in_{year}": rng.multinomial(count, p) for size, (count, p) in sizes}


@bayesweep.revision(1)
@bayesweep.vectorized(block=250)
def same(rng: np.random.Generator, qc: np.ndarray, qh: np.ndarray) -> dict[str, np.ndarray]:
    """Simulate both seasons with the same chances of escaping infection."""
    return _season(rng, 1977, qc, qh) | _season(rng, 1980, qc, qh)


@bayesweep.revision(1)
@bayesweep.vectorized(block=250)
def different(
    rng: np.random.Generator,
    qc_1977: np.ndarray,
    qh_1977: np.ndarray,
    qc_1980: np.ndarray,
    qh_1980: np.ndarray,
) -> dict[str, np.ndarray]:
    """Simulate each season with its own chances of escaping infection."""
    return _season(rng, 1977, qc_1977, qh_1977) | _season(rng, 1980, qc_1980, qh_1980)
