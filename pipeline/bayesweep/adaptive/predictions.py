"""Has the workers make each participant's predictions, once the fits and populations have ended."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from bayesweep.adaptive.population.result import PopulationResult
from bayesweep.adaptive.trialwise.evidence import log_weights
from bayesweep.adaptive.trialwise.method import evidence_of
from bayesweep.estimates.weights import Weights
from bayesweep.simulators.requests import Predict, Reply, TrialRequest
from bayesweep.simulators.trialwise.predicting.result import Predictions
from bayesweep.store.adaptive import TrialwiseModel
from bayesweep.store.adaptive_state import AdaptiveState
from bayesweep.store.population import PopulationModel
from bayesweep.store.predictions import PredictingModel

SENT_DRAWS = 4096  # of a posterior
_PARTS = {
    "trials": "The trials of {} could not be predicted",
    "plays": "{} could not play alone",
    "summary": "`summary` fails on some plays of {}",
}


class PredictionRounds:
    """Asks once for each participant's predictions, and again only if they are outdated."""

    def __init__(
        self,
        models: dict[str, PredictingModel],
        explain: Callable[[TrialRequest, Reply], str],
        say: Callable[[str], None],
    ) -> None:
        """`explain` words a failure."""
        self._models, self._explain, self._say = models, explain, say
        self._names = {key: name for each in models.values() for name, key in each.keys.items()}
        self._asked: set[tuple[str, str]] = set()
        self._said: set[tuple[str, str]] = set()
        self._population = lru_cache(None)(self._read_population)

    def is_due(self, model: PredictingModel, key: str) -> bool:
        """Return whether a participant's predictions are missing or outdated, or had a fault."""
        return not model.is_current(self._names[key]) or bool(model.status(key).diagnostics)

    def next_tasks(self, model: PredictingModel, key: str, state: AdaptiveState) -> list[Predict]:
        """Return the one request, unless it has been answered or there is no posterior."""
        name, requests = self._names[key], []
        if (model.name, key) not in self._asked:
            self._asked.add((model.name, key))
            state.clear()
            state.status.checked_code = model.identity(name)
            requests = self._request(model, name)
        state.status.is_finished = not requests
        return requests

    def accept(
        self, model: PredictingModel, state: AdaptiveState, request: Predict, reply: Reply
    ) -> None:
        """Store the predictions, and say once for each model what failed."""
        found = reply.found or Predictions()
        if reply.failure:
            found.failures = dict.fromkeys(["trials", "plays"], self._explain(request, reply))
        state.derived = found.to_stored()
        state.status.diagnostics = dict.fromkeys(found.failures, "failed")
        for part, why in found.failures.items():
            if (model.name, part) not in self._said:
                self._said.add((model.name, part))
                self._say(f"{_PARTS[part].format(model.name_of(request.key))}:\n{why.rstrip()}")

    def _request(self, model: PredictingModel, name: str) -> list[Predict]:
        fitted: TrialwiseModel = model.fitted  # type: ignore[assignment]
        fit = fitted.state(key := fitted.keys[name])
        if model.population_id:
            places, result = self._population(model.name)
            scores, worth = (
                result.people[places[name]].astype(float),
                result.effective[places[name]],
            )
            point = np.zeros(len(scores), int)
        elif evidence_of(fitted, key, fit).reason:
            return []
        else:
            weights = Weights.from_logs(log_weights(fit.rounds, fit.rows))
            drawn, worth = weights.systematic(SENT_DRAWS, 0.5), weights.effective
            scores, point = fit.rows.scores[drawn], fit.rows.point[drawn]
        copies = 1 if fit.status.is_exact else max(fit.rounds[-1].copies, 2)
        draws, table = (scores, point, float(worth)), model.table(name)
        is_joint = bool(model.population_id)
        return [Predict(model.name, model.keys[name], *draws, copies, table, is_joint)]

    def _read_population(self, name: str) -> tuple[dict[str, int], PopulationResult]:
        model = self._models[name]
        assert model.fitted is not None and model.population is not None
        places = {person: place for place, person in enumerate(model.population.people)}
        return places, PopulationResult(**PopulationModel.of(model.fitted).read())
