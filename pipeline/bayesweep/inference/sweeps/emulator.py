"""An emulator of a statistic's mean: a sparse sum of products of orthonormal polynomials.

This is a polynomial chaos expansion (Sudret 2008), whose terms are chosen greedily (Blatman and
Sudret 2011). Each term's squared coefficient is its share of the variance.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice, product

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from bayesweep.inference.sweeps import settings
from bayesweep.inference.sweeps.sample import SweptParameter

Term = tuple[int, ...]  # the columns of a Basis that it multiplies, at most one of each parameter


@dataclass(frozen=True)
class Basis:
    """Each parameter's polynomials at each row."""

    columns: np.ndarray  # shaped (columns, rows)
    owner: np.ndarray  # each column's parameter
    degree: np.ndarray
    tailed: tuple[int, ...]  # the parameters whose last column is for a heavy tail

    @classmethod
    def of(cls, parameters: Sequence[SweptParameter], draws: int) -> "Basis":
        """Return the basis for parameters whose priors were drawn so many times."""
        blocks, tailed = [], []
        for each in parameters:
            # A polynomial through n random values is stable only up to a degree of about √n.
            most = min(settings.MOST_DEGREE, math.isqrt(draws))
            if each.words or (each.is_grid and len(np.unique(each.values)) <= settings.MOST_LEVELS):
                most = settings.MOST_LEVELS
            columns, tail = _polynomials(each, most)
            blocks.append(np.vstack([columns, *tail]))
            tailed += [len(blocks) - 1] * len(tail)
        owner = np.repeat(np.arange(len(blocks)), [len(each) for each in blocks])
        degree = np.concatenate([np.arange(len(each)) + 1 for each in blocks])
        return cls(np.concatenate(blocks), owner, degree, tuple(tailed))

    def __getitem__(self, rows: np.ndarray) -> "Basis":
        return replace(self, columns=np.ascontiguousarray(self.columns[:, rows]))

    def at(self, terms: Sequence[Term], dtype: type = float) -> np.ndarray:
        """Return the terms' values, shaped (terms, rows)."""
        values: np.ndarray = np.ones((len(terms), self.columns.shape[1]), dtype)
        for row, term in zip(values, terms, strict=True):
            for column in term:
                row *= self.columns[column]
        return values

    def every_term(self) -> list[Term]:
        """Return all products, which together can give each point of a grid its own mean."""
        own = (np.flatnonzero(self.owner == k).tolist() for k in np.unique(self.owner))
        choices = product(*([-1, *each] for each in own))
        return [tuple(column for column in each if column >= 0) for each in choices]


