"""The group result in words and tables, for the terminal and the page alike."""

from collections import Counter
from typing import Any

import pandas as pd

from bayesweep.inference import verdicts
from bayesweep.inference.checks.fit import unlike_all, unlike_all_together
from bayesweep.inference.comparison import Weighs
from bayesweep.inference.findings import Findings
from bayesweep.inference.group import EVERYONE, deciders, individual_probabilities
from bayesweep.inference.tables import leading
from bayesweep.report.factor_tables import (
    WHOLE,
    Cell,
    ResultTable,
    joint_first,
    standing_caveats,
    title_of,
)
from bayesweep.report.text import MOST_NAMED, listed, quoted, share
from bayesweep.study.points import TRIALS

SURE = 0.95  # a protected exceedance that singles out a model, by the usual convention
HEADINGS = {
    "frequency": "Frequency",
    "exceedance": "Exceedance",
    "protected_exceedance": "Protected",
}
GUIDE = (
    "Frequency is the share of the population that follows a model, with a 95% credible interval. "
    "Exceedance is the probability that it is the most frequent. Protected exceedance allows for "
    "the omnibus risk, that all are equally frequent. Intervals include the Monte Carlo error."
)


def noun(findings: Findings) -> str:
    """Return the word for an observed dataset: "participant", where it is known to be one."""
    are_people = any(each.group or TRIALS in each.design for each in findings.request.observed)
    are_people |= any(each.weighs == Weighs.TRIALS for each in findings.comparisons)
    return "participant" if are_people else "observed dataset"


def leaders(findings: Findings) -> list[Any]:
    """Return the row of everyone's most frequent model, for each leading statistic.

    If models that never gave the data leave its lead open, the row is of the result without them.
    """
    rows = leading(findings.group[findings.group.group == EVERYONE])
    best = rows.loc[rows.groupby("statistic", sort=False).frequency.idxmax()]
    among_others = findings.group[findings.group.left_out.map(bool).astype(bool)]
    row_of = {
        (each.statistic, each.estimator, each.model): each for each in among_others.itertuples()
    }
    return [
        row
        if row.protected_exceedance_low >= SURE
        else row_of.get((row.statistic, row.estimator, row.model), row)
        for row in best.sort_values("datasets", ascending=False, kind="stable").itertuples()
    ]


def of_everyone(findings: Findings, leader: Any) -> pd.DataFrame:
    """Return every model's row of the result that `leader` leads."""
    rows = findings.group
    is_same = (rows.statistic == leader.statistic) & (rows.estimator == leader.estimator)
    return rows[is_same & (rows.group == leader.group)]


def headline(findings: Findings) -> str:
    """Return a sentence on which model is the most frequent, and how sure that is."""
    row, *others = found = leaders(findings)
    among = f"Among {row.datasets:,} {noun(findings)}s"
    if row.left_out:
        among += f", leaving out {listed(row.left_out, MOST_NAMED)}"
    if others and row.weighs not in WHOLE:
        sure = [each for each in found if each.protected_exceedance_low >= SURE]
        counts = Counter(each.model for each in sure or found).most_common()
        tally = listed([f"{model} on {count:,}" for model, count in counts], MOST_NAMED)
        said = f"no model is clearly the most frequent. The first is {tally}"
        if sure:
            said = f"the most frequent model is clearly {tally}"
        return f"{among}, with {len(found):,} statistics taken singly, {said} of them."
    if row.protected_exceedance_low >= SURE:
        verdict = f"{row.model} is the most frequent model:"
    elif row.protected_exceedance >= SURE and row.protected_exceedance_low > 0.5:
        verdict = f"{row.model} is probably the most frequent model:"
    else:
        verdict = f"no model is clearly the most frequent. The first is {row.model}:"
    said = (
        f"{among}, on {weighed(row, findings)}, {verdict} "
        f"frequency {' '.join(share_of(row, 'frequency'))}, "
        f"protected exceedance {' '.join(share_of(row, 'protected_exceedance'))}."
    )
    return f"{said} Joint evidence is approximate." if row.approximate else said


def weighed(row: Any, findings: Findings) -> str:
    """Return the words for the data that a row weighs."""
    return WHOLE[row.weighs].scope if row.weighs in WHOLE else quoted(row.statistic, findings)


