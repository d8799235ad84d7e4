"""Adaptive rounds, and from a row's number in one to its parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayesweep.study.joint_prior import JointPrior, Values
from bayesweep.study.points import Points
from bayesweep.study.priors import Prior
from bayesweep.study.proposal import Proposal, Region
from bayesweep.study.truncation import allowed, sample, share_kept

# Copies that are simulated together: about half a second of a simple model, which hides the cost of
# a task. Changing it changes the rows of format 2, whose rounds do not record their blocks.
BLOCK_COPIES = 2**16
FEWER_COPIES = 4  # times fewer run the second filter, which shows the first one's bias
PRIOR_DRAWS = 2000  # quantiles of a prior, for its sd and its histogram


@dataclass(frozen=True)
class Round:
    """Rows that are drawn from one proposal."""

    rows: int
    proposal: Proposal
    copies: int = 1
    block: int = 1  # the rows of a trialwise model that are found together, and fail together
    explored: int = 0  # rows that were tried before the first round, and not stored
    is_pilot: bool = False  # it serves to find the posterior

    def to_json(self) -> dict[str, Any]:
        """Return the round as it is stored."""
        return vars(self) | {"proposal": self.proposal.to_json()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """Return the round that `to_json` gave, in this format or an earlier one."""
        fields: dict[str, Any] = stored | {"proposal": Proposal.from_json(stored["proposal"])}
        fields.setdefault("block", min(max(BLOCK_COPIES // stored["copies"], 1), 1000))
        return cls(**fields)


@dataclass(frozen=True)
class Rows:
    """The finished rows of one fit, in order."""

    scores: np.ndarray
    point: np.ndarray
    log_ratio: np.ndarray
    log_likelihood: np.ndarray  # -inf for zero, NaN where the row failed
    noise: np.ndarray  # copies × the variance of the log likelihood
    # Where a trial's chance underflowed, or nearly: the most that the log likelihood may be.
    log_ceiling: Any = np.nan
    # Where the estimate is biased: another one, from fewer copies. Both are NaN otherwise.
    log_with_fewer: Any = np.nan

    def __post_init__(self) -> None:
        for name in ("log_ceiling", "log_with_fewer"):
            object.__setattr__(self, name, np.broadcast_to(getattr(self, name), len(self)))

    @classmethod
    def empty(cls, dimensions: int) -> Self:
        """Return no rows."""
        return cls(np.empty((0, dimensions)), np.empty(0, np.int64), *np.empty((3, 0)))

    def __len__(self) -> int:
        return len(self.point)

    def __getitem__(self, which: slice | np.ndarray) -> "Rows":
        return Rows(**{name: values[which] for name, values in vars(self).items()})


def values_at(
    priors: Mapping[str, Prior], points: Points, scores: np.ndarray, point: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the parameters that vary, as a simulator gets them.

    Scores have a column for each of `priors`, ordered by name.
    """
    joint = JointPrior.of(priors)
    values = joint.at(*_coordinates(joint, points, scores, point))[0]
    if not np.all(joint.meets_constraint(values)):
        raise ValueError("These scores were drawn without regard to the model's constraint.")
    return joint.grouped(values)


def prior_draws(priors: JointPrior, points: Points) -> dict[str, np.ndarray]:
    """Return values evenly spread over each parameter's own prior, and no sample of the joint."""
    shares = (np.arange(PRIOR_DRAWS) + 0.5) / PRIOR_DRAWS
    drawn = {} if all(map(priors.is_alone, priors)) else sample(priors, points, PRIOR_DRAWS)
    grid = values_at({}, points, np.empty((0, 0)), np.arange(len(points)))
    return grid | {
        n: p.quantile(shares) if priors.is_alone(n) else drawn[n] for n, p in priors.items()
    }


def region_of(priors: Mapping[str, Prior], points: Points) -> Region | None:
    """Return where a model's proposals may draw. None stands for everywhere."""
    if not (joint := JointPrior.of(priors)).is_restricted:
        return None
    return lambda scores, point: allowed(joint, *_coordinates(joint, points, scores, point))


def kept_within(proposal: Proposal, priors: Mapping[str, Prior], points: Points) -> Proposal:
    """Return the proposal with the weights that it needs within the model's region."""
    if not (region := region_of(priors, points)):
        return proposal
    return proposal.truncated_to(region, share_kept(JointPrior.of(priors)))


def _coordinates(
    priors: JointPrior, points: Points, scores: np.ndarray, point: np.ndarray
) -> tuple[Values, Values]:
    from scipy.special import ndtr

    shares = {
        n: ndtr(np.ascontiguousarray(s)) for n, s in zip(sorted(priors), scores.T, strict=True)
    }
    return shares, {name: axis.array()[axis.codes[point]] for name, axis in points.axes.items()}
