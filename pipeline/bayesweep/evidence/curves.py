"""A statistic's distribution under one model, for plotting. Factors are not read off these."""

from dataclasses import dataclass

import numpy as np

from bayesweep.evidence.histogram import Cumulative, Histogram

POINTS = 200  # at most


@dataclass(frozen=True)
class Curve:
    x: np.ndarray
    y: np.ndarray
    kind: str  # "probability" of each whole number, or "density"
    point_masses: dict[float, float]  # value: probability; what a density leaves out
    undefined: float  # the share of NaN values


@np.errstate(all="ignore")  # a density can pass the range of floats
def curve_of(histogram: Histogram, whole: bool) -> Curve:
    shape, totals = histogram.shape, histogram.totals
    kind, undefined = "probability" if whole else "density", histogram.undefined_share
    x = y = np.empty(0)
    masses = {}
    if not shape.empty:
        finished = totals.finished_weight
        few_values = not shape.step and shape.discrete and len(shape.atoms) <= 12
        if whole and not shape.step:  # too few distinct values for a lattice
            x, y = histogram.point_masses
        elif not few_values and len(histogram.smooth_part.edges):
            x, y = _smooth(histogram.smooth_part, shape.step, whole, totals.effective)
            y = y / finished * (shape.step if whole else 1)
        if not whole and (few_values or not shape.discrete):
            masses = dict(zip(*(each.tolist() for each in histogram.point_masses), strict=True))
    drawable = np.isfinite(y)
    return Curve(x[drawable], y[drawable], kind, masses, undefined)


def _smooth(
    part: Cumulative, step: float, whole: bool, draws: float
) -> tuple[np.ndarray, np.ndarray]:
    """Weight per unit over the range that is worth showing, lightly smoothed."""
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
    x, y = limits[:-1] + np.diff(limits) / 2, part.within(part.weight, limits) / np.diff(limits)
    if whole and step and per_cell == 1:
        return x, y
    bandwidth = 0.5 * max(q3 - q1, limits[1] - limits[0]) * draws**-0.2
    kernel = np.exp(-0.5 * np.square((x[:, None] - x) / bandwidth))
    return x, (kernel * y).sum(axis=1) / kernel.sum(axis=1)
