"""A statistic's mean and spread in bins of one or two parameters, with others held at values."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from bayesweep.errors import InputError, suggest
from bayesweep.inference.sweeps import settings
from bayesweep.inference.sweeps.grid import SweepAxis
from bayesweep.inference.sweeps.sample import SweptParameter, quantile_bins
from bayesweep.study.problems import is_number
from bayesweep.wording import number

QUANTILES = {"q05": 0.05, "q25": 0.25, "median": 0.5, "q75": 0.75, "q95": 0.95}
SUMMARIES = ["rows", "mean", "sd", *QUANTILES]
Varied = TypeVar("Varied", SweptParameter, SweepAxis)


def named(parameters: Sequence[Varied], name: str) -> Varied:
    """Return the parameter of this name. Raise InputError if none that varies has it."""
    known = {each.name: each for each in parameters}
    if name not in known:
        raise InputError(f"no parameter {name!r} varies. {suggest(name, known)}")
    return known[name]


def held(parameters: Sequence[SweptParameter], at: Mapping[str, Any]) -> tuple[np.ndarray, str]:
    """Return which rows have these values, or for a prior lie nearest; and that in words."""
    kept, near, said = np.ones(len(parameters[0].values), bool), {}, []
    for name, value in at.items():
        own = named(parameters, name)
        low, high = np.nanmin(own.values), np.nanmax(own.values)
        if own.words or own.is_grid or len(np.unique(own.values)) <= settings.EFFECT_BINS:
            kept &= own.values == level_of(name, value, own.words, np.unique(own.values))
            said.append(f"{name} = {value}")
        elif is_number(value) and low - 0.01 * (high - low) <= value <= high + 0.01 * (high - low):
            order = np.sort(own.values)
            near[name] = np.abs(np.searchsorted(order, own.values) - np.searchsorted(order, value))
        else:
            raise InputError(f"at: {name} runs from {low:.3g} to {high:.3g}, which lacks {value!r}")
    if not kept.any():
        raise InputError(f"at: no finished row has {' and '.join(said)}")
    if near:
        distance = np.max([*near.values()], axis=0)
        least = min(settings.FEWEST_HELD_ROWS / kept.sum(), 0.1)
        kept &= distance <= np.quantile(
            distance[kept], max(settings.HELD_SHARE ** len(near), least)
        )
    for name in near:
        values = named(parameters, name).values[kept]
        said.append(f"{name} from {number(values.min())} to {number(values.max())}")
    return kept, ", ".join(said)


def level_of(name: str, value: Any, words: Sequence[Any], levels: np.ndarray) -> float:
    """Return the number that stands for one of a parameter's few values."""
    if words and value in words:
        return list(words).index(value)
    if not words and is_number(value) and (is_it := np.isclose(levels, value, 1e-9, 0)).any():
        return float(levels[is_it][0])
    known = [*map(str, words)] or [f"{each:.10g}" for each in levels]
    raise InputError(f"at: {name} is never {value!r}. {suggest(value, known)}")


def bins_of(parameter: SweptParameter, most: int) -> np.ndarray:
    """Return each row's bin. A word has its own."""
    return quantile_bins(parameter.values, len(parameter.words) or most)


def binned(y: np.ndarray, by: Sequence[SweptParameter], most: int | None = None) -> pd.DataFrame:
    """Return the `SUMMARIES` of the finite values in each bin, indexed by the bins' middles."""
    most = most or bin_count(len(y), len(by))
    middles = [
        pd.Series(each.values, name=each.name).groupby(bins_of(each, most)).transform("median")
        for each in by
    ]
    groups = pd.Series(np.where(np.isfinite(y), y, np.nan)).groupby(middles)
    quantiles = groups.quantile([*QUANTILES.values()]).unstack().set_axis([*QUANTILES], axis=1)
    return groups.agg(rows="count", mean="mean", sd="std").join(quantiles)


def bin_count(rows: int, dimensions: int) -> int:
    """Return the bins along each of one or two parameters that so many rows can fill."""
    most = settings.EFFECT_BINS if dimensions == 1 else settings.MAP_BINS
    return int(np.clip((rows / settings.ROWS_PER_BIN) ** (1 / dimensions), 2, most))


def explained(y: np.ndarray, by: Sequence[SweptParameter]) -> float:
    """Return the share of the variance of a statistic's ranks that lies between bins.

    It is adjusted for chance. It orders figures, also where there are no Sobol indices.
    """
    cell, defined = np.zeros(len(y), int), np.isfinite(y)
    for each in by:
        own = bins_of(each, min(bin_count(len(y), len(by)), 8))
        cell = cell * (own.max() + 1) + own
    ranks, cell = pd.Series(y[defined]).rank().to_numpy(), cell[defined]
    counts = np.bincount(cell)
    if (freedom := len(ranks) - np.count_nonzero(counts)) < 1 or not ranks.var():
        return 0.0
    within = ranks - (np.bincount(cell, ranks) / np.maximum(counts, 1))[cell]
    return float(1 - within @ within / freedom / ranks.var(ddof=1))


def by_importance(
    y: np.ndarray, parameters: Sequence[SweptParameter], totals: Mapping[str, float]
) -> list[SweptParameter]:
    """Return the parameters in the order of their total indices, or else of their own effects."""
    return sorted(
        parameters,
        key=lambda each: (-np.nan_to_num(totals.get(each.name, 0)), -explained(y, [each])),
    )


def telling_pairs(
    y: np.ndarray, ranked: Sequence[SweptParameter]
) -> list[Sequence[SweptParameter]]:
    """Return the leading two parameters, and then the pairs that clearly interact."""
    leading = ranked[: settings.PAIRED_PARAMETERS]
    alone = {each.name: explained(y, [each]) for each in leading}
    pairs = list(combinations(leading, 2))
    gains = [explained(y, pair) - sum(alone[each.name] for each in pair) for pair in pairs]
    order = [k for k in np.argsort(gains)[::-1] if k and gains[k] > settings.LEAST_INTERACTION]
    return [*pairs[:1], *(pairs[k] for k in order)]
