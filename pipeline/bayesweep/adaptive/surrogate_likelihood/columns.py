"""What counts as giving each observed value, judged from one model's rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from bayesweep.adaptive.surrogate_likelihood import settings
from bayesweep.adaptive.surrogate_likelihood.splines import fit_best_scale
from bayesweep.adaptive.surrogate_likelihood.stepwise import (
    Predictors,
    StepwiseRegression,
    solve_ridge,
)
from bayesweep.estimates.shape import HUGE, MIN_REPEATS, NOISE, find_shape, rounding_of

# A count has whole numbers or a `resolution`, and steps are any other lattice. An atom is a value
# that recurs among others that are not evenly spaced.
Kind = Literal["count", "steps", "atom", "density"]


@dataclass(frozen=True)
class StatisticColumn:
    """One statistic's simulated values and its observed one, with their kind."""

    name: str
    kind: Kind
    values: np.ndarray  # of a count or steps, how many steps each lies from the observed value
    observed: float
    unit: float = 1.0  # the step, or the resolution
    slack: float = 0.0  # how far the observed value may have been rounded, in units of `values`
    is_possible: bool = True
    is_between: bool = False  # the observed value is not just one step, and takes the nearest

    @property
    def is_lattice(self) -> bool:
        """Whether its values are evenly spaced."""
        return self.kind in ("count", "steps")


def column_of(
    name: str, values: np.ndarray, observed: float, resolution: float | None
) -> StatisticColumn:
    """Return a statistic's column. Infinite values become NaN, and match nothing."""
    values = np.where(np.abs(values) < HUGE, values, np.nan)
    finite = values[~np.isnan(values)][-10 * settings.JUDGED_ROWS :]
    if resolution:
        windows = np.floor((values - observed) / resolution + 0.5 + NOISE)
        return StatisticColumn(name, "count", windows, 0.0, resolution, 0.5)
    if not len(finite):
        return StatisticColumn(name, "density", values, observed)
    shape, rounding = find_shape(finite, finite[:1], len(finite)), rounding_of(observed)
    slack = rounding + shape.tolerance(observed)
    if np.array_equal(finite, np.rint(finite)):
        step, gaps = shape.step or 1.0, values - round(observed)
        step = step if (finite[0] - round(observed)) % step == 0 else 1.0
        is_whole = abs(observed - round(observed)) <= min(NOISE * max(abs(observed), 1), 1e-3)
        return StatisticColumn(name, "count", gaps / step, 0.0, step, is_possible=is_whole)
    if shape.step:
        steps = np.rint((values - shape.nearest_step(observed)) / shape.step)
        is_between = shape.step < 2 * slack or abs(shape.nearest_step(observed) - observed) > slack
        slack = 0.5 + slack / shape.step
        return StatisticColumn(name, "steps", steps, 0.0, shape.step, slack, is_between=is_between)
    nearest = finite[np.argsort(np.abs(finite - observed), kind="stable")[: settings.NEAREST_ROWS]]
    distinct, repeats = np.unique(nearest[np.abs(nearest - observed) <= slack], return_counts=True)
    is_lumpy = (
        len(nearest) == settings.NEAREST_ROWS and len(np.unique(nearest)) < settings.FEWEST_DISTINCT
    )
    is_atom = len(distinct) and repeats.max() >= max(MIN_REPEATS, repeats.sum() / 2)
    if is_atom or (is_lumpy and shape.discrete):
        atom = float(distinct[repeats.argmax()]) if len(distinct) else observed
        is_same = np.abs(values - atom) <= shape.tolerance(atom)
        return StatisticColumn(name, "atom", np.where(is_same, atom, values), atom, slack=slack)
    if not shape.discrete:  # a row at some other point mass cannot match, like an undefined one
        values = np.where(np.isin(values, shape.atoms), np.nan, values)
    return StatisticColumn(name, "density", values, observed, slack=slack)


def without_heaps(column: StatisticColumn) -> StatisticColumn:
    """Make undefined the values that are heaped at one end, far from the observed value.

    Epidemics that die out at once give such a heap. It does not move with the other rows, so no
    location and scale fit both. Its chance is fitted apart, as that of any undefined value is.
    """
    gaps = column.values - column.observed
    if column.kind == "atom" or not (rows := np.count_nonzero(~np.isnan(gaps))):
        return column
    values = column.values
    for away in gaps, -gaps:
        end = np.nanmax(away)
        if (width := settings.HEAP_WIDTH * end) <= column.is_lattice:
            continue
        is_heaped = away > end - width
        beside = np.sum(away > end - 2 * width) - (heaped := is_heaped.sum())
        if max(settings.HEAP_HEIGHT * beside, settings.HEAP_SHARE * rows) < heaped < rows / 2:
            values = np.where(is_heaped, np.nan, values)
    return replace(column, values=values)


def without_determined(
    columns: Sequence[StatisticColumn], rows: np.ndarray
) -> tuple[list[StatisticColumn], str]:
    """Leave out each statistic that others determine at these rows, as it adds no evidence.

    Also returns the name of one whose observed value does not follow from the others', if any.
    A density is dropped before a probability, and a later statistic before an earlier one.
    """
    ordered = sorted(columns, key=lambda column: column.kind == "density")
    rows = rows[-settings.JUDGED_ROWS :]
    if len(rows) < 10 * len(columns):
        return ordered, ""
    kept: list[StatisticColumn] = []
    broken = ""
    for column in ordered:
        if (follows := _follows_linearly(column, kept, rows)) is None:
            kept.append(column)
        elif not follows:
            broken = column.name
    for column in [each for each in reversed(kept) if each.kind != "atom"]:
        others = [each for each in kept if each is not column]
        # Counts that determine each other need no help: the later one then always matches.
        if not others or (column.kind != "density" and all(c.kind != "density" for c in others)):
            continue
        if (follows := _follows_smoothly(column, others, rows)) is not None:
            kept, broken = others, broken if follows else column.name
    return kept, broken


