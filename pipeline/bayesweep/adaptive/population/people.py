"""The work that a worker does on some people's rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from bayesweep.adaptive.population import settings
from bayesweep.adaptive.population.reweighting import Edges, Normals, PersonRows
from bayesweep.adaptive.trialwise import settings as one_by_one
from bayesweep.adaptive.trialwise.evidence import filter_bias, mean_noise
from bayesweep.adaptive.trialwise.exploration import Exploration, advance
from bayesweep.adaptive.trialwise.mixture import fit_mixture
from bayesweep.adaptive.trialwise.moves import Space
from bayesweep.estimates.weights import Weights, temper
from bayesweep.study.proposal import LARGEST_SCORE, Proposal
from bayesweep.study.rounds import BLOCK_COPIES, Round, Rows

Draws = tuple[np.ndarray, np.ndarray]  # the coefficients and spreads that `Population.at` gives


class Source(Protocol):
    """Where a person's rows are kept."""

    def alone(self) -> tuple[Rows, np.ndarray]:
        """Return the rows of their one-by-one fit, and the logs of those rows' weights."""

    def within(self) -> tuple[Sequence[Round], Rows]:
        """Return their rounds within the population, and the rows of those."""


@dataclass(frozen=True)
class Person:
    """A participant, with how their rows are to be weighed."""

    source: Source
    design: np.ndarray  # their row of the design matrix
    scale: np.ndarray  # the sds of their scores, fitted alone
    width: float  # in those units, to which a smaller spread is widened
    shares: Sequence[float]  # of their rounds in the estimate. With none, it is from the fit alone
    edges: Edges

    @property
    def floor(self) -> np.ndarray:
        """The least spreads that their rows can serve."""
        floor = self.width * self.scale
        if self.shares:
            floor[[*self.edges]] = settings.WHOLE_FLOOR
        return floor

    def normals(self, draws: Draws) -> Normals:
        """Return what these draws of the hyperparameters expect of them."""
        return Normals(self.design @ draws[0], draws[1])

    def read(self) -> tuple[Rows, np.ndarray, np.ndarray]:
        """Return their rows, the logs of those rows' weights, and the size of each round."""
        if not self.shares:
            rows, logs = self.source.alone()
            return rows, logs, np.array([len(rows)])
        rounds, rows = self.source.within()
        sizes = np.array([each.rows for each in rounds])
        logs = np.log(np.divide(self.shares, sizes)).repeat(sizes)
        return rows, logs + rows.log_ratio + rows.log_likelihood, sizes

    def weighted_rows(self, most: int | None) -> PersonRows:
        """Return their rows ready to be reweighted.

        Keeping at `most` so many is quicker, and changes the evidence by some constant factor.
        """
        rows, logs, _ = self.read()
        if most is None or len(rows) <= most:
            return PersonRows(rows.scores, logs, self.edges)
        # Square roots keep the tails of a fit alone, in which the population may well put them.
        chances = logs / 2 if not self.shares else np.where(np.isfinite(logs), 0, -np.inf)
        kept = Weights.from_logs(chances).systematic(most, 0.5)
        return PersonRows(rows.scores[kept], logs[kept] - chances[kept], self.edges)


class Assessment(NamedTuple):
    """What one person's rows are worth, at each set of probes."""

    effective: list[float]  # rows, by round
    total_effective: float
    # By set and jackknife group: the mean change in the log evidence when that group is left out.
    changes: np.ndarray
    roughness: np.ndarray  # by set: the variance of the log evidence at one probe
    covariance: np.ndarray  # of the log evidence, between the first probes
    widening: np.ndarray  # by probe: how the log evidence changes with a wider floor
    widening_variance: float  # of the mean of that
    steep_share: float  # of the probes
    filter_bias: float
    underflowing: float  # the share of their posterior
    clipped: np.ndarray  # likewise, by end and parameter
    draws: np.ndarray  # of their scores within the population


