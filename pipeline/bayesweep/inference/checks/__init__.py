"""Reasons to doubt the factors: misfit, models that look alike, and priors that decide."""

from functools import cached_property

import pandas as pd

from bayesweep.inference.basis import Basis
from bayesweep.inference.checks.fit import fit_table
from bayesweep.inference.checks.posterior import Posterior, find_posteriors, posterior_table
from bayesweep.inference.checks.recovery import Recovery, find_recovery
from bayesweep.inference.checks.sensitivity import sensitivity_table


class Checks:
    """Each reads the store again, so it is made only when it is wanted."""

    def __init__(self, basis: Basis) -> None:
        self._basis = basis

    @cached_property
    def fit(self) -> pd.DataFrame:
        return fit_table(self._basis)

    @cached_property
    def recovery(self) -> Recovery | None:
        return find_recovery(self._basis)

    @cached_property
    def sensitivity(self) -> pd.DataFrame:
        return sensitivity_table(self._basis)

    @cached_property
    def nearest(self) -> list[Posterior]:
        return find_posteriors(self._basis)

    @cached_property
    def posteriors(self) -> pd.DataFrame:
        return posterior_table(self.nearest)

    def finish(self, *, thorough: bool) -> None:
        """Make all that will be shown, and let go of the scheduler, which may close."""
        if self._basis.counts.meetings:
            _ = (self.fit, self.recovery, self.sensitivity, self.nearest) if thorough else self.fit
        self._basis.scheduler = None
