"""The parts of equal probability into which a prior is cut."""

from itertools import pairwise

import numpy as np

from bayesweep.inference.checks.settings import PARTS
from bayesweep.study.priors import Prior


def split_draws(values: np.ndarray, weights: np.ndarray) -> list[tuple[float, float, float]]:
    """Return the parts of a parameter whose distribution is known only from its draws."""
    shares = np.arange(1, PARTS + 1) / PARTS
    stops = np.unique(np.quantile(values, shares, weights=weights, method="inverted_cdf"))
    which = np.searchsorted(stops, values).clip(max=len(stops) - 1)
    parts = []
    for own in (which == part for part in range(len(stops))):
        middle = np.quantile(values[own], 0.5, weights=weights[own], method="inverted_cdf")
        parts.append((float(values[own].min()), float(middle), float(values[own].max())))
    return parts


def split_prior(prior: Prior) -> list[tuple[float, float, float]]:
    """Return the least, median and greatest value of each part of a prior."""
    quantiles = prior.quantile(np.arange(1, 2 * PARTS) / (2 * PARTS) - 1e-12).astype(float)
    is_plain = prior.kind in ("uniform", "loguniform")  # which spares loading scipy.stats
    given = prior.arguments
    low, high = map(
        float, (given["low"], given["high"]) if is_plain else prior.distribution().support()
    )
    if not prior.discrete:
        limits = [low, *quantiles[1::2].tolist(), high]
        return [
            (a, m, b) for (a, b), m in zip(pairwise(limits), quantiles[::2].tolist(), strict=True)
        ]
    stops = np.unique([*quantiles[1::2], high]).tolist()
    distribution, parts = prior.distribution(), []
    for before, stop in pairwise([low - 1, *stops]):
        middle = distribution.ppf(distribution.cdf([before, stop]).mean())
        parts.append((before + 1, float(middle), stop))
    return parts
