"""A likelihood with its 95% interval, and the ratio of two."""

import math
from typing import NamedTuple

from scipy.special import betaincinv

from bayesweep.evidence.histogram import Totals

TAIL = 0.025
Z = 1.959963984540054


class Estimate(NamedTuple):
    """A likelihood among the finished rows. `value` is NaN where there is only an upper bound."""

    value: float
    low: float
    high: float
    datasets: float = 0.0  # how many it rests on
    floor: float = 1.0  # failed rows could shrink `low` by this factor
    ceiling: float = 1.0  # or stretch `high` by this one

    @classmethod
    def at_most(cls, high: float) -> "Estimate":
        return cls(math.nan, 0.0, high)

    @property
    def is_bound(self) -> bool:
        return math.isnan(self.value)

    def scaled(self, factor: float) -> "Estimate":
        value, low, high = (each * factor for each in self[:3])
        return self._replace(value=value, low=low, high=high)

    def allowing_failures(self, share: float, if_all_matched: float) -> "Estimate":
        """Allow for this share of failed rows, whose own likelihood is anything up to the given."""
        ceiling = 1 - share + share * max(if_all_matched / self.high, 1)
        return self._replace(floor=1 - share, ceiling=ceiling)


UNKNOWN = Estimate.at_most(math.inf)


class Ratio(NamedTuple):
    value: float  # NaN for a bound
    low: float
    high: float
    imprecision: float  # the greater ratio from `value` to an end, leaving failed rows aside


def probability(weight: float, squares: float, totals: Totals) -> Estimate:
    """The share of the finished rows in a window, with Jeffreys' interval at its effective size."""
    finished = totals.weight - totals.failed_weight
    draws = totals.effective * (1 - totals.failed_share)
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
    return estimate.allowing_failures(totals.failed_share, 1.0)


def ratio(top: Estimate, bottom: Estimate) -> Ratio:
    """Combine two independent intervals on the log scale, each side apart (the MOVER method)."""
    shrink, stretch = top.floor / bottom.ceiling, top.ceiling / bottom.floor
    if top.is_bound or bottom.is_bound:
        high = top.high / bottom.low if bottom.low else math.inf
        return Ratio(math.nan, top.low / bottom.high * shrink, high * stretch, math.inf)
    value = top.value / bottom.value
    down = math.hypot(math.log(top.value / top.low), math.log(bottom.high / bottom.value))
    up = math.hypot(math.log(top.high / top.value), math.log(bottom.value / bottom.low))
    low, high = value * math.exp(-down), value * math.exp(up)
    return Ratio(value, low * shrink, high * stretch, math.exp(max(down, up)))
