"""Finds a posterior by tempered sequential Monte Carlo (Del Moral, Doucet and Jasra 2006).

The likelihood's power rises from 0 to 1, and Markov chains move at each power. Every place that a
chain visits stays in the sample, and is weighed against all the powers so far (persistent sampling:
Karamanis and Seljak 2025). So a narrow peak that one early draw hit is not forgotten.

An exploration only shows where to draw rows. The evidence comes from those rows alone.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any, Self

import numpy as np

from bayesweep.adaptive.trialwise import settings
from bayesweep.adaptive.trialwise.mixture import fit_mixture
from bayesweep.adaptive.trialwise.moves import Space, Visited, move_chains
from bayesweep.estimates.weights import Weights
from bayesweep.study.proposal import Proposal, Region

TASK_SECONDS = 1.0  # after which a worker hands an exploration back, so that it can be saved


@dataclass(frozen=True)
class Exploration:
    """One run of sequential Monte Carlo, between two of its steps."""

    size: int  # its chains, where the likelihood is costly
    copies: int  # 1 for an exact likelihood
    sample: Visited | None = None
    mixture: Proposal | None = None  # on which the latest moves were built
    # For each step whose visits count: its power, and the log of its visits over its evidence.
    history: tuple[tuple[float, float], ...] = ()
    steps: int = 0
    repeats: int = 0  # steps that did not raise the power
    rows: int = 0  # whose likelihood it has found
    total_copies: int = 0  # of those rows
    has_ended: bool = False

    @property
    def power(self) -> float:
        """The likelihood's latest power."""
        return self.history[-1][0] if self.history else 0.0

    @property
    def chains(self) -> int:
        """How many Markov chains it moves."""
        return round(self.size * min(max(settings.CHEAP_COPIES / self.copies, 1), 4))

    @property
    def is_capped(self) -> bool:
        """Whether it alone has done all the work that a fit's explorations may."""
        return self.rows > settings.MOST_EXPLORED or self.total_copies > settings.MOST_TOTAL_COPIES

    def to_stored(self) -> dict[str, Any]:
        """Return it as arrays and plain values."""
        own = {name: getattr(self, name) for name in _PLAIN}
        own["mixture"] = self.mixture and self.mixture.to_json()
        return own | (self.sample.to_stored() if self.sample else {})

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        """Return the exploration that `to_stored` gave."""
        own = {name: stored[name] for name in _PLAIN}
        own["history"] = tuple(map(tuple, stored["history"]))
        sample = Visited.from_stored(stored) if stored["steps"] else None
        mixture = stored["mixture"] and Proposal.from_json(stored["mixture"])
        return cls(sample=sample, mixture=mixture, **own)


# These are stored.
_PLAIN = ("size", "copies", "history", "steps", "repeats", "rows", "total_copies", "has_ended")


def explore(
    exploration: Exploration,
    dimensions: int,
    points: int,
    rng_of: Callable[[int], np.random.Generator],
    region: Region | None,
    log_likelihood: Callable[..., tuple[np.ndarray, np.ndarray]],
) -> Exploration:
    """Take steps for about a second. Each has its own stream, so the pauses change no number."""
    space = Space(dimensions, points, region, log_likelihood)
    deadline = perf_counter() + TASK_SECONDS
    while not exploration.has_ended:
        exploration = advance(rng_of(exploration.steps), exploration, space)
        if perf_counter() > deadline:
            break
    return exploration


def advance(rng: np.random.Generator, old: Exploration, space: Space) -> Exploration:
    """Return the exploration after one more step: raise the power, resample, and move."""
    if (sample := old.sample) is None:
        return _from_prior(rng, old, space)
    factors = _log_factors(sample, old.history)
    effective = _effective(factors, sample.log_likelihood, old.power)
    wanted = settings.EFFECTIVE_SHARE * min(old.chains, effective)
    power = _next_power(factors, sample.log_likelihood, old.power, wanted)
    logs = factors + power * sample.log_likelihood
    weights = Weights.from_logs(logs).values
    log_evidence = logs.max() + math.log(weights.sum())
    weights /= weights.sum()
    noise = float(weights @ sample.noise)
    favour, uncovered = _favour(old, weights, noise)
    copies, is_repeat = _copies(old, noise, power, effective), power == old.power
    allowed = settings.UNCOVERED_ROWS / settings.aimed_effective(old.copies)
    is_settled = uncovered < allowed or old.repeats >= settings.MOST_REPEATS
    variance = old.power**2 * noise / old.copies
    is_all_noise = old.copies >= settings.MOST_COPIES and variance > settings.EXPLORING_VARIANCE
    if (old.power == 1 and is_settled and copies == old.copies) or is_all_noise or old.is_capped:
        return _ended(
            old, sample, Weights.from_logs(factors + old.power * sample.log_likelihood), favour
        )

    chains = replace(old, copies=copies).chains
    mixture = fit_mixture(
        sample.scores, sample.point, weights * favour, space.points, 2 * old.chains
    )
    starts = Weights(weights * favour).systematic(chains, rng.random())
    chain_weights, history, rows = 1 / favour[starts] / np.mean(1 / favour[starts]), old.history, 0
    if copies > old.copies:  # the old estimates are of another likelihood
        own = sample[starts]
        sample = space.visit(rng, own.scores, own.point, copies, own.step_size)
        starts, history, rows = np.arange(chains), (), chains
    elif old.power == 1:  # the old visits missed some of the posterior
        sample, history = replace(sample, visits=np.zeros(len(sample))), ()
    sample, moves = move_chains(rng, space, mixture, sample, starts, chain_weights, power, copies)
    history += ((power, math.log(moves * chains) - log_evidence),)
    rows += moves * chains
    return replace(
        old,
        copies=copies,
        sample=_pruned(sample[sample.visits > 0], history),
        mixture=mixture,
        history=history,
        steps=old.steps + 1,
        repeats=old.repeats + 1 if is_repeat else 0,
        rows=old.rows + rows,
        total_copies=old.total_copies + rows * copies,
    )


