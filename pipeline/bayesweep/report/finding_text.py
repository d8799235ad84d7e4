"""The finding in words, for the terminal and the page alike."""

import math
from collections import Counter
from decimal import ROUND_FLOOR

import pandas as pd

from bayesweep.inference.comparison import TOGETHER, Weighs
from bayesweep.inference.findings import Findings
from bayesweep.inference.tables import leading
from bayesweep.inference.verdicts import Verdict, comparable, leaders, losers
from bayesweep.report import group_text
from bayesweep.report.factor_tables import WHOLE
from bayesweep.report.factor_text import probability_heading, probability_lines
from bayesweep.report.text import MOST_NAMED, listed, quoted
from bayesweep.wording import counted, from_log

MOST_POINTS = 5  # of one kind; a finding is read at a glance


Words = tuple[str, list[str]]  # a headline, and the points that support it


def words(findings: Findings) -> Words:
    """Return the headline and the points that support it. There must be factors."""
    if findings.has_several_datasets:
        return _several_datasets(findings)
    headline, points = _words(findings, findings.factors)
    chances = [f"{probability_heading(findings)} {line}" for line in probability_lines(findings)]
    return headline, chances + points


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
        parts = [f"{_with_verb(n, 'clearly favour')} {model}" for model, n in counts.most_common()]
        said = listed(parts) or "none is shown to clearly favour one model"
        points.append(f"Of {counted(len(group), 'dataset')} taken one by one on {label}, {said}.")
    return headline, points


def _words(findings: Findings, rows: pd.DataFrame) -> Words:
    """Return the words for what weighs most of the data, and then for the single statistics."""
    whole, single = leading(rows, *TOGETHER), leading(rows, Weighs.STATISTIC)
    if len(single) and whole.statistic.nunique() != 1:
        return _in_words(findings, single)
    headline = _sentence(whole, WHOLE[whole.weighs.iloc[0]].opening)
    if whole.approximate.any():
        headline += " Joint factors are approximate."
    if single.empty:
        return headline, []
    singly, points = _in_words(findings, single)
    return headline, [f"Taken singly: {singly}", *points]


def _in_words(findings: Findings, rows: pd.DataFrame) -> Words:
    """Return the words for single statistics, from the log ends of each ordered pair's factor."""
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
        parts = [f"{_with_verb(count, 'clearly favour')} {model}" for model, count in wins[:3]]
        if len(wins) > 3:
            parts.append(f"{_with_verb(sum(n for _, n in wins[3:]), 'favour')} another model")
        if rest := len(found) - len(clear):
            parts.append(f"{_with_verb(rest, 'single')} out no model")
        opening = "The statistics disagree. " if len(wins) > 1 else ""
        return f"{opening}Of {len(found):,} statistics, {listed(parts, 5)}.", points
    headline = f"None of the {len(found):,} statistics is shown to clearly favour one model"
    parts = [f"{_with_verb(count, 'count')} against {model}" for model, count in losses[:3]]
    if len(losses) > 3:
        parts.append(f"some against {counted(len(losses[3:]), 'other model')}")
    return headline + (f" over all others, but {listed(parts, 5)}." if parts else "."), points


def _points(findings: Findings, found: list[Verdict], side: str, rivals: bool = True) -> list[str]:
    """Return a line for each model on that side of the verdicts, strongest evidence first."""
    by_model: dict[str, list[str]] = {}
    for each in sorted(found, key=lambda each: -each.log_low):
        rival = (
            f"over {each.against}, its closest rival" if side == "model" else f"for {each.model}"
        )
        size = f"{_at_least(each)} {rival}" if rivals else _at_least(each)
        text = f"{quoted(each.statistic, findings)} ({size}: {each.grade})"
        by_model.setdefault(getattr(each, side), []).append(text)
    lead = "For" if side == "model" else "Against"
    ranked = sorted(by_model.items(), key=lambda item: -len(item[1]))
    points = [f"{lead} {model}: {listed(texts, MOST_NAMED)}." for model, texts in ranked]
    if others := [model for model, _ in ranked[MOST_POINTS:]]:
        points[MOST_POINTS:] = [f"There is also clear evidence {lead.lower()} {listed(others)}."]
    return points


def _sentence(rows: pd.DataFrame, opening: str) -> str:
    models, rows = rows.model.unique(), comparable(rows)
    if unknown := [model for model in models if model not in set(rows.model)]:
        apart = f"Leaving out {listed(unknown, MOST_NAMED)}, for which there is no factor"
        opening = f"{apart}, {opening[0].lower()}{opening[1:]}"
    verdict = leaders(rows)[0]
    compared = rows.model[rows.statistic == verdict.statistic].unique()
    rivals = [model for model in compared if model != verdict.model]
    if verdict.log_low <= 0:
        others = "the other" if len(rivals) == 1 else "all others"
        return f"{opening} no factor whose interval favours one model over {others}."
    if verdict.log_low == math.inf:
        return (
            f"{opening} decisive evidence for {verdict.model} over {listed(rivals, 4)}, "
            "which cannot give the data."
        )
    return (
        f"{opening} {verdict.grade} evidence for {verdict.model} over {listed(rivals, 4)}, "
        f"with a Bayes factor of {_at_least(verdict)}."
    )


def _with_verb(count: int, verb: str) -> str:
    return f"{count:,} {verb}{'s' if count == 1 else ''}"


def _at_least(verdict: Verdict) -> str:
    return f"at least {from_log(verdict.log_low, ROUND_FLOOR)}"
