"""What kind of values a statistic takes under one model, and the bins that suit them."""

from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np

NOISE = 1e-6  # relative; several roundings of a float32
HUGE = 1e300  # greater values are as good as infinite, and their differences would be
MIN_REPEATS = 5  # of one exact value among continuous ones, to call it a point mass
FEW_ATOMS = 32  # more than these are not exceptions among continuous values
MAX_ATOMS = 512  # that get a bin of their own
MAX_LATTICE_BINS = 2048  # a longer lattice shares its bins, to bound each chunk's tally
KNOTS = 384  # of each of the two kinds


@dataclass(frozen=True)
class Shape:
    """The kind of a statistic: continuous (perhaps with `atoms`), a lattice, or else `discrete`.

    This lays out bins and curves. How an observed value is matched depends on its neighbours.
    """

    low: float = np.nan  # the extremes of the finite values; NaN when there are none
    high: float = np.nan
    spread: float = 0.0  # the width of the central half of the distinct values
    step: float = 0.0  # the spacing of the lattice that starts at `low`; 0 without one
    discrete: bool = False
    atoms: np.ndarray = field(default_factory=lambda: np.empty(0))  # none on a lattice
    edges: np.ndarray = field(default_factory=lambda: np.empty(0))

    @property
    def empty(self) -> bool:
        """Whether the statistic has no finite value."""
        return not len(self.edges)

    def tolerance(self, value: float) -> float:
        """Return how far rounding may have moved a value."""
        return float(_tolerance(np.asarray(value), self.spread, self.discrete))

    def nearest_step(self, value: float) -> float:
        """Return the lattice point that is nearest to a value."""
        steps = (value - self.low) / self.step
        return self.low + round(steps) * self.step if abs(steps) < 2**53 else value


def find_shape(pilot: np.ndarray, extremes: np.ndarray, rows: int) -> Shape:
    """Return the shape that a random sample of the values and each chunk's extremes show."""
    pilot = pilot[np.abs(pilot) < HUGE]
    unseen = np.setdiff1d(extremes[np.abs(extremes) < HUGE], pilot)
    ordered = np.sort(np.concatenate([pilot, unseen]))
    if not len(ordered):
        return Shape()
    values, counts = np.unique(ordered, return_counts=True)
    low, high = float(values[0]), float(values[-1])
    distinct = _without_noise(values)
    spread = float(distinct[-1 - len(distinct) // 4] - distinct[len(distinct) // 4])
    if step := _lattice_step(distinct):
        edges = _lattice_edges(ordered, step, rows)
        return Shape(low, high, spread, step, discrete=True, edges=edges)
    mostly_repeated = 2 * np.count_nonzero(counts == 1) < len(values)
    discrete = bool(mostly_repeated or np.count_nonzero(counts >= MIN_REPEATS) > FEW_ATOMS)
    commonest = np.flatnonzero(counts >= (1 if mostly_repeated else MIN_REPEATS))
    commonest = commonest[np.argsort(-counts[commonest], kind="stable")[:MAX_ATOMS]]
    atoms = np.sort(values[commonest])
    margin = _tolerance(atoms, spread, discrete)
    around_atoms = [atoms - margin, np.nextafter(atoms + margin, np.inf)]
    ends = [low, np.nextafter(high, np.inf)]
    edges = np.unique(np.concatenate([_knots(values, rows), *around_atoms, ends]))
    return Shape(low, high, spread, 0.0, discrete, atoms, edges)


def _tolerance(values: np.ndarray, spread: float, discrete: bool) -> np.ndarray:
    """Return how far rounding may have moved each value. It never reaches a share of the spread."""
    if not spread:
        return NOISE * np.abs(values)
    if discrete:  # a difference of two proportions can miss zero
        return np.minimum(NOISE * np.maximum(np.abs(values), spread), 1e-3 * spread)
    return np.minimum(NOISE * np.abs(values), 1e-5 * spread)


def _without_noise(values: np.ndarray) -> np.ndarray:
    """Return sorted values, keeping one of each group that differs by rounding alone."""
    if np.array_equal(values, np.rint(values)):
        return values
    inner = values[len(values) // 10], values[-1 - len(values) // 10]
    noise = NOISE * max(abs(inner[0]), abs(inner[1]))
    span = values[-1] - values[0]
    apart = np.diff(values) > (noise if len(values) < 8 else min(noise, 1e-5 * span))
    return values[np.concatenate([[True], apart])]


def _lattice_step(distinct: np.ndarray) -> float:
    """Return the spacing of the regular lattice that holds all these values, or 0."""
    if len(distinct) < 4:
        return 0.0
    gaps = np.diff(distinct)
    span = distinct[-1] - distinct[0]
    if np.array_equal(distinct, np.rint(distinct)) and span < 2**53:
        return float(np.gcd.reduce(gaps.astype(np.int64)))
    single = gaps[gaps < 1.5 * gaps.min()]
    if len(single) < max(2, len(gaps) / 10) or span / 2**40 > single[0]:
        return 0.0
    index = np.concatenate([[0], np.cumsum(np.rint(gaps / single.mean()))])
    step = span / index[-1]
    # With many values, allow for a simulator that rounds its proportions to a few decimals.
    slack = 0.2 if len(distinct) >= 16 else 0.01
    regular = np.abs(distinct - distinct[0] - index * step).max() < slack * step
    return float(step) if regular else 0.0


def _lattice_edges(ordered: np.ndarray, step: float, rows: int) -> np.ndarray:
    """Return edges half way between lattice points, so that no bin splits one."""
    low = ordered[0]
    last = np.rint((ordered[-1] - low) / step)
    if last < MAX_LATTICE_BINS:
        index = np.arange(last + 2)
    else:
        knots = np.rint((_knots(ordered, rows) - low) / step)
        index = np.unique(np.concatenate([knots, knots + 1]))
    return low + (index - 0.5) * step


def _knots(ordered: np.ndarray, rows: int) -> np.ndarray:
    """Return quantiles, and knots spaced as 1 / sqrt(density), which resolve tails and valleys."""
    count = min(KNOTS, len(ordered))
    quantiles = ordered[np.linspace(0, len(ordered) - 1, count).astype(np.int64)]
    distance = np.concatenate([[0], np.cumsum(np.sqrt(np.diff(ordered)))])
    finer = min(max(rows / 50_000, 1) ** 0.5, 8)  # more rows allow narrower windows
    sparse = np.interp(np.linspace(0, distance[-1], int(count * finer)), distance, ordered)
    outermost = np.concatenate([ordered[:16], ordered[-16:]])
    return np.concatenate([quantiles, sparse, outermost])


def rounding_of(value: float, digits: int = 3) -> float:
    """Return half a unit of the last digit typed, taking at least `digits` as significant."""
    if value == round(value):
        return 0.0
    typed = Decimal(repr(float(value)))
    return 0.5 * 10.0 ** min(
        int(typed.as_tuple().exponent), max(typed.adjusted() + 1 - digits, -3), -1
    )
