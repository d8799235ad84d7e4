"""The finding in words, with its caveats."""

from collections import Counter
from decimal import ROUND_FLOOR

import numpy as np
import pandas as pd

from bayesweep.inference.comparison import TOGETHER, Weighs
from bayesweep.inference.counts.targets import FEW
from bayesweep.inference.findings import Findings
from bayesweep.inference.tables import leading
from bayesweep.inference.verdicts import Verdict, leaders, losers
from bayesweep.report import group_text
from bayesweep.report.check_text import misfits
from bayesweep.report.factor_tables import WHOLE
from bayesweep.report.factor_text import (
    disagreements,
    probability_heading,
    probability_lines,
)
from bayesweep.report.subject import Context, Subject
from bayesweep.report.text import MOST_NAMED, listed, quoted
from bayesweep.wording import counted, from_log

TITLE = "Finding"
MOST_POINTS = 5  # of one kind; a finding is read at a glance


Words = tuple[str, list[str]]  # a headline, and the points that support it


def context(subject: Subject) -> Context:
    findings, factors = subject.findings, subject.findings.factors
    if factors.empty:
        headline, points = _without_factors(subject), list[str]()
    elif findings.has_several_datasets:
        headline, points = _several_datasets(findings)
    else:
        headline, points = _words(findings, factors)
        for line in probability_lines(findings):
            points.insert(0, f"{probability_heading(findings)} {line}")
    doubts = [f"{caution}." for each in subject.observed for caution in each.cautions]
    return {
        "headline": headline,
        "warnings": doubts[:MOST_POINTS]
        + misfits(findings)
        + disagreements(findings)
        + group_text.sole_deciders(findings),
        "points": points,
        "caveats": _caveats(subject),
    }


def _several_datasets(findings: Findings) -> Words:
    headline, points = "The observed datasets share no statistic to sum over.", list[str]()
    if len(findings.overall):
        summed, points = _words(findings, findings.overall)
        summed += " This sums the observed datasets, as if one model produced them all."
        headline = group_text.headline(findings)
        points = [*group_text.sameness(findings), summed, *points]
    whole = leading(findings.factors, *TOGETHER)
    groups = {WHOLE[weighs].scope: leaders(whole) for weighs in whole.weighs[:1]}
    for verdict in leaders(leading(findings.factors, Weighs.STATISTIC)):
        groups.setdefault(quoted(verdict.statistic, findings), []).append(verdict)
    for label, group in list(groups.items())[:MOST_POINTS]:
        counts = Counter(verdict.model for verdict in group if verdict.is_clear)
        parts = [f"{_do(n, 'clearly favour')} {model}" for model, n in counts.most_common()]
        said = listed(parts) or "none is shown to clearly favour one model"
        points.append(f"Of {counted(len(group), 'dataset')} taken one by one on {label}, {said}.")
    return headline, points


def _words(findings: Findings, rows: pd.DataFrame) -> Words:
    """What weighs most of the data leads, and the single statistics follow."""
    whole, single = leading(rows, *TOGETHER), leading(rows, Weighs.STATISTIC)
    if len(single) and whole.statistic.nunique() != 1:
        return _in_words(findings, single)
    headline = _sentence(whole, WHOLE[whole.weighs.iloc[0]].opening)
    headline += " Joint factors are approximate." * bool(whole.approximate.any())
    if single.empty:
        return headline, []
    singly, points = _in_words(findings, single)
    return headline, [f"Taken singly: {singly}", *points]


