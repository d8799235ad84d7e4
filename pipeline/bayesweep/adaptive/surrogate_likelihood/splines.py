"""A robust regression of one statistic on others, precise enough to follow a very thin ridge."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from bayesweep.adaptive.surrogate_likelihood import settings
from bayesweep.estimates.polynomials import spreads
from bayesweep.estimates.shape import HUGE

BLOCK = 20_000  # datasets at a time, to spare memory


@dataclass(frozen=True)
class Transform:
    """Standardises a statistic, or its log. With `unit`, the log is linear that near to zero."""

    unit: float | None
    centre: float = 0.0
    spread: float = 1.0

    @classmethod
    def both(cls, values: np.ndarray) -> list["Transform"]:
        """Return the plain transform and the log one, each standardised for these values."""
        sizes = np.abs(values[values != 0]).clip(1e-100, HUGE)
        unit = sizes.min() / 1e4 if values.min() > 0 else np.quantile(sizes, 0.1)
        scaled = [(each, cls(each)(values)) for each in (None, float(unit))]
        return [cls(u, np.median(x), min(spreads(x[:, None])[0], HUGE)) for u, x in scaled]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        x = values.clip(-1e100, 1e100)
        x = np.arcsinh(x / self.unit) if self.unit else x
        return (x - self.centre) / self.spread

    def log_slope(self, values: np.ndarray) -> np.ndarray:
        """Return the log of the transform's derivative."""
        width = np.hypot(values.clip(-HUGE, HUGE), self.unit) if self.unit else np.ones(len(values))
        return -np.log(width) - math.log(self.spread)


Input = tuple[int, Transform]  # a statistic, on some scale
Spline = tuple[int, np.ndarray]  # an input's number, and its knots


