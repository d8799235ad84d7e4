"""Figures of any sweep, from a sample of its rows: effects, maps, trajectories and influence."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bayesweep.inference.sweeps.effects import binned, bins_of, by_importance, telling_pairs
from bayesweep.inference.sweeps.grid import SweepAxis
from bayesweep.inference.sweeps.influence import UNEXPLAINED
from bayesweep.inference.sweeps.sample import SweptParameter
from bayesweep.inference.sweeps.settings import TRAJECTORY_BINS
from bayesweep.report.drawing import (
    COLOURS,
    INK,
    add_legend,
    figure_of_panels,
    house_style,
    line_style,
    literal,
    new_figure,
)
from bayesweep.report.sweep_figure import COLOUR_MAP, label_axis, label_levels
from bayesweep.report.text import listed
from bayesweep.study.points import Axis
from bayesweep.wording import number

MAX_EFFECTS = 9  # three rows of three, with the maps
MAX_MAPS = 3
MAX_TRAJECTORY_PANELS = 6
MAX_BARS = 16
MAX_LINES = 7
SIDE = (2.9, 2.3)  # of a panel, in inches


@house_style()
def overview_figure(
    y: np.ndarray, parameters: Sequence[SweptParameter], totals: Mapping[str, float], title: str
) -> tuple[Figure, str]:
    """Draw each parameter's effect, the most influential first, and then maps of pairs."""
    ranked = by_importance(y, parameters, totals)
    figure, caption = effects_figure(y, ranked[:MAX_EFFECTS], telling_pairs(y, ranked), title)
    left_out = [each.name for each in ranked[MAX_EFFECTS:]]
    return figure, f"{caption} Not drawn: {listed(left_out)}." if left_out else caption


@house_style()
def effects_figure(
    y: np.ndarray,
    single: Sequence[SweptParameter],
    pairs: Sequence[Sequence[SweptParameter]],
    title: str,
) -> tuple[Figure, str]:
    """Draw a statistic along each of some parameters and over some pairs, with a caption."""
    pairs, said = pairs[:MAX_MAPS], []
    figure, panels = figure_of_panels(len(single) + len(pairs), 3, SIDE, (0.4, 0.3))
    for axes, parameter in zip(panels, single, strict=False):
        _effect(axes, y, parameter)
        if axes is not panels[0]:
            axes.sharey(panels[0])
    for axes, pair in zip(panels[len(single) :], pairs, strict=True):
        _map(axes, y, *pair)
    figure.suptitle(literal(title, 60), x=0.01, ha="left", size=10)
    if single:
        said.append("The mean, and the central 50% and 90% of the datasets.")
    if pairs:
        said.append("A map shows the mean, in bins of about equal probability.")
    if missing := np.mean(~np.isfinite(y)):
        said.append(f"{number(100 * missing, 2)}% of the rows have no finite value.")
    return figure, " ".join(said)


def _axis(parameter: SweptParameter, middles: pd.Index) -> SweepAxis:
    """Return the axis whose levels are these bins' middles."""
    levels = [parameter.words[int(k)] if parameter.words else float(k) for k in middles]
    return SweepAxis.of(parameter.name, Axis.of([*map(str, levels)] if parameter.words else levels))


def _effect(axes: Axes, y: np.ndarray, parameter: SweptParameter) -> None:
    table = binned(y, [parameter])
    axis = _axis(parameter, table.index)
    for low, high, width in (table.q05, table.q95, 2), (table.q25, table.q75, 6):
        if axis.worded:
            axes.vlines(axis.values, low, high, COLOURS[0], lw=width, alpha=0.3)
        else:
            axes.fill_between(axis.values, low, high, color=COLOURS[0], alpha=0.17, lw=0)
    look = "o" if axis.worded else ".-" if len(axis) < 10 else "-"
    axes.plot(axis.values, table["mean"], look, color=COLOURS[0], lw=1.4, ms=4)
    label_axis(axes, "x", axis)


def _map(axes: Axes, y: np.ndarray, across: SweptParameter, up: SweptParameter) -> None:
    means = binned(y, [up, across])["mean"].unstack()
    image = axes.imshow(means, COLOUR_MAP, origin="lower", aspect="auto", interpolation="nearest")
    for ruler, parameter, middles in (
        (axes.xaxis, across, means.columns),
        (axes.yaxis, up, means.index),
    ):
        label_levels(ruler, _axis(parameter, middles), digits=3, most=3)
        ruler.set_label_text(literal(parameter.name, 30))
    axes.figure.colorbar(image, ax=axes, ticks=MaxNLocator(4), aspect=16)


