"""The one figure that opens the page."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bayesweep.inference.comparison import TOGETHER, Weighs
from bayesweep.inference.findings import Findings
from bayesweep.inference.tables import leading
from bayesweep.report import group_text
from bayesweep.report.drawing import COLOURS, INK, house_style, literal, new_figure
from bayesweep.report.factor_figure import COLUMNS, drawable, factor_figure, pairs_to_draw
from bayesweep.report.factor_text import prior_odds

MOST_BARS, MOST_STATISTICS = 12, 10  # it should share the first screen with the finding


def finding_figure(findings: Findings) -> tuple[Figure, str]:
    """Draw the main result, and return its caption too. There must be factors."""
    if len(findings.group):
        first, noun = group_text.leaders(findings)[0], group_text.noun(findings)
        rows = group_text.of_everyone(findings, first)
        shares = rows.set_index("model")[["frequency", "frequency_low", "frequency_high"]]
        on = group_text.weighed(first, findings)
        caption = f"How common each model is, on {on}, with 95% credible intervals."
        return _bars(shares, f"Share of the population of {noun}s"), caption
    rows = leading(findings.factors, *TOGETHER, Weighs.STATISTIC)
    keys = rows[["observed", "statistic", "estimator"]].drop_duplicates()
    if len(keys) == 1:
        shares = findings.probabilities.merge(keys).set_index("model")
        caption = (
            f"Each model's probability, {prior_odds(findings)}. Lines are 95% Monte Carlo "
            "intervals. A line without a bar is all that the simulations support."
        )
        return _bars(shares[["probability", "low", "high"]], "Probability"), caption
    telling = rows.groupby("statistic", sort=False).log_low.max().nlargest(MOST_STATISTICS).index
    rows = drawable(rows[rows.statistic.isin(telling)])
    caption = "The most telling statistics, each by itself. In the grey band, evidence is weak."
    return factor_figure(rows, pairs_to_draw(rows)[:COLUMNS], findings), caption


@house_style()
def _bars(shares: pd.DataFrame, label: str) -> Figure:
    """Draw a bar for each model, from a table of its value and its interval's two ends."""
    shares = shares.sort_values(list(shares.columns[1:]), ascending=False).head(MOST_BARS)
    value, low, high = shares.to_numpy(float).T
    figure, places = new_figure(5.4, 0.7 + 0.3 * len(shares)), np.arange(len(shares))
    axes = figure.subplots()
    axes.barh(places, np.nan_to_num(value), 0.62, color=COLOURS[0], alpha=0.55)
    axes.hlines(places, low, high, color=INK, lw=1.3)
    axes.set_yticks(places, [literal(name, 24, 1) for name in shares.index])
    axes.set(xlim=(0, 1), ylim=(len(shares) - 0.5, -0.5), xlabel=label)
    axes.tick_params(axis="y", length=0)
    return figure
