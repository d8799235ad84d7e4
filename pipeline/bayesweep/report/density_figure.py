"""Each model's distribution of a statistic, with the observed values marked."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from bayesweep.inference.counts.curves import Curve
from bayesweep.inference.findings import Findings
from bayesweep.report.drawing import (
    INK,
    MARKERS,
    add_legend,
    figure_of_panels,
    house_style,
    line_style,
    literal,
)
from bayesweep.report.text import listed, small_percent
from bayesweep.wording import number

MAX_LINES = 8  # more observed values than this are ticks along the axis
MAX_TICKS = 500  # more would merge into a bar
SPIKE = 6  # a peak this many times the next model's is cut off


@house_style()
def density_figure(findings: Findings, statistics: Sequence[str]) -> Figure:
    """Draw a panel for each statistic, with every model's distribution."""
    models = list(findings.overviews)
    figure, panels = figure_of_panels(len(statistics), 3, (3.6, 2.3))
    shown: dict[str, dict[str, Any]] = {}
    for axes, name in zip(panels, statistics, strict=True):
        curves = {
            k: curve
            for k, model in enumerate(models)
            if (curve := findings.curves.get((model, name)))
        }
        observed = {d.name: d.values[name] for d in findings.request.observed if name in d.values}
        _draw(axes, curves, observed)
        axes.set_title(literal(findings.label(name), 42))
        shown |= {models[k]: line_style(k) for k in curves}
    add_legend(figure, [Line2D([], [], **style) for style in shown.values()], list(shown))
    return figure


def undefined_text(findings: Findings, statistic: str) -> str:
    """Return a sentence on how often each model leaves a statistic undefined, if any does."""
    shares = [
        f"{small_percent(curve.undefined)} of {model}"
        for (model, name), curve in findings.curves.items()
        if name == statistic and curve.undefined
    ]
    return f"Undefined in {', '.join(shares)}." if shares else ""


def _draw(axes: Axes, curves: dict[int, Curve], observed: Mapping[str, float]) -> None:
    whole = any(curve.kind == "probability" for curve in curves.values())
    for position, curve in curves.items():
        style = line_style(position)
        if whole and len(curve.x) <= 30:
            marker = MARKERS[position % len(MARKERS)]
            axes.plot(curve.x, curve.y, marker=marker, ms=4, lw=0.8, **style)
        elif len(curve.x):
            axes.plot(curve.x, curve.y, lw=1.5, **style)
            if len(curves) <= 4:
                axes.fill_between(curve.x, curve.y, color=style["color"], alpha=0.1, lw=0)
    _mark_observed(axes, observed)
    axes.set_ylabel("Probability" if whole else "Density")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=whole, min_n_ticks=1 if whole else 2))
    axes.yaxis.set_major_locator(MaxNLocator(4))
    _set_height(axes, curves)
    _mark_point_masses(axes, curves)


def _set_height(axes: Axes, curves: dict[int, Curve]) -> None:
    """Set the vertical axis so that one narrow model does not flatten all the others."""
    peaks = sorted(peak for curve in curves.values() if (peak := curve.y.max(initial=0)) > 0)
    if not peaks:
        axes.set_yticks([])
        axes.set_ylabel("")
    elif len(peaks) > 1 and peaks[-1] > SPIKE * peaks[-2]:
        axes.set_ylim(0, 2 * peaks[-2])
        axes.set_xlabel(f"The tallest peak, cut off, reaches {number(peaks[-1], 2)}", size=7.5)
        for position, curve in curves.items():
            if curve.y.max(initial=0) == peaks[-1]:
                at, colour = curve.x[curve.y.argmax()], line_style(position)["color"]
                axes.plot([at, at], [0, 2 * peaks[-2]], **line_style(position), lw=len(curve.x) < 3)
                axes.plot(at, 2 * peaks[-2], "^", color=colour, ms=5, clip_on=False)
    else:
        axes.set_ylim(0, 1.15 * peaks[-1])


def _mark_point_masses(axes: Axes, curves: dict[int, Curve]) -> None:
    """Draw point masses on a scale of their own, since they have no density."""
    masses = {k: curve.point_masses for k, curve in curves.items() if curve.point_masses}
    if not any(share >= 0.005 for each in masses.values() for share in each.values()):
        return
    right = axes.twinx()
    for position, each in masses.items():
        style, marker = line_style(position), MARKERS[position % len(MARKERS)]
        right.vlines(list(each), 0, list(each.values()), lw=1.2, **style)
        right.plot(list(each), list(each.values()), marker, color=style["color"], ms=4.5)
    right.set(ylim=(0, 1.1), yticks=[0, 0.5, 1], ylabel="Point mass (stems)")
    right.spines.right.set_visible(True)


def _mark_observed(axes: Axes, observed: Mapping[str, float]) -> None:
    values = np.unique(list(observed.values()))
    if len(values) > MAX_TICKS:
        values = values[np.linspace(0, len(values) - 1, MAX_TICKS).astype(int)]
    along = axes.get_xaxis_transform()
    if len(values) > MAX_LINES:
        axes.plot(values, np.full(len(values), 0.04), "|", color=INK, alpha=0.6, transform=along)
        return
    for value in values:
        axes.axvline(value, color=INK, lw=1.1)
    middle = sum(axes.get_xlim()) / 2
    for value in values:
        names = [name for name, own in observed.items() if own == value]
        side, is_alone = "right" if value > middle else "left", len(observed) == 1
        text = f"observed {number(value, 6)}" if is_alone else literal(listed(names, 2), 20, 1)
        look = {"ha": side, "va": "top", "size": 7.5, "rotation": 0 if is_alone else 90}
        gap = 3 if side == "left" else -3, 0
        axes.annotate(text, (value, 1), gap, along, "offset points", **look)  # type: ignore[arg-type]
