"""What the checks found, in sentences that serve the terminal and the page alike."""

import pandas as pd

from bayesweep.estimates.notes import Note
from bayesweep.inference.checks.fit import broadest, unlike_all, unlike_all_together
from bayesweep.inference.checks.recovery import Recovery
from bayesweep.inference.checks.sensitivity import reversals
from bayesweep.inference.comparison import ATYPICAL
from bayesweep.inference.findings import Findings
from bayesweep.report import trial_text
from bayesweep.report.notes import word
from bayesweep.report.text import MOST_NAMED, estimate, listed, p_value, percent, quoted
from bayesweep.wording import counted

NO_JOINT_TEST = "its statistics could not be tested together"
MOST_CAUTIONS = 10  # of posteriors; their table has the rest
FIT_GUIDE = (
    "p is the share of a model's datasets that are as unusual as the observed one. "
    f"Below {ATYPICAL:g} counts as atypical."
)


def misfits(findings: Findings) -> list[str]:
    """Return warnings, where what was observed is atypical of every model."""
    fit = findings.checks.fit
    several, warnings = fit.observed.nunique() > 1, []
    if len(unlike := unlike_all(fit)):
        labels = [quoted(name, findings) for name in unlike.statistic.unique()]
        where = f" in {listed(list(unlike.observed.unique()), MOST_NAMED)}" if several else ""
        warnings.append(f"No model fits {listed(labels, MOST_NAMED)}{where}")
    if together := unlike_all_together(fit):
        where = f" of {listed(together, MOST_NAMED)}" if several else ""
        warnings.append(f"No model fits the observed values{where} taken together")
    lesson = "what was observed is atypical of every model, so a factor only names the least bad."
    warnings = [f"{warning}: {lesson}" for warning in warnings]
    if warnings and (rigid := findings.checks.deterministic):
        advice = (
            f"The statistics of {listed(rigid, MOST_NAMED)} follow from the parameters without "
            "noise, so real data can hardly match them. Add observation noise to the simulator."
        )
        return [advice] if len(rigid) == fit.model.nunique() else [*warnings, advice]
    return warnings + trial_text.misfits(findings)


def posterior_cautions(findings: Findings) -> list[str]:
    """Return each note on a model's posteriors once, with the datasets that it concerns."""
    concerned: dict[tuple[str, Note], dict[str, None]] = {}
    for row in findings.checks.posteriors.table.itertuples():
        for note in row.notes:
            concerned.setdefault((row.model, note), {})[row.observed] = None
    several = len(findings.request.observed) > 1
    return [
        f"Caution for {model}{f' in {listed([*names], MOST_NAMED)}' if several else ''}: "
        f"{word(note)}."
        for (model, note), names in concerned.items()
    ][:MOST_CAUTIONS]


def fit_lines(findings: Findings) -> list[str]:
    """Return a line on the fit of each model that has been tested."""
    several = findings.checks.fit.observed.nunique() > 1
    return [
        f"{model}: {_fit_of_many(rows) if several else _fit_of_one(rows, findings)}."
        for model, rows in findings.checks.fit.groupby("model", sort=False)
        if rows.p_value.notna().any()
    ]


def _fit_of_one(rows: pd.DataFrame, findings: Findings) -> str:
    row = next(broadest(rows).itertuples())
    if pd.isna(row.p_value):
        said = NO_JOINT_TEST
    else:
        said = f"p = {p_value(row.p_value)}" if row.p_value >= 0.001 else "p < 0.001"
        if row.joint:
            said += " jointly"
        if row.atypical:
            said += ", atypical"
    odd = [findings.label(name) for name in rows.statistic[rows.atypical & ~rows.joint]]
    return said + (f"; singly, atypical on {listed(odd, MOST_NAMED)}" if odd and row.joint else "")


def _fit_of_many(rows: pd.DataFrame) -> str:
    tested = broadest(rows).dropna(subset="p_value")
    datasets = counted(len(tested), "observed dataset")
    said = f"atypical for {tested.atypical.sum():,} of {datasets}" if len(tested) else NO_JOINT_TEST
    if tested.joint.any() and (odd := rows.observed[rows.atypical & ~rows.joint].nunique()):
        said += f" jointly, and for {odd:,} on some single statistic"
    return said


def recovery_sentence(recovery: Recovery) -> str:
    """Return how often the classifier names the right model."""
    models = list(recovery.confusion.index)
    rates = [f"{model} {percent(recovery.confusion.at[model, model])}" for model in models]
    return (
        f"From {counted(len(recovery.statistics), 'statistic')}, a classifier names the model "
        f"behind {percent(recovery.rate)} of held-out datasets ({listed(rates)}). "
        f"Chance would name {percent(1 / len(models))}."
    )


def sensitivity_sentence(findings: Findings) -> str:
    """Return whether a prior decides some factor, or nothing where no model has a prior."""
    if findings.checks.sensitivity.empty:
        return ""
    turned = reversals(findings.checks.sensitivity)
    opening = "With one parameter held to a fifth of its prior"
    if turned.empty:
        return f"{opening}, no factor is shown to point both ways."
    names = list(dict.fromkeys(turned.model + "." + turned.parameter))
    pairs = {
        (r.observed, r.statistic, frozenset((r.model, r.against))) for r in turned.itertuples()
    }
    return (
        f"{opening}, {counted(len(pairs), 'factor')} can point either way. "
        f"The widest swings come from {listed(names[:MOST_NAMED])}."
    )


def posterior_lines(findings: Findings) -> list[str]:
    """Return a line on each model's parameters, for the first dataset that has any."""
    table, lines = findings.checks.posteriors.table, []
    shown = table[table.observed.isin(table.observed[:1]) & table["mean"].notna()]
    for model, rows in shown.groupby("model", sort=False):
        parts = [
            f"{row.parameter} {percent(row.mean)}"
            if pd.isna(row.median)
            else f"{row.parameter} {' '.join(estimate(row.median, row.low, row.high))}"
            for row in rows.itertuples()
        ]
        lines.append(f"{model}: {listed(parts, 12)}.")
    return lines + posterior_cautions(findings)
