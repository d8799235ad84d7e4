"""The density at observed values, from the widest window in which its logarithm is simple.

A quadratic chooses the window and a quartic gives the estimate. Whatever the quadratic missed
without being caught is thus fitted, and shows as variance in the interval instead of as bias.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy.special import gammaincinv

from bayesweep.estimates.intervals import TAIL, Estimate, Totals, Z
from bayesweep.inference.counts import local_fit, settings
from bayesweep.inference.counts.histogram import Cumulative, Histogram
from bayesweep.inference.counts.local_fit import Windows
from bayesweep.inference.counts.nearby import Neighbours
from bayesweep.inference.counts.plain_counts import widen_to_counts

BATCH = 64  # values fitted at once, whose windows fit the processor's cache


class _Cells(NamedTuple):
    """For each window: where it starts, the width of its cells, and their number."""

    start: np.ndarray
    width: np.ndarray
    cells: np.ndarray

    def position(self, values: np.ndarray) -> np.ndarray:
        """Return where values lie in their windows, from -1 to 1."""
        return 2 * (values - self.start) / (self.width * self.cells) - 1


@np.errstate(all="ignore")  # a fit that runs away has no finite error, and is discarded
def densities(
    histogram: Histogram,
    asked: Sequence[tuple[float, Neighbours]],
    lumpy: bool,
    fallback_width: float,
) -> list[Estimate]:
    """Return the density at each value. Bounds use `fallback_width` if no data set a scale."""
    part, totals = histogram.smooth_part(lumpy), histogram.totals
    values = np.array([value for value, _ in asked])
    fitted: dict[int, Estimate | None] = {}
    if len(part.edges) and part.datasets[-1] >= 2 * settings.FEWEST_PER_SIDE:
        inside = np.flatnonzero((values >= part.edges[0]) & (values <= part.edges[-1])).tolist()
        for batch in (inside[start : start + BATCH] for start in range(0, len(inside), BATCH)):
            found = _fit_densities(
                histogram, part, values[batch], [asked[k][1] for k in batch], lumpy
            )
            fitted.update(zip(batch, found, strict=True))
    results = []
    for k, value in enumerate(values.tolist()):
        estimate = fitted.get(k) or _bound(part, totals, value, fallback_width)
        # Failed rows could all lie at the value, each adding as much as one that is there.
        rise = totals.finished_draws / max(estimate.datasets, 1)
        results.append(estimate.allowing_failures(totals, rise))
    return results


def _fit_densities(
    histogram: Histogram,
    part: Cumulative,
    values: np.ndarray,
    neighbours: list[Neighbours],
    lumpy: bool,
) -> list[Estimate | None]:
    """Return the density at each value, or None where the fit is too uncertain."""
    step, totals = histogram.shape.step, histogram.totals
    finished = totals.finished_weight
    half_widths, accepted, is_limited = _choose_windows(part, values, step, lumpy)
    layout = _lay_cells(part, values, half_widths, step)
    windows, unit = _count(part, layout)
    blur = (1 - (step / layout.width) ** 2) / (3 * layout.cells**2)
    log_count, influence, variances, curves = local_fit.quartic_at(
        windows, layout.position(values), blur
    )
    log_density = log_count + np.log(unit / finished / layout.width)
    poisson = np.sum(influence**2 * variances, axis=1)
    # The number of datasets is fixed, which matters when the window holds most of them.
    shared = 2 * np.sum(influence * variances, axis=1) * unit / finished
    error = np.sqrt(np.maximum(poisson - shared + 1 / totals.effective, poisson / 4))
    error *= np.where(is_limited, settings.SELECTION_FACTOR, 1)
    low, high = log_density - Z * error, log_density + Z * error
    for times in settings.STEP_SEARCH_WIDTHS:
        wider = _lay_cells(part, values, times * half_widths, step)
        windows, unit = _count(part, wider)
        # Where the values end first, the chosen window has already passed the same test.
        is_wider = wider.width * wider.cells > 1.2 * layout.width * layout.cells
        reach = 2 * half_widths / (wider.width * wider.cells) * is_wider
        levels, errors = local_fit.levels_at_step(windows, wider.position(values), reach)
        levels += np.log(unit / finished / wider.width)
        margins = Z * np.minimum(errors, 2 * error)
        margins[~(np.abs(levels - log_density) > error)] = np.nan  # it bears the fit out
        low = np.fmin.reduce([low, *(levels - margins)])
        high = np.fmax.reduce([high, *(levels + margins)])
    usable = (error < settings.MOST_LOG_ERROR) & (np.abs(log_density) < 700)
    usable &= layout.cells >= settings.TESTED_TERMS

    estimates: list[Estimate | None] = []
    for k, near in enumerate(neighbours):
        if not usable[k]:
            estimates.append(None)
            continue
        value, least, most = np.exp([log_density[k], low[k], high[k]]).tolist()
        is_broken = bool(high[k] - low[k] > 1.5 * 2 * Z * error[k])
        estimate = Estimate(value, least, most, 1 / float(poisson[k]), is_unresolved=is_broken)
        position = _Cells(*(each[k] for each in layout)).position(np.append(near.values, values[k]))
        curve = legendre.legval(position, curves[k])
        trend = np.where(np.abs(position) < 1, np.exp(curve - curve[-1]), np.nan)[:-1]
        estimates.append(
            widen_to_counts(estimate, values[k], near, trend, finished, step, lumpy, accepted[k])
        )
    return estimates


def _choose_windows(
    part: Cumulative, values: np.ndarray, step: float, lumpy: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each value's half-width, if any window passed, and if a wider one is refuted."""
    fewest = settings.FEWEST_PER_LUMPY_SIDE if lumpy else settings.FEWEST_PER_SIDE
    half_widths = _narrowest(part, values, step, fewest)[:, None] * settings.HALF_WIDTHS
    # Once a window holds the whole range, wider ones repeat it.
    distinct = half_widths / settings.HALF_WIDTHS[1] <= _whole_range(part, values)[:, None]
    around = np.broadcast_to(values[:, None], distinct.shape)[distinct]
    windows, _ = _count(part, _lay_cells(part, around, half_widths[distinct], step))
    p_values = np.zeros(half_widths.shape)
    p_values[distinct] = local_fit.quadratic_fits(windows)
    is_unrefuted = np.logical_and.accumulate(p_values > settings.REFUTED_P, axis=1)
    allowed = (p_values > settings.ACCEPTED_P) & is_unrefuted
    best = np.max(allowed * np.arange(len(settings.HALF_WIDTHS)), axis=1)
    is_limited = (distinct & (p_values < settings.REFUTED_P)).any(axis=1)
    chosen = half_widths[np.arange(len(values)), best]

    # A cusp biases even the quartic. A wider window shows it, and a narrower one escapes it.
    wider = _lay_cells(part, values, chosen * settings.HALF_WIDTHS[3], step)
    peak_p = local_fit.no_sharp_peak(_count(part, wider)[0], wider.position(values))
    sharp = peak_p < settings.SHARP_PEAK_P
    narrower = np.maximum(chosen / settings.HALF_WIDTHS[3], half_widths[:, 0])
    return np.where(sharp, narrower, chosen), np.asarray(allowed.any(axis=1)), is_limited


