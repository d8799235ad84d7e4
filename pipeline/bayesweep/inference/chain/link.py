"""The chance of one observed value, given the parameters and the statistics before it.

A normal regression gives a first answer. A logistic regression then corrects it, on which rows
really came within a window of the observed value (compare Hjort and Glad 1995).
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import eval_legendre, log_expit, ndtr

from bayesweep.inference.chain.columns import Column, likeness_of_neighbours
from bayesweep.inference.chain.terms import Inputs, Regression, Term

SCRATCH_INPUTS = 12  # that a link adds while it is fitted
INPUTS_PER_LINK = 3  # that it leaves for the later ones
LINEAR_REACH = 6.0  # median distances from the observed value; outliers beyond count by their log
NORMAL_REACH = 3.5  # sds, beyond which the first answer's tails are heavy
LEAST_STEPS = 0.3  # the least sd of a count, lest certain rows take all the weight
UNEVEN = 18.0  # a χ² on 3 degrees of freedom that chance passes once in 2,000 times
BUMPS = (-2.0, 0.7), (-1.0, 0.5), (0.0, 0.5), (0.0, 0.15), (1.0, 0.5), (2.0, 0.7)  # place, width


class Link(NamedTuple):
    """At each place that was asked for."""

    log_window: np.ndarray  # the chance of the window
    log_share: np.ndarray  # the observed value's probability or density, over that chance
    log_flat: float  # the same share, if the window were evenly filled
    log_peak: float  # the chance of a window at the commonest value
    likeness: float  # of neighbouring rows' residuals, which the regression should have explained


def fit_link(
    inputs: Inputs,
    linear: Sequence[Term],
    column: Column,
    rows: np.ndarray,
    reach: float,
    passes: int,
    is_checked: bool = False,
) -> Link:
    """`reach` is half the window, in sds. The statistic is then added to the `inputs`.

    The first places that are asked for are the rows themselves, with the observed values in place
    of their earlier statistics.
    """
    values, count = column.values[rows], len(rows)
    scaled, slope = _scale_for(column, values)
    response = scaled(values)
    least = LEAST_STEPS * slope if column.is_lattice else 1e-9
    mean, sd, mean_there, sd_there, used = _normal_fit(inputs, linear, response, least, passes)
    place, place_there = -mean / sd, -mean_there / sd_there
    half = _half_window(column, values, reach * float(np.median(sd)) / slope, sd)
    edges = scaled(column.observed + np.array([-half, half]))
    window, window_there = _mass(edges, mean, sd), _mass(edges, mean_there, sd_there)
    hits = np.abs(values - column.observed) <= half
    log_share, log_flat = _log_share(column, values[hits], half, slope, mean_there, sd_there)
    if log_share is None:
        log_share = np.full(len(place_there), log_flat)
    else:
        log_share -= np.log(window_there)

    # Rows whose earlier statistics move this one far from the observed ones' effect tell little.
    before, shift = inputs.count, (place - place_there[:count]).clip(-20, 20)
    weights = 1 / (1 + np.square(np.square(shift / max(1.5, 1.5 * np.median(np.abs(shift))))))
    kept: list[Term] = [()]
    if place.std() > 0.01 and (at := inputs.add(_soft(place), _soft(place_there))) is not None:
        kept += [(at,), (at, at)]
        for centre, width in BUMPS if passes > 1 else ():
            inputs.add(
                *(
                    np.exp(-np.square((p - centre) / width).clip(max=60) / 2)
                    for p in (place, place_there)
                )
            )
    if shift.std() > 0.05:
        inputs.add(shift, 0.0)
        inputs.add(np.exp(-np.square(shift / 0.3).clip(max=60) / 2), 1.0)
        inputs.add(shift.clip(0), 0.0)
    inputs.add(np.log(sd), np.log(sd_there))
    offset, offset_there = _log_odds(window), _log_odds(window_there)
    if column.kind == "atom":  # which no normal describes
        start = _log_odds(np.array([(hits.sum() + 0.5) / (count + 1)]))
        offset, offset_there = start + 0 * offset, start + 0 * offset_there
    else:
        inputs.add(offset, offset_there)
    correction = Regression(inputs, kept, linear)
    correction.fit_hits(hits.astype(float), offset, weights, passes)
    log_window = log_expit(offset_there + correction.predicted)

    inputs.count, residuals, likeness = before, (response - mean) / sd, 0.0
    if is_checked and len(used) and column.kind == "density":
        likeness = likeness_of_neighbours(used.T, residuals)
    inputs.add(response, 0.0)
    if place.std() > 0.05:
        inputs.add(_soft(residuals), _soft(place_there))
    if column.kind == "atom":
        inputs.add(hits.astype(float), 1.0)
    peak = _mass(edges, np.zeros(1), np.quantile(sd, [0.25]))[0] if half else 1.0
    return Link(log_window, log_share, log_flat, math.log(peak), likeness)


def log_chance(inputs: Inputs, linear: Sequence[Term], hits: np.ndarray, passes: int) -> np.ndarray:
    """Of something that happened in these rows and not in the others."""
    if hits.all():
        return np.zeros(inputs.asked.shape[1])
    start = _log_odds(np.array([(hits.sum() + 0.5) / (len(hits) + 1)]))
    regression = Regression(inputs, [()], linear)
    regression.fit_hits(hits.astype(float), start, np.ones(len(hits)), passes)
    return log_expit(start + regression.predicted)


def _scale_for(
    column: Column, values: np.ndarray
) -> tuple[Callable[[np.ndarray], np.ndarray], float]:
    """A rising function that is 0 at the observed value, and its slope there."""
    observed, (low, middle, high) = column.observed, np.quantile(values, [0.05, 0.5, 0.95])
    is_logged = (
        column.kind == "density"
        and min(observed, values.min()) > 0
        and abs(math.log(high / middle) / (math.log(middle / low) or 1) - 1)
        < abs((high - middle) / ((middle - low) or 1) - 1) / 2
    )

    def gaps(x: np.ndarray) -> np.ndarray:
        return np.log(x.clip(1e-300) / observed) if is_logged else x - observed

    sizes = np.abs(gaps(values))
    spread = max(float(np.median(sizes) or sizes.mean() or 1), float(column.is_lattice))
    slope = 1 / spread / (observed if is_logged else 1)
    return lambda x: _soft(gaps(x) / spread, LINEAR_REACH), slope


def _soft(values: np.ndarray, reach: float = NORMAL_REACH) -> np.ndarray:
    """The values within ±`reach`, and their logs beyond."""
    values = values.copy()
    far = np.flatnonzero(np.abs(values) > reach)
    values[far] = np.sign(values[far]) * reach * (1 + np.log(np.abs(values[far]) / reach))
    return values


def _normal_fit(
    inputs: Inputs, linear: Sequence[Term], response: np.ndarray, least: float, passes: int
) -> tuple[np.ndarray, ...]:
    """The mean and sd at the rows, both where they are asked for, and the inputs that count."""
    centre, spread = Regression(inputs, [(), *linear]), Regression(inputs, [()], linear)
    ones, weights = np.ones(len(response)), np.ones(len(response))
    for _ in range(2):
        centre.select(response, weights, passes)
        sizes = np.abs(response - centre.fitted) * math.sqrt(math.pi / 2)
        floor = max(least, 0.02 * float(sizes.mean()))
        sizes = sizes.clip(floor)
        # The mean of the sizes, by a gamma regression, since squares would heed outliers.
        spread.fit(np.log(sizes) + 0.4, ones)
        for step in range(passes + 2):
            logs = spread.fitted
            spread.select(logs + (sizes * np.exp(-logs)).clip(max=6) - 1, ones, 0 < step <= passes)
        ends = math.log(floor), math.log(sizes.max())
        sd = np.exp(spread.fitted.clip(*ends))
        weights = 1 / np.maximum(sd, sizes / 4) ** 2  # an outlier is held at 3 sds
    centre.select(response, weights, passes - 1)
    centre.prune(response, weights)
    heed = np.zeros(inputs.count)
    for term, slope in zip(centre.terms, centre.slopes, strict=True):
        heed[list(term)] += slope**2
    used = np.flatnonzero(heed > 0.01 * heed.max(initial=0))
    there = centre.predicted, np.exp(spread.predicted.clip(*np.log([sd.min(), sd.max()])))
    return centre.fitted, sd, *there, inputs.real[used]


def _half_window(column: Column, values: np.ndarray, half: float, sd: np.ndarray) -> float:
    """Narrowed until the rows within it show no edge, peak or favoured value."""
    if column.kind == "atom":
        return 0.0
    gaps = values - column.observed
    if column.is_lattice:
        steps = int(half)
        while steps:
            inside, cells = gaps[np.abs(gaps) <= steps], 2 * steps + 1
            expected = len(inside) / cells
            is_heaped = (np.sum(inside == 0) - expected) ** 2 > UNEVEN * max(expected, 1)
            dither = np.arange(len(inside)) * (math.sqrt(5) - 1) / 2 % 1 - 0.5
            if not is_heaped and _is_even((inside + dither) / (steps + 0.5)):
                break
            steps //= 2
        return steps + 0.5
    if values.min() > 0 < column.observed:
        half = min(half, column.observed / 2)
    for _ in range(8):
        if _is_even(gaps[np.abs(gaps) <= half] / half):
            break
        half /= 2
    return half


def _is_even(places: np.ndarray) -> bool:
    """Neyman's (1937) smooth test of places from -1 to 1, which allows them a slope."""
    scores = [(2 * k + 1) * eval_legendre(k, places).sum() ** 2 for k in (2, 3, 4)]
    return sum(scores) <= UNEVEN * len(places)


def _mass(edges: np.ndarray, mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
    low, high = (_soft((edge - mean) / sd) for edge in edges)
    side = np.where(low > 0, -1.0, 1.0)  # so that nothing is taken from nearly 1
    return np.abs(ndtr(side * high) - ndtr(side * low)).clip(1e-300)


def _log_share(
    column: Column, inside: np.ndarray, half: float, slope: float, mean: np.ndarray, sd: np.ndarray
) -> tuple[np.ndarray | None, float]:
    """The first answer for the observed value itself, or None if that is all the window holds."""
    if column.kind == "density":
        place = np.abs(mean / sd)
        stretch = slope / sd * NORMAL_REACH / np.maximum(place, NORMAL_REACH)
        heights = np.log(stretch / math.sqrt(2 * math.pi)) - np.square(_soft(place)) / 2
        return heights.clip(-700), -math.log(2 * half)
    if half < 1:
        return None, 0.0
    return np.log(_mass(np.array([-slope, slope]) / 2, mean, sd)), -math.log(2 * half)


def _log_odds(chances: np.ndarray) -> np.ndarray:
    return np.log(chances / (1 - chances).clip(1e-3))