def scales(people: Sequence[Person]) -> list[np.ndarray]:
    """Return the sds of each person's scores, fitted alone."""
    found = []
    for person in people:
        rows, logs = person.source.alone()
        weights = temper(logs, one_by_one.FEWEST_EFFECTIVE)[1]
        found.append(np.sqrt(np.diag(np.atleast_2d(np.cov(rows.scores.T, aweights=weights)))))
    return found


def log_likelihoods(draws: Draws, most: int | None, people: Sequence[Person]) -> list[np.ndarray]:
    """Return the log of these people's joint evidence at each draw, in a list of one."""
    found = (p.weighted_rows(most).log_evidence(p.normals(draws), p.floor) for p in people)
    return [sum(found, np.zeros(len(draws[1])))]


def explore(
    exploration: Exploration,
    seed: np.random.SeedSequence,
    dimensions: int,
    at: Callable[[np.ndarray], Draws],
    people: Sequence[Person],
) -> Exploration:
    """Search the hyperparameters' posterior, given only these people."""
    rng, rows = (
        np.random.default_rng(seed),
        [each.weighted_rows(settings.EXPLORED_ROWS) for each in people],
    )

    def log_likelihood(_: object, scores: np.ndarray, *__: object) -> tuple[np.ndarray, np.ndarray]:
        draws, pairs = at(scores), zip(people, rows, strict=True)
        logs = [own.log_evidence(each.normals(draws), each.floor) for each, own in pairs]
        return np.sum(logs, axis=0), np.zeros(len(scores))

    while not exploration.has_ended:
        exploration = advance(rng, exploration, Space(dimensions, 1, None, log_likelihood))
    return exploration


def assess(
    probes: Sequence[Draws], draws_each: int, seed: int, people: Sequence[tuple[int, Person]]
) -> list[Assessment]:
    """Judge these numbered people's rows. The first set of probes is the model's own."""
    return [
        _assessed(person, probes, draws_each, np.random.default_rng([seed, number]))
        for number, person in people
    ]


