"""Pairs of models with random fine structure and an exact factor, for the coverage benchmark.

Half of the observed values are drawn from a model. Where a shape has an awkward place, such as
the foot of a spike, the other half are put there.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

Rng = np.random.Generator


@dataclass(frozen=True)
class Model:
    draw: Callable[[Rng, int], np.ndarray]
    likelihood: Callable[[float], float]
    weigh: Callable[[np.ndarray], np.ndarray] = np.ones_like


@dataclass(frozen=True)
class Case:
    observed: float
    model: Model
    against: Model
    tail: str | None = None

    @property
    def exact(self) -> float:
        return self.model.likelihood(self.observed) / self.against.likelihood(self.observed)


def between(rng: Rng, low: float, high: float, size: int | None = None):
    """Evenly on a log scale."""
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def normals(shares, means, sds) -> Model:
    shares, means, sds = np.asarray(shares) / np.sum(shares), np.asarray(means), np.asarray(sds)

    def draw(rng: Rng, n: int) -> np.ndarray:
        part = np.repeat(np.arange(len(shares)), rng.multinomial(n, shares))
        return rng.permutation(means[part] + sds[part] * rng.standard_normal(n))

    return Model(draw, lambda x: shares @ stats.norm.pdf(x, means, sds))


def on_points(points: np.ndarray, shares: np.ndarray) -> Model:
    """`points` may repeat."""
    shares = shares / shares.sum()
    return Model(
        lambda rng, n: rng.permutation(np.repeat(points, rng.multinomial(n, shares))),
        lambda x: shares[np.abs(points - x) < 1e-11].sum(),
    )


def broad(rng: Rng) -> Model:
    return normals([1], [rng.normal(0, 0.3)], [rng.uniform(1, 1.5)])


def case(rng: Rng, model: Model, against: Model, awkward: float | None = None) -> Case:
    is_awkward = awkward is not None and rng.random() < 0.5
    return Case(float(awkward if is_awkward else model.draw(rng, 1)[0]), model, against)


def mixtures(rng: Rng) -> Case:
    def mixture() -> Model:
        parts = rng.integers(2, 7)
        own = rng.dirichlet(np.ones(parts)), rng.normal(size=parts), between(rng, 0.02, 1, parts)
        return normals(*(np.append(*each) for each in zip(own, (0.2, 0, 1.5), strict=True)))

    return case(rng, mixture(), mixture())


def spikes(rng: Rng) -> Case:
    share, at, width = between(rng, 0.01, 0.3), rng.normal(0, 0.7), between(rng, 1e-4, 0.05)
    model = normals([1 - share, share], [0, at], [1, width])
    return case(rng, model, broad(rng), at + width * rng.uniform(-8, 8))


def modes(rng: Rng) -> Case:
    count = rng.integers(8, 60)
    means = np.linspace(-2, 2, count) + rng.normal(0, rng.choice([0, 0.5]) / count, count)
    sds = np.full(count, 4 / count * rng.uniform(0.08, 0.35))
    return case(rng, normals(np.ones(count), means, sds), broad(rng), rng.uniform(-2, 2))


def steps(rng: Rng) -> Case:
    """A normal density, multiplied by another height between each two edges."""
    edges = np.sort(rng.normal(0, 0.8, rng.integers(1, 5)))
    heights, below = between(rng, 0.2, 5, len(edges) + 1), special.ndtr([-np.inf, *edges, np.inf])
    running = np.append(0, np.cumsum(heights * np.diff(below)))
    model = Model(
        lambda rng, n: special.ndtri(np.interp(rng.random(n) * running[-1], running, below)),
        lambda x: stats.norm.pdf(x) * heights[np.searchsorted(edges, x)] / running[-1],
    )
    past = rng.choice(edges) + rng.choice([-1, 1]) * between(rng, 1e-3, 0.2)
    return case(rng, model, broad(rng), past)


def _bell(rng: Rng, spread: float) -> tuple[np.ndarray, np.ndarray]:
    index = np.arange(-round(7 * spread), round(7 * spread) + 1)
    return index, stats.norm.pdf(index, spread * rng.normal(0, 0.3), spread * rng.uniform(1, 1.5))


def lattices(rng: Rng) -> Case:
    """Even, with a period of their own, or with irregular weights."""
    spread, step = between(rng, 2, 3000), rng.choice([1, 1 / 7, 0.013])

    def lattice() -> Model:
        index, shares = _bell(rng, spread)
        period = rng.choice([1, 1, 2, 3, 5, len(index)])
        return on_points(index * step, shares * between(rng, 0.4, 2.5, period)[index % period])

    return case(rng, lattice(), lattice())


def heaping(rng: Rng) -> Case:
    """Whole numbers, of which each model rounds its own share."""
    spread, unit = between(rng, 20, 3000), rng.choice([5, 10, 10, 50, 100])

    def heaped(share: float) -> Model:
        index, shares = _bell(rng, spread)
        points = np.append(index, unit * np.rint(index / unit))
        return on_points(points, np.append((1 - share) * shares, share * shares))

    model, against = heaped(rng.uniform(0.03, 0.6)), heaped(rng.choice([0, rng.uniform(0, 0.6)]))
    return case(rng, model, against, unit * np.rint(rng.normal(0, spread) / unit))


def ratios(rng: Rng) -> Case:
    """Hits over attempts. In half of the pairs, the models also differ in their attempts."""
    trials, chance = round(between(rng, 20, 400)), rng.uniform(0.3, 0.7)
    attempts, hits = (each[1:] for each in np.tril_indices(trials + 1))

    def rate(chance: float) -> Model:
        shares = stats.betabinom.pmf(hits, attempts, *rng.uniform(1, 5, 2))
        return on_points(hits / attempts, shares * stats.binom.pmf(attempts, trials, chance))

    model, against = rate(chance), rate(chance + rng.choice([0, rng.uniform(-0.1, 0.1)]))
    return case(rng, model, against)


FAMILIES = {
    f"random {f.__name__}": f for f in (mixtures, spikes, modes, steps, lattices, heaping, ratios)
}
