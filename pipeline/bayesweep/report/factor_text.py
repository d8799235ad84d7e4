"""Sentences on the factors that serve the terminal and the page alike."""

from typing import Any

import pandas as pd

from bayesweep.estimates.intervals import LEAST
from bayesweep.inference.comparison import Weighs
from bayesweep.inference.findings import Findings
from bayesweep.inference.tables import leading
from bayesweep.inference.verdicts import opposed
from bayesweep.report.text import MOST_NAMED, estimate, listed, quoted
from bayesweep.wording import number


def disagreements(findings: Findings) -> list[str]:
    """Return sentences on single statistics that clearly go against the joint factor."""
    several = findings.has_several_datasets
    found = opposed(findings.overall if several else findings.factors)
    opening = "Summed over the observed datasets, the" if several else "The"
    return [
        f"{opening} approximate joint factor favours {model} over {against}, but taken singly "
        f"{listed([quoted(name, findings) for name in rows.statistic], MOST_NAMED)} "
        f"clearly favour{'s' if len(rows) == 1 else ''} {against}."
        for (model, against), rows in found.groupby(["model", "against"], sort=False)
    ][:MOST_NAMED]


def probability_heading(findings: Findings) -> str:
    """Return the words that introduce the models' probabilities."""
    rows = leading(findings.probabilities)
    source = " from the approximate joint factors" if rows.approximate.any() else ""
    return f"Posterior probabilities{source}, {prior_odds(findings)}:"


def prior_odds(findings: Findings) -> str:
    """Return a clause on the prior weights that the probabilities start from."""
    weights = {m: findings.request.weight_of(m) for m in findings.probabilities.model.unique()}
    if len(set(weights.values())) < 2:
        return "if the models were equally likely before"
    each = [f"{number(weight, 6)} for {model}" for model, weight in weights.items()]
    return f"from prior weights of {listed(each, 12)}"


def probability_lines(findings: Findings) -> list[str]:
    """Return a line of probabilities for each dataset, from joint evidence or a sole statistic."""
    rows = leading(findings.probabilities)
    if rows.statistic[rows.weighs == Weighs.STATISTIC].nunique() > 1:
        return []
    several, lines = rows.observed.nunique() > 1, []
    for name in rows.observed.unique()[: MOST_NAMED + 1]:
        own = rows[rows.observed == name].sort_values("low", ascending=False, kind="stable")
        parts = [f"{row.model} {probability_text(row)}" for row in own.itertuples()]
        line = f"{'; '.join(parts)}."
        lines.append(f"{name}: {line}" if several else line)
    if (others := rows.observed.nunique() - len(lines)) > 0:
        lines.append(f"For {others:,} more, see `run.compare().model_probabilities`.")
    return lines


def probability_text(row: Any) -> str:
    """Return a probability and its interval as text, or a bound where that says more."""
    if row.low >= 0.999:
        return "> 0.999"
    if row.high < LEAST:
        return f"< {LEAST:g}"
    if pd.isna(row.probability) and row.high == 1:
        return f"> {number(int(1000 * row.low) / 1000)}" if row.low >= 0.001 else "unknown"
    return " ".join(filter(None, estimate(row.probability, row.low, row.high)))
