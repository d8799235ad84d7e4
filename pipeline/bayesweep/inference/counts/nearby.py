"""The exact values that a model gave near each observed one, which show its fine structure."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import bdtr, chdtrc

from bayesweep.estimates.shape import HUGE, MIN_REPEATS
from bayesweep.inference.counts import settings


@dataclass(frozen=True)
class Nearby:
    """The distinct values near any observed one, in order, which merge across chunks."""

    observed: np.ndarray
    values: np.ndarray
    sums: np.ndarray  # (3, value): rows, their weight, and their squared weights

    @classmethod
    def of(
        cls, observed: np.ndarray, column: np.ndarray, weights: np.ndarray, sharing: int
    ) -> "Nearby":
        """Keep those of a chunk's values that lie near the `observed` ones."""
        values, rows = np.unique(column, return_counts=True)
        kept = _near(values, observed)
        if (weights == weights[0]).all():  # counting is faster than weighing
            sums = np.outer([1, weights[0], sharing * weights[0] ** 2], rows[kept])
        else:
            place = np.searchsorted(values, column)
            weighed = [np.bincount(place, w) for w in (weights, sharing * weights**2)]
            sums = np.array([rows, *weighed])[:, kept]
        return cls(observed, values[kept], sums)

    def __add__(self, other: "Nearby") -> "Nearby":
        values, place = np.unique(np.append(self.values, other.values), return_inverse=True)
        sums = [
            np.bincount(place, each, len(values)) for each in np.hstack([self.sums, other.sums])
        ]
        kept = _near(values, self.observed)
        return Nearby(self.observed, values[kept], np.array(sums)[:, kept])

    def around(self, value: float, spread: float) -> "Neighbours":
        """Return what was kept for one observed value, whichever others there are."""
        place = int(np.searchsorted(self.values, value))
        part = slice(max(place - settings.KEPT_VALUES, 0), place + settings.KEPT_VALUES)
        rows, weight, squares = self.sums[:, part]
        return Neighbours(value, self.values[part], rows, weight, squares, spread)


def _near(values: np.ndarray, observed: np.ndarray) -> np.ndarray:
    first, stop = np.searchsorted(values, [-HUGE, HUGE])
    places = np.searchsorted(values, observed)
    starts = np.maximum(places - settings.KEPT_VALUES, first)
    stops = np.minimum(places + settings.KEPT_VALUES, stop)
    starts[1:] = np.maximum(starts[1:], stops[:-1])  # `observed` is in order
    return np.concatenate([np.arange(a, b) for a, b in zip(starts, stops, strict=True)])


@dataclass(frozen=True)
class Neighbours:
    """The distinct values that one model gave nearest to one observed value."""

    observed: float
    values: np.ndarray
    rows: np.ndarray
    weight: np.ndarray
    squares: np.ndarray
    spread: float  # of all the model's values

    @cached_property
    def are_separate(self) -> bool:
        """Whether values repeat here as a rule, and not just at a few point masses."""
        place = int(np.searchsorted(self.values, self.observed))
        nearest = slice(max(place - settings.NEAREST_VALUES, 0), place + settings.NEAREST_VALUES)
        rows, gaps = self.rows[nearest], np.diff(self.values[nearest])
        single, heavy = np.count_nonzero(rows == 1), np.count_nonzero(rows >= MIN_REPEATS)
        if heavy and 2 * heavy >= single:
            return True
        # Among millions of rows, continuous values repeat too if they were stored as float32.
        is_rounding = len(gaps) and np.median(gaps) < 2e-5 * self.spread
        return bool(16 * (len(rows) - single - heavy) > single and not is_rounding)

    def repeated_within(self, margin: float) -> float | None:
        """Return the nearest value with a probability of its own, if it is this near."""
        values = self.values if self.are_separate else self.values[self.rows >= MIN_REPEATS]
        distance = np.abs(values - self.observed)
        return float(values[distance.argmin()]) if (distance <= margin).any() else None

    def rows_in(self, window: tuple[float, float]) -> int:
        """Return how many rows gave a value within a window."""
        return int(self.rows[slice(*np.searchsorted(self.values, window))].sum())

    def are_heaped(self, step: float) -> bool:
        """Return whether every other point of a lattice, or every tenth, say, is favoured."""
        if len(self.values) < 2:
            return False
        index = np.rint((self.values - self.values[0]) / step)
        # Fading out towards both ends keeps a smooth trend from favouring any remainder.
        fade = np.sin(np.pi * index / index[-1]) ** 2
        variance = self.rows @ fade**2
        periods = settings.HEAPING_PERIODS
        for period in (each for each in periods if 16 * each <= index[-1] and variance > each):
            sums = np.bincount((index % period).astype(int), self.rows * fade, period)
            p_value = chdtrc(period - 1, sums.var() * period**2 / variance)
            if p_value < settings.COUNTING_P / len(periods):
                return True
        return False


