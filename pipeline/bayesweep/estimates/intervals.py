"""A likelihood with its 95% interval, and the ratio of two."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv

from bayesweep.estimates.notes import Code, Note
from bayesweep.estimates.weights import effective_size

TAIL = 0.025  # on each side of a 95% interval
LEAST, GREATEST = 1e-250, 1e250  # a ratio beyond these is given as a bound
Z = 1.959963984540054  # the normal quantile that leaves TAIL

Logs = tuple[float, float, float]  # natural, of a value and the ends of its interval


def log(value: float) -> float:
    """Return the natural log, which is -inf at zero."""
    return math.log(value) if value else -math.inf


def exp(power: float) -> float:
    """Return the exponential, which is infinite where it would overflow."""
    return math.inf if power > 709 else math.exp(power)  # the greatest float is exp(709.8)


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
        """Return the sums over some rows, of which `sharing` at a time share a draw."""
        sums = float(weights.sum()), sharing * float(np.square(weights).sum())
        return cls(len(weights), *sums, int(failed.sum()), float(weights[failed].sum()))

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    @property
    def effective(self) -> float:
        """Kish's effective sample size."""
        return effective_size(self.weight, self.squares) if self.squares else 0.0

    @property
    def datasets(self) -> int:
        """The number of rows that did not fail."""
        return self.rows - self.failed_rows

    @property
    def has_datasets(self) -> bool:
        """Whether any row did not fail."""
        return self.failed_rows < self.rows

    @property
    def failed_share(self) -> float:
        """The failed rows' share of the weight."""
        return self.failed_weight / self.weight

    @property
    def finished_weight(self) -> float:
        """The weight of the rows that did not fail."""
        return self.weight - self.failed_weight

    @property
    def finished_draws(self) -> float:
        """The effective number of the rows that did not fail."""
        return self.effective * (1 - self.failed_share)


class Estimate(NamedTuple):
    """A likelihood or a ratio of two with its 95% interval, or bounds and the reason for them.

    `value` is NaN where there are only bounds. It and its ends are in units of exp(`log_scale`),
    so that a counted share stays exact and a long session's evidence does not underflow. Read
    `logs`, or `log_value`, `log_low` and `log_high`, wherever that unit may not be 1.
    """

    value: float
    low: float
    high: float
    datasets: float = 0.0  # how many it rests on, or effective rows
    floor: float = 1.0  # failed rows could shrink `low` by this factor
    ceiling: float = 1.0  # or stretch `high` by this one
    is_unresolved: bool = False  # plain counts near the value disagree with a smooth fit
    log_scale: float = 0.0
    reason: Note | None = None  # why there is no number

    @classmethod
    def from_logs(cls, value: float, low: float, high: float, **rest: Any) -> "Estimate":
        """Return the estimate with these natural logs, which may be far beyond a float."""
        scale = next(filter(math.isfinite, (value, high, low, 0.0)))
        ends = exp(value - scale), exp(low - scale), exp(high - scale)
        return cls(*ends)._replace(log_scale=scale, **rest)

    @classmethod
    def refused(
        cls, reason: Note, log_low: float = -math.inf, log_high: float = math.inf, **rest: Any
    ) -> "Estimate":
        """Return no number, but the reason and any bounds that hold all the same."""
        return cls.from_logs(math.nan, log_low, log_high, reason=reason, **rest)

    @classmethod
    def at_most(cls, high: float) -> "Estimate":
        """Return an upper bound, with no value."""
        return cls(math.nan, 0.0, high)

    @property
    def is_bound(self) -> bool:
        """Whether there is no value, but at most bounds."""
        return math.isnan(self.value)

    @property
    def is_zero(self) -> bool:
        """Whether the likelihood is known to be exactly zero."""
        return self.high == 0

    @property
    def widened(self) -> tuple[float, float, float]:
        """The value, and the ends that allow for failed rows."""
        return self.value, self.low * self.floor, self.high * self.ceiling

    @property
    def logs(self) -> Logs:
        """The natural logs of the value and its ends."""
        value, low, high = (log(each) + self.log_scale for each in self[:3])
        return value, low, high

    @property
    def log_value(self) -> float:
        """The natural log of the value."""
        return self.logs[0]

    @property
    def log_low(self) -> float:
        """The natural log of the lower end."""
        return self.logs[1]

    @property
    def log_high(self) -> float:
        """The natural log of the upper end."""
        return self.logs[2]

    @property
    def log_width(self) -> float:
        """The width of the interval in natural logs."""
        return self.log_high - self.log_low

    @property
    def widened_logs(self) -> Logs:
        """The natural logs of the value, and of the ends that allow for failed rows."""
        value, low, high = self.logs
        return value, low + log(self.floor), high + log(self.ceiling)

    def has_reason(self, *codes: Code) -> bool:
        """Return whether there is no number for one of these reasons."""
        return self.reason is not None and self.reason.code in codes

    def scaled(self, factor: float) -> "Estimate":
        """Return this estimate times a constant."""
        value, low, high = (each * factor for each in self[:3])
        return self._replace(value=value, low=low, high=high)

    def allowing_failures(self, totals: Totals, rise: float) -> "Estimate":
        """Allow for failed rows, whose own likelihood is from 0 to `rise` times `high`."""
        share = totals.failed_share  # itself an estimate, so take its upper limit
        share = min(share + Z * math.sqrt(share * (1 - share) / totals.effective), (1 + share) / 2)
        return self._replace(floor=1 - share, ceiling=1 - share + share * max(rise, 1))


