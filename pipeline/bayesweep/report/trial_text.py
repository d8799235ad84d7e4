"""The checks of the models' plays, and the scores of held-out trials, in words and tables."""

import math

import pandas as pd

from bayesweep.inference.checks.plays import of_everyone
from bayesweep.inference.comparison import ATYPICAL
from bayesweep.inference.findings import Findings
from bayesweep.report.factor_tables import LOG_DIGITS, Cell, ResultTable
from bayesweep.report.text import MOST_NAMED, estimate, listed, p_value
from bayesweep.wording import counted

PLAY_GUIDE = (
    "Each model played with parameters from its posterior. p is the share of its plays that are as "
    f"unusual as the real trials, on any statistic. Below {ATYPICAL:g} counts as atypical."
)
HELD_OUT_GUIDE = (
    "The log score sums, over the held-out trials, the log of each real response's predicted "
    "chance. Higher is better."
)


def misfits(findings: Findings) -> list[str]:
    """Return a warning if no model's plays resemble the real statistics."""
    checks = findings.predictions.checks
    if checks.empty or checks.model.nunique() < len(findings.request.selected_trialwise):
        return []
    rows = of_everyone(checks)
    if not rows.atypical[rows.joint].all():
        return []
    single = rows[~rows.joint]
    counts = single[single.atypical].statistic.value_counts(sort=False)
    names = [f"“{findings.label(name)}”" for name in counts.index[counts == counts.max()]]
    what = f", above all in {listed(names, MOST_NAMED)}" if names else ""
    return [f"No model fits: playing alone, each is unlike the real trials{what}."]


def play_lines(findings: Findings) -> list[str]:
    """Return a line on each model's plays: for everyone together, and person by person."""
    lines = []
    for model, rows in findings.predictions.checks.groupby("model", sort=False):
        together, people = of_everyone(rows), rows[rows.joint & (rows.observed != "")]
        joint = together[together.joint].iloc[0]
        said = f"p = {p_value(joint.p_value)}" + (", atypical" if joint.atypical else "")
        if odd := [*map(findings.label, together.statistic[together.atypical & ~together.joint])]:
            said += f"; singly, atypical on {listed(odd, MOST_NAMED)}"
        if len(people) > 1:
            count = f"{people.atypical.sum():,} of {counted(len(people), 'participant')}"
            said = f"for everyone's mean, {said}. Atypical for {count}"
        lines.append(f"{model}: {said}.")
    return lines


def held_out_table(totals: pd.DataFrame, most: int) -> ResultTable:
    """Return each model's score of all the held-out trials."""
    table = ResultTable("model", ["Held out", "Log score"], left_out=len(totals[most:]))
    for row in totals.head(most).itertuples():
        score = estimate(row.log_score, row.low, row.high, -math.inf, LOG_DIGITS)
        table.add("", row.model, Cell(f"{row.trials:,}"), Cell(*score))
    return table
