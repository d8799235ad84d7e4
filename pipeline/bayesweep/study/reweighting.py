"""Importance weights that turn draws from one prior into draws from another."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayesweep.errors import InputError
from bayesweep.study.joint_prior import JointPrior, Values
from bayesweep.study.points import Points
from bayesweep.study.priors import DIRICHLET, Prior
from bayesweep.study.problems import Problem, under
from bayesweep.study.truncation import check_prior, depends_on_grid, sample, share_kept

UNDRAWN = 1e-6  # this much of an endless tail is taken as never drawn
MAX_BEYOND = 0.01  # of a new prior, in such tails; leaving it out errs by about as much
TRIED_DRAWS = 4096  # of the parameters that a prior's arguments name


@dataclass(frozen=True)
class Reweighting:
    """The change from the priors that a model was simulated with to new ones."""

    simulated: JointPrior
    new: JointPrior
    changed: tuple[str, ...]  # parameters

    @classmethod
    def of(cls, simulated: Mapping[str, Prior], new: Mapping[str, Prior]) -> "Reweighting | None":
        """Return the change to these `new` priors, or None if there are none."""
        joint = JointPrior.of(simulated)
        return cls(joint, joint.with_priors(new), tuple(sorted(new))) if new else None

    @property
    def columns(self) -> list[str]:
        """The stored columns whose priors change."""
        return [column for name in self.changed for column in self.simulated.columns_of(name)]

    def check(self, model: str, points: Points) -> None:
        """Refuse a new prior that the draws cannot stand for."""
        for name in self.changed:
            _check_kind(f"{model}.{name}", self.simulated.written[name], self.new.written[name])
        try:
            check_prior(self.new, points)
        except Problem as problem:
            with under("prior", model):
                raise Problem(
                    problem.message, *(k for k in problem.key if k != "parameters")
                ) from None
        if (axes := depends_on_grid(self.new) or depends_on_grid(self.simulated)) and (
            self.simulated.constrained & {*self.columns}
        ):
            raise InputError(
                f"prior: the constraint of {model} depends on the grid of {axes[0]!r}, so its "
                "draws cannot be reweighted. Simulate the new prior in a new run."
            )
        is_fixed = not any(
            p[c].expressions for p in (self.simulated, self.new) for c in self.columns
        )
        values = {} if is_fixed else sample(self.new, points, max(TRIED_DRAWS, len(points)))
        for name in (n for n in self.changed if self.new.written[n].kind != DIRICHLET):
            written = self.simulated.written[name], self.new.written[name]
            for column in self.simulated.columns_of(name):
                given = self.simulated.given(column, values), self.new.given(column, values)
                _check_reach(f"{model}.{column}", written, *given)

    def log_ratio(self, values: Values) -> np.ndarray:
        """Return the log of the new density over the simulated one, but for `log_scale`."""
        logs = []
        for column in self.columns:
            old, (new, is_valid) = self.simulated.given(column, values), self._new(column, values)
            logs.append(np.where(is_valid, _log_ratio(old, new, values[column]), -np.inf))
        return np.sum(logs, axis=0)

    @property
    def log_scale(self) -> float:
        """The log of the share that the constraint kept, over the share that it now keeps.

        Relative weights do not need it.
        """
        if not self.simulated.constrained & {*self.columns}:
            return 0.0
        return math.log(share_kept(self.simulated) / share_kept(self.new))

    def _new(self, column: str, values: Values) -> tuple[Prior, np.ndarray]:
        """Return a column's new prior, and the rows in which its arguments are valid.

        They may be invalid in rows that another new prior rules out.
        """
        prior = self.new.given(column, values)
        return prior.mended() if self.new[column].expressions else (prior, np.array(True))


def _check_kind(name: str, simulated: Prior, new: Prior) -> None:
    if new.size != simulated.size:
        kind = f"a vector of {simulated.size}" if simulated.size else "a prior of one number"
    elif DIRICHLET in (new.kind, simulated.kind) and new.kind != simulated.kind:
        kind = "shares that sum to 1" if simulated.kind == DIRICHLET else "independent priors"
    elif new.discrete != simulated.discrete:
        kind = "whole numbers" if simulated.discrete else "a continuous prior"
    else:
        return
    raise InputError(f"prior: {name} was drawn from {kind}, {simulated}, and {new} is not so")


def _check_reach(name: str, written: tuple[Prior, Prior], simulated: Prior, new: Prior) -> None:
    """Refuse a new prior that reaches beyond the simulated one, in any row."""
    old, wanted = simulated.distribution(), new.distribution()
    (low, high), (new_low, new_high) = old.support(), wanted.support()
    rounding = 1e-12 * np.abs(np.nan_to_num([low, high], posinf=0, neginf=0)).max(axis=0)
    beyond = np.isinf(low) * wanted.cdf(old.ppf(UNDRAWN) - new.discrete)
    beyond = beyond + np.isinf(high) * wanted.sf(old.isf(UNDRAWN))
    passed = [f"{np.max(low):g} or above"] if np.any(new_low < low - rounding) else []
    passed += [f"{np.min(high):g} or below"] if np.any(new_high > high + rounding) else []
    if passed or not np.mean(beyond) <= MAX_BEYOND:
        limits = "those limits" if written[0].expressions else " and ".join(passed)
        advice = f"Keep all of it to {limits}" if passed else "Narrow it"
        raise InputError(
            f"prior: {written[1]} reaches beyond the draws of {name}, which came from "
            f"{written[0]}. {advice}, or simulate the wider prior in a new run."
        )


def _log_ratio(simulated: Prior, new: Prior, values: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        if not simulated.discrete and simulated.kind != DIRICHLET:
            # A draw can round to an end of the support, where both densities may be 0 or infinite.
            low, high = simulated.distribution().support()
            values = np.clip(values, np.nextafter(low, high) + 1e-300, np.nextafter(high, low))
        return new.log_density(values) - simulated.log_density(values)
