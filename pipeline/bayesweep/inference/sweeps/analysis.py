"""How a statistic depends on a grid: a linear model, additive smooths and their interaction."""

import math
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
from scipy.interpolate import BSpline

from bayesweep.inference.sweeps import settings
from bayesweep.inference.sweeps.grid import Sweep, SweepAxis
from bayesweep.inference.sweeps.regression import GroupedRegression, Test, Variation


@dataclass(frozen=True)
class Term:
    """One row of an ANOVA table."""

    name: str
    test: Test
    slope: float = math.nan


@dataclass(frozen=True)
class AdditiveEffect:
    """An axis's part of the additive model, about its mean."""

    axis: SweepAxis
    values: np.ndarray
    effect: np.ndarray
    error: np.ndarray  # standard


@dataclass(frozen=True)
class Anova:
    """The ANOVA table of one regression."""

    explained: float  # R squared
    residual_df: int
    terms: list[Term]
    untested: str = ""  # why its terms have no p-values


@dataclass(frozen=True)
class Analysis:
    """The three regressions of one statistic on a grid, or why there are none."""

    obstacle: str = ""  # why there is none
    linear: Anova | None = None
    additive: Anova | None = None  # its terms are each smooth, then each one's curvature
    interaction: Anova | None = None
    smooths: list[AdditiveEffect] = field(default_factory=list)
    sampled: int = 0  # points, if not all were used


class _Axis:
    """An axis's columns in a regression, at the points that are analysed."""

    def __init__(self, axis: SweepAxis, chosen: np.ndarray) -> None:
        self.axis = axis
        used, self.codes = np.unique(axis.codes[chosen], return_inverse=True)
        self.values = axis.values[used]
        self.levels = np.log10(self.values) if axis.log else self.values.astype(float)
        self.name = f"log10({axis.name})" if axis.log else axis.name
        self.span = float(np.ptp(self.levels))

    def at_levels(self, width: int) -> np.ndarray:
        """Return up to `width` spline columns by level: a line if 1, and one for each word."""
        count = len(self.levels)
        if width == 1 and not self.axis.worded:
            return (self.levels[:, None] - self.levels.mean()) / self.span
        if self.axis.worded or count <= width + 1:
            return np.eye(count)[:, 1:]
        x, degree = (self.levels - self.levels[0]) / self.span, min(width, 3)
        knots = np.quantile(x, np.linspace(0, 1, width - degree + 2))
        padded = np.pad(knots, degree, mode="edge")
        return BSpline.design_matrix(x, padded, degree).toarray()[:, 1:]

    def columns(self, width: int) -> np.ndarray:
        """Return the same columns by point."""
        return self.at_levels(width)[self.codes]


def analyse(sweep: Sweep) -> Analysis:
    """Regress a statistic on its grid, or say why that cannot be done."""
    chosen = np.flatnonzero(sweep.defined)
    sampled = settings.MOST_POINTS if len(chosen) > settings.MOST_POINTS else 0
    if sampled:
        chosen = np.sort(np.random.default_rng(0).choice(chosen, sampled, replace=False))
    axes = [_Axis(axis, chosen) for axis in sweep.axes if len(np.unique(axis.codes[chosen])) > 1]
    part = Sweep(sweep.axes, sweep.count[chosen], sweep.mean[chosen], sweep.sd[chosen])
    if obstacle := _obstacle(part, axes):
        return Analysis(obstacle)
    variation = Variation.of(part.count, part.mean, part.sd)
    additive, smooths = _additive(variation, axes)
    interaction = _interaction(variation, axes) if len(axes) > 1 else None
    return Analysis("", _linear(variation, axes), additive, interaction, smooths, sampled)


def _obstacle(sweep: Sweep, axes: list[_Axis]) -> str:
    if not axes:
        return "too few distinct points have a value"
    if sweep.is_constant:
        return "the statistic is constant"
    if len(axes) > settings.MOST_AXES:
        return f"more than {settings.MOST_AXES} parameters vary"
    for each in axes:
        if each.axis.worded and len(each.levels) > settings.MOST_WORDS:
            return f"{each.name} has more than {settings.MOST_WORDS} words"
    widths = [each.at_levels(settings.CROSSED_COLUMNS).shape[1] for each in axes]
    columns = sum(first * second for first, second in combinations(widths, 2))
    too_many = columns > settings.MOST_COLUMNS
    return f"its interactions need more than {settings.MOST_COLUMNS} terms" if too_many else ""