def _assessed(
    person: Person, probes: Sequence[Draws], draws_each: int, rng: np.random.Generator
) -> Assessment:
    rows, logs, sizes = person.read()
    weighted, sets = PersonRows(rows.scores, logs, person.edges), [*map(person.normals, probes)]
    found = [weighted.jackknife(each, person.floor) for each in sets]
    changes = [each[1:] - each[0] for each in found]
    widening, wider = np.zeros(found[0].shape), math.sqrt(2) * person.floor
    own = sets[0].are_below(wider)
    widening[:, own] = weighted.jackknife(sets[0].part(own), wider) - found[0][:, own]
    weights = weighted.posterior(sets[0], person.floor)
    first = changes[0][:, :: max(len(widening[0]) // settings.PROBES, 1)]
    first = first - first.mean(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        factors = np.where(np.isfinite(logs), np.log(weights) - rows.log_likelihood, -np.inf)
    return Assessment(
        _by_round(weights, sizes),
        Weights(weights).effective,
        np.array([each.mean(axis=1) for each in changes]),
        np.array([jackknife_variance(each).mean() for each in changes]),
        first.T @ first * (settings.GROUPS - 1) / settings.GROUPS,
        widening[0],
        float(jackknife_variance(widening[1:].mean(axis=1))),
        weighted.steep_share(sets[0], person.floor),
        filter_bias(rows, factors)[0],
        float(weights[np.isfinite(rows.log_ceiling)].sum()),
        np.array([weights @ (side * rows.scores > LARGEST_SCORE) for side in (-1, 1)]),
        weighted.draws(rng, sets[0], person.floor, draws_each) if draws_each else np.empty(0),
    )


def jackknife_variance(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """Return an estimate's variance, from its values without each group."""
    return (settings.GROUPS - 1) * values.var(axis=axis)


class Aimed(NamedTuple):
    """A person's next round, if they need one, and how their rows are then to be weighed."""

    round: Round | None
    width: float
    shares: list[float]  # of their rounds so far


def aim(
    probes: Sequence[Draws],
    least_width: float,
    is_biased: bool,
    people: Sequence[tuple[Person, int, int]],
) -> list[Aimed]:
    """Choose the rounds of some people, each given with the rows to add and their latest copies."""
    return [_aimed(probes, least_width, is_biased, *each) for each in people]


def _aimed(
    probes: Sequence[Draws],
    least_width: float,
    is_biased: bool,
    person: Person,
    count: int,
    copies: int,
) -> Aimed:
    rows, logs, sizes = person.read()
    weighted, sets = PersonRows(rows.scores, logs, person.edges), [*map(person.normals, probes)]
    fitted = settings.FITTED_DRAWS * (len(person.scale) + 2) / 2
    width = least_width
    while True:  # the floor falls as far as the rows allow, and at least by half
        floor = width * person.scale
        floor[[*person.edges]] = settings.WHOLE_FLOOR
        weights = weighted.posterior(sets[0], floor)
        if Weights(weights).effective >= fitted or width >= person.width / 2:
            break
        width *= 2
    shares = _by_round(weights, sizes) if person.shares else []
    if not count:
        return Aimed(None, width, shares)
    if whole := [*person.edges]:
        sets.append(Normals(sets[0].means.copy(), sets[0].spreads))
        offsets = np.random.default_rng(0).standard_normal((len(sets[0].means), len(whole)))
        sets[-1].means[:, whole] += settings.WHOLE_REACH * person.scale[whole] * offsets
    for each in sets[1:]:
        share = settings.NULL_SHARE / (1 - settings.NULL_SHARE) / (len(sets) - 1)
        weights += share * weighted.posterior(each, floor)
    fewest = settings.FEWEST_ROWS if copies == 1 else settings.FEWEST_NOISY_ROWS
    count = min(count, max(round(settings.ROWS_PER_EFFECTIVE * Weights(weights).effective), fewest))
    with np.errstate(divide="ignore"):
        weights = temper(np.log(weights), fitted)[1]
    if copies > 1:
        variance = one_by_one.BIASED_VARIANCE if is_biased else one_by_one.AIMED_VARIANCE
        wanted = math.ceil(mean_noise(rows.noise, weights) / variance)
        copies = min(max(wanted, copies), one_by_one.COPIES_GROWTH * copies, one_by_one.MOST_COPIES)
    mixture = fit_mixture(rows.scores, rows.point, weights, 1, settings.MOST_FITTED)
    new = Round(
        one_by_one.ROW_STEP * math.ceil(count / one_by_one.ROW_STEP),
        _with_population(mixture, sets[0], width * person.scale),
        copies,
        min(max(BLOCK_COPIES // copies, 1), one_by_one.BLOCK_ROWS),
    )
    return Aimed(new, width, shares)


def _with_population(mixture: Proposal, normals: Normals, floor: np.ndarray) -> Proposal:
    """Return the mixture with most of the prior's share given to the whole population."""
    mean = normals.means.mean(axis=0)
    sd = np.sqrt(normals.means.var(axis=0) + np.square(np.maximum(normals.spreads, floor)).mean(0))
    low, high = mixture.warped(np.array([mean - sd, mean + sd]))[0]
    return replace(
        mixture,
        shares=np.append(mixture.shares, settings.POPULATION_SHARE),
        means=np.vstack([mixture.means, (low + high) / 2]),
        factors=np.concatenate([mixture.factors, np.diag((high - low) / 2)[None]]),
        chances=np.vstack([mixture.chances, mixture.chances[-1]]),
    )


def _by_round(weights: np.ndarray, sizes: np.ndarray) -> list[float]:
    """Return the effective rows of each round."""
    return [max(Weights(each).effective, 1) for each in np.split(weights, sizes.cumsum()[:-1])]
