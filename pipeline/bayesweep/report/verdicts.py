"""What the intervals support. A claim rests on an interval's cautious end, not on an estimate."""

import math
from dataclasses import dataclass
from decimal import ROUND_FLOOR

import numpy as np
import pandas as pd

from bayesweep.wording import from_log

# After the scale of Jeffreys' Theory of Probability.
GRADES = ((100, "decisive"), (30, "very strong"), (10, "strong"), (3, "moderate"), (1, "weak"))
CLEAR = 3


@dataclass(frozen=True)
class Verdict:
    """On one statistic, `model` is favoured over `against`, if `log_low` is above 0."""

    statistic: str
    model: str
    against: str
    log_low: float
    log_high: float

    @property
    def is_clear(self) -> bool:
        return self.log_low >= math.log(CLEAR)

    @property
    def at_least(self) -> str:
        return from_log(self.log_low, ROUND_FLOOR)

    @property
    def grade(self) -> str:
        low, high = (
            next(word for least, word in GRADES if end >= math.log(least))
            for end in (self.log_low, self.log_high)
        )
        if low == "very strong" and high != low:
            return "very strong or decisive"
        return low if low == high else f"{low} or stronger"


def in_logs(factors: pd.DataFrame, estimator: str) -> pd.DataFrame:
    rows = factors[factors.estimator == estimator]
    with np.errstate(divide="ignore"):
        return rows.assign(low=np.log(rows.low), high=np.log(rows.high))


def leaders(rows: pd.DataFrame) -> list[Verdict]:
    """For each statistic of each observed dataset, the best model against its closest rival."""
    keys = [name for name in ("observed", "statistic") if name in rows]
    closest = rows.loc[rows.groupby([*keys, "model"], sort=False).low.idxmin()]
    return _verdicts(closest.loc[closest.groupby(keys, sort=False).low.idxmax()])


def losers(rows: pd.DataFrame) -> list[Verdict]:
    """For each statistic, each model that is clearly beaten, with the one that beats it most."""
    worst = rows.loc[rows.groupby(["statistic", "against"], sort=False).low.idxmax()]
    return [verdict for verdict in _verdicts(worst) if verdict.is_clear]


def _verdicts(rows: pd.DataFrame) -> list[Verdict]:
    columns = rows[["statistic", "model", "against", "low", "high"]]
    return [Verdict(*row) for row in columns.itertuples(index=False)]
