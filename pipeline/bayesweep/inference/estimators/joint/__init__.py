"""Bayes factors of several statistics together. See docs/methods.md."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from bayesweep.data.observed import Observed
from bayesweep.estimates.intervals import Estimate, Totals
from bayesweep.estimates.notes import Code, Note, as_caveats
from bayesweep.inference.comparison import Comparison, Likelihood, Weighs
from bayesweep.inference.context import MAX_STATISTICS, AnalysisContext
from bayesweep.inference.counts.targets import FEW
from bayesweep.inference.estimators import density
from bayesweep.inference.estimators.joint.datasets import (
    Classification,
    datasets_within,
    sample_datasets,
)
from bayesweep.inference.estimators.joint.pair import UNBOUNDED, Pair, invert, leaning
from bayesweep.inference.estimators.joint.settings import (
    FEWEST_POOLED,
    MOST_REFINED,
    ROWS_IN_ALL,
    ROWS_IN_EACH,
    SMALL_PART,
)
from bayesweep.inference.isolation import isolations
from bayesweep.inference.prior_rows import Design

TITLE = "Joint (approximate)"
WEIGHS = Weighs.STATISTICS

EVEN = Estimate(1.0, 1.0, 1.0, math.inf)  # a model against itself

Positions = tuple[int, int]  # of two models in a Classification
Point = tuple[np.ndarray, np.ndarray]  # observed values, and the windows that match them


def method(comparisons: Sequence[Comparison]) -> str:
    """Return how the joint factors were estimated, for the report's methods."""
    if not any(each.is_approximate for each in comparisons):
        return "Joint factors weigh the statistics that they list together."
    return (
        "Joint factors came from local logistic regression on the simulated datasets nearest to "
        "the observed one; their intervals are approximate."
    )