def _whole_range(part: Cumulative, values: np.ndarray) -> np.ndarray:
    return np.maximum(values - part.edges[0], part.edges[-1] - values)


def _narrowest(part: Cumulative, values: np.ndarray, step: float, fewest: int) -> np.ndarray:
    """Return the least half-width worth trying: some datasets, bins and lattice points."""
    bin_index = np.clip(np.searchsorted(part.edges, values), 1, len(part.edges) - 1)
    two_bins = 2 * (part.edges[bin_index] - part.edges[bin_index - 1])
    half_width = np.maximum(part.reach(values, fewest), two_bins)
    if step:
        to_end = np.minimum(values - part.edges[0], part.edges[-1] - values)
        half_width = np.maximum(half_width, np.maximum(4.5 * step, 9 * step - to_end))
    return np.minimum(half_width, _whole_range(part, values))


def _lay_cells(
    part: Cumulative, values: np.ndarray, half_widths: np.ndarray, step: float
) -> _Cells:
    """Divide windows into cells, up to where the values end, and on a lattice evenly."""
    low = np.maximum(values - half_widths, part.edges[0])
    high = np.minimum(values + half_widths, part.edges[-1])
    if not step:
        return _Cells(
            low, (high - low) / settings.WINDOW_CELLS, np.full(len(low), settings.WINDOW_CELLS)
        )
    low, high = (part.edges[0] + np.rint((x - part.edges[0]) / step) * step for x in (low, high))
    points = np.maximum(np.rint((high - low) / step), 1)
    points_per_cell = np.ceil(points / settings.WINDOW_CELLS)
    cells, width = points // points_per_cell, points_per_cell * step
    start = np.where(values - low < high - values, low, high - cells * width)
    return _Cells(start, width, cells.astype(np.int64))


def _count(part: Cumulative, layout: _Cells) -> tuple[Windows, np.ndarray]:
    """Return the counts in the cells, and the weight that one count stands for in each window."""
    start, width, cells = layout
    numbers = np.minimum(np.arange(settings.WINDOW_CELLS + 1), cells[:, None])
    limits = start[:, None] + width[:, None] * numbers
    weight, squares = part.within(part.weight, limits), part.within(part.squares, limits)
    unit = np.maximum(squares.sum(axis=1), 1e-300) / np.maximum(weight.sum(axis=1), 1e-300)
    counts = weight / unit[:, None]
    # A sparse cell borrows the window's mean weight, as if from two more datasets.
    dispersion = (squares / unit[:, None] / unit[:, None] + 2) / (counts + 2)
    # The extreme datasets mark where windows end, so they are not evidence of density within.
    for end, cell in ((part.edges[0], np.zeros_like(cells)), (part.edges[-1], cells - 1)):
        rows = np.flatnonzero(np.abs(limits - end).min(axis=1) < 1e-6 * width)
        counts[rows, cell[rows]] -= np.minimum(
            counts[rows, cell[rows]], dispersion[rows, cell[rows]]
        )
    return Windows(counts, dispersion, cells), unit


def _bound(part: Cumulative, totals: Totals, value: float, fallback_width: float) -> Estimate:
    """Return an upper bound, given no more density at the value than towards the nearest data."""
    stretches = []  # of (width, datasets in it, their weight)
    if len(part.edges):
        gap = max(part.edges[0] - value, value - part.edges[-1])
        stretches = [(gap, 0, 0.0)]
        for count in (4, 16) if gap > 0 else (2,):
            reach = part.reach(np.array([value]), count)[0]
            weight = part.within(part.weight, np.array([value - reach, value + reach]))[0]
            stretches.append((reach, count, weight))
    stretches = [each for each in stretches if 0 < each[0] < math.inf]
    if not stretches and not len(part.edges) and fallback_width:
        stretches = [(fallback_width, 0, 0.0)]
    bounds = [
        gammaincinv(count + 1, 1 - TAIL / len(stretches))
        * max(weight / totals.finished_weight / max(count, 1), 1 / totals.finished_draws)
        / width
        for width, count, weight in stretches
    ]
    return Estimate.at_most(float(min((b for b in bounds if b > 0), default=math.inf)))
