"""The posterior of the models' frequencies, and its marginal likelihood, by sampling.

Particles are tempered from one density to the next (Del Moral, Doucet and Jasra 2006, Journal of
the Royal Statistical Society B 68, 411). Evidence is shaped (participant, model), in natural logs.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import betaln

from bayesweep.estimates.weights import Weights
from bayesweep.inference.group.settings import (
    CELLS,
    FEWEST_PARTICLES,
    KEPT,
    MOST_PARTICLES,
    MOST_SWEEPS,
    PILOT,
    WIDER,
)

BLOCK = 2**17  # cells that are worked on at once, in the processor's cache
TINY = 1e-9  # the least frequency; a product of four is still within single precision
NOTHING = 1e-20  # of a participant's best evidence; smaller numbers only slow the arithmetic


@dataclass(frozen=True)
class Density:
    """A density of frequencies: exp(constant) times the product of (rows @ them) ** powers."""

    rows: np.ndarray
    powers: np.ndarray
    constant: float

    @classmethod
    def given(cls, evidence: np.ndarray) -> "Density":
        """Return the uniform prior times the likelihood."""
        best = evidence.max(axis=1, keepdims=True)
        constant = math.lgamma(evidence.shape[1]) + best.sum()
        return cls(np.exp(evidence - best), np.ones(len(evidence)), constant)

    @cached_property
    def _packed(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows in fours that share a power, and so one log. A row of ones changes nothing."""
        powers, counts = np.unique(self.powers, return_counts=True)
        fours = -(-counts // 4)
        padding = np.repeat(powers, 4 * fours - counts)
        rows = np.vstack([self.rows, np.ones((len(padding), self.rows.shape[1]))])
        rows = rows[np.argsort(np.r_[self.powers, padding], kind="stable")]
        rows[rows < NOTHING] = 0
        rows = np.vstack([rows[k::4] for k in range(4)])
        return rows.astype(np.float32), np.repeat(powers, fours).astype(np.float32)

    def log(self, points: np.ndarray) -> np.ndarray:
        """Return the log density at points (model, particle), in single precision for speed."""
        rows, powers = self._packed
        points, step = np.maximum(points, TINY).astype(np.float32), max(BLOCK // (len(rows) + 1), 1)
        sums = []
        for k in range(0, points.shape[1], step):
            terms = rows @ points[:, k : k + step]
            products = terms.reshape(4, len(powers), terms.shape[1]).prod(axis=0)
            sums.append(np.einsum("n,ns->s", powers, np.log(products, out=products)))
        return np.concatenate(sums).astype(float) + self.constant


class BetaTree:
    """A proposal for frequencies: a tree of splits, each with a beta distribution (Dennis 1991).

    A Dirichlet would have one spread for all. Models that trade off most closely, such as near
    duplicates, split last.
    """

    def __init__(self, points: np.ndarray) -> None:
        covariance, parts, splits = np.cov(points), list(np.eye(len(points))), []
        while len(parts) > 1:
            among = np.array(parts) @ covariance @ np.transpose(parts)
            first, second = np.triu_indices(len(parts), 1)
            best = np.argmin(among[first, second] / (among[first, first] + among[second, second]))
            i, j = first[best], second[best]
            splits.append((parts.pop(j), parts.pop(i)))
            parts.append(np.add(*splits[-1]))
        self.left, self.right = np.transpose(splits, (1, 0, 2))
        shares = self.left @ points / ((self.left + self.right) @ points)
        mean = shares.mean(axis=1)
        shapes = np.array([mean, 1 - mean]) * (mean * (1 - mean) / shares.var(axis=1) - 1)
        a, b = self.shapes = 1 + WIDER * np.maximum(shapes - 1, 0)
        rows = np.vstack([self.left, self.right, self.left + self.right])
        self.density = Density(rows, np.r_[a - 1, b - 1, 1 - a - b], -betaln(a, b).sum())

    def draw(self, rng: np.random.Generator, size: int) -> np.ndarray:
        """Return frequencies, shaped (model, particle)."""
        a, b = rng.standard_gamma(self.shapes[:, :, None], (*self.shapes.shape, size)) + NOTHING
        logs = self.left.T @ np.log(a / (a + b)) + self.right.T @ np.log(b / (a + b))
        return np.maximum(np.exp(logs), TINY)


@dataclass(frozen=True)
class FrequencySample:
    """A weighted sample of a density."""

    density: Density
    points: np.ndarray  # shaped (model, particle)
    weights: np.ndarray  # sum to 1
    log_marginal: float = 0.0  # the density's integral
    log_variance: float = 0.0  # of that, were the particles independent

    @classmethod
    def even(cls, density: Density, points: np.ndarray) -> "FrequencySample":
        """Return a sample of equally weighted points."""
        return cls(density, points, np.full(points.shape[1], 1 / points.shape[1]))

    @property
    def effective(self) -> float:
        """The number of equally weighted particles that these are worth."""
        return Weights(self.weights).effective

    def resample(self, rng: np.random.Generator, size: int) -> "FrequencySample":
        """Return so many equally weighted particles, drawn systematically."""
        places = Weights(self.weights).systematic(size, 1 - rng.random())
        points, weights = self.points[:, places], np.full(size, 1 / size)
        return FrequencySample(self.density, points, weights, self.log_marginal, self.log_variance)

    def temper_towards(self, target: Density, rng: np.random.Generator) -> "FrequencySample":
        """Temper these equally weighted particles into a sample of the target.

        A target that is near needs only new weights.
        """
        points, size, power = self.points, len(self.weights), 0.0
        marginal, variance = self.log_marginal, self.log_variance
        while True:
            gain, step = target.log(points) - self.density.log(points), 1 - power
            # `temper` would find other steps, and so change every result by its sampling error.
            while True:
                weights = np.exp(step * (gain - gain.max()))
                if (kept := Weights(weights).efficiency) >= KEPT:
                    break
                step *= 0.75
            marginal += step * gain.max() + math.log(weights.mean())
            variance += (1 / kept - 1) / size
            found = FrequencySample(target, points, weights / weights.sum(), marginal, variance)
            if step == 1 - power:
                return found
            power += step
            points = _move(
                found.resample(rng, size).points, _between(self.density, target, power), rng
            )


def posterior(evidence: np.ndarray, rng: np.random.Generator) -> FrequencySample:
    """Sample the frequencies' posterior, starting from a proposal that a small pilot shapes."""
    prior, target = Density.given(evidence[:0]), Density.given(evidence)
    start = FrequencySample.even(prior, rng.dirichlet(np.ones(evidence.shape[1]), PILOT).T)
    proposal = BetaTree(start.temper_towards(target, rng).resample(rng, PILOT).points)
    size = int(np.clip(CELLS // len(evidence), FEWEST_PARTICLES, MOST_PARTICLES))
    return FrequencySample.even(proposal.density, proposal.draw(rng, size)).temper_towards(
        target, rng
    )


def _between(first: Density, second: Density, power: float) -> Density:
    powers = np.r_[(1 - power) * first.powers, power * second.powers]
    return Density(np.vstack([first.rows, second.rows]), powers, 0.0)


def _move(points: np.ndarray, density: Density, rng: np.random.Generator) -> np.ndarray:
    """Move particles by fresh draws, and by differential evolution (ter Braak 2006) on ridges."""
    proposal, (models, size) = BetaTree(points), points.shape
    logs, is_fresh = density.log(points), np.zeros(size, bool)

    def offer(offered: np.ndarray, correction: np.ndarray) -> np.ndarray:
        new = density.log(offered)
        taken = rng.exponential(size=size) > logs - new - correction
        points[:, taken], logs[taken] = offered[:, taken], new[taken]
        return taken

    for _ in range(MOST_SWEEPS):
        drawn = proposal.draw(rng, size)
        is_fresh |= offer(drawn, proposal.density.log(points) - proposal.density.log(drawn))
        if is_fresh.mean() > 1 - KEPT / 2:
            break
        first, second = rng.integers(size, size=(2, size))
        stepped = points + (points[:, first] - points[:, second]) / math.sqrt(models)
        inside = (stepped > TINY).all(axis=0)
        offer(np.where(inside, stepped, points), np.zeros(size))
    return points
