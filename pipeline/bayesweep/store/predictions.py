"""A model's predictions as they are stored: one file for each participant, among its fits."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

from bayesweep.store.adaptive import TrialwiseModel
from bayesweep.store.identity import digest
from bayesweep.store.population import PopulationModel

if TYPE_CHECKING:  # `status` does not wait for pandas
    from bayesweep.simulators.trialwise.predicting.result import Predictions


@dataclass(frozen=True)
class PredictingModel(TrialwiseModel):
    """A trialwise model whose files hold predictions in place of rows.

    They share their packs with its fits, and so are set aside with them.
    """

    fitted: TrialwiseModel | None = None

    @classmethod
    def of(cls, model: TrialwiseModel) -> Self:
        """Return the model with a key for each participant, which a fit's key leads."""
        keys = {name: f"{key}.{digest(name)}" for name, key in model.keys.items()}
        own = cls(*(getattr(model, each.name) for each in fields(model)))
        return replace(own, keys=keys, rows=0, fitted=model)

    @cached_property
    def fit_id(self) -> str:
        """The start of its files' names."""
        return f"{self.record.fit_id(self.name, True, self.resolutions)}-predictions"

    @cached_property
    def population_id(self) -> str:
        """The identity of the population whose estimates it uses, or nothing if it uses none."""
        assert self.fitted is not None
        within = PopulationModel.of(self.fitted)
        return within.identity if self.population and len(within.read().get("weights", ())) else ""

    def identity(self, participant: str) -> str:
        """Return a digest of what decides a participant's predictions, beside the file's name."""
        assert self.fitted is not None
        rows = self.fitted.status(self.fitted.keys[participant]).done
        basis = self.population_id or rows
        return digest([self.code_id, self.summary, self.tables.get(participant), basis], 16)

    def is_current(self, participant: str) -> bool:
        """Return whether the participant's file is of the study and the fits as they now are."""
        status = self.status(self.keys[participant])
        return status.is_finished and status.checked_code == self.identity(participant)

    def read(self, participant: str) -> "Predictions | None":
        """Return a participant's predictions, unless they are outdated or have no posterior."""
        from bayesweep.simulators.trialwise.predicting.result import Predictions

        assert self.fitted is not None
        if not self.tables:
            series = self.fitted.state(self.fitted.keys[participant]).format_2_series
            return Predictions.from_format_2(series) if series else None
        state = self.state(self.keys[participant])
        is_current = state.derived and state.status.checked_code == self.identity(participant)
        return Predictions.from_stored(state.derived) if is_current else None
