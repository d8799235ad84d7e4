"""Terms for regressions that are centred on one point, so that the intercept is the value there."""

import numpy as np

from bayesweep.estimates.shape import HUGE

REACH = 6.0  # spreads, beyond which distance counts by its log, so that no outlier rules a fit
MOST_CROSSED = 10  # columns whose products are terms: their number grows as the square
SPREAD_ROWS = 2000


def spreads(values: np.ndarray) -> np.ndarray:
    """Return a robust sd of each column. A constant's is infinite, so dividing removes it."""
    some = values[:: len(values) // SPREAD_ROWS + 1].clip(-HUGE, HUGE)
    least, low, high, most = np.quantile(some, [0, 0.1, 0.9, 1], axis=0)
    spread = np.where(high > low, (high - low) / 2.56, most - least)
    return np.where(spread > 1e-12 * np.abs(high), spread, np.inf)


def compress_outliers(values: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Return standardised values, whose distance beyond `REACH` counts by its log."""
    with np.errstate(over="ignore"):
        z = ((values.clip(-HUGE, HUGE) - centre) / spread).clip(-1e6, 1e6)
    far = np.abs(z) > REACH
    z[far] = np.sign(z[far]) * (REACH + np.log1p(np.abs(z[far]) - REACH))
    return z


def whitening(z: np.ndarray) -> np.ndarray:
    """Return a matrix onto the principal axes, widest first, with none for a redundant column."""
    centred = z - z.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(z))
    kept = np.flatnonzero(variances > 1e-7 * variances.max(initial=1e-9))[::-1]
    return axes[:, kept] / np.sqrt(variances[kept])


def quadratic(z: np.ndarray, crossed: int = MOST_CROSSED) -> np.ndarray:
    """Return a quadratic's terms: 1, the columns, their squares, and the first few's products."""
    first, second = np.triu_indices(min(z.shape[1], crossed), 1)
    return np.column_stack([np.ones(len(z)), z, z**2 / 2, z[:, first] * z[:, second] / 2])
