"""Least squares on every dataset, from each point's count, mean and spread alone.

statsmodels' `anova_lm` needs every row in memory, gives degrees of freedom to terms that the points
cannot tell apart, and has no test that pools each point's own variance.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space
from scipy.special import fdtrc

from bayesweep.inference.sweeps import settings


class Test(NamedTuple):
    """What some columns add to a model. `f` and `p` are NaN where no test can be made."""

    df: int
    share: float  # of the datasets' variance
    f: float = math.nan
    p: float = math.nan


@dataclass(frozen=True)
class Variation:
    """Points that have a value. Means are centred, and scaled to a total sum of squares of 1."""

    count: np.ndarray
    mean: np.ndarray
    within: np.ndarray  # each point's sum of squares about its mean
    unit: float  # of the statistic, in one of `mean`

    @classmethod
    def of(cls, count: np.ndarray, mean: np.ndarray, sd: np.ndarray) -> "Variation":
        """Centre and scale the points' moments."""
        centred, sd = mean - np.average(mean, weights=count), np.nan_to_num(sd)
        size = max(np.abs(centred).max(), sd.max())  # so that no square overflows
        within = (count - 1) * (sd / size) ** 2
        total = count @ (centred / size) ** 2 + within.sum()
        unit = size * math.sqrt(total)
        return cls(count, centred / unit, within / total, unit)

    @property
    def is_deterministic(self) -> bool:
        """Whether points were repeated, and always gave the same value."""
        return bool(self.count.max() > 1 and self.within.sum() < settings.ROUNDING_VARIANCE)


class GroupedRegression:
    """A least-squares fit to all the datasets, which are grouped by point."""

    def __init__(self, variation: Variation, columns: np.ndarray) -> None:
        from statsmodels.regression.linear_model import OLS

        self.variation, self.columns = variation, columns
        self._roots = np.sqrt(variation.count)[:, None]
        left, sizes, right = np.linalg.svd(self._roots * columns, full_matrices=False)
        kept = sizes > settings.ALIASED_SINGULAR_VALUE * sizes[0]
        self.basis, inverse = left[:, kept], right[kept].T / sizes[kept]
        self._scaled = self._roots[:, 0] * variation.mean
        fit = OLS(self._scaled, self.basis, hasconst=False).fit(method="qr")
        self._misfit = fit.resid**2
        self.residual = float(fit.ssr + variation.within.sum())  # a share of the variance
        self.residual_df = int(variation.count.sum()) - self.basis.shape[1]
        self.coefficients = inverse @ fit.params * variation.unit
        # In the variation's units squared, if all points vary alike.
        scale = 0 if self.obstacle else self.residual / self.residual_df
        self.covariance = inverse @ inverse.T * scale

    @property
    def obstacle(self) -> str:
        """Why nothing can be tested against this fit's residual; empty if it can."""
        if self.residual_df < settings.FEWEST_RESIDUAL_DF:
            return "there are too few datasets for so many terms"
        if self.variation.is_deterministic:
            return "repeated draws give the same value, so there is no chance to test against"
        is_exact = self.residual < settings.ROUNDING_VARIANCE
        return "the fit is exact, with no residual" if is_exact else ""

    def test(self, smaller: np.ndarray, larger: "GroupedRegression | None" = None) -> Test:
        """Test what `larger`, by default this fit, adds to the `smaller` columns."""
        basis = (larger or self).basis
        overlap = (self._roots * smaller).T @ basis
        added = basis @ null_space(overlap, settings.ALIASED_SINGULAR_VALUE)
        df, share = added.shape[1], float(np.square(added.T @ self._scaled).sum())
        if not df or self.obstacle:
            return Test(df, share)
        f = share / df / (self.residual / self.residual_df)
        p = max(float(fdtrc(df, self.residual_df, f)), self._p_for_unequal_variances(added, share))
        return Test(df, share, f, p)

    def _p_for_unequal_variances(self, added: np.ndarray, share: float) -> float:
        """Return Box's (1954) p-value, with each point's variance and Satterthwaite's df.

        A simulator's spread often changes over its grid, and the plain F test then errs too often.
        """
        freedom = self.variation.count - np.square(self.basis).sum(axis=1)
        known = freedom > 1e-6
        variance = np.full(len(freedom), self.residual / self.residual_df)
        variance[known] = (self._misfit + self.variation.within)[known] / freedom[known]
        # A noisy point pulls the fit its way and hides its noise: go halfway from HC2 to HC3.
        variance[known] *= np.sqrt(self.variation.count[known] / freedom[known])
        spread = added.T @ (variance[:, None] * added)
        if (expected := np.trace(spread)) <= 0:
            return 0.0
        own = np.square(np.square(added).sum(axis=1) * variance) / (np.maximum(freedom, 1) + 2)
        top = min(expected**2 / (np.square(spread).sum() - 2 * own.sum()), added.shape[1])
        bottom = min(expected**2 / own.sum(), self.residual_df)
        return float(fdtrc(top, bottom, share / expected))