UNKNOWN = Estimate.at_most(math.inf)
ZERO = Estimate(0.0, 0.0, 0.0)  # of data that a model cannot give


class Ratio(NamedTuple):
    """A Bayes factor as the tables give it, with how far it is from being settled."""

    value: float  # NaN for a bound
    low: float
    high: float
    imprecision: float  # the greater ratio from `value` to an end, leaving failed rows aside
    logs: Logs  # these still have a value where the ratio is too extreme to write
    strength: float = 0.0  # how far from 1 a bound lies, as a ratio, leaving them aside too


def probability(weight: float, squares: float, totals: Totals) -> Estimate:
    """Return the share of the finished rows in a window, with Jeffreys' interval.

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
        datasets = effective_size(weight, squares)
        estimate = Estimate(share, min(low, share), max(high, share), datasets)
    return estimate.allowing_failures(totals, 1 / estimate.high)


class Estimates(NamedTuple):
    """The numbers of many estimates, as arrays."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    floor: np.ndarray
    ceiling: np.ndarray
    log_scale: np.ndarray

    @classmethod
    def of(cls, estimates: Sequence[Sequence[Estimate]]) -> "Estimates":
        """Return the arrays of a matrix of estimates."""
        numbers = attrgetter(*cls._fields)
        return cls(*np.array([[*map(numbers, row)] for row in estimates], float).transpose(2, 0, 1))

    @property
    def logs(self) -> list[np.ndarray]:
        """The natural logs of the values and their ends."""
        return [np.log(each) + self.log_scale for each in self[:3]]


class Ratios(NamedTuple):
    """The numbers of many a `Ratio`, as arrays."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    imprecision: np.ndarray
    log_value: np.ndarray
    log_low: np.ndarray
    log_high: np.ndarray
    strength: np.ndarray


def ratio(top: Estimate, bottom: Estimate) -> Ratio:
    """Return one estimate over another."""
    found = Ratios(*(each.item() for each in ratios(*(Estimates.of([[e]]) for e in (top, bottom)))))
    return Ratio(*found[:4], found[4:7], found.strength)  # type: ignore[arg-type]


@np.errstate(all="ignore")  # zeros, bounds and overflows are all sorted out by `where`
def ratios(top: Estimates, bottom: Estimates) -> Ratios:
    """Combine independent intervals on the log scale, each side apart.

    This is the MOVER method of Zou and Donner (2008, Statistics in Medicine 27, 1693).
    """
    (above, top_low, top_high), (below, bottom_low, bottom_high) = top.logs, bottom.logs
    centre = np.where(is_finite := np.isfinite(above - below), above - below, np.nan)
    down = np.hypot(above - top_low, bottom_high - below)
    up = np.hypot(top_high - above, below - bottom_low)
    least = np.where(is_finite, centre - down, top_low - bottom_high)
    most = np.where(is_finite, centre + up, top_high - bottom_low)
    is_open = np.isnan(least) | np.isnan(most)  # both may be zero
    least, most = np.where(is_open, -np.inf, least), np.where(is_open, np.inf, most)
    value, low, high = np.exp(centre), np.exp(least), np.exp(most)
    is_number = (value > LEAST) & (value < GREATEST)
    is_plain = is_number & (top.log_scale == bottom.log_scale)  # spares it the rounding of logs
    value = np.where(is_plain, top.value / bottom.value, value)
    floor = np.where(centre < 0, 0.0, np.minimum(low, GREATEST))
    ceiling = np.where(centre > 0, np.inf, np.maximum(high, LEAST))
    low = np.select([is_plain, is_number], [value * np.exp(-down), low], floor)
    high = np.select([is_plain, is_number], [value * np.exp(up), high], ceiling)
    shrink, stretch = top.floor / bottom.ceiling, top.ceiling / bottom.floor
    return Ratios(
        np.where(is_number, value, np.nan),
        low * shrink,
        high * stretch,
        np.where(is_number, np.exp(np.maximum(down, up)), np.inf),
        centre,
        least + np.log(shrink),
        most + np.log(stretch),
        np.where(is_number, 0.0, np.maximum(low, 1 / high)),
    )
