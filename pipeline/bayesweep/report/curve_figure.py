"""Curves: statistics that are arrays, such as a learning curve, and a sweep's smooths."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bayesweep.data.elements import array_groups
from bayesweep.inference.sweeps.analysis import AdditiveEffect
from bayesweep.inference.sweeps.grid import SweepAxis, averaged, sweeps_of
from bayesweep.inference.sweeps.settings import MOST_VALUES
from bayesweep.report.drawing import (
    INK,
    add_legend,
    figure_of_panels,
    house_style,
    line_style,
    literal,
    new_figure,
)
from bayesweep.report.sweep_figure import COLOUR_MAP, label_levels
from bayesweep.store.by_point import moments_by_point
from bayesweep.store.simulations import Simulations

MAX_ELEMENTS = 200  # of an array; a longer one is thinned evenly
MAX_LINES = 24  # more cannot be told apart by colour
MAX_AXES = 6  # two rows of three


def elements(
    store: Simulations, model: str, array: str, most: int | None = MAX_ELEMENTS
) -> tuple[np.ndarray, list[str]]:
    """Return the positions and names of an array's elements, thinned unless `most` is None."""
    layout = store.models[model]
    names = [layout.statistics[k] for k in array_groups(layout.statistics).get(array, ())]
    most = min(len(names), most, max(MOST_VALUES // layout.points, 2)) if most else len(names)
    positions = np.linspace(0, len(names) - 1, most).round().astype(int)
    return positions, [names[k] for k in positions]


def axis_label(array: str, names: Iterable[str]) -> str:
    """Return what to call the axis along an array's elements."""
    is_matrix = any("][" in name.removeprefix(array) for name in names)
    return "Element, row by row" if is_matrix else "Element"


@house_style()
def curves_by_model_figure(
    store: Simulations,
    models: Sequence[str],
    array: str,
    label: str,
    observed: Mapping[str, Sequence[float]],
) -> Figure:
    """Draw an array's mean and sd under each model that has no grid."""
    figure = new_figure(3.6, 2.3)
    axes = figure.subplots()
    handles = {}
    seen: dict[str, int] = {}
    for model in models:
        positions, names = elements(store, model, array)
        if names in ([], [array]):
            continue
        moments = moments_by_point(store, model, names)
        mean, sd = (np.ma.masked_invalid(each[:, 0]) for each in (moments.mean, moments.sd))
        style = line_style(list(store.models).index(model))
        (handles[model],) = axes.plot(
            positions, mean, marker="." if len(names) < 3 else "", **style
        )
        axes.fill_between(positions, mean - sd, mean + sd, color=style["color"], alpha=0.12, lw=0)
        seen |= dict(zip(names, positions, strict=True))
    marks = [(k, value) for name, k in seen.items() for value in observed.get(name, ())[:20]]
    dots = axes.plot(*zip(*marks, strict=True), "o", color=INK, ms=3) if marks else []
    axes.set(title=literal(label, 42), xlabel=axis_label(array, seen))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    add_legend(figure, [*handles.values(), *dots], [*handles, *["observed"] * len(dots)])
    return figure


@house_style()
def curves_by_axis_figure(
    store: Simulations, model: str, varied: Sequence[SweepAxis], array: str, label: str
) -> tuple[Figure, str]:
    """Draw an array's mean at each value of each axis, and return a caption too."""
    positions, names = elements(store, model, array)
    sweeps, drawn = list(sweeps_of(store, model, varied, names)), varied[:MAX_AXES]
    figure, panels = figure_of_panels(len(drawn), 3, (3.6, 2.7))
    for axes, axis in zip(panels, drawn, strict=True):
        curves = np.stack([averaged(each.mean, axis.codes, len(axis)) for each in sweeps], axis=1)
        levels = np.linspace(0, len(axis) - 1, min(len(axis), MAX_LINES)).round().astype(int)
        colours = ScalarMappable(Normalize(-0.5, len(axis) - 0.5), COLOUR_MAP)
        colours.set_cmap(colormaps[COLOUR_MAP].resampled(min(len(axis), 256)))
        for level, colour in zip(levels, colours.to_rgba(levels), strict=True):
            axes.plot(
                positions, curves[level], color=colour, lw=1.2, marker="." if len(names) < 3 else ""
            )
        axes.set(title=literal(label, 32), xlabel=axis_label(array, names))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        scale = figure.colorbar(colours, ax=axes, label=literal(axis.name, 30), aspect=18)
        label_levels(scale.ax.yaxis, axis)
    caption = "Each line is the mean at one value of a parameter"
    return figure, caption + (", over the points that have it." if len(varied) > 1 else ".")


@house_style()
def smooths_figure(smooths: Sequence[AdditiveEffect], label: str) -> Figure:
    """Draw the additive effects in one panel, so that their sizes can be compared."""
    figure = new_figure(3.6, 2.3)
    axes, handles, labels = figure.subplots(), [], []
    for position, smooth in enumerate(smooths):
        axis = smooth.axis
        x = np.log(smooth.values) if axis.log else smooth.values
        marker = "o" if axis.worded or len(x) < 7 else ""
        style = line_style(position)
        if axis.worded:
            style["linestyle"] = ""
        x, band = (x - x[0]) / np.ptp(x), [smooth.effect + k * smooth.error for k in (-2, 2)]
        handles += axes.plot(x, smooth.effect, marker=marker, ms=3, **style)
        if axis.worded:
            axes.vlines(x, *band, color=style["color"], lw=1)
        else:
            axes.fill_between(x, *band, color=style["color"], alpha=0.13, lw=0)
        first, last = np.searchsorted(axis.values, smooth.values[[0, -1]])
        scale = " (log)" if axis.log else ""
        labels.append(f"{axis.name}: {axis.text(first)} to {axis.text(last)}{scale}")
    axes.set_xticks([0, 1], ["first", "last"])
    axes.set(title=literal(label, 42), ylabel="Additive effect", xlabel="Parameter's range")
    add_legend(figure, handles, labels)
    return figure
