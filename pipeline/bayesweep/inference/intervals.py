"""A likelihood with its 95% interval, and the ratio of two."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

TAIL = 0.025  # on each side of a 95% interval
LEAST, GREATEST = 1e-250, 1e250  # a ratio beyond these is given as a bound
Z = 1.959963984540054  # the normal quantile that leaves TAIL


@dataclass(frozen=True)
class Totals:
    """Sums over a model's usable rows, the failed and the undefined among them."""

    rows: int = 0
    weight: float = 0.0
    squares: float = 0.0  # of the weights
    failed_rows: int = 0
    failed_weight: float = 0.0

    @classmethod
    def of(cls, weights: np.ndarray, failed: np.ndarray, sharing: int = 1) -> "Totals":
        sums = float(weights.sum()), sharing * float(np.square(weights).sum())
        return cls(len(weights), *sums, int(failed.sum()), float(weights[failed].sum()))

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    @property
    def effective(self) -> float:
        """Kish's effective sample size."""
        return self.weight**2 / self.squares if self.squares else 0.0

    @property
    def has_datasets(self) -> bool:
        return self.failed_rows < self.rows

    @property
    def failed_share(self) -> float:
        return self.failed_weight / self.weight

    @property
    def finished_weight(self) -> float:
        return self.weight - self.failed_weight

    @property
    def finished_draws(self) -> float:
        return self.effective * (1 - self.failed_share)


class Estimate(NamedTuple):
    """A likelihood among the finished rows. `value` is NaN where there is only an upper bound."""

    value: float
    low: float
    high: float
    datasets: float = 0.0  # how many it rests on
    floor: float = 1.0  # failed rows could shrink `low` by this factor
    ceiling: float = 1.0  # or stretch `high` by this one
    is_unresolved: bool = False  # plain counts near the value disagree with a smooth fit

    @classmethod
    def at_most(cls, high: float) -> "Estimate":
        return cls(math.nan, 0.0, high)

    @property
    def is_bound(self) -> bool:
        return math.isnan(self.value)

    @property
    def widened(self) -> tuple[float, float, float]:
        """The value, and the ends that allow for failed rows."""
        return self.value, self.low * self.floor, self.high * self.ceiling

    def scaled(self, factor: float) -> "Estimate":
        value, low, high = (each * factor for each in self[:3])
        return self._replace(value=value, low=low, high=high)

    def allowing_failures(self, totals: Totals, rise: float) -> "Estimate":
        """Allow for failed rows, whose own likelihood is from 0 to `rise` times `high`."""
        share = totals.failed_share  # itself an estimate, so take its upper limit
        share = min(share + Z * math.sqrt(share * (1 - share) / totals.effective), (1 + share) / 2)
        return self._replace(floor=1 - share, ceiling=1 - share + share * max(rise, 1))


UNKNOWN = Estimate.at_most(math.inf)


class Ratio(NamedTuple):
    value: float  # NaN for a bound
    low: float
    high: float
    imprecision: float  # the greater ratio from `value` to an end, leaving failed rows aside
    strength: float = 0.0  # how far from 1 a bound lies, as a ratio, leaving them aside too


def probability(weight: float, squares: float, totals: Totals) -> Estimate:
    """The share of the finished rows in a window, with Jeffreys' interval at its effective size.

    Brown, Cai and DasGupta (2001, Statistical Science 16, 101) show that it holds at small counts.
    """
    finished, draws = totals.finished_weight, totals.finished_draws
    if weight <= 0 or squares <= 0:
        estimate = Estimate.at_most(-math.expm1(math.log(TAIL) / draws))
    elif (share := weight / finished) > 1 - 1e-12:
        estimate = Estimate(1.0, TAIL ** (1 / draws), 1.0, draws)
    else:
        others = max(totals.squares * (1 - totals.failed_share) - squares, 0)
        variance = (squares * (1 - share) ** 2 + others * share**2) / finished**2
        size = share * (1 - share) / variance
        hits, misses = share * size + 0.5, (1 - share) * size + 0.5
        low, high = betaincinv(hits, misses, [TAIL, 1 - TAIL]).tolist()
        estimate = Estimate(share, min(low, share), max(high, share), weight**2 / squares)
    return estimate.allowing_failures(totals, 1 / estimate.high)


def ratio(top: Estimate, bottom: Estimate) -> Ratio:
    """Combine two independent intervals on the log scale, each side apart.

    This is the MOVER method of Zou and Donner (2008, Statistics in Medicine 27, 1693).
    """
    if math.inf in (top.high, bottom.high):
        return Ratio(math.nan, 0.0, math.inf, math.inf)
    value = top.value / bottom.value
    if LEAST < value < GREATEST:
        down = math.hypot(math.log(top.value / top.low), math.log(bottom.high / bottom.value))
        up = math.hypot(math.log(top.high / top.value), math.log(bottom.value / bottom.low))
        low, high = value * math.exp(-down), value * math.exp(up)
        imprecision = math.exp(max(down, up))
    else:
        value, imprecision = math.nan, math.inf
        if top.is_bound or top.value < bottom.value:
            low, high = 0.0, max(top.high / bottom.low, LEAST) if bottom.low else math.inf
        else:
            low, high = min(top.low / bottom.high, GREATEST), math.inf
    strength = max(low, 1 / high) if math.isnan(value) else 0.0
    low, high = low * top.floor / bottom.ceiling, high * top.ceiling / bottom.floor
    return Ratio(value, low, high, imprecision, strength)
