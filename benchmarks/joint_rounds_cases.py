"""Simulators whose evidence in several statistics is known, and their rounds in one process."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import stats
from scipy.special import betaln, gammaln, logsumexp, ndtr

from bayesweep.adaptive.surrogate_likelihood.fitting import (
    FitRows,
    first_round,
    fit_likelihood,
    next_round,
)
from bayesweep.study.goal import Goal
from bayesweep.study.joint_prior import JointPrior
from bayesweep.study.points import Points
from bayesweep.study.priors import parse_prior


@dataclass(frozen=True)
class Case:
    dimensions: int
    simulate: Callable  # (rng, scores by row) -> statistics by row
    truth: Callable  # (observed statistics) -> log evidence
    observed: tuple | None = None  # None draws a dataset from the model, anew for each seed
    resolutions: dict = field(default_factory=dict)
    priors: tuple = ()  # by default, standard normals


def run(case: Case, seed: int, total: int) -> tuple[dict, dict, np.ndarray]:
    """The fit, its notes and the observed statistics."""
    rng = np.random.default_rng(seed)
    observed = np.array(case.observed or [np.nan], float)
    while np.isnan(observed).any():
        observed = case.simulate(rng, rng.standard_normal((1, case.dimensions)))[0].astype(float)
    goal = Goal({f"x{k}": float(x) for k, x in enumerate(observed)}, case.resolutions, {})
    written = case.priors or [{"prior": "normal", "mean": 0, "sd": 1}] * case.dimensions
    priors = {f"t{k}": parse_prior(each) for k, each in enumerate(written)}
    rounds, parts = [first_round(case.dimensions, 1, len(observed))], []
    while True:
        scores, point, log_ratio = rounds[-1].proposal.draw(rng, rounds[-1].rows)
        parts.append((scores, point, log_ratio, case.simulate(rng, scores).astype(float)))
        arrays = [np.concatenate(each)[:total] for each in zip(*parts, strict=True)]
        failed = np.zeros(len(arrays[0]), bool)
        simulated = FitRows(goal, JointPrior(priors), Points(), list(rounds), *arrays, failed)
        if len(failed) == total:
            return *fit_likelihood(simulated), observed
        rounds.append(next_round(simulated))


def _integrated(log_likelihood: Callable, dimensions: int = 1) -> Callable:
    """Over a grid of scores. `log_likelihood` takes the observed statistics and each score."""
    line = np.linspace(-7, 7, 20_001 if dimensions == 1 else 701)
    grid = [each.ravel() for each in np.meshgrid(*[line] * dimensions)]
    prior = sum(stats.norm.logpdf(each) + math.log(line[1] - line[0]) for each in grid)
    return lambda x: float(logsumexp(prior + log_likelihood(x, *grid)))


def _moments(rng, z):
    """The mean, variance and sd of 10 normals, and their sum: two follow from the others."""
    x = rng.normal(z[:, :1], np.exp(z[:, 1:] / 2), (len(z), 10))
    return np.column_stack([x.mean(1), x.var(1, ddof=1), x.std(1, ddof=1), x.sum(1)])


def _moments_truth(x, mean, log_variance):
    variance = np.exp(log_variance)
    own = stats.gamma.logpdf(x[1], 4.5, scale=variance / 4.5)
    return own + stats.norm.logpdf(x[0], mean, np.sqrt(variance / 10))


def _mixed(rng, z):
    """A count, an amount that is often exactly 0, and a mean that is undefined without events."""
    events = rng.poisson(2 * np.exp(z[:, 0] / 2))
    mean = np.where(events > 0, rng.normal(z[:, 1], 1 / np.sqrt(events.clip(1))), np.nan)
    return np.column_stack([events, rng.normal(z.sum(1), 1).clip(0), mean])


def _mixed_truth(x, a, b):
    amount = stats.norm.logpdf(x[1], a + b) if x[1] else stats.norm.logcdf(-a - b)
    own = stats.poisson.logpmf(x[0], 2 * np.exp(a / 2)) + stats.norm.logpdf(x[2], b, x[0] ** -0.5)
    return own + amount


def _series(rng, z):
    x = [rng.normal(size=len(z))]
    for _ in range(11):
        x.append(rng.normal(np.tanh(z[:, 0]) * x[-1], np.exp(z[:, 1] / 3)))
    return np.column_stack(x)


def _series_truth(x, a, b):
    steps = (stats.norm.logpdf(x[k + 1], np.tanh(a) * x[k], np.exp(b / 3)) for k in range(11))
    return stats.norm.logpdf(x[0]) + sum(steps)


def _order_truth(x, centre):
    """Of the least, middle and greatest of 9 logistic values."""
    low, middle, high = (stats.logistic.cdf(each, 2 * centre) for each in x)
    heights = sum(stats.logistic.logpdf(each, 2 * centre) for each in x)
    return heights + 3 * np.log((middle - low) * (high - middle) + 1e-300) + math.log(10080)


def _frailty(rng, z):
    """Counts that share a hidden gamma factor."""
    return rng.poisson(rng.gamma(4, 1 / 4, (len(z), 1)) * np.exp(z / 2 + np.linspace(0, 3, 8)))


def _frailty_truth(x, a):
    rates = np.exp(a[:, None] / 2 + np.linspace(0, 3, 8))
    own = np.log(rates) @ x - gammaln(x + 1).sum() + gammaln(4 + x.sum()) - gammaln(4)
    return own + 4 * math.log(4) - (4 + x.sum()) * np.log(4 + rates.sum(1))


def _outbreaks(rng, z):
    """Counts of cases at three times, in an outbreak that may die out at once."""
    has_spread = rng.random((len(z), 1)) < ndtr(0.5 + z[:, :1] / 2)
    return rng.poisson(np.where(has_spread, _cases(*z.T), 0.5))


def _outbreaks_truth(x, a, b):
    spread = stats.norm.logcdf(0.5 + a / 2) + stats.poisson.logpmf(x, _cases(a, b)).sum(1)
    return np.logaddexp(spread, stats.norm.logsf(0.5 + a / 2) + stats.poisson.logpmf(x, 0.5).sum())


def _cases(a, b):
    return np.exp(4.5 + b[:, None] / 4 + a[:, None] * np.array([0.1, 0.2, 0.3]))


_TIMES = np.linspace(0.2, 3, 10)
_DENSE = 0.6 ** abs(np.subtract.outer(range(15), range(15))) + 0.3
_LOADINGS = np.random.default_rng(0).normal(size=(3, 15))


def _curve(a, b):
    return np.exp(1 + a[:, None] / 2 - np.exp(b[:, None] / 2 - 0.5) * _TIMES)


TUNED = {
    "a mean in the prior's tail": Case(
        1,
        lambda rng, z: rng.normal(z, [0.3, 1]),
        lambda x: stats.multivariate_normal.logpdf(x, cov=1 + np.diag([0.09, 1])),
        (6.8, 6.0),
    ),
    "a vague prior": Case(
        1,
        lambda rng, z: rng.normal(1000 * z, 1, (len(z), 3)),
        lambda x: stats.multivariate_normal.logpdf(x, cov=1e6 + np.eye(3)),
    ),
    "statistics that determine each other": Case(2, _moments, _integrated(_moments_truth, 2)),
    "a count, a point mass and undefined values": Case(2, _mixed, _integrated(_mixed_truth, 2)),
    "ten geometric counts": Case(
        1,
        lambda rng, z: rng.geometric(0.1 + 0.8 * ndtr(z), (len(z), 10)) - 1,
        _integrated(lambda x, a: 10 * np.log(p := 0.1 + 0.8 * ndtr(a)) + x.sum() * np.log1p(-p)),
    ),
    "fifteen correlated normals": Case(
        3,
        lambda rng, z: z @ _LOADINGS + rng.multivariate_normal(np.zeros(15), _DENSE, len(z)),
        lambda x: stats.multivariate_normal.logpdf(x, cov=_DENSE + _LOADINGS.T @ _LOADINGS),
    ),
    "five Cauchy values": Case(
        1,
        lambda rng, z: 3 * z + rng.standard_cauchy((len(z), 5)),
        _integrated(lambda x, a: stats.cauchy.logpdf(x[:, None], 3 * a).sum(0)),
    ),
    "four values below a limit": Case(
        1,
        lambda rng, z: rng.uniform(0, np.exp(z), (len(z), 4)),
        _integrated(lambda x, a: np.where(np.exp(a) > x.max(), -4 * a, -np.inf)),
    ),
}
HELD_OUT = {
    "an autoregressive series": Case(2, _series, _integrated(_series_truth, 2)),
    "least, median and greatest": Case(
        1,
        lambda rng, z: np.sort(rng.logistic(2 * z, 1, (len(z), 9)))[:, ::4],
        _integrated(_order_truth),
    ),
    "counts with a shared frailty": Case(1, _frailty, _integrated(_frailty_truth)),
    "a decay with heavy-tailed noise": Case(
        2,
        lambda rng, z: _curve(*z.T) + 0.2 * rng.standard_t(4, (len(z), 10)),
        _integrated(lambda x, a, b: stats.t.logpdf(x, 4, _curve(a, b), 0.2).sum(1), 2),
    ),
    "four proportions": Case(
        4,
        lambda rng, z: rng.binomial(30, ndtr(z)) / 30,
        lambda x: 4 * betaln(1, 31),
    ),
    "two modes, seen to a resolution": Case(
        1,
        lambda rng, z: rng.normal(np.hstack([z**2, np.cos(2 * z)]), 0.3),
        _integrated(
            lambda x, a: sum(
                np.log(
                    abs(ndtr((0.1 - abs(v - m)) / 0.3) - ndtr((-0.1 - abs(v - m)) / 0.3)) + 1e-300
                )
                for v, m in zip(x, (a**2, np.cos(2 * a)), strict=True)
            )
        ),
        resolutions={"x0": 0.2, "x1": 0.2},
    ),
    "an outbreak that may die out": Case(
        2, _outbreaks, _integrated(_outbreaks_truth, 2), (96, 118, 109)
    ),
    "six waiting times": Case(
        1,
        lambda rng, z: rng.exponential(np.exp(z), (len(z), 6)),
        _integrated(lambda x, a: -6 * a - x.sum() * np.exp(-a)),
    ),
}