@house_style()
def trajectories_figure(
    curves: np.ndarray,
    positions: np.ndarray,
    parameters: Sequence[SweptParameter],
    title: str,
    xlabel: str,
) -> tuple[Figure, str]:
    """Draw an array, shaped (element, row), as a band for low, middle and high parameter values."""
    drawn = parameters[:MAX_TRAJECTORY_PANELS]
    figure, panels = figure_of_panels(len(drawn), 3, (3.1, 2.5), (0.2, 0.3), sharey=True)
    frame = pd.DataFrame(np.where(np.isfinite(curves), curves, np.nan).T)
    for axes, parameter in zip(panels, drawn, strict=True):
        bins = bins_of(parameter, TRAJECTORY_BINS)
        shown = np.unique(bins)[:MAX_LINES]
        lines, labels = [], []
        for own, colour in zip(
            shown, colormaps[COLOUR_MAP](np.linspace(0, 0.8, len(shown))), strict=True
        ):
            low, middle, high = frame[bins == own].quantile([0.05, 0.5, 0.95]).to_numpy()
            axes.fill_between(positions, low, high, color=colour, alpha=0.16, lw=0)
            lines += axes.plot(positions, middle, color=colour, lw=1.3)
            labels.append(literal(_range(parameter, parameter.values[bins == own]), 18, 1))
        legend = axes.legend(lines, ["x"] * len(lines), fontsize=7, frameon=False, handlelength=1)
        for entry, label in zip(legend.get_texts(), labels, strict=True):
            entry.set_text(label)  # Matplotlib would drop a label that begins with _
        axes.set(title=f"By {literal(parameter.name, 28, 1)}", xlabel=xlabel)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    figure.suptitle(literal(title, 60), x=0.01, ha="left", size=10)
    return figure, "The median and the central 90% of the datasets, at each element."


def _range(parameter: SweptParameter, values: np.ndarray) -> str:
    if parameter.words:
        return str(parameter.words[int(values[0])])
    return " to ".join(dict.fromkeys(number(each) for each in (values.min(), values.max())))


@house_style()
def influence_figure(table: pd.DataFrame, title: str) -> Figure:
    """Draw one statistic's indices as bars, with the interval of each total."""
    rest = table.parameter == UNEXPLAINED
    some = f" (the {MAX_BARS} largest of {len(table) - 1})" if len(table) > MAX_BARS + 1 else ""
    table = pd.concat([table[~rest].nlargest(MAX_BARS, "total"), table[rest]])
    figure = new_figure(3.6, 1.0 + 0.22 * len(table))
    axes, places = figure.subplots(), np.arange(len(table))
    colours = [COLOURS[0]] * (len(table) - 1) + [COLOURS[-1]]
    total = axes.barh(places, table.total, 0.7, color=colours, alpha=0.35)
    first = axes.barh(places[:-1], table.first_order[:-1], 0.7, color=COLOURS[0])
    axes.hlines(places, table.total_low, table.total_high, INK, lw=1)
    axes.set_yticks(places, [literal(name, 20, 1) for name in table.parameter])
    axes.set(title=literal(title, 36), xlim=(0, 1), xlabel=f"Share of the variance{some}")
    axes.invert_yaxis()
    add_legend(figure, [first[0], total[0]], ["first order", "total"])
    return figure


@house_style()
def influence_along_figure(
    table: pd.DataFrame, positions: Mapping[str, int], title: str, xlabel: str
) -> Figure:
    """Draw the total indices of an array's elements along its index."""
    figure = new_figure(3.6, 2.3)
    axes, handles = figure.subplots(), {}
    peaks = table[table.parameter != UNEXPLAINED].groupby("parameter").total.max()
    for k, name in enumerate([*peaks.nlargest(MAX_LINES).index, UNEXPLAINED]):
        own = table[table.parameter == name]
        style = {"color": COLOURS[-1], "linestyle": ":"} if name == UNEXPLAINED else line_style(k)
        x = own.statistic.map(positions)
        (handles[name],) = axes.plot(x, own.total, marker=".", ms=3, **style)
        axes.fill_between(x, own.total_low, own.total_high, color=style["color"], alpha=0.13, lw=0)
    axes.set(title=literal(title, 42), xlabel=xlabel, ylabel="Total index", ylim=(0, 1.02))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    add_legend(figure, [*handles.values()], [*handles])
    return figure
