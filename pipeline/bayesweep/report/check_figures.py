"""Figures of the checks: recovery and sensitivity to the prior."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayesweep.inference.checks.recovery import Recovery
from bayesweep.inference.checks.settings import PARTS
from bayesweep.inference.findings import Findings
from bayesweep.report.drawing import (
    INK,
    MARKERS,
    add_legend,
    house_style,
    line_style,
    literal,
    new_figure,
    remove_frame,
)

FEWEST_IN_BIN = 20  # datasets behind a point of the calibration plot; fewer are mostly noise
MAX_NUMBERED = 12  # models whose confusion matrix has room for numbers
MAX_FACTORS, MAX_PARAMETERS = 40, 12  # that a figure of sensitivity can show on one screen


@house_style()
def recovery_figure(recovery: Recovery) -> Figure:
    """Draw the classifier's confusion matrix and its calibration plot."""
    models = list(recovery.confusion.index)
    side = min(2.7 + 0.2 * len(models), 6)
    figure = new_figure(2 * side + 1.2, side)
    matrix, calibration = figure.subplots(1, 2)
    draw_confusion(matrix, recovery.confusion, "Chosen by the classifier")
    calibration.plot([0, 1], [0, 1], color="#aaaaaa", lw=0.8)
    bins, lines = recovery.calibration[recovery.calibration.datasets >= FEWEST_IN_BIN], []
    for k, model in enumerate(models):
        own, marker = bins[bins.model == model], MARKERS[k % len(MARKERS)]
        lines += calibration.plot(own.predicted, own.actual, marker=marker, ms=3.5, **line_style(k))
    calibration.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), title="Calibration")
    calibration.set(xlabel="Probability given to a model", ylabel="Share simulated by it")
    add_legend(figure, lines, models)
    return figure


def draw_confusion(axes: Axes, table: pd.DataFrame, choice: str) -> None:
    """Draw a table of shares, by the model that simulated and the one that was chosen."""
    shares, names = table.to_numpy(), [literal(name, 18, 1) for name in table.columns]
    places = np.arange(len(names))
    axes.pcolormesh(places, places[: len(table)], shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), share in np.ndenumerate(shares) if len(names) <= MAX_NUMBERED else ():
        colour = "white" if share > 0.55 else INK
        axes.text(column, row, f"{share:.0%}", ha="center", va="center", color=colour, size=8)
    is_crowded = len(names) * max(map(len, names)) > 40
    axes.set_xticks(places, names, rotation=40 * is_crowded, ha="right" if is_crowded else "center")
    axes.set_yticks(places[: len(table)], [literal(name, 18, 1) for name in table.index])
    axes.invert_yaxis()
    axes.set(title="Confusion", xlabel=choice, ylabel="Simulated by")
    remove_frame(axes)


@house_style()
def sensitivity_figure(rows: pd.DataFrame, findings: Findings) -> Figure:
    """Draw one model's factors in rows, over the parts of each parameter's prior."""
    factor, factors = pd.MultiIndex.from_frame(rows[["against", "statistic"]]).factorize()
    order = np.argsort(pd.factorize(factors.get_level_values(0))[0], kind="stable")[:MAX_FACTORS]
    block, parameters = pd.factorize(rows.parameter)
    part = rows.groupby("parameter").middle.rank(method="dense").to_numpy(int) - 1
    cells = np.full((len(factors), len(parameters) * (PARTS + 1)), np.nan)
    # A bound is drawn as its end, where that leaves out 1.
    bound = rows.low.where(rows.low > 1).fillna(rows.high.where(rows.high < 1))
    cells[factor, block * (PARTS + 1) + part] = np.log10(rows.bayes_factor.fillna(bound))
    parameters = parameters[:MAX_PARAMETERS]
    cells = cells[order, : len(parameters) * (PARTS + 1) - 1]
    labels = [
        f"{literal(findings.label(statistic), 44, 1)}, against {literal(against, 18, 1)}"
        for against, statistic in factors[order]
    ]
    width = 1.3 + 0.06 * max(map(len, labels)) + 0.9 * max(len(parameters), 2)
    figure = new_figure(width, 0.8 + 0.19 * max(len(labels), 4))
    axes = figure.subplots()
    mesh = axes.pcolormesh(cells, cmap=colormaps["RdBu"], vmin=-2, vmax=2)
    centres = np.arange(len(parameters)) * (PARTS + 1) + PARTS / 2
    axes.set_xticks(centres, [f"{literal(name, 13)}\nlow → high" for name in parameters])
    axes.set_yticks(np.arange(len(labels)) + 0.5, labels)
    axes.invert_yaxis()
    axes.set_title(literal(f"Factors for {rows.model.iloc[0]}", 40, 1))
    remove_frame(axes)
    bar = figure.colorbar(mesh, extend="both", aspect=4 + len(labels))
    bar.set_ticks(range(-2, 3), labels=["1/100", "1/10", "1", "10", "100"])
    return figure
