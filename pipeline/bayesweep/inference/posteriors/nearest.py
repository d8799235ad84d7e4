"""Approximate posteriors: the parameters of the datasets nearest to the observed one.

This is rejection ABC with a fixed number of neighbours (Biau, Cérou and Guyader 2015).
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayesweep.data.observed import Observed
from bayesweep.inference.basis import MAX_STATISTICS, Basis, View
from bayesweep.inference.graph import Span, add_by_key, fold
from bayesweep.inference.samples import Sample, least, tickets
from bayesweep.inference.scale import Scale
from bayesweep.inference.usable import Design, UsableRows
from bayesweep.inference.weighted_draws import WeightedDraws

FEWEST_NEAREST, MOST_NEAREST = 20, 2000  # fewer give no 95% range, and more add only memory
FEWEST_ROWS = 100  # of a model, below which the nearest are most of them
SCALE_ROWS = 5000  # enough for the quantiles of a scale, or a prior's histogram


@dataclass(frozen=True)
class _Search:
    scale: Scale
    points: dict[str, np.ndarray]  # by observed dataset
    size: int


Searches = Mapping[Design, Mapping[View, _Search]]


def nearest_draws(
    basis: Basis, models: Iterable[str], datasets: Sequence[Observed]
) -> dict[tuple[str, str], WeightedDraws]:
    """By observed dataset and model, where some parameter varies."""
    graphs = {}
    for model in models:
        if searches := _searches(basis, model, datasets):
            usable = basis.models[model]
            graphs[model] = fold(_nearest, add_by_key, (usable, searches), usable.spans)
    found, posteriors = basis.compute(graphs), {}
    for dataset in datasets:
        for model in (model for model in found if dataset.name in found[model]):
            usable, rows = basis.models[model], found[model][dataset.name].rows
            prior = basis.samples[model, usable.design_of(dataset)].rows
            names, labels = _varying(prior.parameters), usable.simulations.models[model].labels
            posteriors[dataset.name, model] = WeightedDraws(
                {n: _decoded(rows.parameters[n], labels.get(n)) for n in names},
                rows.weights,
                {n: _decoded(prior.parameters[n][:SCALE_ROWS], labels.get(n)) for n in names},
                prior.weights[:SCALE_ROWS],
                is_approximate=True,
            )
    return posteriors


def _decoded(values: np.ndarray, labels: Sequence[object] | None) -> np.ndarray:
    return values if labels is None else np.array(list(map(str, labels)))[values.astype(int)]


def _varying(parameters: Mapping[str, np.ndarray]) -> list[str]:
    return [name for name, values in parameters.items() if values.min() < values.max()]


def _searches(basis: Basis, model: str, datasets: Sequence[Observed]) -> Searches:
    searches: dict[Design, dict[View, _Search]] = {}
    for dataset in datasets:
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