def _linear(variation: Variation, axes: list[_Axis]) -> Anova:
    """Return the ANOVA of straight lines and their products.

    Type II ANOVA (Langsrud 2003): each term is added to all those that do not contain it.
    """
    blocks: dict[tuple, np.ndarray] = {(k,): axis.columns(1) for k, axis in enumerate(axes)}
    mains = GroupedRegression(variation, _columns(variation, *blocks.values()))
    starts = np.cumsum([1, *(block.shape[1] for block in blocks.values())])
    slopes = mains.coefficients[starts[:-1]] / [axis.span for axis in axes]
    pairs = combinations(range(len(axes)), 2)
    crossed: dict[tuple, np.ndarray] = {(j, k): _product(blocks[j,], blocks[k,]) for j, k in pairs}
    whole = GroupedRegression(variation, _columns(variation, *blocks.values(), *crossed.values()))
    # The products may leave nothing to test the main effects against.
    if whole.residual_df < settings.FEWEST_RESIDUAL_DF:
        whole = mains
    else:
        blocks |= crossed
    terms = []
    for key, block in blocks.items():
        rest = _columns(
            variation, *(b for other, b in blocks.items() if not set(key) <= set(other))
        )
        is_last = rest.shape[1] + block.shape[1] == whole.columns.shape[1]
        test = whole.test(
            rest, None if is_last else GroupedRegression(variation, np.hstack([rest, block]))
        )
        slope = math.nan
        if len(key) == 1 and not axes[key[0]].axis.worded and test.df:
            slope = slopes[key[0]]
        terms.append(Term(" × ".join(axes[k].name for k in key), test, slope))
    return _anova(whole, terms)


def _additive(variation: Variation, axes: list[_Axis]) -> tuple[Anova, list[AdditiveEffect]]:
    """Return the ANOVA of a spline for each axis, and those splines."""
    width = _affordable(variation, axes, settings.SMOOTH_COLUMNS)
    blocks = [axis.columns(width) for axis in axes]
    fit = GroupedRegression(variation, _columns(variation, *blocks))
    ends = np.cumsum([1, *(block.shape[1] for block in blocks)])
    coefficients, covariance = fit.coefficients, fit.covariance
    terms, curvatures, smooths = [], [], []
    for k, axis in enumerate(axes):
        others = _columns(variation, *blocks[:k], *blocks[k + 1 :])
        terms.append(Term(axis.name, fit.test(others)))
        if not axis.axis.worded and blocks[k].shape[1] > 1:
            straight = np.hstack([others, axis.columns(1)])
            curvatures.append(Term(f"{axis.name}, beyond a line", fit.test(straight)))
        if terms[-1].test.df == blocks[k].shape[1]:  # or its shape is partly another axis's
            own, rows = slice(*ends[k : k + 2]), axis.at_levels(width) - blocks[k].mean(axis=0)
            error = (
                np.sqrt(np.abs((rows @ covariance[own, own] * rows).sum(axis=1))) * variation.unit
            )
            smooths.append(AdditiveEffect(axis.axis, axis.values, rows @ coefficients[own], error))
    return _anova(fit, terms + curvatures), smooths


def _interaction(variation: Variation, axes: list[_Axis]) -> Anova:
    """Return the ANOVA of each pair's interaction.

    Main effects are left free: on an uneven grid, their misfit would look like interaction.
    """
    pairs = list(combinations(axes, 2))
    free = _affordable(variation, axes, settings.MAIN_EFFECT_COLUMNS)
    mains = _columns(variation, *(axis.columns(free) for axis in axes))
    for width in range(min(settings.CROSSED_COLUMNS, free), 0, -1):
        crossed = [_product(first.columns(width), second.columns(width)) for first, second in pairs]
        fit = GroupedRegression(variation, np.hstack([mains, *crossed]))
        wanted = variation.count.sum() * settings.INTERACTION_RESIDUAL_SHARE
        if fit.residual_df >= max(wanted, settings.FEWEST_RESIDUAL_DF):
            break
    terms = [
        Term(
            f"{first.name} × {second.name}",
            fit.test(np.hstack([mains, *crossed[:k], *crossed[k + 1 :]])),
        )
        for k, (first, second) in enumerate(pairs)
    ]
    if len(terms) > 1:
        terms.insert(0, Term("all pairs", fit.test(mains)))
    return _anova(fit, terms)


def _affordable(variation: Variation, axes: list[_Axis], most: int) -> int:
    """Return the widest spline that leaves enough datasets for the residual."""
    for width in range(most, 1, -1):
        each = [len(a.levels) - 1 if a.axis.worded else min(len(a.levels) - 1, width) for a in axes]
        if 1 + sum(each) <= settings.MOST_TERM_SHARE * variation.count.sum():
            return width
    return 1


def _anova(fit: GroupedRegression, terms: list[Term]) -> Anova:
    return Anova(max(1 - fit.residual, 0), fit.residual_df, terms, fit.obstacle)


def _columns(variation: Variation, *blocks: np.ndarray) -> np.ndarray:
    return np.hstack([np.ones((len(variation.count), 1)), *blocks])


def _product(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)
