"""Bayes factors of several statistics together."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bayesweep.data.observed import Observed
from bayesweep.inference.basis import MAX_STATISTICS, Basis
from bayesweep.inference.comparison import APPROXIMATE, Comparison, Likelihood, Weighs
from bayesweep.inference.counts.targets import FEW
from bayesweep.inference.estimators import density
from bayesweep.inference.estimators.joint.classifier import Classifier, Contest, classifiers
from bayesweep.inference.estimators.joint.correction import corrected
from bayesweep.inference.estimators.joint.neighbours import Count, Neighbourhoods, count_neighbours
from bayesweep.inference.intervals import UNKNOWN, Estimate
from bayesweep.inference.isolation import isolations

TITLE = "Joint (approximate)"
WEIGHS = Weighs.STATISTICS

OUTSIDE = "together, the observed values lie outside every model's datasets"
TOO_FEW = "too few datasets give all these statistics"
MOST_CONTESTS = 500  # each trains its own networks

Entry = tuple[Observed, Comparison]


def method(comparisons: Sequence[Comparison]) -> str:
    if not any(each.is_approximate for each in comparisons):
        return "Joint factors weigh the statistics that they list together."
    return (
        "Joint factors came from an ensemble of neural classifiers, recalibrated on held-out "
        "datasets near the observed one; their intervals are approximate."
    )


def estimate(basis: Basis) -> list[Comparison]:
    """Their likelihoods are relative: each comparison's share an unknown factor."""
    if not basis.question.joint:
        return []
    comparisons = []
    entries: dict[Contest, list[Entry]] = defaultdict(list)
    for dataset, statistics, models in _asked(basis):
        comparison, contest = _planned(basis, dataset, statistics, models)
        comparisons.append(comparison)
        if contest and contest not in entries and len(entries) == MOST_CONTESTS:
            _add_note(comparison, f"only {MOST_CONTESTS} designs or sets of statistics are weighed")
        elif contest:
            entries[contest].append((dataset, comparison))
    wanted = []
    for contest, classifier in classifiers(basis, entries).items():
        if classifier:
            wanted.append(_neighbourhoods(basis, contest, classifier, entries[contest]))
        else:
            for _, comparison in entries[contest]:
                _add_note(comparison, TOO_FEW)
    counts = count_neighbours(basis, wanted)
    for number, around in enumerate(wanted):
        own = [counts[model][number] for model in around.contest.models]
        _answer(basis, around, own, entries[around.contest], len(wanted))
    return [replace(each, is_relative=True) for each in comparisons]


def contenders(basis: Basis) -> tuple[list[str], list[str]]:
    """The statistics that may be weighed together, and the models that give them all."""
    named = {m: u.statistics for m, u in basis.models.items() if u.has_named_statistics}
    layouts = next(iter(basis.models.values())).simulations.models
    if (statistics := basis.question.joint_statistics(layouts)) is None:
        giving = [set(given) for given in named.values() if given]
        offered = dict.fromkeys(name for given in named.values() for name in given)
        statistics = [name for name in offered if all(name in given for given in giving)]
    wanted = set(statistics)
    return statistics, [m for m in basis.models if m not in named or wanted <= set(named[m])]


def _asked(basis: Basis) -> Iterator[tuple[Observed, list[str], list[str]]]:
    statistics, models = contenders(basis)
    for dataset in basis.question.observed if len(models) > 1 else ():
        if observed := [name for name in statistics if name in dataset.values]:
            yield dataset, observed, models


def _planned(
    basis: Basis, dataset: Observed, statistics: list[str], models: list[str]
) -> tuple[Comparison, Contest | None]:
    """The comparison as far as single statistics settle it, and the contest for the rest."""
    label = ", ".join(statistics)
    singles = [basis.once(density.singles)[dataset.name, name] for name in statistics]
    singles = [each for each in singles if not each.is_constant_as_observed] or singles[:1]
    if len(singles) == 1:
        by_model = {model: singles[0].by_model[model] for model in models}
        return replace(singles[0], statistic=label, estimator="joint", by_model=by_model), None
    by_model = {model: _inherited([c.by_model[model] for c in singles]) for model in models}
    comparison = Comparison(dataset.name, label, "joint", "density", by_model, dataset.cautions)
    ready = [model for model, each in by_model.items() if not each.notes]
    if len(singles) > MAX_STATISTICS:
        _add_note(comparison, f"at most {MAX_STATISTICS} statistics can be weighed together")
    if len(ready) < 2 or len(singles) > MAX_STATISTICS:
        return comparison, None
    view = basis.view([each.statistic for each in singles], dataset)
    steps = tuple(tuple(_step(each, model, ready) for each in singles) for model in ready)
    designs = tuple((model, by_model[model].design) for model in ready)
    return comparison, Contest(view, designs, steps if np.any(steps) else ())


