"""Comparisons as tables: factors, likelihoods and the models' probabilities."""

import math
from collections.abc import Iterable

import pandas as pd

from bayesweep.inference.comparison import Comparison

KEYS = ["observed", "statistic", "estimator", "model"]
NEGLIGIBLE = 0.02  # rivals that have only a bound count as nothing, if it is this small a share


def factor_table(comparisons: Iterable[Comparison]) -> pd.DataFrame:
    rows = [
        (*each.key, each.estimator, f.model, f.against, *f.ratio[:3], f.notes, each.is_approximate)
        for each in comparisons
        for f in each.factors()
    ]
    return _table(rows, [*KEYS, "against"], ["bayes_factor", "low", "high"], "notes", "approximate")


def likelihood_table(comparisons: Iterable[Comparison]) -> pd.DataFrame:
    rows = [
        (*each.key, each.estimator, model, each.kind, *found.widened, found.datasets, notes)
        for each in comparisons
        if not each.is_relative
        for model, own in each.by_model.items()
        for found, notes in [(own.estimate, own.notes + own.caveats)]
    ]
    return _table(rows, [*KEYS, "kind"], ["likelihood", "low", "high", "datasets"], "notes")


def probability_table(comparisons: Iterable[Comparison]) -> pd.DataFrame:
    """From equal prior probabilities."""
    rows = [
        (*each.key, each.estimator, model, *_probability(each, model))
        for each in comparisons
        if each.is_likelihood and len(each.by_model) > 1
        for model in each.by_model
    ]
    return _table(rows, KEYS, ["probability", "low", "high"])


def worded(table: pd.DataFrame) -> pd.DataFrame:
    """The table as users get it, with its notes in one column of text."""
    notes = ["; ".join(each) for each in table.notes]
    if "bayes_factor" in table:
        ends = zip(table.bayes_factor, table.low, table.high, notes, strict=True)
        notes = [_kind_of_bound(value, low, high) + note for value, low, high, note in ends]
    table = table.drop(columns="approximate", errors="ignore").rename(columns={"notes": "note"})
    return table.assign(note=pd.Series(notes, table.index, str))


def _kind_of_bound(value: float, low: float, high: float) -> str:
    if not math.isnan(value):
        return ""
    return (
        "lower bound only: " if low else "upper bound only: " if high < math.inf else "no factor: "
    )


def _probability(comparison: Comparison, model: str) -> tuple[float, float, float]:
    rivals = [comparison.ratio(m, model) for m in comparison.by_model if m != model]
    total = 1 + sum(each.value for each in rivals if not math.isnan(each.value))
    unsure = sum(each.high for each in rivals if math.isnan(each.value))
    value = 1 / total if unsure <= NEGLIGIBLE * total else math.nan
    return value, 1 / (1 + sum(r.high for r in rivals)), 1 / (1 + sum(r.low for r in rivals))


def _table(rows: list[tuple], names: list[str], numbers: list[str], *rest: str) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=[*names, *numbers, *rest])
    return table.astype(dict.fromkeys(numbers, float) | dict.fromkeys(rest[1:], bool))
