"""Reasons to doubt the factors: misfit, models that look alike, and priors that decide."""

from functools import cached_property

import numpy as np
import pandas as pd

from bayesweep.inference.checks.fit import deterministic_models, fit_table
from bayesweep.inference.checks.recovery import Recovery, find_recovery
from bayesweep.inference.checks.sensitivity import sensitivity_table
from bayesweep.inference.context import AnalysisContext
from bayesweep.inference.posteriors.choice import Posteriors
from bayesweep.inference.posteriors.prior_rows import first_posteriors


class Checks:
    """Each reads the store again, so it is made only when it is wanted."""

    def __init__(self, context: AnalysisContext) -> None:
        self._context = context
        self.posteriors = Posteriors(context)

    @cached_property
    def fit(self) -> pd.DataFrame:
        return fit_table(self._context)

    @cached_property
    def recovery(self) -> Recovery | None:
        return find_recovery(self._context)

    @cached_property
    def sensitivity(self) -> pd.DataFrame:
        return sensitivity_table(self._context)

    @cached_property
    def deterministic(self) -> list[str]:
        return deterministic_models(self._context)

    def at_best_fit(self, observed: str) -> dict[str, dict[str, np.ndarray]]:
        """By model and statistic, the values that the best parameters give."""
        return {
            model: dict(zip(each.statistics, each.best_fit.predicted.T, strict=True))
            for (name, model), each in self._context.once(first_posteriors).items()
            if name == observed and each.best_fit
        }

    def finish(self, *, thorough: bool) -> None:
        """Make all that will be shown, and let go of the scheduler, which may close."""
        if self._context.counts.meetings:
            _ = self.fit
            _ = thorough and (self.recovery, self.sensitivity, self.posteriors.table)
        self._context.scheduler = None
