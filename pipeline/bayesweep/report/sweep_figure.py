"""A statistic over a grid: a line for one axis, heat maps for more, dots for a scattered table."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from bayesweep.inference.sweeps.grid import Sweep, SweepAxis, averaged, cells_of, label_axes
from bayesweep.report.drawing import COLOURS, figure_of_panels, house_style, literal, new_figure
from bayesweep.report.text import listed
from bayesweep.wording import number

COLOUR_MAP = "viridis"  # even in lightness, so it also reads in grey
MAX_FACETS = 12  # three rows of four fill a screen
MAX_DOTS = 5000  # more only cover each other
MAX_WORDS = 24  # that can be named along an axis without touching
MAX_SCATTERED_AXES = 9  # three rows of three


@house_style()
def sweep_figure(sweep: Sweep, title: str, chosen: Sequence[SweepAxis] = ()) -> tuple[Figure, str]:
    """Draw a sweep along the `chosen` axes, or as suits its grid, and return a caption too."""
    for label, named in () if chosen else label_axes(sweep.axes):
        if len(label) <= MAX_WORDS:  # its rows are then shown by name
            kept = [axis for axis in sweep.axes if not any(axis is each for each in named)]
        else:
            kept = [axis for axis in sweep.axes if axis is not label]
        sweep = replace(sweep, axes=kept)
    if len(chosen) == 1 or len(sweep.axes) == 1:
        return _line(sweep, (chosen or sweep.axes)[0], title)
    x, y, *others = _arranged(sweep, chosen)
    filled = len(np.unique(cells_of([x, y])))
    if filled < 0.2 * len(x) * len(y) or filled == max(len(x), len(y)) > 3:
        is_many = others and not chosen
        return _dots_by_axis(sweep, title) if is_many else _coloured_dots(sweep, x, y, title)
    return _heat_maps(sweep, x, y, others, title)


def _arranged(sweep: Sweep, chosen: Sequence[SweepAxis]) -> list[SweepAxis]:
    """Return the map's two axes and then the rest, so that only the least telling are averaged."""
    ranked = sorted(sweep.axes, key=sweep.variance_along, reverse=True)
    if chosen:
        return [*chosen, *(axis for axis in ranked if not any(axis is each for each in chosen))]
    for count in range(len(ranked), 1, -1):
        # The two with most levels span the map, numbers before words.
        shown = sorted(ranked[:count], key=lambda axis: (axis.worded, -len(axis), axis.name))
        if math.prod(map(len, shown[2:])) <= MAX_FACETS:
            break
    return [*shown, *ranked[count:]]


