"""Tables of evidence with each pair of models once, for the terminal and the page alike."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesweep.estimates.notes import Note, as_caveats, collect
from bayesweep.inference.comparison import Weighs
from bayesweep.inference.estimators import ESTIMATORS
from bayesweep.inference.findings import Findings
from bayesweep.inference.overall import ASSUMPTION
from bayesweep.inference.tables import LOGS
from bayesweep.report.notes import word, word_all
from bayesweep.report.text import estimate, whose

MAX_CAUTIONS = 10  # any others stay in the footnotes
LOG_DIGITS = 6  # logs of evidence run to thousands, and differ in their decimals


class Whole(NamedTuple):
    """How to name the evidence in more than one statistic."""

    title: str
    scope: str
    opening: str


WHOLE = {
    Weighs.TRIALS: Whole("Every trial", "every trial", "The trials give"),
    Weighs.STATISTICS: Whole(
        "Jointly", "the statistics together", "Taken together, the statistics give"
    ),
}


@dataclass(frozen=True)
class Cell:
    """A number and its interval, as text."""

    value: str = ""
    interval: str = ""
    footnote: int | None = None
    clear: bool = False  # the interval leaves out "no difference"


@dataclass
class ResultTable:
    """Rows of cells under titles, with footnotes, for the terminal or the page to draw."""

    subject: str  # what a row is
    headings: list[str]
    groups: dict[str, list[tuple[str, list[Cell]]]] = field(default_factory=dict)
    footnotes: dict[str, int] = field(default_factory=dict)
    left_out: int = 0  # rows
    said: Collection[Note] = ()  # notes that stand above the table, and need no footnote

    def __len__(self) -> int:
        return sum(map(len, self.groups.values()))

    def add(self, title: str, name: str, *cells: Cell) -> None:
        """Add a row under a title."""
        self.groups.setdefault(title, []).append((name, list(cells)))

    def footnote(self, notes: tuple[Note, ...]) -> int | None:
        """Return the number of the footnote with these notes, or None if all have been said."""
        note = word_all(each for each in notes if each not in self.said)
        return self.footnotes.setdefault(note, len(self.footnotes) + 1) if note else None


def standing_caveats(findings: Findings) -> tuple[Note, ...]:
    """Return the caveats to say once: those of the run, the observed datasets and the models."""
    request = findings.request
    texts = [*request.cautions, *(text for each in request.observed for text in each.cautions)]
    likelihoods = (side for each in findings.comparisons for side in each.by_model.values())
    caveats = (note for each in likelihoods for note in each.caveats)
    return collect([*as_caveats(texts), *caveats])[:MAX_CAUTIONS]


def cautions(findings: Findings) -> list[str]:
    """Return the standing caveats in words."""
    return [word(note) for note in standing_caveats(findings)]


def is_open(factors: pd.DataFrame) -> pd.Series:
    """Return which factors are bounds or unknown. An exact zero or infinity is neither."""
    return factors.log_value.isna() & (factors.log_low < factors.log_high)


def joint_first(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows with those that weigh more than one statistic first."""
    return rows.iloc[rows.weighs.clip(upper=Weighs.STATISTIC).argsort(kind="stable")]


def factor_table(findings: Findings, most: int) -> ResultTable:
    """Return the factors, joint ones first. A row starts with the model that it leans to."""
    factors, key = findings.factors, ["observed", "statistic", "model", "against"]
    is_tail = factors.weighs == Weighs.TAIL
    asides = list(factors.estimator[is_tail].unique())
    headings = ["Bayes factor", *(ESTIMATORS[name].TITLE for name in asides)]
    table, shown = _pairs(findings, factors[~is_tail], headings, most)
    tails = factors[is_tail].merge(shown[key].drop_duplicates())
    tail_of = {(row.estimator, *attrgetter(*key)(row)): row for row in tails.itertuples()}

    def cell(row: Any) -> Cell:
        if row is None:
            return Cell()
        text = estimate(row.bayes_factor, row.low, row.high)
        return Cell(*text, table.footnote(row.notes), row.low > 1 or row.high < 1)

    for row in shown.itertuples():
        own = () if row.weighs in WHOLE else attrgetter(*key)(row)
        cells = map(cell, [row, *(tail_of.get((name, *own)) for name in asides)])
        title = whose(row.observed, findings) + title_of(row, findings)
        table.add(title, f"{row.model} / {row.against}", *cells)
    return table


