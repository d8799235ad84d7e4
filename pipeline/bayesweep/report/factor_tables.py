"""Tables of evidence with each pair of models once, for the terminal and the page alike."""

import math
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from bayesweep.inference.estimators import ESTIMATORS
from bayesweep.inference.findings import Findings
from bayesweep.report.text import Specs, estimate, label_of

MAX_CAUTIONS = 10


@dataclass(frozen=True)
class Cell:
    value: str = ""
    interval: str = ""
    footnote: int | None = None
    clear: bool = False  # the interval leaves out "no difference"


@dataclass
class Table:
    subject: str  # what a row is
    headings: list[str]
    groups: dict[str, list[tuple[str, list[Cell]]]] = field(default_factory=dict)
    footnotes: dict[str, int] = field(default_factory=dict)
    left_out: int = 0  # rows

    def __len__(self) -> int:
        return sum(map(len, self.groups.values()))

    def footnote(self, notes: tuple[str, ...], said: set[str]) -> int | None:
        """The number of some notes, less those that are `said` for the whole table."""
        note = "; ".join(each for each in notes if each not in said)
        return self.footnotes.setdefault(note, len(self.footnotes) + 1) if note else None


def cautions(findings: Findings) -> list[str]:
    """What holds for all of a model's factors: an unfinished run, failed rows, a new prior.

    And for all of an observed dataset's.
    """
    observed = findings.question.observed
    found = dict.fromkeys(caution for dataset in observed for caution in dataset.cautions)
    found |= dict.fromkeys(
        caveat
        for comparison in findings.comparisons
        for likelihood in comparison.by_model.values()
        for caveat in likelihood.caveats
    )
    return list(islice(found, MAX_CAUTIONS))  # any others stay in the footnotes


def joint_first(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.iloc[np.argsort((rows.estimator != "joint").to_numpy(), kind="stable")]


def factor_table(findings: Findings, specs: Specs, most: int) -> Table:
    """A row has the model first that its Bayes factor leans to. Joint factors lead."""
    factors = joint_first(findings.factors)
    several, said = factors.observed.nunique() > 1, set(cautions(findings))
    tails = factors[factors.estimator == "tail"]
    proper = factors[factors.estimator != "tail"]
    with np.errstate(divide="ignore"):
        logs = np.log(proper[["bayes_factor", "low", "high"]].to_numpy())
    rows = _one_way(proper, logs, ["observed", "statistic", "estimator"])
    table = Table("model / against", ["Bayes factor"] + ["Tail factor"] * bool(len(tails)))
    shown = _whole_groups(rows, ["observed", "statistic", "estimator"], most)
    table.left_out = len(rows) - len(shown)
    key = ["observed", "statistic", "model", "against"]
    tail_of = {_key(row, key): row for row in tails.merge(shown[key]).itertuples()}

    def cell(row: Any) -> Cell:
        if row is None:
            return Cell()
        text = estimate(row.bayes_factor, row.low, row.high)
        return Cell(*text, table.footnote(row.notes, said), row.low > 1 or row.high < 1)

    for row in shown.itertuples():
        title = _title(row, specs)
        tail = None if row.estimator == "joint" else tail_of.get(_key(row, key))
        cells = [cell(row), cell(tail)][: len(table.headings)]
        group = table.groups.setdefault(f"{row.observed}: {title}" if several else title, [])
        group.append((f"{row.model} / {row.against}", cells))
    return table


def overall_table(findings: Findings, specs: Specs, most: int) -> Table:
    table = Table("model / against", ["Summed log factor", "Lean each way"])
    overall, said = joint_first(findings.overall), set(cautions(findings))
    logs = overall[["log_bayes_factor", "low", "high"]].to_numpy(float)
    rows = _one_way(overall, logs, ["statistic", "estimator"])
    shown = _whole_groups(rows, ["statistic", "estimator"], most)
    table.left_out = len(rows) - len(shown)
    for row in shown.itertuples():
        text = estimate(row.log_bayes_factor, row.low, row.high, least=-math.inf)
        total = Cell(*text, table.footnote(row.notes, said), row.low > 0 or row.high < 0)
        split = Cell(f"{row.favour_model:,} : {row.favour_against:,}", f"of {row.datasets:,}")
        group = table.groups.setdefault(_title(row, specs), [])
        group.append((f"{row.model} / {row.against}", [total, split]))
    return table


def likelihood_table(findings: Findings, specs: Specs, most: int) -> Table:
    """For observed values that no two models share."""
    rows, said = findings.likelihoods, set(cautions(findings))
    table = Table("model", ["Likelihood"], left_out=max(len(rows) - most, 0))
    several = rows.observed.nunique() > 1
    for row in rows.head(most).itertuples():
        title = f"{row.observed}: " * several + label_of(row.statistic, specs)
        kind = "chance of a value as extreme" if row.estimator == "tail" else row.kind
        cell = Cell(*estimate(row.likelihood, row.low, row.high), table.footnote(row.notes, said))
        table.groups.setdefault(title, []).append((f"{row.model}, {kind}", [cell]))
    return table


def _title(row: Any, specs: Specs) -> str:
    """With the statistic's name, since two may share a label."""
    if row.estimator == "joint":
        return f"Jointly: {row.statistic}"
    label = label_of(row.statistic, specs)
    title = label if label == row.statistic else f"{label} ({row.statistic})"
    return title if row.estimator == "density" else f"{ESTIMATORS[row.estimator].TITLE}: {title}"


def _one_way(rows: pd.DataFrame, logs: np.ndarray, group: list[str]) -> pd.DataFrame:
    """Of each pair's two rows, the one that leans to `model`; the first, if neither does."""
    value, low, high = logs.T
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


def _whole_groups(rows: pd.DataFrame, group: list[str], most: int) -> pd.DataFrame:
    """The first rows, without a part of a group unless it is the only one."""
    if len(rows) <= most:
        return rows
    numbers = rows.head(most + 1).groupby(group, sort=False).ngroup().to_numpy()
    return rows.head(int(np.count_nonzero(numbers < numbers[-1])) or most)


def _key(row: Any, names: list[str]) -> tuple:
    return tuple(getattr(row, name) for name in names)
