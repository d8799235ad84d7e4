"""The log odds of two models at the observed values, from the datasets in one window around them.

This is local likelihood (Loader 1999, ch. 4): a logistic regression whose terms vanish there.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy.special import expit

from bayesweep.estimates.polynomials import quadratic
from bayesweep.inference.estimators.joint.settings import (
    INTERCEPT_PRECISION,
    LEADING,
    MOST_ADDED,
    TERM_PRECISION,
    TERM_Z,
)


@dataclass(frozen=True)
class Logistic:
    """A weighted logistic regression of which model gave each dataset."""

    terms: np.ndarray  # (dataset, term)
    coefficients: np.ndarray
    covariance: np.ndarray
    loss: float

    @classmethod
    def of(
        cls, terms: np.ndarray, is_first: np.ndarray, weights: np.ndarray, start: np.ndarray
    ) -> "Logistic":
        """Fit the regression by Newton's method, with weak normal priors."""
        from scipy.optimize import minimize

        penalty = np.r_[INTERCEPT_PRECISION, np.full(terms.shape[1] - 1, TERM_PRECISION)]

        def loss(beta: np.ndarray) -> tuple[float, np.ndarray]:
            odds = terms @ beta
            misses = np.log1p(np.exp(-np.abs(odds))) + np.maximum(odds, 0) - is_first * odds
            slope = (weights * (expit(odds) - is_first)) @ terms
            return weights @ misses + penalty @ beta**2 / 2, slope + penalty * beta

        def curvature(beta: np.ndarray) -> np.ndarray:
            chance = expit(terms @ beta)
            scaled = terms * np.sqrt(weights * chance * (1 - chance))[:, None]
            return scaled.T @ scaled + np.diag(penalty)

        start = np.r_[start, np.zeros(len(penalty) - len(start))]
        options = {"gtol": 0.1, "initial_trust_radius": 10, "maxiter": 40}
        found = minimize(
            loss, start, method="trust-exact", jac=True, hess=curvature, options=options
        )
        return cls(terms, found.x, np.linalg.inv(found.hess), found.fun)

    @property
    def odds(self) -> np.ndarray:
        """The fitted log odds of each dataset."""
        return self.terms @ self.coefficients

    def score_tests(
        self, others: np.ndarray, is_first: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each other term's score statistic (Rao), and the variance it adds to the odds."""
        chance = expit(self.odds)
        scaled = others * (weights * chance * (1 - chance))[:, None]
        shared = scaled.T @ self.terms
        through = shared @ self.covariance
        information = np.einsum("ij,ij->j", scaled, others) - (through * shared).sum(axis=1) + 0.1
        scores = (weights * (is_first - chance)) @ others
        return scores**2 / information, through[:, 0] ** 2 / information


@dataclass(frozen=True)
class LocalFit:
    """The log odds at the observed values from one window, and their error."""

    value: float  # the log odds at the observed values
    variance: float  # from chance
    bias: float  # the square of what the terms may have missed
    odds: np.ndarray  # of each dataset
    influence: np.ndarray  # how far a unit of its residual moves `value`


def local_fit(
    scales: list[np.ndarray],
    marks: np.ndarray,
    is_first: np.ndarray,
    weights: np.ndarray,
    sharing: np.ndarray,
) -> LocalFit:
    """Fit a quadratic on the scale that suits it best, then higher terms that show its faults.

    `marks` are 0 or 1, for values that may differ from their neighbours, such as a ceiling.
    """
    even = np.log([(weights @ is_first + 0.5) / (weights @ ~is_first + 0.5)])
    fits = [(Logistic.of(_plain_terms(z), is_first, weights, even), z) for z in scales]
    plain, z = min(fits, key=lambda each: each[0].loss)
    added, unasked = [], 0.0  # and the squared bias from terms too slight to be added
    for optional in chain([marks], _optional_terms(z)):
        scores, effects = plain.score_tests(optional, is_first, weights)
        needed = np.argsort(-scores)[: min(np.sum(scores > TERM_Z**2), MOST_ADDED)]
        added.append(optional[:, needed])
        if optional is not marks and len(rest := np.delete(scores, needed)):
            unasked += np.delete(effects, needed).sum() * max(rest.mean() - sharing.mean(), 0)
    if (terms := np.hstack([plain.terms, *added])).shape != plain.terms.shape:
        plain = Logistic.of(terms, is_first, weights, plain.coefficients)
    higher = _higher_terms(z[:, :LEADING], plain.odds - plain.coefficients[0])
    rich = Logistic.of(np.hstack([plain.terms, higher]), is_first, weights, plain.coefficients)
    odds, influence = rich.odds, weights * (rich.terms @ rich.covariance[0])
    squares = np.square(influence * (is_first - expit(odds))) + 1e-300
    dispersion = squares @ sharing / (squares @ (1 / weights))  # 1 for plain, independent rows
    variance, plain_variance = (dispersion * each.covariance[0, 0] for each in (rich, plain))
    # What is still missing is taken to be as large as what the higher terms found, and larger the
    # clearer that is. To it comes the distance by which they moved the value, beyond chance.
    excess = max(2 * (plain.loss - rich.loss) / max(higher.shape[1], 1) - dispersion, 0)
    moved = (rich.coefficients[0] - plain.coefficients[0]) ** 2 - 4 * (variance - plain_variance)
    bias = excess * plain.covariance[0, 0] * (1 + excess / dispersion) ** 0.5 + max(moved, 0) / 2
    return LocalFit(rich.coefficients[0], variance, bias + unasked, odds, influence)


def term_count(statistics: int) -> int:
    """Return about how many terms a fit to so many statistics has."""
    z = np.zeros((1, statistics))
    return _plain_terms(z).shape[1] + 3 * min(statistics, LEADING)


def _plain_terms(z: np.ndarray) -> np.ndarray:
    """Return a quadratic in the leading axes, with slopes and one curvature for the others."""
    terms, rest = quadratic(z[:, :LEADING]), z[:, LEADING:]
    return np.column_stack([terms, rest, np.square(rest).mean(axis=1)]) if rest.size else terms


def _optional_terms(z: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the lesser axes' squares, and their products with the first three."""
    if (rest := z[:, LEADING:]).size:
        for partner in rest, *z.T[:3, :, None]:
            yield rest * partner / 2


def _higher_terms(z: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """Return terms that bend the odds, each axis and the radius. A full cubic has too many."""
    if not z.size:
        return z
    odds, z = 4 * np.tanh(odds[:, None] / 8), z.clip(-4, 4)
    squares = z * z
    radius = squares.sum(axis=1, keepdims=True)
    bends = [odds**2, odds**2 * odds, odds * z, odds * radius / 4]
    return np.hstack([*bends, squares * z / 3, squares**2 / 10, radius**2 / 10])
