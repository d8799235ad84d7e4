"""The finding in words, with its caveats."""

import numpy as np
import pandas as pd

from bayesweep.inference.comparison import Weighs
from bayesweep.inference.counts.targets import FEW
from bayesweep.inference.tables import leading
from bayesweep.report import fit_text, group_text, population_text
from bayesweep.report.check_text import misfits
from bayesweep.report.factor_tables import is_open
from bayesweep.report.factor_text import disagreements
from bayesweep.report.finding_figure import finding_figure
from bayesweep.report.finding_text import MOST_POINTS, words
from bayesweep.report.influence_text import influence_points
from bayesweep.report.subject import Context, Picture, Subject
from bayesweep.report.text import listed, quoted

TITLE = "Finding"


def context(subject: Subject) -> Context:
    """Return the headline, with its warnings, points, figure and caveats."""
    findings = subject.findings
    headline, points = words(findings) if len(findings.factors) else (_without_factors(subject), [])
    if not subject.observed:
        points = [
            f"Total shares of the variance of {each}" for each in influence_points(subject.sweeps)
        ]
    cautions = [
        *findings.request.cautions,
        *(c for each in subject.observed for c in each.cautions),
    ]
    if (populations := findings.populations).by_model:
        if len(findings.factors):
            points = [f"Fitted one by one: {headline}", population_text.WHICH_TO_READ]
        headline = population_text.headline(populations)
        cautions = [*population_text.cautions(populations), *cautions]
    return {
        "headline": headline,
        "warnings": [f"{caution}." for caution in cautions[:MOST_POINTS]]
        + misfits(findings)
        + group_text.unmatched(findings)
        + disagreements(findings)
        + group_text.sole_deciders(findings),
        "points": points,
        "figure": _figure(subject),
        "caveats": _caveats(subject),
    }


def _figure(subject: Subject) -> tuple[Picture, str] | None:
    # A figure of the one-by-one fits would not show what a population's headline says.
    if subject.findings.factors.empty or subject.findings.populations.by_model:
        return None
    figure, caption = finding_figure(subject.findings)
    return Picture.of(figure, "The finding"), caption


def _without_factors(subject: Subject) -> str:
    if fit_text.is_one_model(subject.findings):
        return fit_text.headline(subject.findings)
    if not subject.status["done"]:
        return "No dataset has been simulated successfully yet, so there is nothing to conclude."
    if subject.observed:
        return "There are no Bayes factors, as no two models give an observed statistic."
    grids = {name: each.points for name, each in subject.store.models.items() if each.points > 1}
    swept = listed([f"{name} over {points:,} points" for name, points in grids.items()])
    opening = f"This run sweeps {swept}. " if grids else ""
    return f"{opening}Nothing was observed, so no model is favoured."


def _caveats(subject: Subject) -> list[str]:
    factors, likelihoods = subject.findings.factors, subject.findings.likelihoods
    if factors.empty:
        return []
    proper = factors[factors.weighs != Weighs.TAIL]
    likelihoods = leading(likelihoods, Weighs.STATISTIC)
    caveats = []

    def add(statistics: pd.Series, sentence: str) -> None:
        if len(statistics):
            labels = [quoted(name, subject.findings) for name in statistics.unique()]
            caveats.append(sentence.format(listed(labels, 4)))

    unmet = likelihoods.likelihood.isna() & np.isfinite(likelihoods.high)
    by_all = unmet.groupby([likelihoods.observed, likelihoods.statistic]).transform("all")
    add(likelihoods.statistic[by_all], "No model came near an observed value of {}.")
    add(
        proper.statistic[proper.bayes_factor.isna() & (proper.weighs == Weighs.STATISTIC)],
        "Some factors are only bounds, or unknown, for {}. The table's notes say why.",
    )
    add(
        likelihoods.statistic[likelihoods.likelihood.notna() & (likelihoods.datasets < FEW)],
        f"Some factors rest on fewer than {FEW} simulated datasets, for {{}}. "
        "More draws would narrow them.",
    )
    givers = likelihoods.groupby(["observed", "statistic"]).model.transform("size")
    add(
        likelihoods.statistic[givers < len(subject.store.models)],
        "Not every model gives {}. Only those that do are compared there.",
    )
    on_trials = proper[proper.weighs == Weighs.TRIALS]
    if is_open(on_trials).any():
        caveats.append("Some factors of the trials are only bounds, or unknown. The notes say why.")
    if len(joint := proper[proper.approximate]):
        caveats.append("Joint factors come from a regression, and their intervals are approximate.")
        if joint.bayes_factor.isna().any():
            caveats[-1] += " Some are only bounds, or unknown."
    if proper.statistic.nunique() > 1:
        caveats.append(
            "Statistics of the same data are seldom independent: their factors may not be "
            "multiplied, and a count of them is not a vote."
        )
    scope = ", on the statistics alone" if on_trials.empty else ""
    caveats.append(
        f"A factor compares these models under these priors{scope}. It does not show that the "
        f"favoured model fits the data: see the {'checks' if scope else 'predictions'}."
    )
    return caveats
