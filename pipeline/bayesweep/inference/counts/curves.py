"""A statistic's distribution under one model, for plotting. Factors are not read off these."""

from dataclasses import dataclass

import numpy as np

from bayesweep.inference.counts.histogram import Cumulative, Histogram

POINTS = 200  # at most
FEW_VALUES = 12  # so few are all shown as point masses
HEAVY = 0.02  # a value with this share of the datasets must not be smoothed away


@dataclass(frozen=True)
class Curve:
    """A distribution as it is drawn: a curve, and point masses beside it."""

    x: np.ndarray
    y: np.ndarray
    kind: str  # "probability" of each whole number, or "density"
    point_masses: dict[float, float]  # value: probability; what `y` leaves out
    undefined: float  # the share of NaN values


@np.errstate(all="ignore")  # a density can pass the range of floats
def curve_of(histogram: Histogram, whole: bool) -> Curve:
    """Return a histogram's curve, which is of probabilities if the values are `whole`."""
    shape = histogram.shape
    x = y = values = shares = np.empty(0)
    if shape.empty:
        pass
    elif whole and not shape.step:  # too few distinct values for a lattice
        x, y = histogram.point_masses
    elif not shape.discrete:
        x, y = _smooth(histogram, histogram.smooth_part(), whole)
        values, shares = histogram.point_masses
    elif not shape.step and len(shape.atoms) <= FEW_VALUES:
        values, shares = histogram.point_masses
    else:
        x, y, values, shares = _smooth_around_spikes(histogram, whole)
    if whole:
        y = y * (shape.step or 1)
    masses = dict(zip(values.tolist(), shares.tolist(), strict=True))
    kind, drawable = "probability" if whole else "density", np.isfinite(y)
    return Curve(x[drawable], y[drawable], kind, masses, histogram.undefined_share)


def _smooth_around_spikes(histogram: Histogram, whole: bool) -> tuple[np.ndarray, ...]:
    """Return the curve, then the heavy values that it would flatten, and their shares.

    One spike can hide a lesser one beside it, so they are taken out until none is left.
    """
    shape, (values, shares) = histogram.shape, _heavy_values(histogram)
    bins = np.searchsorted(shape.edges, values, side="right") - 1
    least = shares - 3 * np.sqrt(shares / histogram.totals.effective)  # allowing for chance
    rest, apart = histogram.bins.copy(), np.zeros(len(values), bool)
    while True:
        x, y = _smooth(histogram, Cumulative.of(shape.edges, *rest), whole)
        drawn = np.interp(values, x, y) * (shape.step or np.ptp(x) / len(x)) if len(x) else 0
        if not (spikes := ~apart & (least > 1.5 * drawn)).any():
            return x, y, values[apart], shares[apart]
        apart |= spikes
        rest[:, bins[spikes]] = 0


def _heavy_values(histogram: Histogram) -> tuple[np.ndarray, np.ndarray]:
    shape = histogram.shape
    if shape.step:
        single = np.flatnonzero(np.diff(shape.edges) < 1.5 * shape.step)
        values = shape.edges[single] + shape.step / 2
        shares = histogram.bins[0, single] / histogram.totals.finished_weight
    else:
        values, shares = histogram.point_masses
    return values[shares >= HEAVY], shares[shares >= HEAVY]


def _smooth(histogram: Histogram, part: Cumulative, whole: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the part's density over the range that is worth showing, lightly smoothed."""
    step, totals = histogram.shape.step, histogram.totals
    if not len(part.edges):
        return np.empty(0), np.empty(0)
    shares = np.array([5e-4, 0.05, 0.25, 0.75, 0.95, 1 - 5e-4])
    low, p5, q1, q3, p95, high = np.interp(shares * part.weight[-1], part.weight, part.edges)
    low, high = max(low, p5 - 2 * (p95 - p5)), min(high, p95 + 2 * (p95 - p5))  # heavy tails
    if step:
        first = np.floor((low - part.edges[0]) / step + 1e-9)
        points = np.ceil((high - part.edges[0]) / step - 1e-9) - first
        per_cell = np.ceil(max(points, 1) / POINTS)
        limits = part.edges[0] + step * (
            first + per_cell * np.arange(np.ceil(points / per_cell) + 1)
        )
    else:
        limits = np.unique(np.linspace(low, high, POINTS + 1))
    if len(limits) < 2:
        return np.empty(0), np.empty(0)
    x = limits[:-1] + np.diff(limits) / 2
    y = part.within(part.weight, limits) / np.diff(limits) / totals.finished_weight
    if whole and step and per_cell == 1:
        return x, y
    bandwidth = 0.5 * max(q3 - q1, limits[1] - limits[0]) * totals.effective**-0.2
    kernel = np.exp(-0.5 * np.square((x[:, None] - x) / bandwidth))
    return x, (kernel * y).sum(axis=1) / kernel.sum(axis=1)