def repeat_alike(models: Sequence[Neighbours], window: tuple[float, float], noise: float) -> bool:
    """Return whether the models favour the same values, so that their ratio is smooth.

    A chi-square test of homogeneity within each block of values, and one of the observed value.
    """
    models = [each for each in models if len(each.values)]
    if len(models) < 2:
        return True
    # Beyond what one model kept, its values are unknown and not absent.
    reach = [np.searchsorted(m.values, m.observed) for m in models]
    ends = [(m.values, at) for m, at in zip(models, reach, strict=True)]
    low = max(values[0] if at == settings.KEPT_VALUES else -np.inf for values, at in ends)
    high = min(
        values[-1] if len(values) - at == settings.KEPT_VALUES else np.inf for values, at in ends
    )
    pooled = np.sort(np.concatenate([m.values for m in models]))
    pooled = pooled[(pooled >= low) & (pooled <= high)]
    starts = pooled[np.diff(pooled, prepend=-np.inf) > noise]
    if not len(starts):
        return True
    limits = np.append(starts, np.nextafter(pooled[-1], np.inf))
    table = np.array([np.histogram(m.values, limits, weights=m.rows)[0] for m in models])

    blocks = np.array_split(table, -(-len(starts) // settings.BLOCK_VALUES), axis=1)
    excess, variance = np.sum([_excess_chi_square(block) for block in blocks], axis=0)
    first, stop = np.searchsorted(starts, window)
    own = table[:, first:stop].sum(axis=1)
    reach_beside = 2 * settings.BLOCK_VALUES
    beside = table[:, max(first - reach_beside, 0) : stop + reach_beside].sum(axis=1) - own
    own_excess, _ = _excess_chi_square(np.transpose([own, beside]))
    freedom = np.array([variance / 2 + 1, len(own) - 1])
    of_blocks, of_own = chdtrc(freedom, np.maximum(np.add(freedom, [excess, own_excess]), 0))
    return bool(min(of_blocks, max(of_own, _exact_p(own, beside))) > settings.COUNTING_P)


def _exact_p(own: np.ndarray, beside: np.ndarray) -> float:
    """Return a binomial p-value, since chi-square takes 0 against 5 rows for a rare event."""
    total, share = int(own.sum()), (own + beside) / max((own + beside).sum(), 1)
    tails = np.minimum(bdtr(own, total, share), bdtr(total - own, total, 1 - share))
    return float(len(own) * tails.min())


def _excess_chi_square(table: np.ndarray) -> tuple[float, float]:
    """Return a table's chi-square less its mean, and its variance (Haldane 1940)."""
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    if min(table.shape) < 2:
        return 0.0, 0.0
    (models, values), total, repeats = table.shape, table.sum(), table.sum(axis=0)
    expected = np.outer(table.sum(axis=1), repeats) / total
    mean = (models - 1) * (values - 1) * total / (total - 1)
    statistic = np.sum((table - expected) ** 2 / expected)
    return statistic - mean, 2 * (models - 1) * np.sum(1 - 1 / repeats)
