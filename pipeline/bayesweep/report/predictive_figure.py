"""What each model gives at the parameters that suit one observed dataset best."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from bayesweep.estimates.shape import HUGE
from bayesweep.inference.findings import Findings
from bayesweep.report.drawing import (
    INK,
    add_legend,
    figure_of_histograms,
    house_style,
    line_style,
    literal,
)

MAX_STATISTICS = 30  # six rows of five
BARS = 20  # finer bins show only the noise of a few hundred datasets

Predicted = Mapping[str, Mapping[str, np.ndarray]]  # by model and statistic


@house_style()
def predictive_figure(predicted: Predicted, observed: str, findings: Findings) -> Figure:
    """Draw each model's histogram of each statistic, and mark the observed value."""
    values = next(each.values for each in findings.request.observed if each.name == observed)
    names = [name for name in values if any(name in own for own in predicted.values())]
    figure, panels = figure_of_histograms(len(names[:MAX_STATISTICS]))
    for axes, name in zip(panels, names, strict=False):
        given = {k: own[name] for k, own in enumerate(predicted.values()) if name in own}
        ends = [*np.quantile(np.concatenate([*given.values()]), [0.002, 0.998]), values[name]]
        low, high = np.clip([min(ends), max(ends)], -HUGE, HUGE)
        margin = 0.05 * (high - low) + 1e-9 * abs(high) or 0.5
        edges = np.linspace(low - margin, high + margin, BARS + 1)
        for k, each in given.items():
            axes.stairs(np.histogram(each, edges)[0] / len(each), edges, **line_style(k))
        axes.axvline(values[name], color=INK, lw=1.2)
        axes.set_title(literal(findings.label(name), 26), size=8.5)
        axes.xaxis.set_major_locator(MaxNLocator(3))
    lines = [Line2D([], [], **line_style(k)) for k in range(len(predicted))]
    add_legend(figure, [*lines, Line2D([], [], color=INK, lw=1.2)], [*predicted, "Observed"])
    return figure
