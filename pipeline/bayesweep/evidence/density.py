"""The density at observed values, from the widest window in which its logarithm is simple.

A quadratic chooses the window and a quartic gives the estimate. Whatever the quadratic missed
without being caught is thus fitted, and shows as variance in the interval instead of as bias.
"""

import math

import numpy as np
from scipy.special import gammaincinv

from bayesweep.evidence import local_fit
from bayesweep.evidence.histogram import Cumulative, Histogram
from bayesweep.evidence.intervals import TAIL, Estimate, Z
from bayesweep.evidence.local_fit import CELLS, Windows

LADDER = 1.35 ** np.arange(24)  # half-widths to try, in units of the narrowest
FEWEST = 12  # datasets on one side of the narrowest window
ACCEPTED, REFUTED = 0.1, 1e-4  # p-values; a refuted window rules out all wider ones
MAX_ERROR = 0.8  # a greater standard error of the log density leaves only a bound


def densities(histogram: Histogram, values: np.ndarray, fallback_width: float) -> list[Estimate]:
    """The density at each value. Without any data to set a scale, bounds use `fallback_width`."""
    part, totals = histogram.smooth_part, histogram.totals
    estimates: list[Estimate | None] = [None] * len(values)
    if len(part.edges) and part.datasets[-1] >= 2 * FEWEST:
        inside = np.flatnonzero((values >= part.edges[0]) & (values <= part.edges[-1]))
        for start in range(0, len(inside), 64):
            batch = inside[start : start + 64]
            for index, estimate in zip(batch, _fitted(histogram, values[batch]), strict=True):
                estimates[index] = estimate
    draws = totals.effective * (1 - totals.failed_share)
    results = []
    for value, fitted in zip(values, estimates, strict=True):
        estimate = fitted or _bound(histogram, float(value), fallback_width)
        # Failed rows could all lie at the value, each adding as much as one that is there.
        each = estimate.high / max(estimate.datasets, 1)
        results.append(estimate.allowing_failures(totals.failed_share, each * draws))
    return results


def _fitted(histogram: Histogram, values: np.ndarray) -> list[Estimate | None]:
    part, step = histogram.smooth_part, histogram.shape.step
    half_widths = _narrowest(part, values, step)[:, None] * LADDER
    # Once a window holds the whole range, wider ones repeat it.
    whole_range = np.maximum(values - part.edges[0], part.edges[-1] - values)
    owner, rung = np.nonzero(half_widths / LADDER[1] < whole_range[:, None] * (1 + 1e-9))
    if len(np.unique(owner)) < len(values):
        return [None] * len(values)
    start, width, cells = _lay_cells(part, values[owner], half_widths[owner, rung], step)
    windows, unit = _count(part, start, width, cells, step)
    p_values = np.zeros(half_widths.shape)
    p_values[owner, rung] = local_fit.quadratic_fits(windows)
    allowed = (p_values > ACCEPTED) & np.logical_and.accumulate(p_values > REFUTED, axis=1)
    widest = np.max(allowed * np.arange(len(LADDER)), axis=1)
    chosen = np.searchsorted(owner, np.arange(len(values))) + widest
    start, width, cells, unit = start[chosen], width[chosen], cells[chosen], unit[chosen]

    position = 2 * (values - start) / (width * cells) - 1
    blur = (1 - (step / width) ** 2) / (3 * cells**2)
    log_count, (influence, variances) = local_fit.quartic_at(windows[chosen], position, blur)
    totals = histogram.totals
    finished = totals.weight - totals.failed_weight
    poisson = np.sum(influence**2 * variances, axis=1)
    # The total is fixed, which matters when the window holds most of it.
    shared = 2 * np.sum(influence * variances, axis=1) * unit / finished
    error = np.sqrt(np.maximum(poisson - shared + 1 / totals.effective, poisson / 4))
    log_density = log_count + np.log(unit / finished / width)
    usable = (error < MAX_ERROR) & (cells >= local_fit.TESTED_TERMS)
    if step:  # on a lattice, counting the one point is safer than a fit that the data reject
        usable &= allowed.any(axis=1)
    return [
        Estimate(*np.exp(log + Z * se * np.array([0, -1, 1])).tolist(), 1 / variance)
        if ok
        else None
        for log, se, variance, ok in zip(log_density, error, poisson.tolist(), usable, strict=True)
    ]


def _narrowest(part: Cumulative, values: np.ndarray, step: float) -> np.ndarray:
    """The least half-width worth trying: some datasets, some bins and some lattice points."""
    bin_index = np.clip(np.searchsorted(part.edges, values), 1, len(part.edges) - 1)
    two_bins = 2 * (part.edges[bin_index] - part.edges[bin_index - 1])
    half_width = np.maximum(part.reach(values, FEWEST), two_bins)
    if step:
        to_end = np.minimum(values - part.edges[0], part.edges[-1] - values)
        half_width = np.maximum(half_width, np.maximum(4.5 * step, 9 * step - to_end))
    whole_range = np.maximum(values - part.edges[0], part.edges[-1] - values)
    return np.minimum(half_width, whole_range)


def _lay_cells(
    part: Cumulative, values: np.ndarray, half_widths: np.ndarray, step: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each window's start, cell width and number of cells. Windows stop where the values do."""
    low = np.maximum(values - half_widths, part.edges[0])
    high = np.minimum(values + half_widths, part.edges[-1])
    if not step:
        return low, (high - low) / CELLS, np.full(len(low), CELLS)
    low, high = (part.edges[0] + np.rint((x - part.edges[0]) / step) * step for x in (low, high))
    points = np.maximum(np.rint((high - low) / step), 1)
    points_per_cell = np.ceil(points / CELLS)
    cells, width = points // points_per_cell, points_per_cell * step
    start = np.where(values - low < high - values, low, high - cells * width)
    return start, width, cells.astype(np.int64)


def _count(
    part: Cumulative, start: np.ndarray, width: np.ndarray, cells: np.ndarray, step: float
) -> tuple[Windows, np.ndarray]:
    """The counts in the cells, and the weight that one count stands for in each window."""
    limits = start[:, None] + width[:, None] * np.minimum(np.arange(CELLS + 1), cells[:, None])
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


def _bound(histogram: Histogram, value: float, fallback_width: float) -> Estimate:
    """An upper bound, assuming no more density at the value than on the way to the nearest data."""
    part, totals = histogram.smooth_part, histogram.totals
    draws = totals.effective * (1 - totals.failed_share)
    beyond = len(part.edges) > 0 and not part.edges[0] <= value <= part.edges[-1]
    counts = (1, 4, 16) if beyond else (2,)
    bounds = []
    for count in counts if len(part.edges) else ():
        reach = float(part.reach(np.array([value]), count)[0])
        if 0 < reach < math.inf:
            near = part.within(part.weight, np.array([value - reach, value + reach]))[0]
            share = max(near / (totals.weight - totals.failed_weight) / count, 1 / draws)
            bounds.append(gammaincinv(count + 1, 1 - TAIL / len(counts)) * share / reach)
    if bounds:
        return Estimate.at_most(float(min(bounds)))
    return Estimate.at_most(
        -math.log(TAIL) / draws / fallback_width if fallback_width else math.inf
    )
