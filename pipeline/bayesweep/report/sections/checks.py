"""Reasons to doubt the factors: misfit, models that look alike, and priors that decide."""

from typing import Any

import pandas as pd

from bayesweep.inference.checks.sensitivity import reversals
from bayesweep.report import check_text
from bayesweep.report.check_figures import (
    MAX_FACTORS,
    MAX_PARAMETERS,
    recovery_figure,
    sensitivity_figure,
)
from bayesweep.report.predictive_figure import predictive_figure
from bayesweep.report.subject import Context, Picture, Subject
from bayesweep.report.text import estimate
from bayesweep.wording import number

TITLE = "Checks"
MAX_ROWS = 300  # of a table; a longer one is for the CSV files
MAX_REVERSALS = 12  # the widest swings make the point
MAX_FIGURES = 6  # of sensitivity; each may fill a screen


def context(subject: Subject) -> Context | None:
    """Return the fit, recovery and sensitivity, or None if there is none of them."""
    findings = subject.findings
    if not subject.observed:
        return None
    fits, sensitivity = check_text.fit_lines(findings), _sensitivity(subject)
    if not (fits or sensitivity):
        return None
    recovery = fits and findings.checks.recovery
    return {
        "several": len(subject.observed) > 1,
        "most_rows": MAX_ROWS,
        "fit": fits and {"guide": check_text.FIT_GUIDE, "lines": fits, **_fit_table(subject)},
        "predictive": fits and _predictive(subject),
        "recovery": recovery
        and {
            "sentence": check_text.recovery_sentence(recovery),
            "statistics": [subject.label(name) for name in recovery.statistics],
            "datasets": recovery.datasets,
            "picture": Picture.of(recovery_figure(recovery), "Confusion matrix and calibration"),
        },
        "sensitivity": sensitivity,
    }


def _predictive(subject: Subject) -> Context | None:
    findings, name = subject.findings, subject.findings.request.observed[0].name
    if not (predicted := findings.checks.at_best_fit(name)):
        return None
    figure = predictive_figure(predicted, name, findings)
    return {"observed": name, "picture": Picture.of(figure, "Statistics at the best parameters")}


def _fit_table(subject: Subject) -> Context:
    fit, rows = subject.findings.checks.fit, dict[tuple[str, str], dict[str, Any]]()
    for row in fit.dropna(subset="p_value").itertuples():
        label = "All that a model gives, together" if row.joint else subject.label(row.statistic)
        rows.setdefault((row.observed, "" if row.joint else row.statistic), {"label": label})
        rows[row.observed, "" if row.joint else row.statistic][f"of {row.model}"] = row
    return {"models": list(fit.model.unique()), "rows": list(rows.items())}


def _sensitivity(subject: Subject) -> Context | None:
    findings, table = subject.findings, subject.findings.checks.sensitivity
    if table.empty:
        return None
    groups = list(table.groupby(["observed", "model"], sort=False))
    pictures = [
        (
            Picture.of(sensitivity_figure(rows, findings), f"Factors for {model}"),
            name,
        )
        for (name, model), rows in groups[:MAX_FIGURES]
    ]
    is_cut = len(groups) > MAX_FIGURES or any(
        rows.parameter.nunique() > MAX_PARAMETERS
        or rows.groupby(["statistic", "against"]).ngroups > MAX_FACTORS
        for _, rows in groups
    )
    turned = reversals(table).head(MAX_REVERSALS)
    return {
        "sentence": check_text.sensitivity_sentence(findings),
        "pictures": pictures,
        "is_cut": is_cut,
        "reversals": [
            (row, _part(row, "for"), _part(row, "against")) for _, row in turned.iterrows()
        ],
    }


def _part(row: pd.Series, side: str) -> tuple[str, str, str]:
    start, stop, *factor = (
        row[f"{name}_{side}"] for name in ("start", "stop", "bayes_factor", "low", "high")
    )
    return f"{number(start)} to {number(stop)}", *estimate(*factor)
