"""Surveys and counts each model's values, and pairs them with the observed ones that they meet."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesweep.inference.counts.histogram import Histogram, cuts_for
from bayesweep.inference.counts.nearby import Neighbours
from bayesweep.inference.counts.passes import survey_graph, tally_graph
from bayesweep.inference.counts.targets import Target, choose_targets
from bayesweep.inference.graph import Scheduler, compute
from bayesweep.inference.prior_rows import EVERY_DESIGN, Design, PriorRows
from bayesweep.inference.request import ComparisonRequest


class ValueMatch(NamedTuple):
    """One model's datasets of one statistic, with how they are matched to an observed value."""

    design: Design
    target: Target
    neighbours: Neighbours
    histogram: Histogram


@dataclass(frozen=True)
class Counts:
    """Every model's histograms, and how each meets the observed values."""

    # By observed dataset and statistic, then by model. A model without such rows is absent.
    value_matches: dict[tuple[str, str], dict[str, ValueMatch]]
    pooled: dict[str, dict[str, Histogram]]  # by statistic and model, over all designs
    whole: dict[str, bool]  # whether every model gives only whole numbers, by statistic

    def histograms_of(self, model: str) -> dict[str, Histogram]:
        """Return a model's histograms by statistic, or none if none of its rows count."""
        return {name: each[model] for name, each in self.pooled.items() if model in each}

    def narrowest_spread(self, statistic: str) -> float:
        """Return the least spread that any model gives a statistic, zero aside."""
        spreads = (each.shape.spread for each in self.pooled[statistic].values())
        return min(filter(None, spreads), default=0.0)


def count(
    models: Mapping[str, PriorRows], request: ComparisonRequest, scheduler: Scheduler
) -> Counts:
    """Survey the rows, choose what matches each observed value, and count the rows."""
    statistics = list(dict.fromkeys(name for each in models.values() for name in each.statistics))
    ready = {m: each for m, each in models.items() if each.statistics and not each.obstacle}
    graphs = {m: survey_graph(each, _observed_values(each, request)) for m, each in ready.items()}
    whole, shapes, nearby = dict.fromkeys(statistics, True), {}, {}
    for model, surveys in compute(graphs, scheduler).items():
        for design, survey in surveys.items():
            nearby.update({(model, design, name): each for name, each in survey.nearby.items()})
            found = zip(ready[model].statistics, survey.shapes(), survey.whole, strict=True)
            for name, shape, is_whole in found:
                shapes[model, design, name] = shape
                whole[name] &= bool(is_whole)

    planned = {}
    limits: dict[tuple, list[float]] = defaultdict(list)
    for dataset in request.observed:
        designs = {model: prior_rows.design_of(dataset) for model, prior_rows in ready.items()}
        for name in (each for each in statistics if each in dataset.values):
            value, spec = dataset.values[name], request.spec(name)
            keys = [key for m, design in designs.items() if (key := (m, design, name)) in shapes]
            own = [shapes[key] for key in keys]
            near = [nearby[key].around(value, shapes[key].spread) for key in keys]
            targets = choose_targets(value, own, near, whole[name], spec.resolution, spec.tail)
            planned[dataset.name, name] = list(zip(keys, targets, near, strict=True))
            for key, target in zip(keys, targets, strict=True):
                limits[key] += target.limits

    cuts: dict[str, dict[Design, dict[str, np.ndarray]]] = defaultdict(dict)
    for (model, design, name), shape in shapes.items():
        cuts[model].setdefault(design, {})[name] = cuts_for(shape, limits[model, design, name])
    tallies = compute({m: tally_graph(ready[m], each) for m, each in cuts.items()}, scheduler)
    histograms = {
        (m, d, name): Histogram(shape, tally.totals, cuts[m][d][name], tally.below[name])
        for (m, d, name), shape in shapes.items()
        for tally in [tallies[m][d]]
    }
    value_matches = {
        asked: {
            key[0]: ValueMatch(key[1], target, near, histograms[key]) for key, target, near in plan
        }
        for asked, plan in planned.items()
    }
    pooled = {
        name: {m: histograms[key] for m in ready if (key := (m, EVERY_DESIGN, name)) in histograms}
        for name in statistics
    }
    return Counts(value_matches, pooled, whole)


def _observed_values(
    prior_rows: PriorRows, request: ComparisonRequest
) -> dict[Design, dict[str, np.ndarray]]:
    """Return the distinct observed values that a model meets, by design and statistic."""
    found: dict[Design, dict[str, list[float]]] = {EVERY_DESIGN: {}}
    given = set(prior_rows.statistics)
    for dataset in request.observed:
        own = found.setdefault(prior_rows.design_of(dataset), {})
        for name in given.intersection(dataset.values):
            own.setdefault(name, []).append(dataset.values[name])
    return {d: {name: np.unique(each) for name, each in own.items()} for d, own in found.items()}