@dataclass(frozen=True)
class SplineRegression:
    """A sum of products of inputs, and of a cubic spline in some of them."""

    inputs: list[Input]
    terms: list[tuple[int, ...]]
    splines: list[Spline]
    slopes: np.ndarray

    @classmethod
    def of(
        cls, values: np.ndarray, response: np.ndarray, predictors: list[int], is_rough: bool = False
    ) -> "SplineRegression":
        """Fit `response` to rows of `values`, the strongest first. A rough fit is quadratic."""
        scales = 1 if is_rough else 2
        inputs = [(k, each) for k in predictors for each in Transform.both(values[k])[:scales]]
        x = _inputs(inputs, values)
        candidates: list[tuple[int, ...]] = [(), *((k,) for k in range(len(x)))]
        for scale in range(scales):
            leading = range(scale, len(x), scales)[: settings.CROSSED_PREDICTORS]
            for degree in range(2, scales + 2):
                candidates += combinations_with_replacement(leading, degree)
        columns, residuals = _design(x, candidates, []), response - np.median(response)
        for _ in range(1 if is_rough else settings.REWEIGHTINGS):
            roots = np.ones(len(response)) if is_rough else _root_weights(residuals)
            chosen = _select_forward(columns * roots, response * roots)
            slopes, residuals = _least_squares(columns[chosen], response, roots)
        terms, splines = [candidates[k] for k in chosen], []
        has_room = len(response) > settings.SPLINE_ROWS_PER_TERM * len(settings.KNOT_QUANTILES)
        if has_room and not is_rough:
            # On the scale on which a statistic's values lie more evenly.
            evener = np.arange(0, len(x), 2) + np.ptp(x, axis=1).reshape(-1, 2).argmin(axis=1)
            used = sorted({k // 2 for term in terms for k in term})
            tried = evener[used][: settings.CURVED_PREDICTORS].tolist()
            knots = [(k, np.unique(np.quantile(x[k], settings.KNOT_QUANTILES))) for k in tried]
            curves = [(k, own) for k, own in knots if len(own) > 3]
            columns, roots = _design(x, terms, curves), _root_weights(residuals)
            left = _least_squares(columns, response, roots)[1]
            gain = len(response) * (1 - _squares(roots * left) / _squares(roots * residuals))
            if gain > 2 * (len(columns) - len(terms)) + settings.SPLINE_PENALTY:
                splines, slopes = curves, _least_squares(columns, response, _root_weights(left))[0]
        return cls(inputs, terms, splines, slopes)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        blocks = np.array_split(values, values.shape[1] // BLOCK + 1, axis=1)
        designs = (_design(_inputs(self.inputs, b), self.terms, self.splines) for b in blocks)
        return np.concatenate([self.slopes @ each for each in designs])

    @property
    def statistics(self) -> list[int]:
        """The statistics that it depends on."""
        used = {k for term in self.terms for k in term} | {k for k, _ in self.splines}
        return sorted({self.inputs[k][0] for k in used})


def fit_best_scale(
    values: np.ndarray, statistic: int, predictors: list[int]
) -> tuple[Transform, SplineRegression, float]:
    """Fit a statistic or its log, whichever leaves less. The gain is how far `log_size` falls."""
    own, fits, before = values[statistic], [], math.inf
    for transform in Transform.both(own):
        response, stretch = transform(own), transform.log_slope(own).mean()
        mean = SplineRegression.of(values, response, predictors)
        fits.append((log_size(response - mean(values)) - stretch, transform, mean))
        before = min(before, log_size(response - np.median(response)) - stretch)
    after, transform, mean = min(fits, key=lambda each: each[0])
    return transform, mean, before - after


def log_size(residuals: np.ndarray) -> float:
    """Return the mean log size, which no outlier rules. Exact zeros count as merely small."""
    sizes = np.abs(residuals)
    return float(np.log(sizes + 0.01 * np.quantile(sizes, 0.75) + 1e-14).mean())


def _inputs(inputs: Sequence[Input], values: np.ndarray) -> np.ndarray:
    return np.array([transform(values[k]) for k, transform in inputs]).clip(-1e12, 1e12)


def _design(x: np.ndarray, terms: Sequence[tuple[int, ...]], splines: list[Spline]) -> np.ndarray:
    from scipy.interpolate import BSpline  # slow to load, and every run imports this module

    columns = [np.array([x[list(term)].prod(axis=0) for term in terms])]
    for k, knots in splines:
        inside = x[k].clip(knots[0], knots[-1])
        columns.append(BSpline.design_matrix(inside, np.pad(knots, 3, "edge"), 3).toarray().T)
    return np.vstack(columns)


def _squares(values: np.ndarray) -> float:
    return float(values @ values) + 1e-300


def _root_weights(residuals: np.ndarray) -> np.ndarray:
    """Return the roots of Cauchy weights, so that no outlier or noisy dataset rules a fit."""
    return 1 / np.hypot(residuals / math.exp(log_size(residuals)) / 3, 1)


def _least_squares(
    columns: np.ndarray, response: np.ndarray, roots: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return slopes and residuals. A second step takes off what rounding and ridge left."""
    weighted, slopes = columns * roots, np.zeros(len(columns))
    gram = weighted @ weighted.T
    gram += np.diag(1e-12 * gram.diagonal() + 1e-100)
    for _ in range(2):
        slopes += np.linalg.solve(gram, weighted @ (roots * (response - slopes @ columns)))
    return slopes, response - slopes @ columns


def _select_forward(columns: np.ndarray, response: np.ndarray) -> list[int]:
    """Return the first column, and those that forward selection adds to it."""
    rest, slopes, squares = columns @ columns.T, columns @ response, response @ response
    least, floor, chosen = 1e-10 * rest.diagonal() + 1e-100, 1e-14 * squares, [0]
    while len(chosen) < min(
        settings.SPLINE_MOST_TERMS, len(response) / settings.SPLINE_ROWS_PER_TERM
    ):
        last = chosen[-1]
        along = rest[last] / rest[last, last]
        squares -= slopes[last] ** 2 / rest[last, last]
        slopes, rest = slopes - along * slopes[last], rest - np.outer(along, rest[last])
        gains = np.where(rest.diagonal() > least, slopes**2 / rest.diagonal().clip(least), 0)
        if gains.max() <= max(settings.SPLINE_PENALTY * squares / len(response), floor):
            break
        chosen.append(int(gains.argmax()))
    return chosen
