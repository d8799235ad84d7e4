"""Figures of the parameters that fit."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from bayesweep.estimates.weighted_draws import WeightedDraws
from bayesweep.report.drawing import (
    COLOURS,
    FAINT,
    INK,
    add_legend,
    figure_of_histograms,
    figure_of_panels,
    house_style,
    literal,
    new_figure,
)

MAX_POSTERIORS = 30  # six rows of five
MAX_BARS = 24  # finer bins show only the noise of a few hundred datasets
PAIR_BARS = 14  # on each axis of a pair
MAX_PAIRED = 6  # parameters, whose pairs fill 15 panels
NARROW = 0.1  # of the prior's range; such a posterior gets an axis of its own


@house_style()
def posterior_figure(by_model: Mapping[str, WeightedDraws], most: int | None = None) -> Figure:
    """Draw each parameter's posterior over its prior, in up to `most` panels."""
    shown = [(model, name) for model, each in by_model.items() for name in each.parameters][:most]
    figure, panels = figure_of_histograms(len(shown))
    for axes, (model, name) in zip(panels, shown, strict=True):
        _histograms(axes, by_model[model], name)
        axes.set_title(f"{literal(model, 24, 1)}\n{literal(name, 24, 1)}", size=8.5)
    handles = [Patch(color=FAINT), Patch(edgecolor=COLOURS[0], facecolor="none", lw=1.4)]
    add_legend(figure, handles, ["Prior", "Posterior"])
    return figure


def _histograms(axes: Axes, draws: WeightedDraws, name: str) -> None:
    prior, values = draws.prior[name], draws.parameters[name]
    distinct = np.unique(np.append(prior, values))
    if (is_worded := distinct.dtype.kind not in "iuf") or 1 < len(distinct) <= MAX_BARS:
        names = [literal(v, 8, 1) if is_worded else f"{v:.3g}" for v in distinct]
        step = -(-len(distinct) // 4)
        axes.set_xticks(range(len(distinct))[::step], names[::step])
        prior, values = np.searchsorted(distinct, prior), np.searchsorted(distinct, values)
        edges = np.arange(len(distinct) + 1) - 0.5
    else:
        shares = [0.002, 0.998]
        ends = np.quantile(values, shares, weights=draws.weights, method="inverted_cdf")
        whole = np.append(ends, np.quantile(prior, shares))
        is_narrow = 0 < np.ptp(ends) < NARROW * np.ptp(whole)
        edges = np.histogram_bin_edges(ends if is_narrow else whole, MAX_BARS)
        axes.xaxis.set_major_locator(MaxNLocator(3))
    for each, weights, look in (
        (prior, draws.prior_weights, {"fill": True, "color": FAINT}),
        (values, draws.weights, {"color": COLOURS[0], "lw": 1.4}),
    ):
        total = len(each) if weights is None else weights.sum()
        axes.stairs(np.histogram(each, edges, weights=weights)[0] / total, edges, **look)  # type: ignore[arg-type]


def paired(draws: WeightedDraws) -> list[str]:
    """Return the parameters whose pairs are drawn, or none unless there are two."""
    names = [name for name, values in draws.parameters.items() if values.dtype.kind in "iuf"]
    return names[:MAX_PAIRED] if len(names) > 1 else []


@house_style()
def pair_figure(model: str, draws: WeightedDraws) -> Figure:
    """Draw the joint posterior of each pair of a model's parameters."""
    names, values = paired(draws), draws.parameters
    count = len(names) - 1
    figure = new_figure(0.9 + 1.3 * max(count, 2), 0.7 + 1.2 * max(count, 2))
    cells = figure.add_gridspec(count, count)
    edges = {name: _edges(values[name], draws.weights) for name in names}
    for row, column in np.transpose(np.tril_indices(count)).tolist():
        axes, x, y = figure.add_subplot(cells[row, column]), names[column], names[row + 1]
        shares = np.histogram2d(values[x], values[y], (edges[x], edges[y]), weights=draws.weights)
        axes.pcolorfast(edges[x][[0, -1]], edges[y][[0, -1]], shares[0].T, cmap="Blues", vmin=0)
        axes.locator_params(nbins=3)
        axes.set(xlabel=literal(x, 16, 1), ylabel=literal(y, 16, 1))
        axes.label_outer(remove_inner_ticks=True)
    figure.suptitle(literal(model, 40, 1))
    return figure


def _edges(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    ends = np.quantile(values, [0.002, 0.998], weights=weights, method="inverted_cdf")
    margin = 1e-9 * np.abs(ends).max() or 0.5  # a single value needs some width too
    return np.linspace(ends[0] - margin, ends[1] + margin, PAIR_BARS + 1)


@house_style()
def participants_figure(table: pd.DataFrame) -> Figure:
    """Draw one model's posteriors: a panel a parameter, and a line a participant."""
    names = list(table.parameter.unique())[:MAX_POSTERIORS]
    people = list(table.observed.unique())
    is_named = len(people) <= 40
    height = 0.7 + 0.12 * len(people) if is_named else 3.5
    figure, panels = figure_of_panels(len(names), 5, (1.8, height), (0.6, 0), sharey=True)
    for axes, name in zip(panels, names, strict=True):
        rows = table[table.parameter == name]
        places = pd.Index(people).get_indexer(rows.observed)
        axes.hlines(places, rows.low, rows.high, color=COLOURS[0], lw=1 if is_named else 0.4)
        axes.plot(rows["mean"], places, "o", color=INK, ms=2.5 if is_named else 1)
        axes.set_title(literal(name, 24, 1))
        axes.xaxis.set_major_locator(MaxNLocator(3))
    named = people if is_named else []
    panels[0].set_yticks(range(len(named)), [literal(name, 14, 1) for name in named], size=7)
    panels[0].set_ylim(len(people) - 0.5, -0.5)
    return figure