def log_excess(
    sample: Visited, power: float, log_ratio: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return each particle's importance weight under a mixture, and their median, as logs.

    Where the mixture fits, every such weight is about the evidence (compare Chib 1995). So the
    median estimates that, and a particle far above it lies where the mixture draws too seldom.
    """
    logs = power * sample.log_likelihood + log_ratio
    order = np.argsort(logs)
    return logs, float(logs[order[Weights(weights[order]).systematic(1, 0.5)[0]]])


def _from_prior(rng: np.random.Generator, old: Exploration, space: Space) -> Exploration:
    count = max(settings.FIRST_DRAWS * old.chains, settings.DRAWS_PER_POINT * space.points)
    count = min(count, settings.MOST_EXPLORED // 4)
    scores, point, _ = Proposal.prior(space.dimensions, space.points).draw(rng, count, space.region)
    sample = space.visit(rng, scores, point, old.copies, np.full(count, settings.FIRST_STEP_SIZE))
    sample.visits += 1
    history, total = ((0.0, math.log(count)),), count * old.copies
    return replace(old, sample=sample, history=history, steps=1, rows=count, total_copies=total)


def _log_factors(sample: Visited, history: tuple[tuple[float, float], ...]) -> np.ndarray:
    """Return what turns each particle's tempered likelihood into its share of the evidence."""
    powers, heights = np.transpose(history)
    densities = powers[:, None] * sample.log_likelihood + heights[:, None]
    return np.log(sample.visits) + Proposal.log_ratio_of(densities)


def _effective(log_factors: np.ndarray, logs: np.ndarray, power: float) -> float:
    own = log_factors + power * logs
    return Weights(np.exp(np.maximum(own - own.max(), -50))).effective


def _next_power(log_factors: np.ndarray, logs: np.ndarray, power: float, wanted: float) -> float:
    """Return the highest power, from this one to 1, that leaves `wanted` effective particles."""
    if power == 1 or _effective(log_factors, logs, 1) >= wanted:
        return 1.0
    low, high = math.log(power or 1e-30), 0.0
    while high - low > 0.05:
        middle = (low + high) / 2
        if _effective(log_factors, logs, math.exp(middle)) >= wanted:
            low, power = middle, math.exp(middle)
        else:
            high = middle
    return power


def _favour(old: Exploration, weights: np.ndarray, noise: float) -> tuple[np.ndarray, float]:
    """Return how many times its share of the chains each particle gets, and the uncovered share.

    A narrow mode has little weight until the last powers, and would die out by chance. So the
    particles of small components are favoured, and so are those that the mixture does not cover.
    """
    if old.sample is None or old.mixture is None:
        return np.ones(len(weights)), 1.0
    densities = old.mixture.log_components(old.sample.scores, old.sample.point)[0]
    logs, usual = log_excess(old.sample, old.power, Proposal.log_ratio_of(densities), weights)
    luck = 2.5 * old.power * math.sqrt(noise / old.copies)
    is_uncovered = logs > usual + math.log(settings.UNCOVERED_WEIGHT) + luck
    group = np.where(is_uncovered, len(densities), densities.argmax(axis=0))
    favour = (np.bincount(group, weights)[group] + 1e-300) ** -0.5
    return np.minimum(favour / (weights @ favour), settings.MOST_FAVOUR), weights @ is_uncovered


def _copies(old: Exploration, noise: float, power: float, effective: float) -> int:
    """Return the copies with which the next powers' weights are not mostly noise."""
    if old.copies == 1:
        return 1
    wanted = noise * min(2 * power, 1) ** 2 / settings.EXPLORING_VARIANCE
    if effective < settings.STUCK_SHARE * old.chains:
        wanted = max(wanted, 2 * old.copies)
    if wanted < 1.5 * old.copies:  # not worth beginning the sample again
        return old.copies
    most = min(settings.COPIES_GROWTH * old.copies, settings.MOST_COPIES)
    return max(old.copies, math.ceil(min(wanted, most)))


def _pruned(sample: Visited, history: tuple[tuple[float, float], ...]) -> Visited:
    """Drop the particles that weigh next to nothing now, and less at every higher power."""
    fits = sample.log_likelihood
    logs = _log_factors(sample, history) + history[-1][0] * fits
    weights = Weights.from_logs(logs).values
    return sample[(weights > weights.mean() / 100) | (fits >= weights @ fits / weights.sum())]


def _ended(old: Exploration, sample: Visited, weights: Weights, favour: np.ndarray) -> Exploration:
    """Return the exploration with fewer particles, whose visits are now their weights."""
    count = min(settings.KEPT_PER_CHAIN * old.chains, settings.MOST_KEPT)
    drawn = Weights(weights.values * favour).systematic(count, 0.5)
    kept, counts = np.unique(drawn, return_counts=True)
    visits = counts / favour[kept]
    sample = replace(sample[kept], visits=visits / visits.sum())
    return replace(old, sample=sample, history=old.history[-1:], has_ended=True)