def _inherited(singles: list[Likelihood]) -> Likelihood:
    """With notes only where a model cannot be compared at all, such as one without rows."""
    for each in singles:
        if each.target is None or each.target.kind == "impossible":
            return Likelihood(notes=each.notes, caveats=each.caveats)
    return Likelihood(design=singles[0].design, draws=singles[0].draws, caveats=singles[0].caveats)


def _step(single: Comparison, model: str, models: list[str]) -> float:
    def width(name: str) -> float:
        target = single.by_model[name].target
        is_lattice = target and target.kind == "density"
        return target.window[1] - target.window[0] if is_lattice and target and target.window else 0

    widths = [width(name) for name in models]
    return float(f"{width(model):.6g}") if max(widths) > 1.01 * min(widths) else 0.0


def _neighbourhoods(
    basis: Basis, contest: Contest, classifier: Classifier, entries: list[Entry]
) -> Neighbourhoods:
    datasets = [dataset for dataset, _ in entries]
    values, windows = basis.observed(contest.view, datasets, contest.models[0])
    points = classifier.inputs(values, classifier.inputs.scale.observed(values, windows))
    for i, name in enumerate(contest.view.statistics):
        is_density = [
            basis.once(density.singles)[each.name, name].kind == "density" for each in datasets
        ]
        windows[i, :, is_density] = np.nan
    rows = max(basis.samples[design].seen for design in contest.designs)
    return Neighbourhoods(contest, classifier, points, windows, floor=min(10 / rows, 0.02))


def _answer(
    basis: Basis, around: Neighbourhoods, counts: list[Count], entries: list[Entry], contests: int
) -> None:
    contest, datasets = around.contest, [dataset for dataset, _ in entries]
    if not all(count.totals.finished_weight > 0 for count in counts):
        for _, comparison in entries:
            _add_note(comparison, TOO_FEW)
        return
    expected = np.sum([c.expected / c.totals.finished_weight for c in counts], axis=0)
    claimed = around.probabilities(around.points)
    opinions = around.classifier.committee.opinions(around.points).clip(math.log(around.floor))
    doubts = opinions.std(axis=0, ddof=1)
    fits = [isolations(basis, m, d, contest.view, datasets, contests) for m, d in contest.designs]
    for k, (dataset, comparison) in enumerate(entries):
        is_outside = all(fit[k].is_outside for fit in fits)
        for m, (model, count) in enumerate(zip(contest.models, counts, strict=True)):
            singles = [
                basis.once(density.singles)[dataset.name, name] for name in contest.view.statistics
            ]
            unmet = [each.statistic for each in singles if each.by_model[model].estimate.is_bound]
            found = count.found[:, k]
            raw = corrected(claimed[m, k], expected[m, k], found, count.totals, doubts[m, k])
            found_there, notes = (UNKNOWN, (OUTSIDE,)) if is_outside else _noted(model, raw, unmet)
            comparison.by_model[model] = replace(
                comparison.by_model[model],
                estimate=found_there,
                notes=notes,
                p_value=fits[m][k].p_value,
            )


def _noted(model: str, estimate: Estimate, unmet: list[str]) -> tuple[Estimate, tuple[str, ...]]:
    """`unmet` are the statistics for which the model has only a bound even singly."""
    notes = []
    if unmet:  # whatever the classifier makes of it, nothing simulated bears that out
        estimate = estimate._replace(value=math.nan, low=0.0)
        notes.append(f"too few datasets of {model} came near the observed {unmet[0]}")
    elif estimate.is_bound:
        notes.append(f"too few datasets of {model} resemble the observed values")
    elif estimate.datasets < FEW:
        notes.append(f"rests on about {round(estimate.datasets)} datasets of {model}")
    return estimate, (APPROXIMATE, *notes)


def _add_note(comparison: Comparison, note: str) -> None:
    for model, each in comparison.by_model.items():
        comparison.by_model[model] = replace(each, notes=(*each.notes, note))
