"""Least squares on every dataset, from each point's count, mean and spread alone."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

EXACT = 1e-20  # a share of the variance that is only rounding error


class Test(NamedTuple):
    """What some columns add to a model. `f` and `p` are NaN where no test can be made."""

    df: int
    share: float  # of the datasets' variance
    f: float = math.nan
    p: float = math.nan


@dataclass(frozen=True)
class Sample:
    """Points that have a value. Means are centred, and scaled to a total sum of squares of 1."""

    count: np.ndarray
    mean: np.ndarray
    within: np.ndarray  # each point's sum of squares about its mean
    unit: float  # of the statistic, in one of `mean`

    @classmethod
    def of(cls, count: np.ndarray, mean: np.ndarray, sd: np.ndarray) -> "Sample":
        centred, sd = mean - np.average(mean, weights=count), np.nan_to_num(sd)
        size = max(np.abs(centred).max(), sd.max())  # so that no square overflows
        within = (count - 1) * (sd / size) ** 2
        total = count @ (centred / size) ** 2 + within.sum()
        unit = size * math.sqrt(total)
        return cls(count, centred / unit, within / total, unit)

    @property
    def is_deterministic(self) -> bool:
        return bool(self.count.max() > 1 and self.within.sum() < EXACT)

    def basis(self, columns: np.ndarray) -> np.ndarray:
        """Orthonormal columns that span these, weighted by the counts."""
        left, sizes, _ = np.linalg.svd(np.sqrt(self.count)[:, None] * columns, full_matrices=False)
        return left[:, sizes > 1e-9 * sizes[0]]


class Fit:
    def __init__(self, sample: Sample, columns: np.ndarray) -> None:
        from statsmodels.regression.linear_model import OLS

        self.sample, self.columns = sample, columns
        self.basis = sample.basis(columns)
        self._scaled = np.sqrt(sample.count) * sample.mean
        self._misfit = OLS(self._scaled, self.basis, hasconst=False).fit(method="qr").resid ** 2
        self.residual = float(self._misfit.sum() + sample.within.sum())  # a share of the variance
        self.residual_df = int(sample.count.sum()) - self.basis.shape[1]

    @property
    def obstacle(self) -> str:
        """Why nothing can be tested against this fit's residual; empty if it can."""
        if self.residual_df < 3:
            return "there are too few datasets for so many terms"
        if self.sample.is_deterministic:
            return "repeated draws give the same value, so there is no chance to test against"
        return "the fit is exact, with no residual" if self.residual < EXACT else ""

    def coefficients(self) -> np.ndarray:
        weighted = np.sqrt(self.sample.count)[:, None] * self.columns
        return np.linalg.lstsq(weighted, self._scaled, rcond=1e-9)[0] * self.sample.unit

    def covariance(self) -> np.ndarray:
        """Of the coefficients, in the sample's units squared, if all points vary alike."""
        inverse = np.linalg.pinv(np.sqrt(self.sample.count)[:, None] * self.columns, rcond=1e-9)
        return inverse @ inverse.T * (0 if self.obstacle else self.residual / self.residual_df)

    def test(self, smaller: np.ndarray, larger: "Fit | None" = None) -> Test:
        """What `larger`, by default this fit, adds to the `smaller` columns."""
        basis = (larger or self).basis
        inside = basis.T @ (np.sqrt(self.sample.count)[:, None] * smaller)
        left, sizes, _ = np.linalg.svd(inside)
        added = basis @ left[:, np.count_nonzero(sizes > 1e-9 * sizes[0]) :]
        df, share = added.shape[1], float(np.square(added.T @ self._scaled).sum())
        if not df or self.obstacle:
            return Test(df, share)
        f = share / df / (self.residual / self.residual_df)
        p = max(float(fdtrc(df, self.residual_df, f)), self._p_for_unequal_variances(added, share))
        return Test(df, share, f, p)

    def _p_for_unequal_variances(self, added: np.ndarray, share: float) -> float:
        """Box's approximation, with a variance for each point and Satterthwaite's degrees.

        A simulator's spread often changes over its grid, and the plain F test then errs too often.
        """
        freedom = self.sample.count - np.square(self.basis).sum(axis=1)
        known = freedom > 1e-6
        variance = np.full(len(freedom), self.residual / self.residual_df)
        variance[known] = (self._misfit + self.sample.within)[known] / freedom[known]
        # A noisy point pulls the fit its way and hides its noise: go halfway from HC2 to HC3.
        variance[known] *= np.sqrt(self.sample.count[known] / freedom[known])
        spread = added.T @ (variance[:, None] * added)
        if (expected := np.trace(spread)) <= 0:
            return 0.0
        own = np.square(np.square(added).sum(axis=1) * variance) / (np.maximum(freedom, 1) + 2)
        top = min(expected**2 / (np.square(spread).sum() - 2 * own.sum()), added.shape[1])
        bottom = min(expected**2 / own.sum(), self.residual_df)
        return float(fdtrc(top, bottom, share / expected))