def _in_words(findings: Findings, rows: pd.DataFrame) -> Words:
    """`rows` have a factor's ends, as logs, for each statistic and ordered pair of models."""
    found, many_models = leaders(rows), rows.model.nunique() > 2
    clear = [each for each in found if each.is_clear]
    beaten = losers(rows) if many_models else []
    if len(found) == 1:
        headline = _sentence(rows, f"{quoted(found[0].statistic, findings)} gives")
        return headline, [] if clear else _points(findings, beaten, "against")
    points = _points(findings, clear, "model", many_models) + _points(findings, beaten, "against")
    wins = Counter(each.model for each in clear).most_common()
    losses = Counter(each.against for each in beaten).most_common()
    if wins:
        parts = [f"{_do(count, 'clearly favour')} {model}" for model, count in wins[:3]]
        parts += [f"{_do(sum(n for _, n in wins[3:]), 'favour')} another model"] * (len(wins) > 3)
        if rest := len(found) - len(clear):
            parts.append(f"{_do(rest, 'single')} out no model")
        opening = "The statistics disagree. " * (len(wins) > 1)
        return f"{opening}Of {len(found):,} statistics, {listed(parts, 5)}.", points
    headline = f"None of the {len(found):,} statistics is shown to clearly favour one model"
    parts = [f"{_do(count, 'count')} against {model}" for model, count in losses[:3]]
    parts += [f"some against {counted(len(losses[3:]), 'other model')}"] * (len(losses) > 3)
    return headline + (f" over all others, but {listed(parts, 5)}." if parts else "."), points


def _points(findings: Findings, found: list[Verdict], side: str, rivals: bool = True) -> list[str]:
    """A line for each model on that side of the verdicts, its strongest evidence first."""
    by_model: dict[str, list[str]] = {}
    for each in sorted(found, key=lambda each: -each.log_low):
        rival = (
            f"over {each.against}, its closest rival" if side == "model" else f"for {each.model}"
        )
        size = _at_least(each) + f" {rival}" * rivals
        text = f"{quoted(each.statistic, findings)} ({size}: {each.grade})"
        by_model.setdefault(getattr(each, side), []).append(text)
    lead = "For" if side == "model" else "Against"
    ranked = sorted(by_model.items(), key=lambda item: -len(item[1]))
    points = [f"{lead} {model}: {listed(texts, MOST_NAMED)}." for model, texts in ranked]
    if others := [model for model, _ in ranked[MOST_POINTS:]]:
        points[MOST_POINTS:] = [f"There is also clear evidence {lead.lower()} {listed(others)}."]
    return points


def _sentence(rows: pd.DataFrame, opening: str) -> str:
    verdict = leaders(rows)[0]
    compared = rows.model[rows.statistic == verdict.statistic].unique()
    rivals = [model for model in compared if model != verdict.model]
    if verdict.log_low <= 0:
        others = "the other" if len(rivals) == 1 else "all others"
        return f"{opening} no factor whose interval favours one model over {others}."
    return (
        f"{opening} {verdict.grade} evidence for {verdict.model} over {listed(rivals, 4)}, "
        f"with a Bayes factor of {_at_least(verdict)}."
    )


def _do(count: int, verb: str) -> str:
    return f"{count:,} {verb}{'s' * (count == 1)}"


def _at_least(verdict: Verdict) -> str:
    return f"at least {from_log(verdict.log_low, ROUND_FLOOR)}"


def _without_factors(subject: Subject) -> str:
    if len(subject.findings.log_evidence):
        return "There are no Bayes factors, as there is one model. Its log evidence is below."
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
    if on_trials.bayes_factor.isna().any():
        caveats.append("Some factors of the trials are only bounds, or unknown. The notes say why.")
    if len(joint := proper[proper.approximate]):
        caveats.append(
            "Joint factors come from a classifier, and their intervals are approximate."
            + " Some are only bounds, or unknown." * bool(joint.bayes_factor.isna().any())
        )
    if proper.statistic.nunique() > 1:
        caveats.append(
            "Statistics of the same data are seldom independent: their factors may not be "
            "multiplied, and a count of them is not a vote."
        )
    scope = ", on the statistics alone" * on_trials.empty
    caveats.append(
        f"A factor compares these models under these priors{scope}. It does not show that the "
        f"favoured model fits the data: see the {'checks' if scope else 'predictions'}."
    )
    return caveats