def neighbour_correlation(places: np.ndarray, residuals: np.ndarray) -> float:
    """Return the correlation of nearest neighbours' residuals: 0 for mere noise."""
    places, residuals = places[-settings.JUDGED_ROWS :], residuals[-settings.JUDGED_ROWS :]
    from scipy.spatial import KDTree  # slow to load, and every run imports this module

    pairs = KDTree(places).query(places, 2, eps=1)[1]
    other = np.where(pairs[:, 0] == np.arange(len(places)), pairs[:, 1], pairs[:, 0])
    signs = np.sign(residuals - np.median(residuals))
    return math.sin(math.pi / 2 * float(signs @ signs[other]) / len(signs))  # Blomqvist (1950)


def _is_noise(places: np.ndarray, residuals: np.ndarray) -> bool:
    return neighbour_correlation(places, residuals) < settings.NOISELESS_CORRELATION


def _follows_linearly(
    column: StatisticColumn, others: Sequence[StatisticColumn], rows: np.ndarray
) -> bool | None:
    """Return whether the observed values obey a linear law that all the rows obey.

    Return None if the others do not determine the statistic.
    """
    gaps = np.array([each.values[rows] - each.observed for each in [*others, column]])
    centres = gaps.mean(axis=1)
    given, own = gaps[:-1] - centres[:-1, None], gaps[-1] - centres[-1]
    slopes = solve_ridge(given @ given.T, given @ own) if others else np.empty(0)
    noise = 10 * NOISE * float(np.median(np.abs(own)))
    if np.abs(own - slopes @ given).max() > noise + 1e-13 * abs(centres[-1]):
        return None
    if np.ptp(gaps[-1]) == 0 and column.kind != "density":
        return None if centres[-1] else True  # a rare value may yet come
    slack = column.slack + np.abs(slopes) @ [each.slack for each in others]
    return bool(abs(centres[-1] - slopes @ centres[:-1]) <= slack + 100 * noise)


def _follows_smoothly(
    column: StatisticColumn, others: Sequence[StatisticColumn], rows: np.ndarray
) -> bool | None:
    """Do as `_follows_linearly`, for a law such as that of a variance and its sd."""
    gaps = np.array([each.values[rows] - each.observed for each in [*others, column]])
    sizes = np.abs(gaps) / (np.median(np.abs(gaps), axis=1, keepdims=True) + 1e-300).clip(1e-100)
    near = np.argsort(np.minimum(sizes, 1e3).max(axis=0), kind="stable")[: len(rows) // 2]
    inputs, own = Predictors(len(others), len(near), 1), gaps[-1, near]
    varying, slacks = [], []
    for each, values in zip(others, gaps[:-1, near], strict=True):
        if inputs.add(values, 0.0) is not None:
            varying.append(each)
            slacks.append(each.slack / values.std())
    if not inputs.count or not own.std():
        return None
    regression, weights = StepwiseRegression(inputs, [()]), np.ones(len(near))
    regression.select(own, weights, passes=2)
    if (own - regression.fitted).std() > 4 * settings.DETERMINED_RESIDUAL * own.std():
        return None
    regression.select(own, weights, passes=3)
    residuals = own - regression.fitted
    used = sorted({factor for term in regression.terms for factor in term})
    if residuals.std() > settings.DETERMINED_RESIDUAL * own.std() or not used:
        return None
    if column.kind != "density" and len(used) == 1:
        return None  # a count cut from a density, such as its rounding, is kept beside it
    importance = np.sqrt(
        [
            sum(s**2 for t, s in zip(regression.terms, regression.slopes, strict=True) if f in t)
            for f in used
        ]
    )
    is_exact = residuals.std() < 10 * NOISE * own.std()
    if not is_exact and _is_noise(inputs.real[used].T * importance, residuals):
        return None
    related = [column, *(varying[factor] for factor in used)]
    if all(each.kind == "density" for each in related) and _has_noise(related, rows[near]):
        return None
    slack = column.slack + importance @ np.take(slacks, used) + 2 * np.abs(residuals).max()
    is_inside = (gaps[:-1, near].min(axis=1) <= 0) & (gaps[:-1, near].max(axis=1) >= 0)
    return bool(abs(regression.predicted[0]) <= slack or not is_inside.all())


def _has_noise(columns: Sequence[StatisticColumn], rows: np.ndarray) -> bool:
    """Return whether the closest fit of one to the others leaves noise, not just misfit."""
    values, every = np.array([each.values[rows] for each in columns]), range(len(columns))
    fits = [fit_best_scale(values, k, [j for j in every if j != k]) for k in every]
    best = max(every, key=lambda k: fits[k][2])
    (transform, mean, _), own, others = fits[best], values[best], np.delete(values, best, axis=0)
    residuals = transform(own) - mean(values)
    is_coarse = any(
        all(x in (float(np.float32(x)), float(f"{x:.8g}")) for x in each[:20].clip(-1e38, 1e38))
        for each in values
    )
    sizes = np.abs(residuals) / np.exp(transform.log_slope(own))
    rounding = settings.COARSE_ROUNDING if is_coarse else settings.FINE_ROUNDING
    if np.median(sizes - rounding * np.abs(own)) < 0:
        return False
    return _is_noise(others.T / others.std(axis=1), residuals)
