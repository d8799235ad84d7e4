"""How a model's parameters vary between people.

With F a prior's distribution function, a person's parameter is F⁻¹(Φ(z)). Their score z is normal
around the centre plus the effects of their predictors, and its sd is the spread. The centres,
spreads and effects are the hyperparameters. Each has a score too, whose prior is a standard normal.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from bayesweep.study.priors import Prior, parse_prior
from bayesweep.study.proposal import LARGEST_SCORE

DEFAULT_SPREAD = {"prior": "normal", "mean": 0, "sd": 1, "low": 0}
DEFAULT_EFFECT_SD = 0.5
MOST_CELLS = 1000  # a whole number with more values is treated as a continuous one

Quantity = tuple[str, str, str, str]  # a parameter, a word such as spread, a predictor and a level


@dataclass(frozen=True)
class Predictor:
    """Something that is known of each person: their group, or a number. Its fields are stored."""

    values: Sequence[float]  # by person: the number, or the group's place among the levels
    levels: Sequence[str] = ()  # the groups' labels in sorted order

    @property
    def coding(self) -> np.ndarray:
        """Each group's offset for each coefficient: Helmert's contrasts, scaled.

        The offsets sum to zero, and any two groups differ by a vector of length 1.
        """
        count = len(self.levels)
        steps = np.arange(1, count)
        helmert = np.eye(count, count - 1, -1) * steps - np.triu(np.ones((count, count - 1)))
        return helmert / np.sqrt(2 * steps * (steps + 1))

    @property
    def columns(self) -> np.ndarray:
        """Its columns of the design matrix. A number is standardised."""
        values = np.array(self.values)
        if self.levels:
            return self.coding[values.astype(int)]
        return ((values - values.mean()) / values.std(ddof=1))[:, None]


class Effect(NamedTuple):
    """A predictor's effect on a parameter. The model without it has all its `contrasts` at 0."""

    parameter: str
    predictor: str
    level: str  # that is set against the first. It is empty for a number, or for all groups at once
    contrasts: np.ndarray  # orthonormal rows, over the hyperparameters' scores


