"""Pairs of models whose joint Bayes factor is known.

The estimator was tuned on TUNED alone. HELD_OUT was written first, and draws a new observed dataset
for each seed.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.special import betaln, expit, gammaln, logsumexp

Simulator = Callable[[np.random.Generator, int], list[np.ndarray]]
GRID = stats.qmc.Sobol(3, rng=0).random(2**16).T


@dataclass(frozen=True)
class Case:
    model: Simulator
    against: Simulator
    observed: list[float]
    exact: float  # the natural log of the factor
    likelihood: Callable | None = None  # of `model`, as `of_likelihoods` takes it


def of_counts(counts: np.ndarray) -> list[np.ndarray]:
    return [counts.sum(axis=-1), gammaln(counts + 1).sum(axis=-1)]


def poisson_geometric(data: list[int]) -> Case:
    """Ten counts, with rate ~ Exp(1) or p ~ U(0, 1) (Didelot et al. 2011; Robert et al. 2011)."""
    total, factorials = map(float, of_counts(np.array(data)))
    exact = gammaln(total + 12) - gammaln(11) - (total + 1) * math.log(11) - factorials
    return Case(
        lambda rng, n: of_counts(rng.poisson(rng.exponential(size=(n, 1)), (n, 10))),
        lambda rng, n: of_counts(rng.geometric(1 - rng.random((n, 1)), (n, 10)) - 1),
        [total, factorials],
        exact,
    )


def two_variances(mean: float, squares: float) -> Case:
    """The mean and the sum of squared deviations of ten normals with sd 1 or 2; mu ~ N(0, 1)."""

    def model(variance: float) -> Simulator:
        sd = (1 + variance / 10) ** 0.5
        return lambda rng, n: [rng.normal(0, sd, n), variance * rng.chisquare(9, n)]

    first, second = (
        stats.norm.logpdf(mean, 0, (1 + v / 10) ** 0.5) + stats.chi2.logpdf(squares, 9, scale=v)
        for v in (1, 4)
    )
    return Case(model(1), model(4), [mean, squares], first - second)


def correlations(first: float, second: float, observed: list[float]) -> Case:
    """Standard normals that differ in their correlation alone, so no single one tells anything."""
    size = len(observed)
    a, b = (stats.multivariate_normal(cov=r + (1 - r) * np.eye(size)) for r in (first, second))
    return Case(
        lambda rng, n: list(a.rvs(n, rng).T),
        lambda rng, n: list(b.rvs(n, rng).T),
        observed,
        a.logpdf(observed) - b.logpdf(observed),
    )


def ceiling() -> Case:
    """A score capped at 1, observed there, and a normal beside it."""

    def model(score: float, other: float) -> Simulator:
        return lambda rng, n: [np.minimum(rng.normal(score, 0.2, n), 1), rng.normal(other, 1, n)]

    exact = stats.norm.logsf(1, 0.9, 0.2) - stats.norm.logsf(1, 0.7, 0.2)
    return Case(model(0.9, 0), model(0.7, 1), [1, 0.2], exact + (0.8**2 - 0.2**2) / 2)


def wide_prior(sd: float, observed: list[float]) -> Case:
    """Standard normals about mu ~ N(0, sd), or about 0."""
    size = len(observed)
    a, b = (stats.multivariate_normal(cov=v + np.eye(size)) for v in (sd**2, 0))
    return Case(
        lambda rng, n: list(rng.normal(rng.normal(0, sd, n), 1, (size, n))),
        lambda rng, n: list(rng.normal(0, 1, (size, n))),
        observed,
        a.logpdf(observed) - b.logpdf(observed),
    )


def log_likelihoods(model: Callable, observed: np.ndarray) -> np.ndarray:
    """At each point of GRID."""
    each = model(*GRID[:, :, None])
    return (each.logpmf if hasattr(each.dist, "pmf") else each.logpdf)(observed).sum(axis=1)


def of_likelihoods(rng: np.random.Generator, *models: Callable) -> Case:
    """Each model turns three U(0, 1) parameters into a distribution of independent statistics."""

    def simulator(model: Callable) -> Simulator:
        return lambda rng, n: list(model(*rng.random((3, n, 1))).rvs(random_state=rng).T)

    observed = np.ravel(simulator(models[rng.integers(2)])(rng, 1))
    a, b = (logsumexp(log_likelihoods(model, observed)) for model in models)
    return Case(*map(simulator, models), observed.tolist(), a - b, models[0])


def forgetting(rng: np.random.Generator, trials: int = 40) -> Case:
    """Items recalled at seven lags, which decay exponentially or by a power."""
    lags = np.array([0, 1, 2, 4, 7, 12, 20])
    return of_likelihoods(
        rng,
        lambda a, b, c: stats.binom(trials, 0.2 * c + 0.8 * a * np.exp(-b * lags)),
        lambda a, b, c: stats.binom(trials, 0.2 * c + 0.8 * a * (1 + lags) ** -b),
    )


def waves(rng: np.random.Generator) -> Case:
    """Five noisy points on a sine or a parabola."""
    t = np.linspace(0, 1, 5)
    return of_likelihoods(
        rng,
        lambda a, b, c: stats.norm(a * np.sin(5 * b * t), 0.1 + 0.2 * c),
        lambda a, b, c: stats.norm(3 * a * t - 3 * b * t**2, 0.1 + 0.2 * c),
    )


def growth(rng: np.random.Generator) -> Case:
    """Six skewed sizes along a logistic or a Gompertz curve."""
    t = np.arange(6)
    return of_likelihoods(
        rng,
        lambda a, b, c: stats.lognorm(0.25, scale=(1 + 9 * a) * expit((0.5 + b) * t - 3 * c)),
        lambda a, b, c: stats.lognorm(0.25, scale=(1 + 9 * a) * np.exp(-3 * c / (1.2 + b) ** t)),
    )


def psychometric(rng: np.random.Generator, trials: int = 25) -> Case:
    """Hits at eight intensities, with lapses or without."""
    x = np.linspace(-2, 2, 8)
    return of_likelihoods(
        rng,
        lambda a, b, c: stats.binom(trials, 0.15 * c + (1 - 0.3 * c) * expit(4 * a * (x - b))),
        lambda a, b, c: stats.binom(trials, expit(4 * a * (x - b))),
    )


def outliers(rng: np.random.Generator) -> Case:
    """Four raw values, heavy-tailed or normal."""
    ones = np.ones(4)
    return of_likelihoods(
        rng,
        lambda a, b, c: stats.t(1 + 3 * c, 4 * a * ones, 0.3 + b),
        lambda a, b, c: stats.norm(4 * a * ones, 0.3 + b),
    )


def two_rates(rng: np.random.Generator) -> Case:
    """Two counts out of 30, with one rate or two."""
    hits = rng.binomial(30, rng.random(rng.integers(1, 3)), 2)
    return Case(
        lambda rng, n: list(rng.binomial(30, rng.random(n), (2, n))),
        lambda rng, n: list(rng.binomial(30, rng.random((2, n)))),
        hits.tolist(),
        betaln(hits.sum() + 1, 61 - hits.sum()) - betaln(hits + 1, 31 - hits).sum(),
    )


TUNED: dict[str, Callable[[np.random.Generator], Case]] = {
    "Poisson or geometric, even counts": lambda _: poisson_geometric([0, 1, 1, 2, 1] * 2),
    "Poisson or geometric, uneven counts": lambda _: poisson_geometric([5, 1, 4] + [0] * 7),
    "two variances, in a tail": lambda _: two_variances(0.5, 110 / 27),
    "two variances, unusual mean": lambda _: two_variances(3, 14),
    "two correlations": lambda _: correlations(0.6, 0.2, [1.0, 0.4, 1.3, 0.8, 0.2, 1.1]),
    "at a ceiling": lambda _: ceiling(),
    "a prior sd of 1000": lambda _: wide_prior(1000, [1.2, 2.6, 2.1]),
    "forgetting": forgetting,
    "waves": waves,
}
HELD_OUT: dict[str, Callable[[np.random.Generator], Case]] = {
    "growth": growth,
    "psychometric": psychometric,
    "outliers": outliers,
    "two rates": two_rates,
    "a prior sd of 200": lambda rng: wide_prior(200, rng.normal(rng.uniform(0, 2), 1, 4).tolist()),
}


def useless(rng: np.random.Generator, rows: int, count: int) -> list[np.ndarray]:
    kinds = [rng.standard_normal, rng.random, rng.standard_exponential, lambda n: rng.poisson(4, n)]
    return [kinds[k % len(kinds)](rows) for k in range(count)]
