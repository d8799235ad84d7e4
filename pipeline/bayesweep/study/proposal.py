"""Where the rows of one adaptive round are drawn from."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from bayesweep.study.warp import unwarp, warp

# Student t's degrees of freedom: tails that outlast the prior's, at little cost in 10 dimensions.
FREEDOM = 7
# Beyond this a normal probability rounds to 1, and its quantile is infinite.
LARGEST_SCORE = 8.0
# The share of a proposal that a constraint keeps is counted to this relative standard error.
COUNTING_ERROR, COUNTED_AT_ONCE, MOST_COUNTED = 0.003, 2**13, 2**22
VALUES_AT_ONCE = 2**20  # of components × dimensions × rows, which bounds the memory

Region = Callable[[np.ndarray, np.ndarray], np.ndarray]  # which rows' scores and points it holds


@dataclass(frozen=True, eq=False)
class Proposal:
    """A mixture over the priors' normal scores and the grid's points.

    A component is a Student t, with its own chances of the `favoured` points. What those chances
    leave of 1 is spread over all points, and what `shares` leave of 1 is drawn from the prior.
    Under a constraint, the components together and the prior are each truncated to its region.
    """

    dimensions: int
    points: int
    shares: np.ndarray  # by component
    means: np.ndarray  # by component and dimension
    factors: np.ndarray  # each component's lower Cholesky factor
    favoured: np.ndarray  # grid points, in rising order
    chances: np.ndarray  # by component and favoured point
    log_gain: float = 0.0  # log of the share of the prior in the region, over the components' share
    knots: np.ndarray | None = None  # if given, the components are of scores warped through these

    @classmethod
    def prior(cls, dimensions: int, points: int) -> Self:
        """Return the proposal that is the prior itself."""
        arrays: dict[str, Any] = {field.name: [] for field in fields(cls)}
        return cls.from_json(
            arrays | {"dimensions": dimensions, "points": points, "log_gain": 0.0, "knots": None}
        )

    def to_json(self) -> dict[str, Any]:
        """Return the proposal as it is stored."""
        return {f.name: np.asarray(getattr(self, f.name)).tolist() for f in fields(self)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """Return the proposal that `to_json` gave."""
        components, dimensions = len(stored["shares"]), stored["dimensions"]
        return cls(
            dimensions,
            stored["points"],
            np.array(stored["shares"], float),
            np.reshape(stored["means"], (components, dimensions)),
            np.reshape(stored["factors"], (components, dimensions, dimensions)),
            np.array(stored["favoured"], np.int64),
            np.reshape(stored["chances"], (components, len(stored["favoured"]))),
            stored.get("log_gain", 0.0),
            None if stored.get("knots") is None else np.array(stored["knots"]),
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Proposal) and self.to_json() == other.to_json()

    def draw(
        self, rng: np.random.Generator, count: int, region: Region | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each row's scores, grid point, and log of prior over proposal."""
        if region is None:
            scores, point = self.draw_unclipped(rng, count)
        else:
            scores, point = np.empty((count, self.dimensions)), np.empty(count, np.int64)
            is_fitted = rng.random(count) < self.shares.sum()
            prior = self.prior(self.dimensions, self.points)
            for part, own in ((self._fitted, is_fitted), (prior, ~is_fitted)):
                if own.any():
                    scores[own], point[own] = _draw_within(part, rng, int(own.sum()), region)
        # The ratio is taken before clipping, so a clipped row stands for the prior's far tail.
        return _clipped(scores), point, self.log_ratio(scores, point)

    def truncated_to(self, region: Region, share_of_prior: float) -> Self:
        """Return it for drawing from within a region that holds this share of the prior."""
        if not len(self.shares):
            return self
        rng, kept, tried = np.random.default_rng(list(self.means.tobytes())), 0, 0
        while not kept or 1 - kept / tried > kept * COUNTING_ERROR**2:
            if tried >= MOST_COUNTED:  # it lies nearly all outside, so the prior does better
                return self.prior(self.dimensions, self.points)
            scores, point = self._fitted.draw_unclipped(rng, COUNTED_AT_ONCE)
            kept, tried = kept + int(region(_clipped(scores), point).sum()), tried + len(point)
        return replace(self, log_gain=math.log(share_of_prior * tried / kept))

    @property
    def _fitted(self) -> Self:
        return replace(self, shares=self.shares / self.shares.sum())

    def draw_unclipped(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return rows' scores and grid points, with no regard to a region or the largest score."""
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
        is_fitted = component < len(self.shares)
        scores[is_fitted] = self.unwarped(scores[is_fitted])
        return scores, point

    def warped(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        """Return scores as the components see them, and the log of each row's Jacobian."""
        return (scores, 0.0) if self.knots is None else warp(scores, self.knots)

    def unwarped(self, warped: np.ndarray) -> np.ndarray:
        """Return the scores that the components see as these."""
        return warped if self.knots is None else unwarp(warped, self.knots)

    def log_ratio(self, scores: np.ndarray, point: np.ndarray) -> np.ndarray:
        """Return the log of the prior's density over the proposal's."""
        step = max(VALUES_AT_ONCE // (len(self.shares) * self.dimensions or 1), 1)
        parts = (slice(start, start + step) for start in range(0, len(point) or 1, step))
        found = (self.log_components(scores[part], point[part])[0] for part in parts)
        return np.concatenate([self.log_ratio_of(each) for each in found])

    def log_components(
        self, scores: np.ndarray, point: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return what each component adds to the density, and each row's squared distance from it.

        The first are logs, in units of the prior's density, with the prior's own share last.
        """
        half, power = self.dimensions / 2, (FREEDOM + self.dimensions) / 2
        constant = math.lgamma(power) - math.lgamma(FREEDOM / 2) - half * math.log(FREEDOM / 2)
        widths = np.log(np.diagonal(self.factors, axis1=1, axis2=2)).sum(axis=1)
        heights = np.log(self.shares) - widths + constant + self.log_gain
        warped, log_jacobian = self.warped(scores)
        distances = squared_distances(warped, self.means, self.factors)
        logs = np.full((len(self.shares) + 1, len(point)), math.log1p(-self.shares.sum()))
        logs[:-1] = heights[:, None] - power * np.log(1 + distances / FREEDOM)
        logs[:-1] += np.einsum("rd,rd->r", scores, scores) / 2 + log_jacobian
        if self.points > 1:
            by_point = np.repeat(1 - self.chances.sum(axis=1, keepdims=True), self.points, axis=1)
            by_point[:, self.favoured] += self.points * self.chances
            logs[:-1] += np.log(by_point[:, point])
        return logs, distances

    @staticmethod
    def log_ratio_of(log_components: np.ndarray) -> np.ndarray:
        """Return `log_ratio`, from what `log_components` gave."""
        peak = log_components.max(axis=0)
        return -peak - np.log(np.exp(np.maximum(log_components - peak, -50)).sum(axis=0))


def _draw_within(
    proposal: Proposal, rng: np.random.Generator, count: int, region: Region
) -> tuple[np.ndarray, np.ndarray]:
    kept: list[tuple[np.ndarray, np.ndarray]] = []
    size = count
    while sum(len(point) for _, point in kept) < count:
        scores, point = proposal.draw_unclipped(rng, size)
        is_inside = region(_clipped(scores), point)
        kept.append((scores[is_inside], point[is_inside]))
        size = min(2 * size, COUNTED_AT_ONCE)
    scores, point = map(np.concatenate, zip(*kept, strict=True))
    return scores[:count], point[:count]


def _clipped(scores: np.ndarray) -> np.ndarray:
    return scores.clip(-LARGEST_SCORE, LARGEST_SCORE)


def squared_distances(scores: np.ndarray, means: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Return squared Mahalanobis distances, by component and row."""
    whitened = np.linalg.inv(factors) @ (np.ascontiguousarray(scores.T) - means[:, :, None])
    return np.einsum("cdr,cdr->cr", whitened, whitened)
