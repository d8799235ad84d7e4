"""The datasets that a joint factor is fitted to: a sample of each model's, or all in a region."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesweep.inference.context import AnalysisContext, View
from bayesweep.inference.estimators.joint.pair import ModelDatasets, Region
from bayesweep.inference.estimators.joint.settings import FEWEST_DATASETS
from bayesweep.inference.graph import Span, add_by_key, fold
from bayesweep.inference.prior_rows import Design, PriorRows, WeightedRows
from bayesweep.inference.samples import Sample, least, random_keys


class Classification(NamedTuple):
    """Which models are to be told apart, and by what."""

    view: View
    models: tuple[str, ...]
    # By model and statistic, the steps to spread evenly where only some models move in steps.
    steps: tuple[tuple[float, ...], ...]

    def defined(self, position: int, rows: WeightedRows) -> tuple[np.ndarray, np.ndarray]:
        """Return what `View.defined` does, with this model's steps spread evenly."""
        values, places = self.view.defined(rows)
        if any(self.steps[position]):
            spread = np.random.default_rng([position, rows.row[0]]).uniform(-0.5, 0.5, values.shape)
            values += np.array(self.steps[position])[:, None] * spread
        return values, places


def sample_datasets(
    context: AnalysisContext, task: Classification, position: int, designs: list[Design]
) -> ModelDatasets | None:
    """Return a model's sampled datasets of these designs.

    It is None with too few datasets, or where designs share them and so cannot be pooled.
    """
    model = task.models[position]
    sharing = context.models[model].sharing
    if len(designs) > (1 if sharing else len(set(designs))):
        return None
    values, weights = [], []
    for design in designs:
        if (sample := context.samples.get((model, design))) is None:
            return None
        own, places = task.defined(position, rows := sample.rows)
        if len(places) < FEWEST_DATASETS:
            return None
        values.append(own)
        # Undefined datasets stay in the denominator.
        weights.append(rows.weights[places] / rows.weights[~rows.failed].sum())
    numbers = np.repeat(np.arange(len(designs)), [len(each) for each in weights])
    return ModelDatasets(
        np.hstack(values), np.concatenate(weights), sharing.get(designs[0]) or 1, numbers
    )


def datasets_within(
    context: AnalysisContext,
    task: Classification,
    region: Region,
    designs: Sequence[tuple[int, Design]],
) -> list[ModelDatasets] | None:
    """Return each model's stored datasets in a region, or None if any has too few."""
    graphs = {}
    for position, design in designs:
        prior_rows = context.models[model := task.models[position]]
        arguments = prior_rows, task, position, design, region, context.samples[model, design].size
        graphs[position] = fold(_within, add_by_key, arguments, prior_rows.spans)
    found, datasets = context.compute(graphs), []
    for position, design in designs:
        if len(sample := found[position].get("sample", ())) < FEWEST_DATASETS:
            return None
        weights = sample.rows.weights * sample.seen / len(sample) / found[position]["finished"]
        values = np.array([*sample.rows.statistics.values()])
        sharing = context.models[task.models[position]].sharing.get(design) or 1
        datasets.append(ModelDatasets(values, weights, sharing, np.zeros(len(sample), int)))
    return datasets


def _within(
    arguments: tuple[PriorRows, Classification, int, Design, Region, int], span: Span
) -> dict:
    prior_rows, task, position, design, region, size = arguments
    found: dict[Hashable, object] = {}
    for _, rows in prior_rows.by_design(span, [design]):
        values, places = task.defined(position, rows)
        inside = np.flatnonzero(region.holds(values))
        keys = random_keys(span)[rows.row[places[inside]] - span[0]]
        kept = least(keys, size)
        near = replace(rows, parameters={}, statistics={})[places[inside[kept]]]
        near.statistics.update(zip(task.view.statistics, values[:, inside[kept]], strict=True))
        found["sample"] = Sample(near, keys[kept], size, len(inside))
        found["finished"] = rows.weights[~rows.failed].sum()
    return found
