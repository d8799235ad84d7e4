"""Evidence summed over several observed datasets."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import permutations

import pandas as pd

from bayesweep.estimates.intervals import Z, log
from bayesweep.estimates.notes import Code, Note, collect
from bayesweep.inference.comparison import Comparison, Likelihood, Weighs, estimates_to_divide
from bayesweep.inference.tables import LOGS, table_of

NUMBERS = ["log_bayes_factor", "low", "high"]
REST = ["datasets", "favour_model", "favour_against", "notes", "estimator"]
MOST_CAVEATS = 6  # each design has its own count of failed rows, and a few make the point
ASSUMPTION = Note.remark(Code.ONE_MODEL_ASSUMED)


def across_datasets(comparisons: Iterable[Comparison]) -> list[list[Comparison]]:
    """Group the comparisons by statistic and estimator, where several datasets have one."""
    by_statistic = defaultdict(list)
    for comparison in comparisons:
        if comparison.weighs != Weighs.TAIL:
            by_statistic[comparison.statistic, comparison.estimator].append(comparison)
    return [group for group in by_statistic.values() if len(group) > 1]


def overall_table(comparisons: Iterable[Comparison]) -> pd.DataFrame:
    """Return the summed log factors: the fixed-effects analysis of Stephan et al. (2009)."""
    rows = [
        (
            example,
            (
                example.statistic,
                model,
                against,
                *_sum_factors(group, model, against),
                example.estimator,
            ),
        )
        for group in across_datasets(comparisons)
        for example in [max(group, key=lambda each: each.is_approximate)]
        for model, against in permutations(example.by_model, 2)
    ]
    table = table_of(rows, ["statistic", "model", "against"], NUMBERS, REST)
    table[LOGS] = table[NUMBERS]
    return table


def inherited_notes(likelihoods: list[Likelihood]) -> list[Note]:
    """Return the notes of these likelihoods that also hold for a result made from them all."""
    caveats = collect(note for each in likelihoods for note in each.caveats)[:MOST_CAVEATS]
    if any(each.is_approximate for each in likelihoods):
        return [Note.remark(Code.APPROXIMATE), *caveats]
    return [*caveats]


def _sum_factors(group: list[Comparison], model: str, against: str) -> tuple:
    """Return one pair's summed log factor, its ends, the datasets on each side, and notes."""
    ratios = [each.ratio(model, against).logs for each in group]
    favour_model = sum(value > 0 or low > 0 for value, low, _ in ratios)
    favour_against = sum(value < 0 or high < 0 for value, _, high in ratios)
    estimated = [each for each, r in zip(group, ratios, strict=True) if not math.isnan(r[0])]
    total = math.fsum(value for value, _, _ in ratios if not math.isnan(value))
    low = total - _margin(estimated, model, against)
    high = total + _margin(estimated, against, model)
    notes = [ASSUMPTION]
    if bounds := [each for each in ratios if math.isnan(each[0])]:
        total = math.nan
        low += sum(each[1] for each in bounds)
        high += sum(each[2] for each in bounds)
        if math.isnan(low) or math.isnan(high):  # both products may be zero
            low, high = -math.inf, math.inf
        notes += _why_no_sum(group, model, against)
    notes += inherited_notes([each.by_model[name] for each in group for name in (model, against)])
    return total, low, high, len(group), favour_model, favour_against, tuple(notes)


def _why_no_sum(group: list[Comparison], model: str, against: str) -> Iterator[Note]:
    pairs = [(each.by_model[model].estimate, each.by_model[against].estimate) for each in group]
    for name, estimates in zip((model, against), zip(*pairs, strict=True), strict=True):
        if zeros := sum(each.is_zero for each in estimates):
            yield Note.reason(Code.SOME_IMPOSSIBLE, model=name, count=zeros)
    if bounds := sum(top.is_bound or bottom.is_bound for top, bottom in pairs):
        yield Note.reason(Code.SOME_FACTORS_BOUNDED, count=bounds)


def _margin(group: list[Comparison], lower: str, higher: str) -> float:
    """Return how far the sum falls if one model's likelihoods are lower and the other's higher.

    Likelihoods that come from the same draws share their errors, which therefore add in full.
    The errors of separate draws are independent, and add in quadrature.
    """
    shared: dict[tuple, float] = defaultdict(float)
    biases: dict[Hashable, float] = defaultdict(float)
    failures = 0.0
    for comparison in group:
        sides = comparison.by_model[lower], comparison.by_model[higher]
        down, up = estimates_to_divide(*sides)
        shared[lower, sides[0].draws] += -log(down.low / down.value)
        shared[higher, sides[1].draws] += (rise := log(up.high / up.value))
        # The log of a count is too low by half its variance. One interval allows for that, but
        # over many the biases add in full while the errors do not.
        biases[sides[1].draws] += (rise / Z) ** 2 / 2
        failures += log(up.ceiling / down.floor)
    bias = sum(sorted(biases.values())[:-1])
    return math.hypot(*shared.values()) + bias + failures
