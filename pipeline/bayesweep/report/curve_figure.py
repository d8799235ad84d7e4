"""Statistics that are arrays, such as a learning curve."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bayesweep.report.drawing import INK, add_legend, house_style, line_style, literal, new_figure
from bayesweep.store.by_point import array_groups, moments_by_point
from bayesweep.store.simulations import Simulations

MAX_ELEMENTS = 200  # of an array; a longer one is thinned evenly
MAX_VALUES = 4 * 10**6  # points times elements


def elements(store: Simulations, model: str, array: str) -> tuple[np.ndarray, list[str]]:
    """The positions and names of those of the array's elements that are drawn."""
    layout = store.models[model]
    length = len(array_groups(list(layout.statistics)).get(array, ()))
    most = min(length, MAX_ELEMENTS, max(MAX_VALUES // layout.points, 2))
    positions = np.linspace(0, length - 1, most).round().astype(int)
    return positions, [f"{array}[{k}]" for k in positions]


@house_style()
def curves_by_model_figure(
    store: Simulations,
    models: Sequence[str],
    array: str,
    label: str,
    observed: Mapping[str, Sequence[float]],
) -> Figure:
    """For models without a grid."""
    figure = new_figure(3.6, 2.3)
    axes = figure.subplots()
    handles, seen = {}, {}
    for model in models:
        if f"{array}[0]" not in store.models[model].statistics:
            continue
        positions, names = elements(store, model, array)
        moments = moments_by_point(store, model, names)
        mean, sd = (np.ma.masked_invalid(each[:, 0]) for each in (moments.mean, moments.sd))
        style = line_style(list(store.models).index(model))
        (handles[model],) = axes.plot(positions, mean, marker="." * (len(names) < 3), **style)
        axes.fill_between(positions, mean - sd, mean + sd, color=style["color"], alpha=0.12, lw=0)
        seen |= dict(zip(names, positions, strict=True))
    marks = [(k, value) for name, k in seen.items() for value in observed.get(name, ())[:20]]
    dots = axes.plot(*zip(*marks, strict=True), "o", color=INK, ms=3) if marks else []
    axes.set(title=literal(label, 42), xlabel="Element")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    add_legend(figure, [*handles.values(), *dots], [*handles, *["observed"] * len(dots)])
    return figure
