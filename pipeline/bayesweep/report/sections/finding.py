"""The finding in words. Every claim rests on an interval's cautious end, not on an estimate."""

import math
from collections import Counter
from dataclasses import dataclass
from decimal import ROUND_FLOOR

import numpy as np
import pandas as pd

from bayesweep.evidence.comparison import FEW
from bayesweep.report.subject import Context, Subject
from bayesweep.report.text import from_log, listed
from bayesweep.wording import counted

TITLE = "Finding"
# After Jeffreys (1961), Theory of Probability, appendix B.
GRADES = ((100, "decisive"), (30, "very strong"), (10, "strong"), (3, "moderate"), (1, "weak"))
WORTH_MENTION = 3
MOST_NAMED = 6


@dataclass(frozen=True)
class Verdict:
    statistic: str
    model: str | None  # the one that is favoured over every other that was compared
    log_low: float  # the least of its factors' lower ends

    @property
    def is_clear(self) -> bool:
        return self.model is not None and self.log_low >= math.log(WORTH_MENTION)

    @property
    def at_least(self) -> str:
        return from_log(self.log_low, ROUND_FLOOR)

    @property
    def grade(self) -> str:
        return next(word for least, word in GRADES if self.log_low >= math.log(least))


def context(subject: Subject) -> Context:
    factors = subject.evidence.bayes_factors
    if factors.empty:
        headline, points = _without_factors(subject), []
    elif factors.observed.nunique() > 1:
        headline, points = _several_datasets(subject)
    else:
        headline, points = _one_dataset(subject)
    return {"headline": headline, "points": points, "caveats": _caveats(subject)}


def verdicts(rows: pd.DataFrame, log_low: pd.Series) -> list[Verdict]:
    """One for each statistic, of each observed dataset if `rows` names those."""
    keys = [name for name in ("observed", "statistic") if name in rows]
    worst = rows.assign(least=log_low).groupby([*keys, "model"], sort=False).least.min()
    worst = worst.reset_index()
    best = worst.loc[worst.groupby(keys, sort=False).least.idxmax()]
    return [
        Verdict(row.statistic, row.model if row.least > 0 else None, row.least)
        for row in best.itertuples()
    ]


def _verdicts_of(subject: Subject, estimator: str) -> list[Verdict]:
    factors = subject.evidence.bayes_factors
    rows = factors[factors.estimator == estimator]
    with np.errstate(divide="ignore"):
        return verdicts(rows, np.log(rows.low)) if len(rows) else []


def _one_dataset(subject: Subject) -> tuple[str, list[str]]:
    singly, jointly = _verdicts_of(subject, "density"), _verdicts_of(subject, "joint")
    headline, points = _in_words(subject, singly)
    if jointly:
        return _sentence(subject, jointly[0], "Taken together, the statistics give"), [
            headline,
            *points,
        ]
    return headline, points


def _several_datasets(subject: Subject) -> tuple[str, list[str]]:
    overall, each = subject.evidence.overall, _verdicts_of(subject, "density")
    datasets = subject.evidence.bayes_factors.observed.nunique()
    headline, points = f"The {datasets:,} observed datasets share no statistic to sum over.", []
    if len(overall):
        headline, points = _in_words(subject, verdicts(overall, overall.low))
        headline = f"Summed over the observed datasets, if one model produced them all: {headline}"
    groups = {"all statistics together": _verdicts_of(subject, "joint")}
    for verdict in each:
        groups.setdefault(subject.label(verdict.statistic), []).append(verdict)
    for label, group in [item for item in groups.items() if item[1]][:MOST_NAMED]:
        counts = Counter(verdict.model if verdict.is_clear else None for verdict in group)
        parts = [f"{model} in {count:,}" for model, count in counts.most_common() if model]
        parts += [f"no model in {counts[None]:,}"] * bool(counts[None])
        points.append(
            f"One by one, on {label}, the {counted(len(group), 'dataset')} favour {listed(parts)} "
            f"(by a factor of at least {WORTH_MENTION})."
        )
    return headline, points


def _in_words(subject: Subject, found: list[Verdict]) -> tuple[str, list[str]]:
    if len(found) == 1:
        return _sentence(subject, found[0], f"“{subject.label(found[0].statistic)}” gives"), []
    clear = sorted((each for each in found if each.is_clear), key=lambda each: -each.log_low)
    counts = Counter(each.model for each in clear)
    points = []
    for model, _ in counts.most_common():
        own = [each for each in clear if each.model == model]
        named = [f"{subject.label(v.statistic)} (at least {v.at_least}, {v.grade})" for v in own]
        points.append(f"For {model} over {_rivals(subject)}: {listed(named, MOST_NAMED)}.")
    others = [subject.label(each.statistic) for each in found if not each.is_clear]
    if not clear:
        headline = f"None of the {len(found):,} statistics clearly favours one model"
        return f"{headline} over {_rivals(subject)}.", []
    if others:
        points.append(
            f"No model is shown to lead {_rivals(subject)} by a factor of {WORTH_MENTION} on: "
            f"{listed(others, MOST_NAMED)}."
        )
    parts = [f"{n:,} favour{'s' * (n == 1)} {model}" for model, n in counts.most_common()]
    parts += [f"{len(others):,} single{'s' * (len(others) == 1)} out no model"] * bool(others)
    opening = "The statistics disagree. " if len(counts) > 1 else ""
    return f"{opening}Of {len(found):,} statistics, {listed(parts)}.", points


def _sentence(subject: Subject, verdict: Verdict, opening: str) -> str:
    if verdict.model is None:
        return f"{opening} no evidence that these simulations can show for one model over {_rivals(subject)}."
    return (
        f"{opening} {verdict.grade} evidence for {verdict.model} over "
        f"{_rivals(subject, verdict.model)}, with a Bayes factor of at least {verdict.at_least}."
    )


def _rivals(subject: Subject, model: str | None = None) -> str:
    factors = subject.evidence.bayes_factors
    compared = list(factors.model.unique())
    if len(compared) == 2:
        return compared[1 - compared.index(model)] if model else "the other"
    return "every other model"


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
    factors, likelihoods = subject.evidence.bayes_factors, subject.evidence.likelihoods
    if factors.empty:
        return []
    proper = factors[factors.estimator != "tail"]
    likelihoods = likelihoods[likelihoods.estimator == "density"]
    caveats = []

    def add(statistics: pd.Series, sentence: str) -> None:
        if len(statistics):
            labels = [subject.label(name) for name in statistics.unique()]
            caveats.append(sentence.format(listed(labels, 4)))

    unmet = likelihoods.likelihood.isna() & np.isfinite(likelihoods.high)
    by_all = unmet.groupby([likelihoods.observed, likelihoods.statistic]).transform("all")
    add(likelihoods.statistic[by_all], "No model came near an observed value of {}.")
    add(
        proper.statistic[proper.bayes_factor.isna()],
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
    if proper.statistic.nunique() > 1:
        caveats.append(
            "Statistics of the same data are seldom independent: their factors may not be "
            "multiplied, and a count of them is not a vote."
        )
    caveats.append(
        "A factor compares these models under these priors, on the statistics alone. "
        "It does not show that the favoured model fits the data."
    )
    return caveats
