"""The group result in words and tables, for the terminal and the page alike."""

from collections import Counter
from typing import Any

import pandas as pd

from bayesweep.inference.findings import Findings
from bayesweep.inference.group import EVERYONE, deciders, individually
from bayesweep.inference.tables import leading
from bayesweep.report.factor_tables import WHOLE, Cell, Table, cautions, joint_first, title_of
from bayesweep.report.text import MOST_NAMED, listed, quoted, share

SURE = 0.95  # a protected exceedance that singles out a model, by the usual convention
HEADINGS = {
    "frequency": "Frequency",
    "exceedance": "Exceedance",
    "protected_exceedance": "Protected",
}
GUIDE = (
    "Frequency is the share of the population that follows a model, with a 95% credible interval. "
    "Exceedance is the probability that it is the most frequent. Protected exceedance allows for "
    "the risk that all are equally frequent. Intervals include the Monte Carlo error."
)


def leaders(findings: Findings) -> list[Any]:
    """For each statistic of the leading estimator, the row of everyone's most frequent model."""
    rows = leading(findings.group[findings.group.group == EVERYONE])
    best = rows.loc[rows.groupby("statistic", sort=False).frequency.idxmax()]
    return list(best.sort_values("datasets", ascending=False, kind="stable").itertuples())


def headline(findings: Findings) -> str:
    row, *others = found = leaders(findings)
    if others and row.weighs not in WHOLE:
        sure = Counter(each.model for each in found if each.protected_exceedance_low >= SURE)
        parts = [f"{model} on {count:,}" for model, count in sure.most_common()]
        said = f"the most frequent model is clearly {listed(parts, MOST_NAMED)}"
        return (
            f"Among {row.datasets:,} observed datasets, with {len(found):,} statistics taken "
            f"singly, {said if sure else 'no model is clearly the most frequent on any'}."
        )
    verdict = f"{row.model} is the most frequent model:"
    if row.protected_exceedance_low < SURE:
        verdict = f"no model is clearly the most frequent. The first is {row.model}:"
    return (
        f"Among {row.datasets:,} observed datasets, on {weighed(row, findings)}, {verdict} "
        f"frequency {' '.join(_share(row, 'frequency'))}, "
        f"protected exceedance {' '.join(_share(row, 'protected_exceedance'))}."
    ) + " Joint evidence is approximate." * row.approximate


def weighed(row: Any, findings: Findings) -> str:
    return WHOLE[row.weighs].scope if row.weighs in WHOLE else quoted(row.statistic, findings)


def sameness(findings: Findings) -> list[str]:
    rows = [row for row in leaders(findings) if pd.notna(row.same_frequencies)]
    return [
        f"On {weighed(row, findings)}, the groups share their frequencies with probability "
        f"{' '.join(_share(row, 'same_frequencies'))}."
        for row in rows[:MOST_NAMED]
    ]


def sole_deciders(findings: Findings) -> list[str]:
    return [
        f"On {weighed(row, findings)}, the sum would put another model first without "
        f"{'any one of ' * (len(names) > 1)}{listed(names, MOST_NAMED)}."
        for row in leaders(findings)
        if (names := deciders(findings.series(row.statistic, row.estimator)))
    ][:MOST_NAMED]


def group_table(findings: Findings, rows: pd.DataFrame, most: int) -> Table:
    """The most frequent model first. A result is shown whole, or else left out."""
    table = Table("model", list(HEADINGS.values()), said=cautions(findings))
    for _, own in joint_first(rows).groupby(["estimator", "statistic", "group"], sort=False):
        if table.left_out or 0 < len(table) > most - len(own):
            table.left_out += len(own)
            continue
        for row in own.sort_values("frequency", ascending=False, kind="stable").itertuples():
            who = "All" if row.group == EVERYONE else row.group
            risk = " ".join(_share(row, "omnibus_risk"))
            title = f"{title_of(row, findings)}. {who} ({row.datasets:,}), omnibus risk {risk}"
            *cells, last = (_share(row, name) for name in HEADINGS)
            is_sure = row.protected_exceedance_low >= SURE
            last_cell = Cell(*last, table.footnote(row.notes), is_sure)
            table.add(title, row.model, *(Cell(*each) for each in cells), last_cell)
    return table


def by_participant(findings: Findings, row: Any) -> pd.DataFrame:
    """Those least in favour of the row's model come first, and so does that model."""
    shares = individually(findings.series(row.statistic, row.estimator))
    models = sorted(shares, key=lambda model: (model != row.model, -shares[model].sum()))
    return shares.sort_values(row.model, kind="stable")[models]


def participant_table(findings: Findings, row: Any, most: int, models: int | None = None) -> Table:
    """A probability that rests on a bound is given as its range alone."""
    shares = by_participant(findings, row).iloc[:, :models]
    rows = findings.probabilities
    rows = rows[(rows.statistic == row.statistic) & (rows.estimator == row.estimator)]
    found = {(each.observed, each.model): each for each in rows.itertuples()}
    table = Table("dataset", list(shares), left_out=len(shares[most:]))
    for name in shares.index[:most]:
        own = (found[name, model] for model in shares)
        cells = (Cell(*share(p.probability, p.low, p.high), clear=p.low >= SURE) for p in own)
        table.add(title_of(row, findings), name, *cells)
    return table


def _share(row: Any, name: str) -> tuple[str, str]:
    return share(*(getattr(row, name + end) for end in ("", "_low", "_high")))
