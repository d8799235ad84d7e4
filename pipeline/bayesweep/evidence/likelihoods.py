"""From a histogram and its targets to likelihoods."""

from collections.abc import Sequence

import numpy as np

from bayesweep.evidence.density import densities
from bayesweep.evidence.histogram import Histogram
from bayesweep.evidence.intervals import UNKNOWN, Estimate, probability
from bayesweep.evidence.targets import Target, Window


def likelihoods(
    histogram: Histogram, targets: Sequence[Target], fallback_width: float = 0.0
) -> list[Estimate]:
    """The density or probability of each target."""
    values = np.array([target.at for target in targets if target.at is not None])
    fitted = iter(densities(histogram, values, fallback_width) if len(values) else ())
    return [_best(histogram, t, UNKNOWN if t.at is None else next(fitted)) for t in targets]


def window_probability(histogram: Histogram, window: Window) -> Estimate:
    return probability(*histogram.between(*window), histogram.totals)


def _best(histogram: Histogram, target: Target, fitted: Estimate) -> Estimate:
    """The fit where there is one, or else the exact count, or else the tighter bound."""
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
