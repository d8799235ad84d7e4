"""Comparisons as tables: factors, likelihoods and the models' probabilities."""

import math
from collections.abc import Callable, Iterable

import pandas as pd

from bayesweep.estimates.intervals import exp
from bayesweep.inference.comparison import Comparison, Weighs

KEYS = ["observed", "statistic", "estimator", "model"]
LOGS = ["log_value", "log_low", "log_high"]
_ESTIMATOR = ["weighs", "approximate"]
INTERNAL = [*LOGS, *_ESTIMATOR, "left_out"]  # columns that serve the report, and are in no file
NEGLIGIBLE = 0.02  # rivals that have only a bound count as nothing, if it is this small a share


def factor_table(comparisons: Iterable[Comparison]) -> pd.DataFrame:
    """Return a row for each comparison and ordered pair of models."""
    rows = [
        (
            each,
            (*each.key, each.estimator, f.model, f.against, *f.ratio[:3], *f.ratio.logs, f.notes),
        )
        for each in comparisons
        for f in each.factors()
    ]
    return table_of(rows, [*KEYS, "against"], ["bayes_factor", "low", "high", *LOGS], ["notes"])


def likelihood_table(comparisons: Iterable[Comparison]) -> pd.DataFrame:
    """Return a row for each likelihood that is absolute, and not given as a log."""
    rows = [
        (each, (*each.key, each.estimator, model, each.kind, *found.widened, found.datasets, notes))
        for each in comparisons
        if not (each.is_relative or each.is_log_evidence)
        for model, own in each.by_model.items()
        for found, notes in [(own.estimate, own.notes)]
    ]
    return table_of(rows, [*KEYS, "kind"], ["likelihood", "low", "high", "datasets"], ["notes"])


def log_evidence_table(comparisons: Iterable[Comparison]) -> pd.DataFrame:
    """Return a row for each likelihood that is given as a log."""
    rows = [
        (each, (*each.key, each.estimator, model, *own.estimate.widened_logs, notes))
        for each in comparisons
        if each.is_log_evidence
        for model, own in each.by_model.items()
        for notes in [own.notes + each.notes]
    ]
    return table_of(rows, KEYS, ["log_evidence", "low", "high"], ["notes"])


def probability_table(
    comparisons: Iterable[Comparison], weight_of: Callable[[str], float]
) -> pd.DataFrame:
    """Return the models' posterior probabilities, from priors in proportion to their weights."""
    rows = [
        (each, (*each.key, each.estimator, model, *_probability(each, model, weight_of)))
        for each in comparisons
        if each.weighs != Weighs.TAIL and len(each.by_model) > 1
        for model in each.by_model
    ]
    return table_of(rows, KEYS, ["probability", "low", "high"], [])


def table_of(
    rows: Iterable[tuple[Comparison, tuple]], names: list[str], numbers: list[str], rest: list[str]
) -> pd.DataFrame:
    """Return the rows as a table, with columns on the estimator of each one's comparison."""
    cells = [(*row, each.weighs, each.is_approximate) for each, row in rows]
    table = pd.DataFrame(cells, columns=[*names, *numbers, *rest, *_ESTIMATOR])
    return table.astype(dict.fromkeys(numbers, float) | {"weighs": int, "approximate": bool})


def leading(table: pd.DataFrame, *among: Weighs) -> pd.DataFrame:
    """Return the rows of the first estimator, of those `among`, that weighs most of the data."""
    rows = table[table.weighs.isin(among or list(Weighs))]
    return rows[rows.estimator.isin(rows.nsmallest(1, "weighs").estimator)]


def _probability(
    comparison: Comparison, model: str, weight_of: Callable[[str], float]
) -> tuple[float, float, float]:
    """Return a model's posterior probability and its ends. Rivals' bounds may leave it NaN."""
    odds = {m: math.log(weight_of(m)) - math.log(weight_of(model)) for m in comparison.by_model}
    ratios = (
        [log + odds[m] for log in comparison.ratio(m, model).logs] for m in odds if m != model
    )
    values, lows, highs = ([exp(each) for each in logs] for logs in zip(*ratios, strict=True))
    total = 1 + sum(each for each in values if not math.isnan(each))
    unsure = sum(high for each, high in zip(values, highs, strict=True) if math.isnan(each))
    is_known = unsure < math.inf and unsure <= NEGLIGIBLE * total
    return 1 / total if is_known else math.nan, 1 / (1 + sum(highs)), 1 / (1 + sum(lows))