def _polynomials(parameter: SweptParameter, most: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return polynomials of a parameter's rank that are orthonormal under its marginal.

    Ranks bound them, whatever the prior's tails. Arnoldi's process keeps high degrees accurate.
    Beside them is what they miss of the parameter itself, if its tail makes that matter.
    """
    marginal = parameter.values if parameter.marginal is None else parameter.marginal
    levels, counts = np.unique(marginal, return_counts=True)
    weights = counts / counts.sum()
    rank = 2 * np.cumsum(weights) - weights - 1
    found = np.ones((min(most + 1, len(levels)), len(levels)))
    for degree in range(1, len(found)):
        values, earlier = rank * found[degree - 1], found[:degree]
        for _ in range(2):
            values -= (earlier @ (weights * values)) @ earlier
        found[degree] = values / math.sqrt(weights @ values**2)
    columns = np.array([np.interp(parameter.values, levels, each) for each in found])
    parts = found @ (weights * levels)
    missed = weights @ (levels - parts @ found) ** 2
    if parameter.is_grid or not missed > settings.HEAVY_TAIL * (parts[1:] @ parts[1:]):
        return columns[1:], []
    return columns[1:], [(parameter.values - parts @ columns) / math.sqrt(missed)]


class LeastSquares:
    """The regression of a statistic on some terms, of which the first is the constant."""

    def __init__(self, basis: Basis, terms: list[Term], y: np.ndarray) -> None:
        self.terms, self.design = terms, basis.at(terms)
        self.gram = self.design @ self.design.T + settings.RIDGE * len(y) * np.eye(len(terms))
        self.factor = cho_factor(self.gram)
        self.coefficients = cho_solve(self.factor, self.design @ y)
        self.residuals = y - self.coefficients @ self.design

    def left_out_error(self) -> float:
        """Return the mean squared error of predicting each row from the others."""
        leverage = np.einsum("tr,tr->r", self.design, cho_solve(self.factor, self.design))
        return float(np.mean(np.square(self.residuals / (1 - leverage))))

    def gains(self) -> np.ndarray:
        """Return how much the sum of squared residuals would grow without each term."""
        return self.coefficients**2 / cho_solve(self.factor, np.eye(len(self.terms))).diagonal()


def select_terms(basis: Basis, y: np.ndarray) -> LeastSquares:
    """Add the terms that the residuals call for, round by round, until none stands out.

    `y` is standardised. A term must pass the level that the best of so many would reach by chance.
    """
    fit = LeastSquares(basis, [()], y)
    most = min(settings.MOST_TERMS, len(y) // settings.ROWS_PER_TERM)
    columns = basis.columns.astype(np.float32)
    squares = columns**2
    for _ in range(settings.MOST_ROUNDS):
        if (left := np.mean(fit.residuals**2)) < settings.EXACT_ENOUGH:
            break
        parents = list(islice(dict.fromkeys(_parents(basis, fit)), settings.MOST_PARENTS))
        weighted = basis.at(parents, np.float32)
        weighted *= fit.residuals.astype(np.float32)
        gains = np.square(weighted @ columns.T)
        # Each product's own sum of squares allows for noise that changes with the parameters.
        scores = gains / np.maximum(np.square(weighted, out=weighted) @ squares.T, 1e-30)
        for own, parent in zip(scores, parents, strict=True):
            own[np.isin(basis.owner, basis.owner[list(parent)])] = 0
        # There are ever more terms of higher orders and degrees, so each of those needs more.
        costs = 2 * np.log(basis.degree) + math.log(basis.owner[-1] + 1)
        levels = settings.FIRST_LEVEL + costs + np.array([[costs[[*p]].sum()] for p in parents])
        passing = np.argwhere(scores > np.minimum(levels, 2 * math.log(scores.size) + 2))
        ranked = passing[np.argsort(-gains[tuple(passing.T)], kind="stable")].tolist()
        new = dict.fromkeys(tuple(sorted((*parents[p], column))) for p, column in ranked)
        known, room = set(fit.terms), min(most - len(fit.terms), len(fit.terms) + 16)
        if not (added := [term for term in new if term not in known][: max(room, 0)]):
            break
        fit = _pruned(basis, LeastSquares(basis, fit.terms + added, y), y)
        if np.mean(fit.residuals**2) > left - settings.EXACT_ENOUGH / 2:
            break
    return fit


def with_tails(basis: Basis, fit: LeastSquares, y: np.ndarray) -> LeastSquares:
    """Add all of a heavy-tailed parameter's own terms, if that predicts left-out rows better.

    Each of them rests on the few rows in the tail, and so never stands out by itself.
    """
    for parameter in basis.tailed:
        own = [(column,) for column in np.flatnonzero(basis.owner == parameter).tolist()]
        terms = list(dict.fromkeys(fit.terms + own))
        if len(terms) < len(fit.terms) + len(own) and len(terms) * settings.ROWS_PER_TERM < len(y):
            fit = min(fit, LeastSquares(basis, terms, y), key=LeastSquares.left_out_error)
    return fit


def _pruned(basis: Basis, fit: LeastSquares, y: np.ndarray) -> LeastSquares:
    """Drop the terms that only stood in for others, or that explain next to nothing."""
    least = max(settings.KEPT_LEVEL * np.mean(fit.residuals**2), settings.LEAST_SHARE * len(y))
    kept = [
        term for term, gain in zip(fit.terms, fit.gains(), strict=True) if gain > least or not term
    ]
    return fit if len(kept) == len(fit.terms) else LeastSquares(basis, kept, y)


def _parents(basis: Basis, fit: LeastSquares) -> Iterator[Term]:
    """Yield the terms to extend by one more column, the most promising first.

    Low degrees are always among them, since parameters may matter only in a pair or a triple.
    """
    yield ()
    low = np.flatnonzero(basis.degree <= 2).tolist()
    yield from ((column,) for column in low[: settings.MOST_PARENTS // 3])
    pairs = combinations(np.flatnonzero(basis.degree == 1).tolist(), 2)
    yield from islice(pairs, settings.MOST_PARENTS // 4)
    for k in np.argsort(-np.abs(fit.coefficients), kind="stable"):
        yield fit.terms[k]
        yield from combinations(fit.terms[k], max(len(fit.terms[k]) - 1, 0))
