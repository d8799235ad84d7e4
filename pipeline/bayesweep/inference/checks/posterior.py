"""Approximate posteriors: the parameters of the datasets nearest to the observed one.

This is rejection ABC with a fixed number of neighbours (Biau, Cérou and Guyader 2015).
"""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesweep.inference.basis import MAX_STATISTICS, Basis, View
from bayesweep.inference.graph import Span, add_by_key, fold
from bayesweep.inference.samples import Sample, least, tickets
from bayesweep.inference.scale import Scale
from bayesweep.inference.usable import Design, UsableRows

COLUMNS = ["observed", "model", "parameter", "mean", "sd", "low", "median", "high", "prior_sd"]
COLUMNS += ["datasets"]
MOST_OBSERVED = 100  # each costs a distance to every row
FEWEST_NEAREST, MOST_NEAREST = 20, 2000  # fewer give no 95% range, and more add only memory
FEWEST_ROWS = 100  # of a model, below which the nearest are most of them
SCALE_ROWS = 5000  # enough for the quantiles of a scale, or a prior's histogram


@dataclass(frozen=True)
class Posterior:
    """Of one parameter. Words are given by their positions in `labels`."""

    observed: str
    model: str
    parameter: str
    values: np.ndarray
    weights: np.ndarray
    prior: tuple[np.ndarray, np.ndarray]  # values and weights of a sample
    labels: list[str] | None


@dataclass(frozen=True)
class _Search:
    scale: Scale
    points: dict[str, np.ndarray]  # by observed dataset
    size: int


Searches = Mapping[Design, Mapping[View, _Search]]


def find_posteriors(basis: Basis) -> list[Posterior]:
    """Of every parameter that varies, for the first observed datasets."""
    graphs = {}
    for model, usable in basis.models.items():
        if searches := _searches(basis, model):
            graphs[model] = fold(_nearest, add_by_key, (usable, searches), usable.spans)
    found, posteriors = basis.compute(graphs), []
    for dataset in basis.question.observed[:MOST_OBSERVED]:
        for model in (model for model in found if dataset.name in found[model]):
            usable, rows = basis.models[model], found[model][dataset.name].rows
            prior = basis.samples[model, usable.design_of(dataset)].rows
            for name in _varying(prior.parameters):
                words = usable.simulations.models[model].labels.get(name)
                labels = None if words is None else list(map(str, words))
                drawn = prior.parameters[name][:SCALE_ROWS], prior.weights[:SCALE_ROWS]
                near = rows.parameters[name], rows.weights
                posteriors.append(Posterior(dataset.name, model, name, *near, drawn, labels))
    return posteriors


def posterior_table(posteriors: list[Posterior]) -> pd.DataFrame:
    rows = [row for posterior in posteriors for row in _summaries(posterior)]
    return pd.DataFrame(rows, columns=COLUMNS)


def _varying(parameters: Mapping[str, np.ndarray]) -> list[str]:
    return [name for name, values in parameters.items() if values.min() < values.max()]


def _searches(basis: Basis, model: str) -> Searches:
    searches: dict[Design, dict[View, _Search]] = {}
    for dataset in basis.question.observed[:MOST_OBSERVED]:
        design, view = basis.models[model].design_of(dataset), basis.own_view(model, dataset)
        if not 0 < len(view.statistics) <= MAX_STATISTICS:
            continue
        sample = basis.samples.get((model, design))
        if not sample or not _varying(sample.rows.parameters):
            continue
        if view not in searches.get(design, {}):
            values, places = view.defined(sample.rows)
            if len(places) < FEWEST_ROWS:
                continue
            rows = sample.seen * len(places) / len(sample)
            size = int(np.clip(2 * rows**0.5, FEWEST_NEAREST, MOST_NEAREST))
            search = _Search(Scale.of(values[:, :SCALE_ROWS]), {}, size)
            searches.setdefault(design, {})[view] = search
        search = searches[design][view]
        search.points[dataset.name] = search.scale.observed(*basis.observed(view, [dataset], model))
    return searches


def _nearest(job: tuple[UsableRows, Searches], span: Span) -> dict[Hashable, Sample]:
    usable, searches = job
    drawn = tickets(span)
    nearest: dict[Hashable, Sample] = {}
    for design, rows in usable.by_design(span, searches):
        for view, search in searches[design].items():
            values, places = view.defined(rows)
            x, bare = search.scale(values), replace(rows, statistics={})
            ties = 1e-9 * drawn[rows.row[places] - span[0]]  # are broken by lot
            for name, point in search.points.items():
                keys = np.einsum("ij,ij->i", x - point, x - point) + ties
                kept = least(keys, search.size)
                nearest[name] = Sample(bare[places[kept]], keys[kept], search.size, len(rows))
    return nearest


def _summaries(posterior: Posterior) -> Iterator[tuple]:
    """A parameter made of words gets a row for each word, whose mean is its probability."""
    values, weights, (prior, prior_weights) = posterior.values, posterior.weights, posterior.prior
    names, datasets = (
        (posterior.observed, posterior.model),
        weights.sum() ** 2 / (weights @ weights),
    )
    if posterior.labels is None:
        ends = np.quantile(values, [0.025, 0.5, 0.975], weights=weights, method="inverted_cdf")
        spread = _moments(prior, prior_weights)[1]
        yield *names, posterior.parameter, *_moments(values, weights), *ends, spread, datasets
    for code, label in enumerate(posterior.labels or ()):
        moments, spread = (
            _moments(values == code, weights),
            _moments(prior == code, prior_weights)[1],
        )
        yield *names, f"{posterior.parameter}={label}", *moments, *[np.nan] * 3, spread, datasets


def _moments(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    mean = np.average(values, weights=weights)
    return float(mean), float(np.average(np.square(values - mean), weights=weights) ** 0.5)
