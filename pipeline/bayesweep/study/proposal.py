"""Where the rows of one adaptive round are drawn from."""

import math
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

# Student t's degrees of freedom: tails that outlast the prior's, at little cost in 10 dimensions.
FREEDOM = 7
# Beyond this a normal probability rounds to 1, and its quantile is infinite.
LARGEST_SCORE = 8.0


@dataclass(frozen=True, eq=False)
class Proposal:
    """A mixture over the priors' normal scores and the grid's points.

    A component is a Student t, with its own chances of the `favoured` points. What those chances
    leave of 1 is spread over all points, and what `shares` leave of 1 is drawn from the prior.
    """

    dimensions: int
    points: int
    shares: np.ndarray  # by component
    means: np.ndarray  # by component and dimension
    factors: np.ndarray  # each component's lower Cholesky factor
    favoured: np.ndarray  # grid points, in rising order
    chances: np.ndarray  # by component and favoured point

    @classmethod
    def prior(cls, dimensions: int, points: int) -> Self:
        arrays: dict[str, Any] = {field.name: [] for field in fields(cls)}
        return cls.from_json(arrays | {"dimensions": dimensions, "points": points})

    def to_json(self) -> dict[str, Any]:
        return {f.name: np.asarray(getattr(self, f.name)).tolist() for f in fields(self)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        components, dimensions = len(stored["shares"]), stored["dimensions"]
        return cls(
            dimensions,
            stored["points"],
            np.array(stored["shares"], float),
            np.reshape(stored["means"], (components, dimensions)),
            np.reshape(stored["factors"], (components, dimensions, dimensions)),
            np.array(stored["favoured"], np.int64),
            np.reshape(stored["chances"], (components, len(stored["favoured"]))),
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Proposal) and self.to_json() == other.to_json()

    def draw(
        self, rng: np.random.Generator, count: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's scores, grid point, and log of prior over proposal."""
        component = np.searchsorted(np.cumsum(self.shares), rng.random(count), side="right")
        scores = rng.standard_normal((count, self.dimensions))
        stretch = np.sqrt(FREEDOM / rng.chisquare(FREEDOM, (count, 1)))
        point, luck = rng.integers(self.points, size=count), rng.random(count)
        for index, chances in enumerate(self.chances):
            own = component == index
            scores[own] = self.means[index] + stretch[own] * scores[own] @ self.factors[index].T
            place = np.searchsorted(np.cumsum(chances), luck, side="right")
            own &= place < len(self.favoured)
            point[own] = self.favoured[place[own]]
        # The ratio is taken before clipping, so a clipped row stands for the prior's far tail.
        return scores.clip(-LARGEST_SCORE, LARGEST_SCORE), point, self.log_ratio(scores, point)

    def log_ratio(self, scores: np.ndarray, point: np.ndarray) -> np.ndarray:
        """Log of the prior's density over the proposal's."""
        if not len(self.shares):
            return np.zeros(len(point))
        half, power = self.dimensions / 2, (FREEDOM + self.dimensions) / 2
        constant = math.lgamma(power) - math.lgamma(FREEDOM / 2) - half * math.log(FREEDOM / 2)
        heights = self.shares / np.diagonal(self.factors, axis1=1, axis2=2).prod(axis=1)
        distances = squared_distances(scores, self.means, self.factors)
        densities = heights[:, None] * (1 + distances / FREEDOM) ** -power
        if len(self.favoured):
            by_point = np.repeat(1 - self.chances.sum(axis=1, keepdims=True), self.points, axis=1)
            by_point[:, self.favoured] += self.points * self.chances
            densities *= by_point[:, point]
        fitted = np.log(densities.sum(axis=0)) + constant + np.square(scores).sum(axis=1) / 2
        return -np.logaddexp(fitted, math.log1p(-self.shares.sum()))


def squared_distances(scores: np.ndarray, means: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Mahalanobis distances, by component and row."""
    whitened = np.linalg.inv(factors) @ (np.ascontiguousarray(scores.T) - means[:, :, None])
    return np.einsum("cdr,cdr->cr", whitened, whitened)
