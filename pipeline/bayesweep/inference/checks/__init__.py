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
    """The checks of one comparison. Each reads the store again, so it is made on demand."""

    def __init__(self, context: AnalysisContext) -> None:
        self._context = context
        self.posteriors = Posteriors(context)

    @cached_property
    def fit(self) -> pd.DataFrame:
        """The place of the observed values among each model's datasets."""
        return fit_table(self._context)

    @cached_property
    def recovery(self) -> Recovery | None:
        """How well the statistics tell the models apart, or None if that cannot be tested."""
        return find_recovery(self._context)

    @cached_property
    def sensitivity(self) -> pd.DataFrame:
        """The factors with one parameter held to each part of its prior."""
        return sensitivity_table(self._context)

    @cached_property
    def deterministic(self) -> list[str]:
        """The models whose statistics have no noise."""
        return deterministic_models(self._context)

    def at_best_fit(self, observed: str) -> dict[str, dict[str, np.ndarray]]:
        """Return the values that the best parameters give, by model and statistic."""
        return {
            model: dict(zip(each.statistics, each.best_fit.predicted.T, strict=True))
            for (name, model), each in self._context.once(first_posteriors).items()
            if name == observed and each.best_fit
        }

    def finish(self, *, thorough: bool) -> None:
        """Make all that will be shown, and let go of the scheduler, which may close."""
        if self._context.counts.value_matches:
            _ = self.fit
            _ = thorough and (self.recovery, self.sensitivity, self.posteriors.table)
        self._context.scheduler = None
