"""Whether several observed values together lie among a model's datasets, or apart from them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayesweep.adaptive.surrogate_likelihood.contrasts import Contrasts
from bayesweep.data.observed import Observed
from bayesweep.estimates.scale import Scale
from bayesweep.estimates.weights import Weights
from bayesweep.inference.context import MAX_STATISTICS, AnalysisContext, View
from bayesweep.inference.posteriors.prior_rows import first_posteriors
from bayesweep.inference.prior_rows import Design
from bayesweep.inference.samples import least

REFERENCE, CALIBRATION = 3000, 2000  # datasets, at most: the cost is their product
FEW_GROUPS = 4  # with more designs or views than these, each gets fewer datasets
FEWEST_ROWS = 20  # fewer could give no p-value below 0.1
NEIGHBOURS = 5  # one would be noisy, and many would blur a thin ridge


class Isolation(NamedTuple):
    """The result of testing one observed dataset's statistics together against one model."""

    p_value: float = math.nan
    is_outside: bool = False  # more isolated than every dataset that it was set against


def isolations(
    context: AnalysisContext,
    model: str,
    design: Design,
    view: View,
    datasets: Sequence[Observed],
    groups: int,
) -> list[Isolation]:
    """Return the share of the model's datasets that are as isolated as each observed one.

    Isolation is the distance to the nearest reference datasets. The calibration datasets are
    measured just as the observed ones are, which makes the p-value exact (a conformal one:
    Vovk, Gammerman and Shafer 2005).
    """
    sample = context.samples.get((model, design))
    if sample is None or len(view.statistics) > MAX_STATISTICS:
        return [Isolation()] * len(datasets)
    values, places = view.defined(sample.rows)
    if len(places) < FEWEST_ROWS:
        return [Isolation()] * len(datasets)
    weights, shrink = sample.rows.weights[places], 1 if groups <= FEW_GROUPS else 3
    reference = _likely(np.arange(0, len(places), 2), weights, REFERENCE // shrink)
    count = int(CALIBRATION / shrink / Weights(weights).efficiency)
    calibration = np.arange(1, len(places), 2)[:count]
    points = Scale.of(values[:, reference]).snapped(*context.observed(view, datasets, model))
    # The calibration datasets stay out of the fit, so that the p-value is still exact.
    contrasts = Contrasts.of(values[:, reference])
    values, points = contrasts(values), np.transpose([contrasts.observed(p)[0] for p in points.T])
    scale = Scale.of(values[:, reference])
    known = scale(values[:, reference])
    typical, weights = _isolation(scale(values[:, calibration]), known), weights[calibration]
    observed = _isolation(scale(points), known)
    order = np.argsort(typical)
    beyond = np.append(np.cumsum(weights[order][::-1])[::-1], 0)
    # Ties, as far as rounding tells, count as being as isolated.
    shares = beyond[np.searchsorted(typical[order], observed * (1 - 1e-4) - 5e-5)]
    own = np.square(weights).sum() / weights.sum()  # the weight of one more dataset
    return [
        Isolation(_with_best_fit(context, model, view, dataset, p_value), not share)
        for dataset, share in zip(datasets, shares, strict=True)
        for p_value in [float((share + own) / (beyond[0] + own))]
    ]


def _with_best_fit(
    context: AnalysisContext, model: str, view: View, dataset: Observed, p_value: float
) -> float:
    """Return the lesser p-value of the two tests, allowing for there being two (Šidák 1967)."""
    found = context.once(first_posteriors).get((dataset.name, model))
    if not (found and found.best_fit and set(found.statistics) == set(view.statistics)):
        return p_value
    return 1 - (1 - min(p_value, found.best_fit.p_value)) ** 2


def _likely(places: np.ndarray, weights: np.ndarray, most: int) -> np.ndarray:
    """Return a sample without replacement, in proportion to the weights."""
    keys = np.random.default_rng(0).exponential(size=len(places)) / weights[places]
    count = int(np.clip(len(places) * Weights(weights[places]).efficiency, FEWEST_ROWS // 2, most))
    return places[least(keys, count)]


def _isolation(points: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return the mean squared distance to the nearest of the known points."""
    blocks = (_squared_distances(points[i : i + 256], known) for i in range(0, len(points), 256))
    nearest = [np.partition(each, NEIGHBOURS)[:, :NEIGHBOURS].mean(axis=1) for each in blocks]
    return np.concatenate(nearest)


def _squared_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return squared distances, shaped (point, other)."""
    squares = points @ (-2 * others.T)
    squares += np.einsum("ij,ij->i", others, others)
    squares += np.einsum("ij,ij->i", points, points)[:, None]
    return squares
