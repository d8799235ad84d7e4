"""Each model's posterior, from the route that uses most of the data."""

from functools import cached_property, lru_cache

import pandas as pd

from bayesweep.estimates.notes import Note
from bayesweep.estimates.weighted_draws import WeightedDraws
from bayesweep.inference.adaptive_fits import Summaries, joint_fits, posterior_of, trialwise_fits
from bayesweep.inference.context import AnalysisContext
from bayesweep.inference.posteriors.prior_rows import first_posteriors, fit_posteriors
from bayesweep.inference.posteriors.settings import MOST_OBSERVED

COLUMNS = ["observed", "model", "parameter", "mean", "sd", "low", "median", "high", "prior_sd"]
COLUMNS += ["datasets", "coverage", "notes"]


class Posteriors:
    """The posterior of each model for each observed dataset."""

    def __init__(self, context: AnalysisContext) -> None:
        self._context, self._adaptive = context, context.request.selected_trialwise
        self.models = list({**context.models, **self._adaptive})
        self._places = {each.name: place for place, each in enumerate(context.request.observed)}
        self._batch = lru_cache(1)(self._fit_batch)  # all together would fill the memory

    @cached_property
    def table(self) -> pd.DataFrame:
        """A summary of each parameter, for each observed dataset and model."""
        batches = map(self._batch, range(0, len(self._places), MOST_OBSERVED))
        found = {key: list(each.summaries()) for own in batches for key, each in own.items()}
        for name, fits in self._fits.items():
            found |= {(name, model): fit.parameters for model, fit in fits.items()}
        keys = ((each.name, m) for each in self._context.request.observed for m in self.models)
        rows = [(*key, *row) for key in keys for row in found.get(key, ())]
        return pd.DataFrame(rows, columns=COLUMNS)

    def of(self, observed: str, model: str) -> WeightedDraws | None:
        """Return a posterior, or None where nothing varies or the draws cannot be trusted."""
        if fit := self._fits.get(observed, {}).get(model):
            return posterior_of(self._context, fit)
        draws = self._from_prior_rows(observed, model)
        return draws if draws and not draws.reasons else None

    def reasons(self, observed: str, model: str) -> tuple[Note, ...]:
        """Return why a posterior from the prior's rows is withheld, if it is."""
        draws = None if model in self._adaptive else self._from_prior_rows(observed, model)
        return draws.reasons if draws else ()

    def _from_prior_rows(self, observed: str, model: str) -> WeightedDraws | None:
        place = self._places[observed]
        return self._batch(place - place % MOST_OBSERVED).get((observed, model))

    def of_all_models(self, observed: str) -> dict[str, WeightedDraws]:
        """Return the posteriors that one observed dataset has, by model."""
        return {model: draws for model in self.models if (draws := self.of(observed, model))}

    @property
    def _fits(self) -> Summaries:
        """The adaptive fits. A run has those of one method only."""
        return self._context.once(trialwise_fits) or self._context.once(joint_fits)

    def _fit_batch(self, start: int) -> dict[tuple[str, str], WeightedDraws]:
        """Return the posteriors from the prior's rows, for the datasets from `start` on."""
        context, models = (
            self._context,
            [n for n in self._context.models if n not in self._adaptive],
        )
        datasets = context.request.observed[start : start + MOST_OBSERVED]
        if not models:
            return {}
        found = (
            fit_posteriors(context, models, datasets) if start else context.once(first_posteriors)
        )
        return {key: each.draws for key, each in found.items() if key[1] in models}
