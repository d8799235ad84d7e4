"""How each factor moves when one parameter of its model is held to a part of its prior."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayesweep.estimates.intervals import ratio
from bayesweep.inference.checks.prior_parts import split_draws, split_prior
from bayesweep.inference.checks.settings import MOST_OBSERVED
from bayesweep.inference.checks.trialwise_sensitivity import trialwise_rows
from bayesweep.inference.comparison import Comparison
from bayesweep.inference.context import AnalysisContext
from bayesweep.inference.counts.histogram import Histogram, cuts_for
from bayesweep.inference.counts.likelihoods import likelihoods
from bayesweep.inference.counts.passes import Cuts, Tally, nearby_in
from bayesweep.inference.estimators.density import singles
from bayesweep.inference.graph import Span, add_by_key, fold
from bayesweep.inference.prior_rows import EVERY_DESIGN, Design, PriorRows

COLUMNS = ["observed", "statistic", "model", "against", "parameter", "start", "middle", "stop"]
COLUMNS += ["bayes_factor", "low", "high"]

Part = tuple[str, float, float, float]  # a parameter; its least, median and greatest value
Asked = Mapping[Design, tuple[Cuts, Cuts]]  # where to cut each statistic, and its observed values


def sensitivity_table(context: AnalysisContext) -> pd.DataFrame:
    """Return the factors of trials and of single statistics, within each part of each prior."""
    request, counts = context.request, context.counts
    early = {dataset.name for dataset in request.observed[:MOST_OBSERVED]}
    groups: dict[tuple[str, Design, str], list[Comparison]] = defaultdict(list)
    for comparison in context.once(singles).values():
        for model, own in comparison.by_model.items() if len(comparison.by_model) > 1 else ():
            is_estimated = own.target and own.target.kind != "impossible"
            is_drawn = request.priors.get(model) or request.imported.get(model)
            if comparison.observed in early and is_estimated and is_drawn:
                groups[model, own.design, comparison.statistic].append(comparison)
    value_matches = {
        key: [counts.value_matches[c.key][key[0]] for c in each] for key, each in groups.items()
    }
    asked: dict[str, dict[Design, tuple[dict, dict]]] = defaultdict(dict)
    for (model, design, name), met in value_matches.items():
        cuts, values = asked[model].setdefault(design, ({}, {}))
        cuts[name] = cuts_for(met[0].histogram.shape, [x for m in met for x in m.target.limits])
        values[name] = np.unique([each.neighbours.observed for each in met])
    parts = {model: _parts_of(model, context) for model in asked}
    inputs = {model: (context.models[model], asked[model], parts[model]) for model in asked}
    found = context.compute(
        {m: fold(_count, _merge, arguments, arguments[0].spans) for m, arguments in inputs.items()}
    )

    rows: list[tuple] = []
    for (model, design, name), group in groups.items():
        met, cuts = value_matches[model, design, name], asked[model][design][0]
        shape, targets = met[0].histogram.shape, [c.by_model[model].target for c in group]
        for part in (each for each in parts[model] if (design, each) in found[model][0]):
            tally, nearby = found[model][0][design, part], found[model][1][design, part, name]
            if tally.totals.has_datasets:
                histogram = Histogram(shape, tally.totals, cuts[name], tally.below[name])
                near = [nearby.around(each.neighbours.observed, shape.spread) for each in met]
                width = counts.narrowest_spread(name)
                estimates = likelihoods(histogram, list(filter(None, targets)), near, width)
                rows += [
                    (*comparison.key, model, against, *part, *ratio(own, other.estimate)[:3])
                    for comparison, own in zip(group, estimates, strict=True)
                    for against, other in comparison.by_model.items()
                    if against != model
                ]
    order = {name: place for place, name in enumerate(counts.pooled)}
    rows.sort(key=lambda row: order[row[1]])
    return pd.DataFrame([*trialwise_rows(context), *rows], columns=COLUMNS)


def reversals(table: pd.DataFrame) -> pd.DataFrame:
    """Return the factors that clearly point each way within a parameter's range, widest first.

    Columns ending in `_for` describe the part most for `model`, and `_against` the least.
    """
    keys = ["observed", "statistic", "model", "against", "parameter"]
    best = table[table.low > 1].sort_values("low", kind="stable").groupby(keys).tail(1)
    worst = table[table.high < 1].sort_values("high", kind="stable").groupby(keys).head(1)
    both = best.merge(worst, on=keys, suffixes=("_for", "_against"))
    return both.iloc[(both.high_against / both.low_for).argsort(kind="stable")]


def _parts_of(model: str, context: AnalysisContext) -> list[Part]:
    priors, parts = context.request.prior_of(model), []
    for name in context.request.imported.get(model, priors):
        if name in priors and priors.is_alone(name):
            own = split_prior(priors[name])
        else:
            rows = context.samples[model, EVERY_DESIGN].rows
            own = split_draws(rows.parameters[name], rows.weights)
        parts += [(name, *part) for part in own]
    return parts


def _count(arguments: tuple[PriorRows, Asked, list[Part]], span: Span) -> tuple[dict, dict]:
    prior_rows, asked, parts = arguments
    tallies, nearby = {}, {}
    for design, rows in prior_rows.by_design(span, asked):
        cuts, observed = asked[design]
        for part in parts:
            name, start, _, stop = part
            values = rows.parameters[name]
            if len(inside := rows[np.flatnonzero((values >= start) & (values <= stop))]):
                tallies[design, part] = Tally.of(inside, cuts)
                for statistic, each in nearby_in(inside, observed).items():
                    nearby[design, part, statistic] = each
    return tallies, nearby


def _merge(first: tuple[dict, dict], second: tuple[dict, dict]) -> tuple[dict, dict]:
    return add_by_key(first[0], second[0]), add_by_key(first[1], second[1])