def label_axis(axes: Axes, side: str, axis: SweepAxis) -> None:
    """Set the scale and labels of a side on which values are plotted at `axis.values`."""
    ruler = axes.xaxis if side == "x" else axes.yaxis
    ruler.set_label_text(literal(axis.name))
    if axis.worded:
        label_levels(ruler, axis)
    elif axis.log:
        axes.set(**{f"{side}scale": "log"})
        ruler.set_minor_locator(NullLocator())
        ruler.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
        if axis.levels[-1] < 100 * axis.levels[0]:
            ruler.set_ticks(axis.values[:: -(-len(axis) // 5)])
    else:
        ruler.set_major_locator(MaxNLocator(5, integer=all(v % 1 == 0 for v in axis.levels[:50])))


def label_levels(ruler: Axis, axis: SweepAxis, digits: int = 4, most: int = 6) -> None:
    """Label an axis on which values are plotted at their level's number."""
    levels = range(0, len(axis), -(-len(axis) // (MAX_WORDS if axis.worded else most)))
    texts = [literal(axis.text(level, digits), 18, 1) for level in levels]
    crowded = ruler is ruler.axes.xaxis and len(texts) * (max(map(len, texts)) + 1) > 36
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ruler.set_ticks(levels, texts, **(slant if crowded else {}))


def _line(sweep: Sweep, axis: SweepAxis, title: str) -> tuple[Figure, str]:
    mean, sd = sweep.along(axis)
    figure = new_figure(3.6, 2.7)
    axes, x, dense = figure.subplots(), axis.values, len(axis) > MAX_DOTS
    if axis.worded:
        axes.errorbar(x, mean, sd, fmt="o", color=COLOURS[0], ms=4, lw=1, rasterized=dense)
    else:
        marker = "o" if len(axis) <= 40 else "." if np.isnan(mean).any() else ""
        axes.plot(x, mean, marker=marker, ms=3, color=COLOURS[0], lw=1.3, rasterized=dense)
        band = mean - sd, mean + sd
        axes.fill_between(x, *band, color=COLOURS[0], alpha=0.18, lw=0, rasterized=dense)
    axes.set_title(literal(title, 42))
    label_axis(axes, "x", axis)
    return figure, "Mean and one standard deviation either way." if (sd > 0).any() else ""


def _heat_maps(
    sweep: Sweep, x: SweepAxis, y: SweepAxis, others: list[SweepAxis], title: str
) -> tuple[Figure, str]:
    facet, faceted, pooled = np.zeros(len(x.codes), np.int64), [], []
    for axis in others:
        split = np.unique(facet * len(axis) + axis.codes, return_inverse=True)[1]
        if split.max() < MAX_FACETS:
            facet = split
            faceted.append(axis)
        else:
            pooled.append(axis.name)
    shape = int(facet.max()) + 1, len(y), len(x)
    cells = np.ravel_multi_index((facet, y.codes, x.codes), shape)
    maps = averaged(sweep.mean, cells, math.prod(shape)).reshape(shape)
    columns = 3 if len(maps) in (5, 6, 9) else 4
    figure, panels = figure_of_panels(len(maps), columns, (2.4, 2.3), (1.2, 0.5))
    colours = _colours(maps)
    for k, (axes, values) in enumerate(zip(panels, maps, strict=True)):
        look = {"cmap": COLOUR_MAP, "norm": colours.norm, "interpolation": "nearest"}
        axes.imshow(values, origin="lower", aspect="auto", **look)  # type: ignore[arg-type]
        for ruler, axis in ((axes.xaxis, x), (axes.yaxis, y)):
            label_levels(ruler, axis)
            ruler.set_label_text(literal(axis.name, 30))
        point = int(np.argmax(facet == k))
        setting = ", ".join(f"{each.name} = {each.text(each.codes[point])}" for each in faceted)
        axes.set_title(literal(setting or title, 32))
    if faceted:
        figure.suptitle(literal(title, 60), x=0.01, ha="left", size=10)
    _add_scale(figure, colours, panels, maps)
    return figure, f"Averaged over {listed(pooled)}." if pooled else ""


def _coloured_dots(sweep: Sweep, x: SweepAxis, y: SweepAxis, title: str) -> tuple[Figure, str]:
    figure = new_figure(3.6, 2.8)
    axes, (shown, caption) = figure.subplots(), _some_points(sweep)
    mean = sweep.mean[shown]
    colours = _colours(mean)
    across, up = (axis.values[axis.codes[shown]] for axis in (x, y))
    size, dense = (22, False) if len(shown) < 300 else (6, True)
    axes.scatter(across, up, size, colours.to_rgba(mean), rasterized=dense)
    axes.set_title(literal(title, 32))
    label_axis(axes, "x", x)
    label_axis(axes, "y", y)
    _add_scale(figure, colours, [axes], mean)
    return figure, caption


def _dots_by_axis(sweep: Sweep, title: str) -> tuple[Figure, str]:
    drawn, (shown, caption) = sweep.axes[:MAX_SCATTERED_AXES], _some_points(sweep)
    figure, panels = figure_of_panels(len(drawn), 3, (2.8, 2.2), (0, 0.3), sharey=True)
    for axes, axis in zip(panels, drawn, strict=True):
        places, dense = axis.values[axis.codes[shown]], len(shown) > 300
        axes.plot(places, sweep.mean[shown], ".", color=COLOURS[0], alpha=0.6, rasterized=dense)
        label_axis(axes, "x", axis)
    figure.suptitle(literal(title, 60), x=0.01, ha="left", size=10)
    if left_out := [axis.name for axis in sweep.axes[len(drawn) :]]:
        caption += f" Not drawn: {listed(left_out)}."
    return figure, caption


def _some_points(sweep: Sweep) -> tuple[np.ndarray, str]:
    shown = np.flatnonzero(sweep.defined)
    if len(shown) <= MAX_DOTS:
        return shown, "A dot is a point's mean."
    shown = np.random.default_rng(0).choice(shown, MAX_DOTS, replace=False)
    return shown, f"The means of a random {MAX_DOTS:,} points."


def _colours(values: np.ndarray) -> ScalarMappable:
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 1.0)
    margin = (abs(low) or 1.0) if math.isclose(low, high, rel_tol=1e-12) else 0.0
    return ScalarMappable(Normalize(low - margin, high + margin), COLOUR_MAP)


def _add_scale(
    figure: Figure, colours: ScalarMappable, panels: Sequence[Axes], values: np.ndarray
) -> None:
    distinct = np.unique(values[np.isfinite(values)])
    ticks = distinct if len(distinct) < 2 else MaxNLocator(5)
    scale = figure.colorbar(colours, ax=panels, ticks=ticks, aspect=18 * -(-len(panels) // 4))
    scale.outline.set_visible(False)  # type: ignore[operator]
