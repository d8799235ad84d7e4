"""The participants' evidence, and the worst that its Monte Carlo error could do to a result."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesweep.estimates.notes import Code
from bayesweep.inference.comparison import Comparison
from bayesweep.inference.group.settings import FAR

IMPOSSIBLE = -1e9  # stands for the log of zero, and leaves a sum its precision


@dataclass(frozen=True)
class EvidenceMatrix:
    """Log evidence, shaped (participant, model), and its errors, shaped (down or up, ...)."""

    evidence: np.ndarray  # each participant's best is 0
    chance: np.ndarray  # to the ends of each 95% interval
    unknown: np.ndarray  # further, for a bound or for failed rows: nothing averages these out
    draws: np.ndarray  # cells with one number share their simulations, and so may err together
    is_bound: np.ndarray

    @classmethod
    def of(cls, comparisons: Sequence[Comparison]) -> "EvidenceMatrix":
        """Return the matrix of these comparisons, one for each participant."""
        cells = [[c.by_model[model] for model in comparisons[0].by_model] for c in comparisons]
        logs = [
            [(*each.estimate.logs, *each.estimate.widened_logs[1:]) for each in row]
            for row in cells
        ]
        keys = pd.Series([(k, each.draws) for row in cells for k, each in enumerate(row)])
        return cls.of_logs(
            np.moveaxis(np.array(logs), 2, 0),
            keys.factorize()[0].reshape(len(cells), -1),
            np.array([[each.estimate.has_reason(Code.ALL_ZERO) for each in row] for row in cells]),
        )

    @classmethod
    def of_logs(
        cls, logs: np.ndarray, draws: np.ndarray, is_unmatched: np.ndarray | bool = False
    ) -> "EvidenceMatrix":
        """Return the matrix of these values, their ends, and the ends with failed rows.

        A bound stands at half its height, or at the rivals' mean evidence if that is less: what is
        not known must not look like support. Where every row gave zero it stands far behind them,
        and only its interval allows for more. An exact zero has no error.
        """
        value, low, high = logs[:3]
        is_bound, is_zero = np.isnan(value), high == -np.inf
        known = np.isfinite(value).sum(axis=1, keepdims=True)
        total = np.logaddexp.reduce(np.where(is_bound, -np.inf, value), axis=1, keepdims=True)
        least_high = np.where(is_zero, np.inf, high).min(axis=1, keepdims=True)
        least_bound = np.nan_to_num(least_high, posinf=0) - np.log(2)
        rivals = np.where(known, total - np.log(np.maximum(known, 1)), least_bound)
        centre = np.where(is_bound, np.maximum(np.minimum(high - np.log(2), rivals), low), value)
        centre = np.where(is_unmatched, centre.max(axis=1, keepdims=True) - FAR, centre)
        centre = np.maximum(centre, IMPOSSIBLE)
        best = centre.max(axis=1, keepdims=True)
        ends = np.where(is_zero, 0, np.clip(logs[1:], centre - FAR, best + FAR) - centre)
        chance = np.where(is_bound, 0, ends[:2])
        return cls(centre - best, chance, ends[2:] - chance, draws, is_bound)

    def __getitem__(self, chosen: np.ndarray) -> "EvidenceMatrix":
        chance, unknown = self.chance[:, chosen], self.unknown[:, chosen]
        return EvidenceMatrix(
            self.evidence[chosen], chance, unknown, self.draws[chosen], self.is_bound[chosen]
        )

    def effects(self, points: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
        """Return what each error does to each result, as (result, kind, side, *evidence).

        To first order, a result changes by its contrast times the change in the log likelihood at
        the points. The kinds are `chance` and `unknown`.
        """
        shifts = np.array([self.chance, self.unknown])
        found = np.zeros((len(contrasts), *shifts.shape))
        likelihoods = np.exp(self.evidence)
        totals = likelihoods @ points
        for kind, side, model in np.ndindex(2, 2, len(points)):
            rows = np.flatnonzero(shifts[kind, side, :, model])
            before = self.evidence[rows, model]
            added = np.exp(before + shifts[kind, side, rows, model]) - np.exp(before)
            change = np.maximum(1 + added[:, None] * points[model] / totals[rows], np.exp(-FAR))
            found[:, kind, side, rows, model] = contrasts @ np.log(change).T
        return found

    def worst(self, effects: np.ndarray) -> np.ndarray:
        """Return the evidence that most raises one result, within its 95% intervals.

        Errors from the same draws add in full, and those from separate draws in quadrature.
        """
        chance, unknown = (
            np.where(up > down, shifts[1], shifts[0])
            for (down, up), shifts in zip(effects, (self.chance, self.unknown), strict=True)
        )
        gains = np.bincount(self.draws.ravel(), effects[0].max(axis=0).clip(0).ravel())
        shares = gains / (np.linalg.norm(gains) or 1)
        return self.evidence + shares[self.draws] * chance + unknown
