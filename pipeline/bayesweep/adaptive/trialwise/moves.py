"""Metropolis-Hastings moves on normal scores, built on a mixture that was fitted to the particles.

Every move is reversible with respect to the mixture or to the prior, so accepting one needs no
density of the move itself.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from bayesweep.adaptive.trialwise import settings
from bayesweep.study.proposal import FREEDOM, LARGEST_SCORE, Proposal, Region


@dataclass
class Visited:
    """The places that some Markov chains have visited. Its fields' names are stored."""

    scores: np.ndarray
    point: np.ndarray
    log_likelihood: np.ndarray
    noise: np.ndarray  # copies × the variance of the log likelihood
    step_size: np.ndarray  # that a chain last had there
    visits: np.ndarray

    def __len__(self) -> int:
        return len(self.point)

    def __getitem__(self, which: np.ndarray) -> Self:
        return type(self)(*(values[which] for values in vars(self).values()))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Return several samples as one."""
        return cls(*map(np.concatenate, zip(*(vars(each).values() for each in parts), strict=True)))

    def to_stored(self) -> dict[str, Any]:
        """Return its arrays by name."""
        return dict(vars(self))

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        """Return the sample whose arrays are among these."""
        return cls(*(stored[name] for name in cls.__dataclass_fields__))


class Space(NamedTuple):
    """A model's normal scores and grid points, with its likelihood there."""

    dimensions: int
    points: int
    region: Region | None  # that its constraint allows
    # From a stream, scores, grid points and copies, to each row's log likelihood and its noise.
    log_likelihood: Callable[..., tuple[np.ndarray, np.ndarray]]

    def visit(
        self,
        rng: np.random.Generator,
        scores: np.ndarray,
        point: np.ndarray,
        copies: int,
        step_size: np.ndarray,
    ) -> Visited:
        """Return these places with their likelihoods, which are zero outside the region."""
        clipped = scores.clip(-LARGEST_SCORE, LARGEST_SCORE)
        own = self.region(clipped, point) if self.region else np.ones(len(point), bool)
        logs, noise = np.full(len(point), -np.inf), np.zeros(len(point))
        if own.any():
            logs[own], noise[own] = self.log_likelihood(rng, clipped[own], point[own], copies)
        return Visited(scores, point, logs, noise, step_size, np.zeros(len(point)))


def move_chains(
    rng: np.random.Generator,
    space: Space,
    mixture: Proposal,
    sample: Visited,
    starts: np.ndarray,
    weights: np.ndarray,
    power: float,
    copies: int,
) -> tuple[Visited, int]:
    """Move weighted chains from some particles, until most have left their start behind.

    Returns the sample with their visits added, and how many moves each chain was offered.
    """
    parts, chains, at, visited = [sample], sample[starts], starts, list[np.ndarray]()
    renewed, most = np.zeros(len(at)), settings.MOST_MOVES + space.dimensions
    while renewed.mean() < settings.RENEWED_SHARE and len(visited) < most:
        kind = rng.random(len(at)) if space.dimensions else np.zeros(len(at))
        is_fresh, is_mirror = kind < settings.FRESH_SHARE, kind > 1 - settings.MIRROR_SHARE
        is_step = ~(is_fresh | is_mirror)
        scores, point, log_odds = _proposed(rng, mixture, chains, is_step, is_mirror)
        new = space.visit(rng, scores, point, copies, chains.step_size)
        with np.errstate(invalid="ignore"):  # a power of 0 outside the region refuses the move too
            log_odds += power * (new.log_likelihood - chains.log_likelihood)
        is_taken = log_odds > -rng.exponential(size=len(at))
        gained = np.where(is_step, chains.step_size**2 / 2, is_fresh)
        renewed = np.minimum(renewed + np.where(is_taken, gained, 0), 1)
        # Each chain finds its own step size, since one in a narrow place needs far smaller steps.
        change = np.where(is_step, np.where(is_taken, 2, 0.5), 1)
        chains.step_size = new.step_size = np.minimum(chains.step_size * change, 0.9)
        for name, values in vars(new).items():
            getattr(chains, name)[is_taken] = values[is_taken]
        at = np.where(is_taken, sum(map(len, parts)) + np.cumsum(is_taken) - 1, at)
        parts.append(new[is_taken])
        visited.append(at)
    every = Visited.joined(parts)
    every.visits += np.bincount(np.concatenate(visited), np.tile(weights, len(visited)), len(every))
    every.step_size[at] = chains.step_size
    return every, len(visited)


def _proposed(
    rng: np.random.Generator,
    mixture: Proposal,
    chains: Visited,
    is_step: np.ndarray,
    is_mirror: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Propose for each chain a step within its component, a mirror image, or else a fresh draw.

    Returns the scores, the grid points, and the log odds of accepting, but for the likelihood.
    """
    densities, distances = mixture.log_components(chains.scores, chains.point)
    scores, point = mixture.draw_unclipped(rng, len(chains))
    point = np.where(is_step | is_mirror, chains.point, point)
    if mixture.dimensions:
        own = chains.scores[is_step], densities[:, is_step], distances[:, is_step]
        scores[is_step] = _stepped(rng, mixture, *own, chains.step_size[is_step])
        scores[is_mirror] = _mirrored(rng, chains.scores[is_mirror])
    log_odds = mixture.log_ratio(scores, point) - Proposal.log_ratio_of(densities)
    return scores, point, np.where(is_mirror, 0, log_odds)


def _stepped(
    rng: np.random.Generator,
    mixture: Proposal,
    scores: np.ndarray,
    log_densities: np.ndarray,
    distances: np.ndarray,
    size: np.ndarray,
) -> np.ndarray:
    """Return a Crank-Nicolson step (Cotter et al. 2013) in a component that could have drawn each.

    A Student t is a normal of random scale, so that scale is drawn too. The prior comes last.
    """
    count, dimensions = scores.shape
    summed = np.exp(log_densities - log_densities.max(axis=0)).cumsum(axis=0)
    component = (summed < rng.random(count) * summed[-1]).sum(axis=0)
    means = np.vstack([mixture.means, np.zeros(dimensions)])[component]
    factors = np.concatenate([mixture.factors, np.eye(dimensions)[None]])[component]
    is_prior = component == len(mixture.shares)
    distance = distances[np.where(is_prior, 0, component), np.arange(count)]
    scale = np.sqrt((FREEDOM + distance) / rng.chisquare(FREEDOM + dimensions, count))
    noise = (factors @ rng.standard_normal((count, dimensions, 1)))[:, :, 0]
    noise *= (size * np.where(is_prior, 1, scale))[:, None]
    start = np.where(is_prior[:, None], scores, mixture.warped(scores)[0])
    end = means + np.sqrt(1 - size**2)[:, None] * (start - means) + noise
    return np.where(is_prior[:, None], end, mixture.unwarped(end))


def _mirrored(rng: np.random.Generator, scores: np.ndarray) -> np.ndarray:
    """Return the scores with two swapped, or with one, two or all negated.

    The prior is the same there. If the likelihood is too, this finds a mode's twins at once.
    """
    count, dimensions = scores.shape
    rows, kind, new = np.arange(count), rng.integers(6, size=count), scores.copy()
    first = rng.integers(dimensions, size=count)
    second = (first + rng.integers(1, max(dimensions, 2), size=count)) % dimensions
    own, other = scores[rows, first], scores[rows, second]
    is_swap = (kind < 3) & (dimensions > 1)
    new[rows, second] = np.where(is_swap, own, np.where(kind == 4, -other, other))
    new[rows, first] = np.where(is_swap, other, -own)
    return np.where((kind == 5)[:, None], -scores, new)
