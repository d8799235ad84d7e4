"""Regression adjustment: moves nearby rows' parameters to what the observed values imply.

The method is that of Beaumont, Zhang and Balding (2002), with the spread adjusted too (Blum and
François 2010). Nearness is by learned summaries (Fearnhead and Prangle 2012), which are learned
again each time that the rows are narrowed down.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, eval_legendre

from bayesweep.estimates.intervals import TAIL
from bayesweep.estimates.polynomials import compress_outliers, quadratic, spreads, whitening
from bayesweep.estimates.shape import HUGE
from bayesweep.estimates.weights import Weights
from bayesweep.inference.posteriors.settings import (
    CHECKED,
    FEWEST_KEPT,
    FEWEST_PER_TERM,
    INFORMATIVE_Z,
    KEPT_PER_ROOT,
    MOST_FITTED,
    MOST_KEPT,
    MOST_PARTNERS,
    MOST_STRETCH,
    NARROWING,
    ROWS_PER_TERM,
)
from bayesweep.inference.posteriors.truncation import Allows, move_within_prior


class Adjusted(NamedTuple):
    """The rows nearest to the observed values, with their parameters moved to the posterior."""

    rows: np.ndarray  # the nearest first
    scores: np.ndarray  # (row, parameter): draws from the posterior, with those rows' weights
    ranks: np.ndarray  # of the nearest rows' true parameters in their own posteriors, from 0 to 1
    is_outside: bool  # the observed values lie beyond these rows, which were moved only part way


class Edge(NamedTuple):
    """What the prior rules out. Its arrays have an entry for each column of the scores."""

    is_moved: np.ndarray
    is_restricted: np.ndarray
    allows: Allows


def adjust(
    values: np.ndarray, normal: np.ndarray, scores: np.ndarray, weights: np.ndarray, edge: Edge
) -> Adjusted:
    """Narrow the rows down to the nearest, and move their parameters to the observed values.

    `values` and their `normal` scores are (dataset, statistic), with the observed one last.

    `scores` are the rows' parameters, on a scale without bounds.
    """
    rows, used = np.arange(len(scores)), np.zeros(values.shape[1], bool)
    efficiency = Weights(weights).efficiency
    wanted = max(KEPT_PER_ROOT * math.sqrt(len(rows) * efficiency), FEWEST_KEPT) / efficiency
    while True:
        fitted = rows[:MOST_FITTED]
        used |= informative(normal[fitted], scores[fitted])
        fewest = max(wanted, ROWS_PER_TERM * 3 * used.sum() / efficiency)
        terms_of, white = _terms(values, normal, used, fitted)
        slopes = white @ _summaries(terms_of(fitted) @ white, scores[fitted], weights[fitted])
        blocks = np.array_split(np.r_[rows, -1], len(rows) // MOST_FITTED + 1)  # to spare memory
        summaries = np.vstack([terms_of(block) @ slopes for block in blocks])
        order = np.argsort(np.square(summaries[:-1] - summaries[-1]).sum(axis=1), kind="stable")
        if len(rows) <= 1.2 * fewest:
            break
        rows = np.sort(rows[order[: int(max(len(rows) / NARROWING, fewest))]])
    order = order[:MOST_KEPT]
    rows, summaries = rows[order], summaries[np.r_[order, -1]]
    terms = terms_of(np.r_[rows, -1]) @ white
    near = edge._replace(allows=lambda moved, some: edge.allows(moved, rows[some]))
    return Adjusted(rows, *_move(terms, summaries, scores[rows], weights[rows], near))


def calibration(ranks: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Return the share of 95% intervals that held, and a p-value.

    `ranks` place each of the first rows' true value in its own posterior, from 0 to 1. They should
    be uniform (Talts et al. 2018). Neyman's smooth test looks for a tilt or a hump.
    """
    shares = weights[: len(ranks)] / weights[: len(ranks)].sum()
    moments = [(2 * k + 1) * (shares @ eval_legendre(k, 2 * ranks - 1)) ** 2 for k in (1, 2)]
    held = shares @ (np.abs(ranks - 0.5) < 0.5 - TAIL)
    return float(held), float(chdtrc(2, sum(moments) * Weights(shares).effective))


