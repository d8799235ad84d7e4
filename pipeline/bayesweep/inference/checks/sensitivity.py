"""How each factor moves when one parameter of its model is held to a part of its prior."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import pandas as pd

from bayesweep.estimates.intervals import ratio
from bayesweep.inference.checks.settings import MOST_OBSERVED, PARTS
from bayesweep.inference.comparison import Comparison
from bayesweep.inference.context import AnalysisContext
from bayesweep.inference.counts.histogram import Histogram, cuts_for
from bayesweep.inference.counts.likelihoods import likelihoods
from bayesweep.inference.counts.passes import Cuts, Tally, nearby_in
from bayesweep.inference.estimators.density import singles
from bayesweep.inference.graph import Span, add_by_key, fold
from bayesweep.inference.prior_rows import EVERY_DESIGN, Design, PriorRows
from bayesweep.study.priors import Prior

COLUMNS = ["observed", "statistic", "model", "against", "parameter", "start", "middle", "stop"]
COLUMNS += ["bayes_factor", "low", "high"]

Part = tuple[str, float, float, float]  # a parameter; its least, median and greatest value
Asked = Mapping[Design, tuple[Cuts, Cuts]]  # where to cut each statistic, and its observed values


def sensitivity_table(context: AnalysisContext) -> pd.DataFrame:
    """Return each single-statistic factor with one parameter held to each part of its prior."""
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
    return pd.DataFrame(sorted(rows, key=lambda row: order[row[1]]), columns=COLUMNS)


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
            own = _split(priors[name])
        else:
            rows = context.samples[model, EVERY_DESIGN].rows
            own = _split_draws(rows.parameters[name], rows.weights)
        parts += [(name, *part) for part in own]
    return parts


def _split_draws(values: np.ndarray, weights: np.ndarray) -> list[tuple[float, float, float]]:
    """Return the parts of a parameter whose distribution is known only from its draws."""
    shares = np.arange(1, PARTS + 1) / PARTS
    stops = np.unique(np.quantile(values, shares, weights=weights, method="inverted_cdf"))
    which = np.searchsorted(stops, values).clip(max=len(stops) - 1)
    parts = []
    for own in (which == part for part in range(len(stops))):
        middle = np.quantile(values[own], 0.5, weights=weights[own], method="inverted_cdf")
        parts.append((float(values[own].min()), float(middle), float(values[own].max())))
    return parts


def _split(prior: Prior) -> list[tuple[float, float, float]]:
    """Return the least, median and greatest value of each part of a prior."""
    quantiles = prior.quantile(np.arange(1, 2 * PARTS) / (2 * PARTS) - 1e-12).astype(float)
    is_plain = prior.kind in ("uniform", "loguniform")  # which spares loading scipy.stats
    given = prior.arguments
    low, high = map(
        float, (given["low"], given["high"]) if is_plain else prior.distribution().support()
    )
    if not prior.discrete:
        limits = [low, *quantiles[1::2].tolist(), high]
        return [
            (a, m, b) for (a, b), m in zip(pairwise(limits), quantiles[::2].tolist(), strict=True)
        ]
    stops = np.unique([*quantiles[1::2], high]).tolist()
    distribution, parts = prior.distribution(), []
    for before, stop in pairwise([low - 1, *stops]):
        middle = distribution.ppf(distribution.cdf([before, stop]).mean())
        parts.append((before + 1, float(middle), stop))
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
