"""Random likelihoods whose evidence is known, on a standard normal prior.

That is what adaptive rounds see of any prior. Each family draws its own number of parameters, its
position, and how much narrower than the prior it is.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
from scipy import stats
from scipy.special import logsumexp

MOST_PARAMETERS, MOST_TRIALS, MOST_TOO_WIDE = 20, 5000, 1e4


@dataclass(frozen=True)
class Case:
    dimensions: int
    exact: Callable  # (scores, point) -> log likelihood
    truth: float
    points: int = 1
    # (rng, scores, point, copies, floor) -> log of an estimated likelihood, and its noise
    noisy: Callable | None = None


def log_normal_density(x, mean, sd):
    return -np.square((x - mean) / sd) / 2 - np.log(sd) - math.log(2 * math.pi) / 2


def normal_mode(rng, centre, sds):
    """A normal density on tilted axes, and the log of its mean under the prior."""
    axes = np.linalg.qr(rng.normal(size=(len(centre),) * 2)).Q
    mean = log_normal_density(centre @ axes, 0, np.hypot(1, sds)).sum()
    return lambda x: log_normal_density((x - centre) @ axes, 0, sds).sum(axis=1), mean


def _loguniform(rng, low, high, size=None):
    return np.exp(rng.uniform(math.log(low), math.log(high), size))


def _dimensions(rng, least=1):
    return int(_loguniform(rng, least, MOST_PARAMETERS + 1))


def _with_others(rng, case):
    """With further parameters, of which the data say much or nothing."""
    own, more = case.dimensions, _dimensions(rng, case.dimensions) - case.dimensions
    if not more:
        return case
    rest, mean = normal_mode(rng, rng.normal(size=more), _loguniform(rng, 0.01, 3, more))
    exact = case.exact
    return Case(
        own + more, lambda x, point: exact(x[:, :own], point) + rest(x[:, own:]), case.truth + mean
    )


def regression(rng):
    """Correlated predictors, up to 5,000 trials, and a prior up to 10,000 times too wide."""
    count = _dimensions(rng)
    trials, width = int(_loguniform(rng, 30, MOST_TRIALS)), _loguniform(rng, 1, MOST_TOO_WIDE)
    design = rng.normal(size=(trials, count)) + rng.uniform(0, 3) * rng.normal(size=(trials, 1))
    response = design @ rng.normal(size=count) + rng.normal(size=trials)
    axes, sizes, turn = np.linalg.svd(design * width, full_matrices=False)
    seen = response @ axes
    return Case(
        count,
        lambda x, _: log_normal_density(seen, x @ turn.T * sizes, 1.0).sum(axis=1),
        log_normal_density(seen, 0, np.hypot(1, sizes)).sum(),
    )


def modes(rng):
    """Two to six modes of unlike mass, shape and width."""
    count, width = int(rng.integers(1, 7)), _loguniform(rng, 0.003, 0.2)
    masses, parts = rng.dirichlet(np.full(rng.integers(2, 7), 2.0)), []
    for mass in masses:
        sds = width * _loguniform(rng, 0.5, 2, count)
        density, mean = normal_mode(rng, rng.normal(size=count), sds)
        parts.append((density, math.log(mass) - mean))
    case = Case(count, lambda x, _: np.logaddexp.reduce([d(x) + h for d, h in parts]), 0.0)
    return _with_others(rng, case)


def symmetries(rng):
    """Labels that can be swapped, as in a mixture, or signs that can be flipped."""
    count = int(rng.integers(2, 5))
    centre, sds = rng.normal(size=count), np.full(count, _loguniform(rng, 0.002, 0.1))
    truth = log_normal_density(centre, 0, np.hypot(1, sds)).sum()
    if rng.random() < 0.5:
        twins = np.array([*permutations(centre)])
    else:
        twins = centre * (1 - 2 * np.indices((2,) * count).reshape(count, -1).T)

    def exact(x, _):
        return np.logaddexp.reduce([log_normal_density(x, c, sds).sum(axis=1) for c in twins])

    return _with_others(rng, Case(count, exact, truth + math.log(len(twins))))


def _along_first(rng, count, mean_of, sd_of):
    """The other `count` scores have a mean and an sd that follow the first."""
    centre, spread = rng.normal(0, 0.7), _loguniform(rng, 0.3, 3)

    def exact(x, _):
        rest = log_normal_density(x[:, 1:], mean_of(x[:, :1]), sd_of(x[:, :1])).sum(axis=1)
        return log_normal_density(x[:, 0], centre, spread) + rest

    first = np.linspace(-8, 8, 64_001)[:, None]
    rest = log_normal_density(np.zeros(count), mean_of(first), np.hypot(1, sd_of(first)))
    along = stats.norm.logpdf(first) + log_normal_density(first, centre, spread)
    truth = logsumexp(along[:, 0] + rest.sum(axis=1)) + math.log(16 / 64_000)
    return _with_others(rng, Case(1 + count, exact, truth))


def ridge(rng):
    """A thin curve, along which parameters trade off."""
    count, width = int(rng.integers(1, 4)), _loguniform(rng, 0.005, 0.2)
    slope, bend, wave = rng.normal(0, 0.5, (3, count))
    return _along_first(
        rng, count, lambda t: slope * t + bend * (t**2 - 1) + wave * np.sin(2 * t), lambda t: width
    )


def funnel(rng):
    """One parameter sets how well the others are known."""
    count, width, rate = int(rng.integers(1, 6)), _loguniform(rng, 0.02, 0.5), rng.uniform(0.4, 1.5)
    centre = rng.normal(0, 0.7, count)
    return _along_first(rng, count, lambda t: centre, lambda t: width * np.exp(rate * t))


def with_noise(case, noise, reported=1.0):
    """With a log-normal error, whose variance is `noise` over the copies."""

    def noisy(rng, scores, point, copies, floor):
        variance = noise / copies
        error = rng.normal(-variance / 2, math.sqrt(variance), len(point))
        return case.exact(scores, point) + error, np.full(len(point), noise * reported)

    return replace(case, noisy=noisy)


FAMILIES = {each.__name__: each for each in (regression, modes, symmetries, ridge, funnel)}


def random_case(family, seed):
    """One case in five of those with up to six parameters has a noisy likelihood."""
    rng = np.random.default_rng([seed, list(FAMILIES).index(family)])
    case = FAMILIES[family](rng)
    is_noisy = rng.random() < 0.2 and case.dimensions <= 6
    return with_noise(case, _loguniform(rng, 30, 1000)) if is_noisy else case
