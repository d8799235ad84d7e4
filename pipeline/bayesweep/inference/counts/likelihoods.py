"""From a histogram and its targets to likelihoods."""

from collections.abc import Sequence

from bayesweep.estimates.intervals import UNKNOWN, Estimate, probability
from bayesweep.inference.counts.histogram import Histogram
from bayesweep.inference.counts.local_density import densities
from bayesweep.inference.counts.nearby import Neighbours
from bayesweep.inference.counts.targets import Target, Window


def likelihoods(
    histogram: Histogram,
    targets: Sequence[Target],
    neighbours: Sequence[Neighbours],
    fallback_width: float = 0.0,
) -> list[Estimate]:
    """Return the density or probability of each target."""
    fitted: dict[int, Estimate] = {}
    for lumpy in (False, True):
        asked = {
            k: (target.at, neighbours[k])
            for k, target in enumerate(targets)
            if target.at is not None and target.lumpy == lumpy
        }
        found = densities(histogram, list(asked.values()), lumpy, fallback_width) if asked else []
        fitted.update(zip(asked, found, strict=True))
    return [_best(histogram, t, fitted.get(k, UNKNOWN)) for k, t in enumerate(targets)]


def is_overruled(target: Target, near: Neighbours, estimate: Estimate) -> bool:
    """Return whether all models must count the observed value, as this one's fit misses it."""
    if not (target.fallback and target.fallback.window):
        return False
    is_missed = estimate.is_unresolved or (target.lumpy and estimate.is_bound)
    return is_missed and near.rows_in(target.fallback.window) > 0


def window_probability(histogram: Histogram, window: Window) -> Estimate:
    """Return the probability of a value within a window."""
    return probability(*histogram.between(*window), histogram.totals)


def _best(histogram: Histogram, target: Target, fitted: Estimate) -> Estimate:
    """Return the fit where there is one, or else the exact count, or else the tighter bound."""
    if target.window is None:
        return fitted
    counted = window_probability(histogram, target.window)
    if target.kind == "density":
        counted = counted.scaled(1 / histogram.shape.step)
    if fitted.is_bound and not (counted.is_bound and fitted.high < counted.high):
        return counted
    # Failed rows could all lie on this very point, which a fit would spread thin.
    added = counted.high * (counted.ceiling - counted.floor)
    return fitted._replace(ceiling=max(fitted.floor + added / fitted.high, 1))
