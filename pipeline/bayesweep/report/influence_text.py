"""Which parameters matter most, in a line for each statistic."""

from collections.abc import Sequence

import pandas as pd

from bayesweep.inference.sweeps.influence import UNEXPLAINED, SweptModel
from bayesweep.report.columns import section
from bayesweep.report.text import printable

MOST_STATISTICS, MOST_PARAMETERS, LEAST_INDEX = 6, 4, 0.01


def influence_points(sweeps: Sequence[SweptModel]) -> list[str]:
    """Return a sentence on the largest total indices of each of the first few statistics."""
    lines = []
    for sample, table in sweeps:
        for name, own in table[~table.statistic.str.endswith("]")].groupby("statistic", sort=False):
            whose = f"{name} in {sample.model}" if len(sweeps) > 1 else name
            lines.append(printable(f"{whose}: {_largest(own)}."))
    return lines[:MOST_STATISTICS]


def influence_lines(sweeps: Sequence[SweptModel]) -> list[str]:
    """Return those sentences under a heading, for the terminal."""
    heading = "Total Sobol indices: each parameter's share of the variance, with its interactions. "
    heading += "Shares overlap, so they may add up to over 100%. The rest is in influence.csv."
    return section(heading, influence_points(sweeps))


def _largest(table: pd.DataFrame) -> str:
    if table.total.isna().all():
        return f"unknown, as {table.note.iloc[0]}"
    is_rest = table.parameter == UNEXPLAINED
    shown = pd.concat([table[~is_rest].nlargest(MOST_PARAMETERS, "total"), table[is_rest]])
    pairs = zip(shown.parameter, shown.total, strict=True)
    return ", ".join(f"{name} {total:.0%}" for name, total in pairs if total >= LEAST_INDEX)