def estimate(context: AnalysisContext) -> list[Comparison]:
    """Return a comparison for each observed dataset, whose likelihoods share an unknown factor."""
    if not context.request.joint:
        return []
    comparisons = []
    entries: dict[Classification, list[tuple[Observed, Comparison]]] = defaultdict(list)
    for dataset, statistics, models in _requested(context):
        comparison, task = _prepare(context, dataset, statistics, models)
        comparisons.append(comparison)
        if task:
            entries[task].append((dataset, comparison))
    pairs = sum(len(own) * (len(task.models) - 1) for task, own in entries.items())
    for task, own in entries.items():
        _classify(context, task, own, max(ROWS_IN_ALL // pairs, ROWS_IN_EACH))
    return [replace(each, is_relative=True) for each in comparisons]


def contenders(context: AnalysisContext) -> tuple[list[str], list[str]]:
    """Return the statistics that may be weighed together, and the models that give them all."""
    if not context.models:  # all are trialwise
        return [], []
    named = {m: u.statistics for m, u in context.models.items() if u.has_named_statistics}
    layouts = next(iter(context.models.values())).simulations.models
    if (statistics := context.request.joint_statistics(layouts)) is None:
        giving = [set(given) for given in named.values() if given]
        offered = dict.fromkeys(name for given in named.values() for name in given)
        statistics = [name for name in offered if all(name in given for given in giving)]
    wanted = set(statistics)
    return statistics, [m for m in context.models if m not in named or wanted <= set(named[m])]


def _requested(context: AnalysisContext) -> Iterator[tuple[Observed, list[str], list[str]]]:
    statistics, models = contenders(context)
    for dataset in context.request.observed if len(models) > 1 else ():
        if observed := [name for name in statistics if name in dataset.values]:
            yield dataset, observed, models


def _prepare(
    context: AnalysisContext, dataset: Observed, statistics: list[str], models: list[str]
) -> tuple[Comparison, Classification | None]:
    """Return the comparison as far as single statistics settle it, and what is left to classify."""
    label = ", ".join(statistics)
    singles = [context.once(density.singles)[dataset.name, name] for name in statistics]
    singles = [each for each in singles if not each.is_constant_as_observed] or singles[:1]
    if len(singles) == 1:
        by_model = {model: singles[0].by_model[model] for model in models}
        return replace(singles[0], statistic=label, estimator="joint", by_model=by_model), None
    by_model = {model: _inherited([c.by_model[model] for c in singles]) for model in models}
    ready = [model for model, each in by_model.items() if not each.reasons]
    if len(singles) > MAX_STATISTICS:
        too_many, ready = Note.reason(Code.TOO_MANY_STATISTICS, most=MAX_STATISTICS), []
        by_model = {m: replace(each, notes=(*each.notes, too_many)) for m, each in by_model.items()}
    notes = as_caveats(dataset.cautions)
    comparison = Comparison(dataset.name, label, "joint", "density", by_model, notes)
    if len(ready) < 2:
        return comparison, None
    view = context.view([each.statistic for each in singles], dataset)
    steps = tuple(tuple(_step(each, model, ready) for each in singles) for model in ready)
    return comparison, Classification(view, tuple(ready), steps)


def _inherited(singles: list[Likelihood]) -> Likelihood:
    """Return an unknown joint likelihood, with a reason if the model cannot be compared at all."""
    for each in singles:
        if each.target is None or each.target.kind == "impossible":
            return Likelihood(notes=each.notes)
    return Likelihood(design=singles[0].design, draws=singles[0].draws, notes=singles[0].caveats)


def _step(single: Comparison, model: str, models: list[str]) -> float:
    """Return the lattice step to spread a model's values over, or 0 if all models step alike."""

    def width(name: str) -> float:
        target = single.by_model[name].target
        is_lattice = target and target.kind == "density"
        return target.window[1] - target.window[0] if is_lattice and target and target.window else 0

    widths = [width(name) for name in models]
    return float(f"{width(model):.6g}") if max(widths) > 1.01 * min(widths) else 0.0


def _classify(
    context: AnalysisContext,
    task: Classification,
    entries: list[tuple[Observed, Comparison]],
    most: int,
) -> None:
    """Fill in the likelihoods of these comparisons, from fits of at most `most` datasets."""
    by_designs = defaultdict(list)
    for dataset, comparison in entries:
        designs = tuple(comparison.by_model[model].design for model in task.models)
        by_designs[designs].append((dataset, comparison))
    pooled = (
        _DesignPairs(context, task, [*by_designs]) if len(by_designs) >= FEWEST_POOLED else None
    )
    for number, (designs, own) in enumerate(by_designs.items()):
        alone, datasets = _DesignPairs(context, task, [designs]), [dataset for dataset, _ in own]
        fits = [
            isolations(context, model, design, task.view, datasets, len(by_designs))
            for model, design in zip(task.models, designs, strict=True)
        ]
        for k, (dataset, comparison) in enumerate(own):
            found, is_pooled = _against_best(dataset, alone, pooled, number, most)
            is_outside = sum(each.has_reason(Code.OUTSIDE_ALL) for each in found) == len(found) - 1
            for m, model in enumerate(task.models):
                estimate, notes = _add_notes(context, task, dataset, model, found[m])
                if all(fit[k].is_outside for fit in fits) or is_outside:
                    estimate, notes = Estimate.refused(Note.reason(Code.OUTSIDE_ALL)), ()
                was = comparison.by_model[model]
                comparison.by_model[model] = replace(
                    was,
                    estimate=estimate,
                    notes=(*notes, *was.caveats),
                    p_value=fits[m][k].p_value,
                    draws=() if is_pooled else was.draws,
                )


class _DesignPairs:
    """The datasets of some designs: for each, a design of every model that is classified."""

    def __init__(
        self, context: AnalysisContext, task: Classification, designs: list[tuple[Design, ...]]
    ) -> None:
        self.context, self.task, self.designs = context, task, designs
        self._pairs: dict[tuple[int, ...], Pair | None] = {}

    def ratio(self, models: Positions, at: Point, design: int, most: int) -> Estimate:
        """Return the ratio of two models' likelihoods at a point, from their samples."""
        if models not in self._pairs:
            a, b = (
                sample_datasets(self.context, self.task, m, [each[m] for each in self.designs])
                for m in models
            )
            self._pairs[models] = Pair(a, b) if a and b else None
        pair = self._pairs[models]
        return pair.zoom(at[0]).ratio(*at, design, most) if pair else UNBOUNDED

    def refine(self, models: Positions, at: Point, rough: Estimate, most: int) -> Estimate:
        """Return a better ratio from the store's nearest rows, where samples hold few of them."""
        designs = [(m, self.designs[0][m]) for m in models]
        samples = (self.context.samples[self.task.models[m], design] for m, design in designs)
        if not (pair := self._pairs[models]):
            return rough
        if min(shares := [len(each) / each.seen for each in samples]) > SMALL_PART:
            return rough
        if not (
            nearest := datasets_within(self.context, self.task, pair.region(*at, shares), designs)
        ):
            return rough
        fine = Pair(*nearest).zoom(at[0]).ratio(*at, 0, most)
        if rough.is_bound:
            return rough if fine is UNBOUNDED else fine
        is_no_better = fine.log_width > rough.log_width
        return rough if is_no_better and fine.low < rough.value < fine.high else fine


def _against_best(
    dataset: Observed, alone: _DesignPairs, pooled: _DesignPairs | None, design: int, most: int
) -> tuple[list[Estimate], bool]:
    """Return each model's ratio to the likeliest, so that factors agree, and if any was pooled."""
    context, task = alone.context, alone.task
    singles = [context.once(density.singles)[dataset.name, s] for s in task.view.statistics]
    point, windows = (a[..., 0] for a in context.observed(task.view, [dataset], task.models[0]))
    windows[[each.kind == "density" for each in singles]] = np.nan

    @cache
    def between(first: int, second: int) -> tuple[Estimate, bool]:
        if first >= second:
            found, is_pooled = between(second, first) if first > second else (EVEN, False)
            return invert(found), is_pooled
        own = alone.ratio((first, second), at := (point, windows), 0, most)
        if most >= ROWS_IN_ALL // MOST_REFINED:
            own = alone.refine((first, second), at, own, most)
        shared = pooled.ratio((first, second), at, design, most) if pooled else UNBOUNDED
        return (shared, True) if _improves(shared, own) else (own, False)

    def promise(position: int) -> float:
        estimates = [each.by_model[task.models[position]].estimate for each in singles]
        return sum(math.log(each.low + 1e-300) for each in estimates)

    best, *others = sorted(range(len(task.models)), key=promise, reverse=True)
    for other in others:
        best = other if leaning(between(other, best)[0]) > 0 else best
    found = [between(position, best) for position in range(len(task.models))]
    return [ratio for ratio, _ in found], any(is_pooled for _, is_pooled in found)


def _improves(pooled: Estimate, own: Estimate) -> bool:
    is_narrower = own.is_bound or pooled.log_width < own.log_width
    return is_narrower and own.low <= pooled.value <= own.high


def _add_notes(
    context: AnalysisContext, task: Classification, dataset: Observed, model: str, found: Estimate
) -> tuple[Estimate, tuple[Note, ...]]:
    """Return a ratio with its notes, as a bound where a single statistic does not bear it out."""
    if (found.low, found.high) == (0, math.inf):
        code = Code.OUTSIDE_ALL if found.has_reason(Code.OUTSIDE_ALL) else Code.FEW_COMPLETE
        return Estimate.refused(Note.reason(code)), ()
    estimate, notes = found, [Note.remark(Code.APPROXIMATE)]
    singles = [context.once(density.singles)[dataset.name, s] for s in task.view.statistics]
    bounded = {
        c.statistic: c.by_model[model] for c in singles if c.by_model[model].estimate.is_bound
    }
    # One statistic in a hundred looks unresolved by chance, though many datasets lie near it.
    if unmet := [name for name, each in bounded.items() if not each.estimate.is_unresolved]:
        # Nothing simulated bears the regression out.
        notes.append(Note.reason(Code.FEW_NEAR_STATISTIC, model=model, statistic=unmet[0]))
        estimate = Estimate.at_most(found.high)._replace(reason=notes[-1])
    elif found.is_bound:
        notes.append(Note.reason(Code.FEW_ALIKE, model=model))
        estimate = Estimate.at_most(found.high)._replace(reason=notes[-1])
    elif found.datasets < FEW:
        notes.append(Note.remark(Code.FEW_DATASETS, model=model, count=round(found.datasets)))
    if bounded and not unmet:
        notes.append(
            Note.remark(Code.UNRESOLVED_STATISTIC, model=model, statistic=next(iter(bounded)))
        )
    rows = context.samples[model, singles[0].by_model[model].design].rows
    totals = Totals.of(rows.weights, rows.failed)
    # Failed rows could all have been among the datasets that the estimate rests on.
    rise = totals.effective / min(max(found.datasets, 1), totals.effective**0.5)
    return estimate.allowing_failures(totals, rise), tuple(notes)
