"""Factors and their intervals on a log axis, with a panel for each pair of models."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from bayesweep.inference.comparison import Weighs
from bayesweep.inference.estimators import ESTIMATORS
from bayesweep.inference.findings import Findings
from bayesweep.report.drawing import (
    COLOURS,
    INK,
    add_legend,
    figure_of_panels,
    house_style,
    literal,
)
from bayesweep.report.factor_tables import WHOLE, joint_first

Pair = tuple[str, str]

COLUMNS = 3  # of panels, across a page
MAX_PAIRS = 12  # four rows of them
MAX_STATISTICS = 60  # two screens of rows
MAX_NAMED_ROWS = 36  # beyond this, a statistic's observed datasets share its row
MAX_MARKS = 3000  # in a panel; more only cover each other
_LOOKS: dict[Weighs, dict[str, Any]] = {
    Weighs.TRIALS: {"color": COLOURS[2]},
    Weighs.STATISTICS: {"color": INK},
    Weighs.STATISTIC: {"color": COLOURS[0]},
    Weighs.TAIL: {"color": COLOURS[1], "markerfacecolor": "white"},
}
_MARKERS = "oDs^v"  # in the order of the estimators


def pairs_to_draw(factors: pd.DataFrame) -> list[Pair]:
    """Return every pair of up to four models, or else the leader against each other one."""
    proper = factors[factors.weighs != Weighs.TAIL]
    wins = (proper.low > 1).groupby(proper.model, sort=False).sum()
    models = list(wins.sort_values(ascending=False, kind="stable").index)
    compared = set(proper[["model", "against"]].drop_duplicates().itertuples(index=False))
    pairs = [pair for pair in combinations(models, 2) if pair in compared]
    return pairs if len(models) <= 4 else pairs[: min(len(models) - 1, MAX_PAIRS)]


def drawable(factors: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of as many statistics and observed datasets as a figure can hold."""
    factors = joint_first(factors)
    statistics = factors.statistic.unique()[:MAX_STATISTICS]
    datasets = factors.observed.unique()[: MAX_MARKS // len(statistics)]
    return factors[factors.statistic.isin(statistics) & factors.observed.isin(datasets)]


@house_style()
def factor_figure(factors: pd.DataFrame, pairs: Sequence[Pair], findings: Findings) -> Figure:
    """Draw the factors and their intervals, in a panel with its own axis for each pair."""
    placed, labels, row_height = _placed(factors, findings)
    columns = min(len(pairs), COLUMNS)
    each = 2.7 if columns > 1 else 4.5, 1.0 + row_height * max(len(labels), 2)
    margin = 0.3 + 0.065 * max(len(line) for label in labels for line in label.split("\n"))
    figure, panels = figure_of_panels(len(pairs), columns, each, (margin, 0))
    figure.set_layout_engine("constrained", wspace=0.07)
    for position, (axes, (model, against)) in enumerate(zip(panels, pairs, strict=True)):
        rows = placed[(placed.model == model) & (placed.against == against)]
        _frame(axes, reach := _reach(rows), len(labels), model, against)
        named = labels if position % columns == 0 else []
        axes.set_yticks(range(len(named)), named)
        for estimator, part in rows.groupby("estimator"):
            _marks(axes, part, estimator, reach, size=4.5 if len(part) <= 2 * len(labels) else 2)
    entries = {
        ESTIMATORS[name].TITLE: Line2D([], [], ms=4.5, lw=1.2, **_look(name))
        for name in factors.estimator.unique()
    }
    if factors.bayes_factor.isna().any():
        entries["Only a bound"] = Line2D([], [], color="#666666", marker=">", ms=4.5, ls=":")
    add_legend(figure, list(entries.values()), list(entries))
    return figure


def _look(estimator: str) -> dict[str, Any]:
    marker = _MARKERS[list(ESTIMATORS).index(estimator) % len(_MARKERS)]
    return _LOOKS[ESTIMATORS[estimator].WEIGHS] | {"marker": marker}


def _placed(factors: pd.DataFrame, findings: Findings) -> tuple[pd.DataFrame, list[str], float]:
    """Return the factors with their heights `y`, the rows' labels, and a row's inches."""
    whole = factors.weighs.map({weighs: each.title for weighs, each in WHOLE.items()})
    statistic, names = pd.factorize(factors.statistic.where(whole.isna(), whole))
    dataset, datasets = pd.factorize(factors.observed)
    labels = list(map(findings.label, names))
    tail = (factors.weighs == Weighs.TAIL).to_numpy()
    if len(datasets) > 1 and len(names) * len(datasets) > MAX_NAMED_ROWS:
        y = statistic + 0.8 * ((dataset + 0.5 * tail) / len(datasets) - 0.5)
        row_height = min(max(3 / len(names), 0.4), 0.08 * len(datasets) + 0.2)
    else:
        y = statistic * len(datasets) + dataset + (0.36 * tail - 0.18) * tail.any()
        row_height = 0.32 if tail.any() else 0.27
        if len(datasets) > 1:
            noun = "Participant " if (factors.weighs == Weighs.TRIALS).any() else ""
            whose = [f"{noun}{each}" for each in datasets]
            is_one = len(labels) == 1 and noun
            labels = whose if is_one else [f"{each}: {label}" for label in labels for each in whose]
    return factors.assign(y=y), [literal(label, 30) for label in labels], row_height


def _reach(factors: pd.DataFrame) -> float:
    """Return the power of ten at which the axis ends, either way."""
    ends = factors[["low", "high"]].to_numpy().ravel()
    logs = np.abs(np.log10(ends[(ends > 0) & np.isfinite(ends)]))
    return min(max(1.12 * logs.max(initial=0) + 0.3, 1.15), 290)


def _frame(axes: Axes, reach: float, rows: int, model: str, against: str) -> None:
    axes.set_xscale("log")
    axes.set(xlim=(10.0**-reach, 10.0**reach), ylim=(rows - 0.5, -0.5))
    step = max(math.ceil(reach / 3), 1)
    last = int(reach / step) * step
    powers = range(-last, last + 1, step)
    if last > 4:
        texts = [f"1e{k}" if k else "1" for k in powers]
    else:
        texts = [f"1/{10**-k:,}" if k < 0 else f"{10**k:,}" for k in powers]
    axes.set_xticks([10.0**k for k in powers], texts)
    axes.xaxis.set_minor_locator(NullLocator())
    axes.axvspan(1 / 3, 3, color="#ececec", lw=0)
    axes.axvline(1, color="#888888", lw=0.8)
    axes.hlines(np.arange(rows - 1) + 0.5, *axes.get_xlim(), color="#e4e4e4", lw=0.5)
    axes.spines.left.set_visible(False)
    axes.tick_params(axis="y", length=0)
    is_tall = rows > 20  # its foot may be off the screen
    axes.tick_params(axis="x", top=is_tall, labeltop=is_tall, labelsize=7.5)
    axes.set_title(literal(f"{model} / {against}", 30), loc="center", pad=20 if is_tall else 6)
    left, right = (literal(name, 18, 1) for name in (against, model))
    axes.set_xlabel(f"← {left}  |  {right} →", size=8)


def _marks(axes: Axes, rows: pd.DataFrame, estimator: str, reach: float, size: float) -> None:
    look = _look(estimator)
    colour, edge = look["color"], 10.0 ** (0.96 * reach)
    found = rows[rows.bayes_factor.notna()]
    ends = found.low.clip(lower=1 / edge), found.high.clip(upper=edge)
    axes.hlines(found.y, *ends, color=colour, lw=size / 3.5)
    axes.plot(found.bayes_factor, found.y, ls="", ms=size, **look)
    bounds = rows[rows.bayes_factor.isna()]
    above, below = bounds[bounds.low > 0], bounds[bounds.high < math.inf]
    for part, start, end, arrow in (
        (above, above.low, edge, ">"),
        (below, below.high, 1 / edge, "<"),
    ):
        if len(part):
            axes.hlines(part.y, start, end, color=colour, lw=size / 3.5, linestyles=":")
            axes.plot(start, part.y, "|", color=colour, ms=1.5 * size)
            axes.plot(np.full(len(part), end), part.y, arrow, color=colour, ms=size)
