"""Random populations whose evidence is known, and their fit without a run folder.

Each person's likelihood is normal in their scores. Given the spreads, the centres and effects then
integrate in closed form, and the spreads do on a fine grid.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from adaptive_coverage import run
from random_posteriors import Case, log_normal_density, with_noise
from scipy.special import logsumexp

from bayesweep.adaptive.population.fit import PopulationFit
from bayesweep.adaptive.trialwise.evidence import log_weights
from bayesweep.study.population import Population, Predictor
from bayesweep.study.rounds import Rows

SPREADS = (np.arange(4000) + 0.5) / 4000  # the square roots of a sixth of each spread


@dataclass
class Conjugate:
    """People whose scores are each measured once, with a known error."""

    population: Population
    measured: np.ndarray  # by person and parameter
    errors: np.ndarray
    truth: np.ndarray = field(default_factory=lambda: np.empty(0))  # the hyperparameters' scores
    noise: float = 0.0  # of the likelihood's estimate

    def case(self, person):
        measured, errors = self.measured[person], self.errors[person]
        exact = lambda x, _: log_normal_density(measured, x, errors).sum(axis=1)  # noqa: E731
        case = Case(len(measured), exact, math.nan)
        return with_noise(case, self.noise) if self.noise else case

    def log_evidence(self, without=None):
        """The exact log evidence, or that without an effect."""
        return sum(self._of(place, without) for place in range(self.measured.shape[1]))

    def _of(self, place, without):
        population, name = self.population, self.population.parameters[place]
        scores = np.eye(population.dimensions)
        if without:
            scores -= without.contrasts.T @ without.contrasts
        fixed = population.fixed_centres.get(name, 0)
        design = population.design @ population.at(scores)[0][:, :, place].T - fixed
        design = design[:, np.abs(design).max(axis=0) > 1e-12]
        spreads, log_prior = np.zeros(1), 0
        if name not in population.shared:
            spreads = 6 * SPREADS**2
            log_prior = population.spread_prior.log_density(spreads) + np.log(12 * SPREADS / 4000)
        measured = self.measured[:, place] - fixed
        precisions = 1 / (spreads[:, None] ** 2 + self.errors[:, place] ** 2)
        inner = np.eye(design.shape[1]) + np.einsum("gp,pi,pj->gij", precisions, design, design)
        pulled = precisions * measured @ design
        squares = precisions @ measured**2
        squares -= np.sum(pulled * np.linalg.solve(inner, pulled[..., None])[..., 0], axis=1)
        logs = np.log(precisions / (2 * math.pi)).sum(axis=1) - np.linalg.slogdet(inner).logabsdet
        return float(logsumexp((logs - squares) / 2 + log_prior))


def conjugate(rng, people, parameters, spreads=None, groups=0, **settings):
    """Draw a population from its prior, but for any `spreads` that are given."""
    names = [f"p{k}" for k in range(parameters)]
    if groups:
        group = Predictor((np.arange(people) % groups).tolist(), [*"abcdef"[:groups]])
        settings |= {"predictors": {"group": group}, "predicted": {"group": names[-1:]}}
    population = Population([*map(str, range(people))], names, **settings)
    coefficients, drawn = population.at((truth := rng.normal(size=population.dimensions))[None])
    scores = rng.normal(
        population.design @ coefficients[0], drawn[0] if spreads is None else spreads
    )
    errors = np.exp(rng.uniform(-2.5, 0.3, parameters) + rng.normal(0, 0.3, scores.shape))
    return Conjugate(population, rng.normal(scores, errors), errors, truth)


def random_population(seed, most_people=500, most_parameters=8):
    """From 5 people on. Even seeds come from the prior, and odd ones have spreads from 0 to 1.5."""
    rng = np.random.default_rng([seed, 23])
    people = round(5 * (most_people / 5) ** rng.random())
    parameters = int((most_parameters + 1) ** rng.random())
    spreads = rng.choice([0, 0.05, 0.3, 1.5], parameters) if seed % 2 else None
    groups = rng.choice([0, 0, 2, 3]) if people > 8 else 0
    return conjugate(rng, people, parameters, spreads, groups)


class InMemory:
    """A person's rows."""

    def __init__(self, case, seed):
        self.case, self.seed, self.fit = case, seed, run(case, seed)
        self.rounds, self.rows = [], Rows.empty(case.dimensions)

    def alone(self):
        return self.fit.rows, log_weights(self.fit.rounds, self.fit.rows)

    def within(self):
        return self.rounds, self.rows

    def add(self, new):
        rng = np.random.default_rng([self.seed, 2000, len(self.rounds)])
        scores, point = new.proposal.draw_unclipped(rng, new.rows)
        clipped, case = scores.clip(-8, 8), self.case
        found = case.exact(clipped, point), np.zeros(new.rows)
        if case.noisy:
            found = case.noisy(rng, clipped, point, new.copies, False)
        added = Rows(scores, point, new.proposal.log_ratio(scores, point), *found)
        pairs = zip(vars(self.rows).values(), vars(added).values(), strict=True)
        self.rounds, self.rows = [*self.rounds, new], Rows(*map(np.concatenate, pairs))


class Host:
    """Does all of a fit's work in this process."""

    is_biased = False

    def __init__(self, cases, seed, edges=None):
        self.edges = edges or {}
        self.sources = [InMemory(case, 10_000 * seed + k) for k, case in enumerate(cases)]
        self.copies = [each.fit.rounds[-1].copies for each in self.sources]
        self.saved = []

    def compute(self, calls):
        return [call() for call in calls]

    def add_rounds(self, rounds):
        for person, (number, new) in rounds.items():
            if len(self.sources[person].rounds) <= number:
                self.sources[person].add(new)
        return [[each.rows for each in source.rounds] for source in self.sources]

    def save(self, values):
        self.saved.append(values["step"])

    def is_endless(self):
        return np.ones((2, self.sources[0].case.dimensions), bool)


def fitted(problem, seed):
    """Return the result at the default settings, and the host that holds its rows."""
    host = Host(map(problem.case, range(len(problem.population.people))), seed)
    return PopulationFit(problem.population, host, seed, "model").run({}), host
