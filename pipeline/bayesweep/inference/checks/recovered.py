"""How well the trials of simulated participants give back their models and parameters."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesweep.inference.comparison import Comparison, Weighs

if TYPE_CHECKING:
    from bayesweep.inference.findings import Findings

Truth = tuple[str, str, Mapping[str, np.ndarray]]  # a participant, their model, its parameters


@dataclass(frozen=True)
class Recovered:
    """The true and the fitted model and parameters of each simulated participant."""

    models: pd.DataFrame  # by participant; `chosen` is empty where bounds leave it open
    parameters: pd.DataFrame  # by participant and parameter, under the model that played
    compared: list[str]

    @property
    def confusion(self) -> pd.DataFrame:
        """Participants by the model that played (rows) and the one that was chosen."""
        counts = pd.crosstab(self.models.simulated, self.models.chosen)
        return counts.reindex(self.models.simulated.unique(), columns=self.compared).fillna(0)


def recovered_from(findings: "Findings", truths: Sequence[Truth]) -> Recovered:
    """Set the findings on simulated participants beside the truth."""
    whole = {c.observed: c for c in findings.comparisons if c.weighs == Weighs.TRIALS}
    models = [(name, model, *_choice(whole[name], model)) for name, model, _ in truths]
    posteriors = findings.checks.posteriors.table
    true = [
        (name, model, f"{parameter}={value}" if is_word else parameter, 1 if is_word else value)
        for name, model, parameters in truths
        for parameter, (value,) in parameters.items()
        for is_word in [isinstance(value, str)]
    ]
    keys = ["observed", "model", "parameter"]
    return Recovered(
        pd.DataFrame(models, columns=["observed", "simulated", "chosen", "log_bayes_factor"]),
        pd.DataFrame(true, columns=[*keys, "true"]).merge(
            posteriors[[*keys, "mean", "sd", "low", "high"]], "left", keys
        ),
        list(findings.request.trialwise),
    )


def _choice(comparison: Comparison, true: str) -> tuple[str, float]:
    """Return the model with most evidence, and the true one's log factor over its closest rival."""
    logs = {model: each.estimate.widened_logs for model, each in comparison.by_model.items()}
    values = {model: value for model, (value, _, _) in logs.items()}
    if any(map(math.isnan, values.values())):  # a bound can still clear all the others
        best = max(logs, key=lambda model: logs[model][1])
        is_clear = all(high < logs[best][1] for m, (_, _, high) in logs.items() if m != best)
        return best if is_clear else "", math.nan
    rivals = [value for model, value in values.items() if model != true]
    return max(values, key=values.__getitem__), values[true] - max(rivals, default=math.nan)