def informative(normal: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return which statistics' mean, spread or products go with a parameter or its square."""
    z, u = _standard(normal), _with_squares(scores)
    found = _goes_with(z, u) | _goes_with(_standard(z * z), u)
    others = np.flatnonzero(~found)
    for partner in np.argsort(~found, kind="stable")[:MOST_PARTNERS] if len(others) else ():
        shown = _goes_with(_standard(z[:, others] * z[:, [partner]]), u)
        found[others] |= shown
        found[partner] |= shown.any()
    return found


def _goes_with(columns: np.ndarray, others: np.ndarray) -> np.ndarray:
    sums, squares = columns.T @ others, np.square(columns).T @ np.square(others)
    return (sums**2 > INFORMATIVE_Z**2 * (squares + 1)).any(axis=1)


def _terms(
    values: np.ndarray, normal: np.ndarray, used: np.ndarray, fitted: np.ndarray
) -> tuple[Callable[[np.ndarray], np.ndarray], np.ndarray]:
    """Return a map from rows to as many centred terms as the fitted bear, and its whitening."""
    some, scores = values[fitted][:, used], normal[fitted][:, used]
    middle, spread = np.median(some.clip(-HUGE, HUGE), axis=0), spreads(some)
    centre, axes = scores.mean(axis=0), whitening(scores)
    crossed = 1 + int(math.sqrt(2 * max(len(fitted) / ROWS_PER_TERM - 3 * axes.shape[1], 0)))

    def uncentred(rows: np.ndarray) -> np.ndarray:
        z = (normal[rows][:, used] - centre) @ axes
        if 3 * z.shape[1] > len(fitted) / FEWEST_PER_TERM:
            return z[:, : len(fitted) // FEWEST_PER_TERM]
        plain = compress_outliers(values[rows][:, used], middle, spread)
        return np.hstack([plain, quadratic(z, crossed)[:, 1:]])

    mean = (terms := uncentred(fitted)).mean(axis=0)
    return lambda rows: uncentred(rows) - mean, whitening(terms)


def _summaries(terms: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return canonical variates, scaled so that a unit moves the posterior by about its width."""
    root = np.sqrt(weights / weights.mean())[:, None]
    targets = _with_squares(scores)
    targets = root * (targets @ whitening(targets))
    slopes = np.linalg.lstsq(root * terms, targets)[0]
    residuals = targets - root * terms @ slopes
    left, axes = np.linalg.eigh(residuals.T @ residuals / len(terms))
    return slopes @ axes / np.sqrt(np.abs(left) + 1e-9)


def _move(
    terms: np.ndarray, summaries: np.ndarray, scores: np.ndarray, weights: np.ndarray, edge: Edge
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Return the adjusted scores, the nearest rows' ranks, and whether the data lie outside."""
    summaries = (summaries - summaries[:-1].mean(axis=0)) @ whitening(summaries[:-1])
    fitted, residuals, share = _regress(terms, scores, weights)
    size = np.abs(residuals) + 0.3 * residuals.std(axis=0) + 1e-12  # so that no log is extreme
    logs, _, spread_share = _regress(summaries, np.log(size), weights)
    # The floor in `size` flattens its slope by about this much.
    stretch = np.exp(1.5 * (logs[-1] - logs[:-1])).clip(1 / MOST_STRETCH, MOST_STRETCH)
    moved, own = fitted[-1] + residuals * stretch, edge.is_moved
    if edge.is_restricted.any() and not edge.allows(moved[:, own], np.arange(len(moved))).all():
        terms[-1] *= share
        summaries[-1] *= spread_share
        parts = scores[:, own], residuals[:, own], weights, edge.is_restricted[own], edge.allows
        moved[:, own] = move_within_prior(terms, summaries, *parts)
    order = np.argsort(moved, axis=0)
    ranks = np.empty_like(moved)
    shares = (np.cumsum(weights[order], axis=0) - weights[order] / 2) / weights.sum()
    np.put_along_axis(ranks, order, shares, axis=0)
    return moved, ranks[: min(CHECKED, len(ranks) // 3)], share < 1


def _regress(
    terms: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the fitted values, and each row's residual when it is held out.

    If the last terms lie outside the others, only a share of them is used. That is returned too.
    """
    x = np.column_stack([np.ones(len(terms)), terms])
    weighted = x[:-1].T * (weights / weights.mean())
    inverse = np.linalg.inv(weighted @ x[:-1] + np.diag(np.r_[0, np.full(terms.shape[1], 1e-3)]))
    reach = (x @ inverse * x).sum(axis=1)
    is_outside = reach[-1] > 1.01 * reach[:-1].max()
    x[-1, 1:] *= (share := math.sqrt(reach[:-1].max() / reach[-1]) if is_outside else 1.0)
    fitted = x @ (inverse @ (weighted @ targets))
    leverage = (reach[:-1] * weights / weights.mean()).clip(max=0.8)
    return fitted, (targets - fitted[:-1]) / (1 - leverage[:, None]), share


def _standard(columns: np.ndarray) -> np.ndarray:
    return (columns - columns.mean(axis=0)) / (columns.std(axis=0) + 1e-12)


def _with_squares(scores: np.ndarray) -> np.ndarray:
    u = _standard(scores)
    return np.hstack([u, _standard(np.square(u.clip(-3, 3)))])