@dataclass(frozen=True)
class Population:
    """The prior of all the participants' scores under one model. Its fields are stored."""

    people: Sequence[str]
    parameters: Sequence[str]  # sorted, as the columns of a row's scores are
    shared: Sequence[str] = ()  # the parameters that have no spread
    fixed_centres: Mapping[str, float] = field(default_factory=dict)
    predictors: Mapping[str, Predictor] = field(default_factory=dict)
    predicted: Mapping[str, Sequence[str]] = field(default_factory=dict)  # parameters, by predictor
    spread: Mapping[str, Any] = field(default_factory=DEFAULT_SPREAD.copy)  # its prior
    effect_sd: float = DEFAULT_EFFECT_SD

    def to_json(self) -> dict[str, Any]:
        """Return it as it is stored."""
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """Return the population that `to_json` gave."""
        predictors: Any = {name: Predictor(**each) for name, each in stored["predictors"].items()}
        return cls(**stored | {"predictors": predictors})

    @cached_property
    def spread_prior(self) -> Prior:
        """The prior of each spread."""
        return parse_prior(dict(self.spread))

    @cached_property
    def design(self) -> np.ndarray:
        """The design matrix: a row for each person, with a 1 and then their predictors' columns."""
        columns = (each.columns for each in self.predictors.values())
        return np.hstack([np.ones((len(self.people), 1)), *columns])

    @property
    def dimensions(self) -> int:
        """How many hyperparameters vary."""
        return len(self._coefficients) + len(self._varying)

    @cached_property
    def is_effect(self) -> np.ndarray:
        """Which of the hyperparameters are effects."""
        return np.array([row > 0 for row, _ in self._coefficients] + [False] * len(self._varying))

    def at(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficients by draw, design column and parameter, and the spreads.

        `scores` are those of the hyperparameters, with a row for each draw.
        """
        count, free = len(scores), len(self._coefficients)
        coefficients = np.zeros((count, self.design.shape[1], len(self.parameters)))
        coefficients[:, 0] = [self.fixed_centres.get(name, 0) for name in self.parameters]
        for place, (row, parameter) in enumerate(self._coefficients):
            coefficients[:, row, parameter] = scores[:, place] * (self.effect_sd if row else 1)
        spreads = np.zeros((count, len(self.parameters)))
        spreads[:, self._varying] = value_at(self.spread_prior, scores[:, free:])
        return coefficients, spreads

    def quantities(self, scores: np.ndarray) -> dict[Quantity, np.ndarray]:
        """Return each centre, spread and effect at these draws. That of several groups is NaN."""
        (coefficients, spreads), found = self.at(scores), {}
        for place, name in enumerate(self.parameters):
            found[name, "centre", "", ""] = coefficients[:, 0, place]
            found[name, "spread", "", ""] = spreads[:, place]
            for _, predictor, level, contrasts in (e for e in self.effects if e.parameter == name):
                size = self.effect_sd if len(contrasts) == 1 else math.nan
                found[name, "effect", predictor, level] = size * scores @ contrasts[0]
        return found

    @cached_property
    def effects(self) -> list[Effect]:
        """Every effect that has a Bayes factor."""
        return [
            each
            for place, parameter in enumerate(self.parameters)
            for name in self.predictors
            if parameter in self.predicted[name]
            for each in self._effects_of(name, place)
        ]

    def _effects_of(self, name: str, parameter: int) -> Iterator[Effect]:
        predictor, names = self.predictors[name], (self.parameters[parameter], name)
        places = [self._coefficients.index((row, parameter)) for row in self._rows[name]]
        own = np.eye(self.dimensions)[places]
        if len(predictor.levels) != 2:
            yield Effect(*names, "", own)
        for place, level in enumerate(predictor.levels[1:], 1):
            yield Effect(*names, level, (predictor.coding[[place]] - predictor.coding[0]) @ own)

    @cached_property
    def _rows(self) -> dict[str, range]:
        """Each predictor's columns in the design, which are its rows among the coefficients."""
        rows, start = {}, 1
        for name, predictor in self.predictors.items():
            rows[name] = range(start, start := start + max(len(predictor.levels) - 1, 1))
        return rows

    @cached_property
    def _coefficients(self) -> list[tuple[int, int]]:
        """The row and the parameter of each coefficient that varies. The spreads follow them."""
        places = list(enumerate(self.parameters))
        return [(0, place) for place, name in places if name not in self.fixed_centres] + [
            (row, place)
            for predictor, rows in self._rows.items()
            for place, name in places
            if name in self.predicted[predictor]
            for row in rows
        ]

    @cached_property
    def _varying(self) -> list[int]:
        return [place for place, name in enumerate(self.parameters) if name not in self.shared]


def value_at(prior: Prior, scores: np.ndarray) -> np.ndarray:
    """Return the values of a prior that have these normal scores."""
    from scipy.special import ndtr

    return prior.quantile(ndtr(scores.clip(-LARGEST_SCORE, LARGEST_SCORE)))


def cell_edges(prior: Prior) -> np.ndarray | None:
    """Return the scores at which a whole number changes, or None if it has too many values."""
    from scipy.special import ndtri

    if not prior.discrete:
        return None
    distribution = prior.distribution()
    low, high = distribution.ppf([1e-12, 1 - 1e-12])
    if high - low > MOST_CELLS:
        return None
    return np.unique(ndtri(distribution.cdf(np.arange(low, high))))


def score_of(prior: Prior, value: float) -> float:
    """Return a value's normal score, which is infinite unless the value is inside the prior."""
    from scipy.special import ndtri

    distribution = prior.distribution()
    if prior.discrete and not distribution.pmf(value):
        return math.inf
    atom = distribution.pmf(value) if prior.discrete else 0
    return float(ndtri(distribution.cdf(value) - atom / 2))
