"""The finding in words, with its caveats."""

from collections import Counter

import numpy as np
import pandas as pd

from bayesweep.inference.counts.targets import FEW
from bayesweep.report.check_text import misfits
from bayesweep.report.factor_text import (
    disagreements,
    probability_heading,
    probability_lines,
)
from bayesweep.report.subject import Context, Subject
from bayesweep.report.text import MOST_NAMED, listed, quoted
from bayesweep.report.verdicts import Verdict, in_logs, leaders, losers
from bayesweep.wording import counted

TITLE = "Finding"
MOST_POINTS = 5  # of one kind

Words = tuple[str, list[str]]  # a headline, and the points that support it


def context(subject: Subject) -> Context:
    findings, specs = subject.findings, subject.spec.statistics
    factors = findings.factors
    if factors.empty:
        headline, points = _without_factors(subject), list[str]()
    elif factors.observed.nunique() > 1:
        headline, points = _several_datasets(subject)
    else:
        singly = _in_words(subject, in_logs(factors, "density"))
        headline, points = _led_by_joint(in_logs(factors, "joint"), singly)
        for line in probability_lines(findings):
            points.insert(0, f"{probability_heading(findings)} {line}")
    doubts = [f"{caution}." for each in subject.observed for caution in each.cautions]
    return {
        "headline": headline,
        "warnings": doubts[:MOST_POINTS]
        + misfits(findings, specs)
        + disagreements(findings, specs),
        "points": points,
        "caveats": _caveats(subject),
    }


def _several_datasets(subject: Subject) -> Words:
    factors, overall = subject.findings.factors, subject.findings.overall
    headline, points = "The observed datasets share no statistic to sum over.", list[str]()
    joint, overall = (overall[overall.estimator == each] for each in ("joint", "density"))
    if len(overall):
        headline, points = _led_by_joint(joint, _in_words(subject, overall))
        headline += " This sums the observed datasets, as if one model produced them all."
    groups = {"the statistics together": leaders(in_logs(factors, "joint"))}
    for verdict in leaders(in_logs(factors, "density")):
        groups.setdefault(_quoted(subject, verdict.statistic), []).append(verdict)
    for label, group in [item for item in groups.items() if item[1]][:MOST_POINTS]:
        counts = Counter(verdict.model for verdict in group if verdict.is_clear)
        parts = [f"{_do(n, 'clearly favour')} {model}" for model, n in counts.most_common()]
        said = listed(parts) or "none is shown to clearly favour one model"
        points.append(f"Of {counted(len(group), 'dataset')} taken one by one on {label}, {said}.")
    return headline, points


def _led_by_joint(joint: pd.DataFrame, singly: Words) -> Words:
    if joint.statistic.nunique() != 1:
        return singly
    headline = _sentence(joint, "Taken together, the statistics give")
    headline += " Joint factors are approximate." * bool(joint.approximate.any())
    return headline, [f"Taken singly: {singly[0]}", *singly[1]]


def _in_words(subject: Subject, rows: pd.DataFrame) -> Words:
    """`rows` have a factor's ends, as logs, for each statistic and ordered pair of models."""
    found, many_models = leaders(rows), rows.model.nunique() > 2
    clear = [each for each in found if each.is_clear]
    beaten = losers(rows) if many_models else []
    if len(found) == 1:
        headline = _sentence(rows, f"{_quoted(subject, found[0].statistic)} gives")
        return headline, [] if clear else _points(subject, beaten, "against")
    points = _points(subject, clear, "model", many_models) + _points(subject, beaten, "against")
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


def _points(subject: Subject, found: list[Verdict], side: str, rivals: bool = True) -> list[str]:
    """A line for each model on that side of the verdicts, its strongest evidence first."""
    by_model: dict[str, list[str]] = {}
    for each in sorted(found, key=lambda each: -each.log_low):
        rival = (
            f"over {each.against}, its closest rival" if side == "model" else f"for {each.model}"
        )
        size = f"at least {each.at_least}" + f" {rival}" * rivals
        text = f"{_quoted(subject, each.statistic)} ({size}: {each.grade})"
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
        f"with a Bayes factor of at least {verdict.at_least}."
    )


def _do(count: int, verb: str) -> str:
    return f"{count:,} {verb}{'s' * (count == 1)}"


def _quoted(subject: Subject, statistic: str) -> str:
    return quoted(statistic, subject.spec.statistics)


def _without_factors(subject: Subject) -> str:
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
    proper = factors[factors.estimator != "tail"]
    likelihoods = likelihoods[likelihoods.estimator == "density"]
    caveats = []

    def add(statistics: pd.Series, sentence: str) -> None:
        if len(statistics):
            labels = [_quoted(subject, name) for name in statistics.unique()]
            caveats.append(sentence.format(listed(labels, 4)))

    unmet = likelihoods.likelihood.isna() & np.isfinite(likelihoods.high)
    by_all = unmet.groupby([likelihoods.observed, likelihoods.statistic]).transform("all")
    add(likelihoods.statistic[by_all], "No model came near an observed value of {}.")
    add(
        proper.statistic[proper.bayes_factor.isna() & (proper.estimator != "joint")],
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
    caveats.append(
        "A factor compares these models under these priors, on the statistics alone. "
        "It does not show that the favoured model fits the data: see the checks."
    )
    return caveats
