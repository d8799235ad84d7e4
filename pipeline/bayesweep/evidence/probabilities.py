"""Posterior probabilities of the models, from equal prior ones."""

import math
from collections.abc import Iterable

import pandas as pd

from bayesweep.evidence.comparison import Comparison

COLUMNS = ["observed", "statistic", "estimator", "model", "probability", "low", "high"]
NEGLIGIBLE = 0.02  # rivals that have only a bound count as nothing, if it is this small a share


def probability_table(comparisons: Iterable[Comparison]) -> pd.DataFrame:
    """Tail factors are not likelihood ratios, and give none."""
    rows = [
        (each.observed, each.statistic, each.estimator, model, *_probability(each, model))
        for each in comparisons
        if each.estimator != "tail" and len(each.by_model) > 1
        for model in each.by_model
    ]
    return pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[4:], float))


def _probability(comparison: Comparison, model: str) -> tuple[float, float, float]:
    rivals = [comparison.factor(m, model).ratio for m in comparison.by_model if m != model]
    total = 1 + sum(each.value for each in rivals if not math.isnan(each.value))
    unsure = sum(each.high for each in rivals if math.isnan(each.value))
    value = 1 / total if unsure <= NEGLIGIBLE * total else math.nan
    return value, 1 / (1 + sum(r.high for r in rivals)), 1 / (1 + sum(r.low for r in rivals))