def sameness(findings: Findings) -> list[str]:
    """Return sentences on whether the groups share their frequencies."""
    everyone = leading(findings.group[findings.group.group == EVERYONE])
    rows = list(
        everyone.dropna(subset="same_frequencies")
        .sort_values("datasets", ascending=False, kind="stable")
        .drop_duplicates("statistic")
        .itertuples()
    )
    return [
        f"On {weighed(row, findings)}, the groups share their frequencies with probability "
        f"{' '.join(share_of(row, 'same_frequencies'))}."
        for row in rows[:MOST_NAMED]
    ]


def unmatched(findings: Findings) -> list[str]:
    """Return why the headline leaves out some models."""
    return [
        f"No row of {listed(row.left_out, MOST_NAMED)} gave the responses of some participants. "
        "That may be bad luck, so the evidence there is unknown, not zero. A lapse rate would give "
        "it a number."
        for row in leaders(findings)[:1]
        if row.left_out
    ]


def sole_deciders(findings: Findings, most: int = MOST_NAMED) -> list[str]:
    """Return sentences on the datasets without which a clear sum would favour another model."""
    sums = verdicts.leaders(leading(findings.overall))
    decided = {each.statistic: each.model for each in sums if each.is_clear}
    return [
        f"On {weighed(row, findings)}, the sum favours {decided[row.statistic]}, but would put "
        f"another model first without {'any one of ' if len(names) > 1 else ''}"
        f"{_named(names, most)}."
        for row in leaders(findings)
        if row.statistic in decided
        and (names := deciders(findings.series(row.statistic, row.estimator)))
    ][:most]


def unfitted(findings: Findings, most: int) -> list[str]:
    """Return sentences that name the datasets that no model fits."""
    fit = findings.checks.fit
    names = {
        quoted(str(statistic), findings): list(rows.observed.unique())
        for statistic, rows in unlike_all(fit).groupby("statistic", sort=False)
    }
    names[WHOLE[Weighs.STATISTICS].scope] = unlike_all_together(fit)
    return [f"On {on}, no model fits {_named(own, most)}." for on, own in names.items() if own]


def _named(names: list[str], most: int) -> str:
    return listed([f"“{name}”" for name in names], most)


def group_table(findings: Findings, rows: pd.DataFrame, most: int) -> ResultTable:
    """Return the group results, the most frequent model first. Each is whole or left out."""
    table = ResultTable("model", list(HEADINGS.values()), said=standing_caveats(findings))
    for _, own in joint_first(rows).groupby(["estimator", "statistic", "group"], sort=False):
        if table.left_out or 0 < len(table) > most - len(own):
            table.left_out += len(own)
            continue
        for row in own.sort_values("frequency", ascending=False, kind="stable").itertuples():
            who = "all" if row.group == EVERYONE else f"{row.group}:"
            risk = " ".join(share_of(row, "omnibus_risk"))
            title = f"{title_of(row, findings)} ({who} {row.datasets:,}; omnibus risk {risk})"
            *cells, last = (share_of(row, name) for name in HEADINGS)
            is_sure = row.protected_exceedance_low >= SURE
            last_cell = Cell(*last, table.footnote(row.notes), is_sure)
            table.add(title, row.model, *(Cell(*each) for each in cells), last_cell)
    return table


def by_participant(findings: Findings, row: Any) -> pd.DataFrame:
    """Return each dataset's model probabilities, those least for the row's model first."""
    shares = individual_probabilities(
        findings.series(row.statistic, row.estimator), findings.request.weight_of
    )
    models = sorted(shares, key=lambda model: (model != row.model, -shares[model].sum()))
    return shares.sort_values(row.model, kind="stable")[models]


def participant_table(
    findings: Findings, row: Any, most: int, models: int | None = None
) -> ResultTable:
    """Return `by_participant` as a table. What rests on a bound is given as a range alone."""
    shares = by_participant(findings, row).iloc[:, :models]
    rows = findings.probabilities
    rows = rows[(rows.statistic == row.statistic) & (rows.estimator == row.estimator)]
    found = {(each.observed, each.model): each for each in rows.itertuples()}
    table = ResultTable(noun(findings), list(shares), left_out=len(shares[most:]))
    for name in shares.index[:most]:
        own = (found[name, model] for model in shares)
        cells = (Cell(*share(p.probability, p.low, p.high), clear=p.low >= SURE) for p in own)
        table.add(title_of(row, findings), name, *cells)
    return table


def share_of(row: Any, name: str) -> tuple[str, str]:
    """Return one of a row's probabilities and its interval, as text."""
    return share(*(getattr(row, name + end) for end in ("", "_low", "_high")))
