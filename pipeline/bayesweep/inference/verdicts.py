"""What the intervals support. A claim rests on an interval's cautious end, not on an estimate."""

import math
from dataclasses import dataclass

import pandas as pd

from bayesweep.inference.comparison import TOGETHER, Weighs
from bayesweep.inference.tables import leading

# After the scale of Jeffreys' Theory of Probability.
GRADES = ((100, "decisive"), (30, "very strong"), (10, "strong"), (3, "moderate"), (1, "weak"))
CLEAR = 3  # where the evidence stops being "weak"


@dataclass(frozen=True)
class Verdict:
    """The interval of one statistic's factor. It favours `model` if `log_low` is above 0."""

    statistic: str
    model: str
    against: str
    log_low: float
    log_high: float

    @property
    def is_clear(self) -> bool:
        """Whether even the cautious end is more than weak evidence."""
        return self.log_low >= math.log(CLEAR)

    @property
    def grade(self) -> str:
        """The strength of the evidence in words, which hold for the whole interval."""
        low, high = (
            next(word for least, word in GRADES if end >= math.log(least))
            for end in (self.log_low, self.log_high)
        )
        if low == "very strong" and high != low:
            return "very strong or decisive"
        return low if low == high else f"{low} or stronger"


def leaders(rows: pd.DataFrame) -> list[Verdict]:
    """Return the best model against its closest rival, for each dataset and statistic."""
    keys = [name for name in ("observed", "statistic") if name in rows]
    closest = rows.loc[rows.groupby([*keys, "model"], sort=False).log_low.idxmin()]
    return _verdicts(closest.loc[closest.groupby(keys, sort=False).log_low.idxmax()])


def comparable(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows among those models that have a factor, or a bound on one, if any have."""
    models = rows.model[(rows.log_low > -math.inf) | (rows.log_high < math.inf)]
    return rows[rows.model.isin(models) & rows.against.isin(models)] if len(models) else rows


def losers(rows: pd.DataFrame) -> list[Verdict]:
    """Return each statistic's clearly beaten models, each with the one that beats it most."""
    worst = rows.loc[rows.groupby(["statistic", "against"], sort=False).log_low.idxmax()]
    return [verdict for verdict in _verdicts(worst) if verdict.is_clear]


def opposed(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the single statistics that clearly go against an approximate joint factor."""
    joint, single = leading(rows, *TOGETHER), leading(rows, Weighs.STATISTIC)
    pairs = joint[(joint.log_low > 0) & joint.approximate][["model", "against"]].drop_duplicates()
    return pairs.merge(single[single.log_high <= -math.log(CLEAR)])


def _verdicts(rows: pd.DataFrame) -> list[Verdict]:
    columns = rows[["statistic", "model", "against", "log_low", "log_high"]]
    return [Verdict(*row) for row in columns.itertuples(index=False)]
