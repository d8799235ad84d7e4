"""Figures of what fitted models say of each trial, and of the statistics of their plays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from bayesweep.data.trials import Trials
from bayesweep.report.drawing import (
    COLOURS,
    INK,
    add_legend,
    figure_of_panels,
    house_style,
    literal,
)
from bayesweep.simulators.trialwise.predicting.result import Predictions

MAX_SERIES = 12  # panels, each as wide as the page
MAX_STATISTICS = 24  # six rows of four

Series = tuple[str, Predictions, int]  # a model, its predictions, and the place of a quantity


def series_of(by_model: Mapping[str, Predictions], *methods: str) -> list[Series]:
    """Return the quantities that these methods give. Codes are categories, and have no mean."""
    found = []
    for model, own in by_model.items():
        for place, each in enumerate(own.quantities):
            alike = [q for q in own.quantities if q[:2] == each[:2] and q.category is not None]
            is_mean = each.category is None and not each.is_absence
            is_needless = (is_mean and alike) or (len(alike) == 2 and each == alike[0])
            has_values = not np.isnan(own.values[place, :, :, 0]).all()
            if each.method in methods and has_values and not is_needless:
                found.append((model, own, place))
    return found


@house_style()
def prediction_figure(trials: Trials, by_model: Mapping[str, Predictions]) -> Figure:
    """Draw what each model expects at each trial, over what the participant did."""
    shown = []
    for model, own in by_model.items():
        shown += series_of({model: own}, "respond") or series_of({model: own}, "likelihood")
    figure, panels, times = _panels(trials, shown := shown[:MAX_SERIES])
    legend: dict[str, Any] = {"Response": Line2D([], [], color=INK, marker=".", ms=3, ls="")}
    legend["Expected, given the earlier trials"] = Line2D([], [], color=COLOURS[0])
    for axes, (_, own, place) in zip(panels, shown, strict=True):
        quantity, (mean, _, low, high) = own.quantities[place], own.values[place, 0].T
        axes.plot(times, mean, color=COLOURS[0], lw=0.8)
        if quantity.method != "respond" or quantity.column not in trials.table:
            continue
        real = quantity.of(trials.table[quantity.column].to_numpy())
        axes.plot(times, real, ".", color=INK, ms=2.5)
        if not _is_share(low, high, real):
            axes.fill_between(times, low, high, color=COLOURS[0], alpha=0.18, lw=0)
            legend["Its central 95%"] = Patch(color=COLOURS[0], alpha=0.18)
            continue
        for first, last, middle, least, most in own.stretches.get(own.names[place], ()):
            stretch = times[[int(first), int(last)]]
            axes.fill_between(stretch, least, most, color=COLOURS[4], alpha=0.3, lw=0)
            axes.plot(stretch, [middle, middle], color=COLOURS[1])
            legend["Mean response"] = Line2D([], [], color=COLOURS[1])
            legend["95% of the model's own plays"] = Patch(color=COLOURS[4], alpha=0.3)
    add_legend(figure, list(legend.values()), list(legend))
    return figure


@house_style()
def state_figure(trials: Trials, by_model: Mapping[str, Predictions]) -> Figure:
    """Draw what each model recorded at each trial, given all the trials and given the past."""
    shown = series_of(by_model, "see", "learn")[:MAX_SERIES]
    figure, panels, times = _panels(trials, shown)
    legend: dict[str, Any] = {"Given all the trials": Line2D([], [], color=COLOURS[0])}
    for axes, (_, own, place) in zip(panels, shown, strict=True):
        past, (mean, _, low, high) = own.values[place, 0, :, 0], own.values[place, 1].T
        axes.plot(
            times, mean, color=COLOURS[0], lw=1, marker="." if np.isnan(mean).any() else "", ms=2
        )
        if not _is_share(low, high):
            axes.fill_between(times, low, high, color=COLOURS[0], alpha=0.18, lw=0)
            legend["Its central 95%"] = Patch(color=COLOURS[0], alpha=0.18)
        if not np.array_equal(past, mean, equal_nan=True):
            axes.plot(times, past, color=COLOURS[1], lw=0.7, ls="--")
            legend["Given the past"] = Line2D([], [], color=COLOURS[1], ls="--")
    add_legend(figure, list(legend.values()), list(legend))
    return figure


def _is_share(*values: np.ndarray) -> bool:
    """Return whether these are all 0 or 1, so that their mean says everything."""
    return bool(np.isin(np.nan_to_num(values), (0, 1)).all())


def _panels(trials: Trials, shown: list[Series]) -> tuple[Figure, list[Axes], np.ndarray]:
    """Return a titled panel for each series, and each trial's place on their shared axis."""
    height = 2.4 if len(shown) < 3 else 1.25
    figure, panels = figure_of_panels(len(shown), 1, (8.5, height), (0, 0.4), sharex=True)
    label, times = "Trial", np.arange(1, len(trials.table) + 1)
    if len(trials.order) == 1 and trials.table[trials.order[0]].dtype.kind in "if":
        label, times = trials.order[0], trials.table[trials.order[0]].to_numpy()
    for axes, (model, own, place) in zip(panels, shown, strict=True):
        name = own.names[place].replace("=", " is ")
        axes.set_title(f"{literal(model, 30, 1)}: {literal(name, 50, 1)}", size=8.5)
        axes.margins(x=0.005)
    panels[-1].set_xlabel(literal(label, 40, 1))
    return figure, panels, times


@house_style()
def play_figure(rows: pd.DataFrame, labels: Mapping[str, str]) -> Figure:
    """Draw each statistic's real value across the central 95% of each model's plays."""
    rows = rows[~rows.joint]
    names, models = list(rows.statistic.unique())[:MAX_STATISTICS], pd.Index(rows.model.unique())
    each = 2.2, 0.8 + 0.2 * len(models)
    figure, panels = figure_of_panels(len(names), 4, each, (1.0, 0), sharey=True)
    for axes, name in zip(panels, names, strict=True):
        own = rows[rows.statistic == name]
        places = models.get_indexer(own.model)
        colours = np.where(own.atypical, COLOURS[1], COLOURS[0]).tolist()
        axes.hlines(places, own.low, own.high, colours, lw=2)
        axes.scatter(own["mean"], places, 12, colours, zorder=3)
        axes.vlines(own.real, places - 0.5, places + 0.5, INK, lw=1.2)
        axes.set_title(literal(labels[name], 26), size=8.5)
        axes.xaxis.set_major_locator(MaxNLocator(3))
    panels[0].set_yticks(range(len(models)), [literal(name, 18, 1) for name in models])
    panels[0].set_ylim(len(models) - 0.5, -0.5)
    lines = [Line2D([], [], color=colour, lw=2) for colour in (INK, *COLOURS[:2])]
    figure.set_figwidth(max(figure.get_figwidth(), 4.8))  # for the legend
    add_legend(figure, lines, ["Real", "95% of the plays", "The same, where atypical"])
    return figure
