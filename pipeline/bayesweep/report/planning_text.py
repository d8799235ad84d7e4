"""What simulated studies found, for the terminal."""

import math

import pandas as pd
from scipy.special import betaincinv

from bayesweep.estimates.intervals import TAIL
from bayesweep.inference.verdicts import CLEAR
from bayesweep.report.columns import drawn_table, wrapped
from bayesweep.report.factor_tables import Cell, ResultTable
from bayesweep.report.text import share
from bayesweep.wording import counted, number


def planning_text(participants: int, models: pd.DataFrame, quantities: pd.DataFrame) -> str:
    """Return how often a study of this size found the true model, and each effect."""
    studies = f"{count:,} studies" if (count := models.study.nunique()) > 1 else "one study"
    blocks = [
        wrapped(
            f"Each model played {studies} of {counted(participants, 'participant')}. The tables "
            f"give the share of them with a Bayes factor of at least {CLEAR} either way, and its "
            "95% interval. More --studies narrow that."
        )
    ]
    if "low" in models:
        table = ResultTable("model that played", ["Found", "Another was favoured"])
        for model, rows in models.groupby("simulated", sort=False):
            clear = math.log(CLEAR)
            table.add("", str(model), _share(rows.low >= clear), _share(rows.high <= -clear))
        blocks.append(drawn_table(table, "", False, True)[0])
    table = ResultTable("effect", ["True size", "Found", "Judged absent"])
    keys = ["model", "parameter", "predictor", "level"]
    for key, rows in quantities[quantities.quantity == "effect"].groupby(keys, sort=False):
        model, parameter, *rest = map(str, key)
        size = number(rows.true.iloc[0]) if rows.true.nunique() == 1 else "varies"
        found, absent = rows.bayes_factor_low >= CLEAR, rows.bayes_factor_high <= 1 / CLEAR
        name = f"{parameter}: {' '.join(rest)}"
        table.add(f"In {model}", name, Cell(size), _share(found), _share(absent))
    if len(table):
        blocks.append(drawn_table(table, "", False, True)[0])
    known = quantities[quantities.sd > 0]
    held = known.true.between(known.low, known.high)
    blocks.append(
        wrapped(
            f"Of {len(held):,} central 95% intervals for centres, spreads and effects, "
            f"{held.sum():,} held the true value."
        )
    )
    if unknown := len(quantities[quantities.sd.isna()].groupby(["model", "study"])):
        blocks.append(wrapped(f"{unknown:,} of the studies gave no number: see their folders."))
    return "\n\n".join(map("\n".join, blocks))


def _share(did: pd.Series) -> Cell:
    """Return the share of true values, with the interval of Clopper and Pearson (1934)."""
    count, others = int(did.sum()), int((~did).sum())
    low = betaincinv(count, others + 1, TAIL) if count else 0
    high = betaincinv(count + 1, others, 1 - TAIL) if others else 1
    return Cell(*share(count / len(did), low, high))