def overall_table(findings: Findings, rows: pd.DataFrame, most: int) -> ResultTable:
    """Return the summed log factors, with how many datasets lean each way."""
    headings = ["Summed log factor", "Lean each way"]
    table, shown = _pairs(findings, rows, headings, most)
    table.said = [*table.said, ASSUMPTION]
    for row in shown.itertuples():
        text = estimate(row.log_bayes_factor, row.low, row.high, least=-math.inf)
        total = Cell(*text, table.footnote(row.notes), row.low > 0 or row.high < 0)
        split = Cell(f"{row.favour_model:,} : {row.favour_against:,}", f"of {row.datasets:,}")
        table.add(title_of(row, findings), f"{row.model} / {row.against}", total, split)
    return table


def likelihood_table(findings: Findings, most: int) -> ResultTable:
    """Return the log evidence if there is any, or else the likelihoods."""
    in_logs = len(findings.log_evidence) > 0
    rows = findings.log_evidence if in_logs else findings.likelihoods
    headings = ["Log evidence" if in_logs else "Likelihood"]
    table = ResultTable(
        "model", headings, left_out=len(rows[most:]), said=standing_caveats(findings)
    )
    for row in rows.head(most).itertuples():
        if in_logs:
            title, name = title_of(row, findings), row.model
            text = estimate(row.log_evidence, row.low, row.high, -math.inf, LOG_DIGITS)
        else:
            kind = "chance of a value as extreme" if row.weighs == Weighs.TAIL else row.kind
            title, name = findings.label(row.statistic), f"{row.model}, {kind}"
            text = estimate(row.likelihood, row.low, row.high)
        title = whose(row.observed, findings) + title
        table.add(title, name, Cell(*text, table.footnote(row.notes)))
    return table


def title_of(row: Any, findings: Findings) -> str:
    """Return a row's title: its label, its statistic's name, and any second estimator's."""
    label = findings.label(row.statistic)
    if row.weighs in WHOLE:
        label = f"{WHOLE[row.weighs].title}: {row.statistic}"
    elif label != row.statistic:
        label += f" ({row.statistic})"
    first = next(name for name, each in ESTIMATORS.items() if row.weighs == each.WEIGHS)
    return label if row.estimator == first else f"{ESTIMATORS[row.estimator].TITLE}: {label}"


def _pairs(
    findings: Findings, rows: pd.DataFrame, headings: list[str], most: int
) -> tuple[ResultTable, pd.DataFrame]:
    """Return an empty table and its first rows: no part of a group, unless it is the only one."""
    group = [name for name in ("observed", "statistic", "estimator") if name in rows]
    rows = _one_way(joint_first(rows), group)
    if len(rows) > most:
        numbers = rows.head(most + 1).groupby(group, sort=False).ngroup().to_numpy()
        most = int(np.count_nonzero(numbers < numbers[-1])) or most
    table = ResultTable(
        "model / against", headings, left_out=len(rows[most:]), said=standing_caveats(findings)
    )
    return table, rows.head(most)


def _one_way(rows: pd.DataFrame, group: list[str]) -> pd.DataFrame:
    """Keep the one of each pair's two rows that leans to `model`, or the first if neither does."""
    value, low, high = rows[LOGS].to_numpy().T
    # A bound reads best as "more than", whichever side of 1 it lies.
    side = np.isfinite(low).astype(float) - np.isfinite(high)
    with np.errstate(invalid="ignore"):
        lean = np.where(np.isnan(value), np.where(side != 0, side, low + high), value)
    codes = pd.factorize(pd.concat([rows.model, rows.against]))[0].reshape(2, -1)
    pairs = rows[group].assign(first=codes.min(axis=0), second=codes.max(axis=0))
    order = np.argsort(-np.nan_to_num(lean), kind="stable")
    kept = order[~pairs.iloc[order].duplicated().to_numpy()]
    place = pairs.groupby(list(pairs), sort=False).ngroup().to_numpy()
    return rows.iloc[kept[np.argsort(place[kept])]]
