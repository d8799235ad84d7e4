"""Comparisons as tables: factors, likelihoods and the models' probabilities."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from bayesweep.inference.comparison import Comparison, Weighs
from bayesweep.inference.pairwise import Pairwise

KEYS = ["observed", "statistic", "estimator", "model"]
LOGS = ["log_value", "log_low", "log_high"]
_ESTIMATOR = ["weighs", "approximate"]
INTERNAL = [*LOGS, *_ESTIMATOR, "left_out"]  # columns that serve the report, and are in no file
NEGLIGIBLE = 0.02  # rivals that have only a bound count as nothing, if it is this small a share


def factor_table(comparisons: Iterable[Comparison]) -> pd.DataFrame:
    """Return a row for each comparison and ordered pair of models."""
    numbers = ["bayes_factor", "low", "high", *LOGS]
    parts = [table_of([], [*KEYS, "against"], numbers, ["notes"])]
    for pairs in Pairwise.batches(comparisons):
        first, second = np.nonzero(pairs.is_other)
        own = np.repeat(np.arange(len(pairs.comparisons)), len(first))
        about = [(each, (*each.key, each.estimator)) for each in pairs.comparisons]
        part = table_of(about, KEYS[:-1], [], []).take(own).reset_index(drop=True)
        models = np.array([list(each.by_model) for each in pairs.comparisons], object)
        columns = {"model": models[:, first].ravel(), "against": models[:, second].ravel()}
        for name, values in zip(numbers, pairs.ratios[:3] + pairs.ratios[4:7], strict=True):
            columns[name] = values[:, first, second].ravel()
        columns["notes"] = np.fromiter(pairs.notes(), object)
        parts.append(part.assign(**columns)[parts[0].columns])
    return pd.concat(parts[1:] or parts, ignore_index=True)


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
        (each, (*each.key, each.estimator, model, *numbers))
        for pairs in Pairwise.batches(each for each in comparisons if each.weighs != Weighs.TAIL)
        for each, own in zip(pairs.comparisons, _probabilities(pairs, weight_of), strict=True)
        for model, numbers in zip(each.by_model, own.tolist(), strict=True)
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


@np.errstate(over="ignore", invalid="ignore")
def _probabilities(pairs: Pairwise, weight_of: Callable[[str], float]) -> np.ndarray:
    """Return each model's posterior probability and its ends. Rivals' bounds may leave it NaN."""
    logs = np.log([[*map(weight_of, each.by_model)] for each in pairs.comparisons])
    odds = logs[:, :, None] - logs[:, None]
    values, lows, highs = (np.where(pairs.is_other, np.exp(e + odds), 0) for e in pairs.ratios[4:7])
    total, unsure = 1 + np.nansum(values, axis=1), np.sum(highs, axis=1, where=np.isnan(values))
    share = np.where((unsure < np.inf) & (unsure <= NEGLIGIBLE * total), 1 / total, np.nan)
    return np.stack([share, 1 / (1 + highs.sum(axis=1)), 1 / (1 + lows.sum(axis=1))], -1)
