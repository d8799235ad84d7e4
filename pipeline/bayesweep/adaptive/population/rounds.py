"""Adds the rounds that a population's fit has chosen to its people's stored rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayesweep.adaptive.trialwise.evidence import log_weights
from bayesweep.simulators.requests import EstimateInPopulation, Reply, TrialRequest
from bayesweep.simulators.row_batch import PENDING
from bayesweep.store.adaptive import TrialwiseModel
from bayesweep.store.adaptive_state import AdaptiveState
from bayesweep.store.population import PopulationModel
from bayesweep.study.rounds import Round, Rows


@dataclass(frozen=True)
class StoredRows:
    """One person's rows in the run folder, as a worker reads them."""

    model: TrialwiseModel
    key: str
    population: PopulationModel
    key_within: str

    def alone(self) -> tuple[Rows, np.ndarray]:
        """Return the rows of their one-by-one fit, and the logs of those rows' weights."""
        state = self.model.state(self.key)
        return state.rows, log_weights(state.rounds, state.rows)

    def within(self) -> tuple[Sequence[Round], Rows]:
        """Return their rounds within the population, and the rows of those."""
        state = self.population.state(self.key_within)
        return state.rounds, state.rows


class PopulationRounds:
    """Finds the likelihoods of each person's planned round, and of any rows left pending."""

    def __init__(
        self,
        planned: Mapping[str, tuple[int, Round]],
        explain: Callable[[TrialRequest, Reply], str],
    ) -> None:
        """`planned` has a round and its number, by key. `explain` words a failure."""
        self._planned, self._explain = planned, explain

    def is_due(self, model: PopulationModel, key: str) -> bool:
        """Return whether a person has a round to come, or has begun one and not ended it."""
        status = model.status(key)
        return key in self._planned or bool(status.wanted and not status.is_finished)

    def next_tasks(
        self, model: PopulationModel, key: str, state: AdaptiveState
    ) -> Sequence[EstimateInPopulation]:
        """Return a request for each pending block, after adding the round if it is not there."""
        if key in self._planned and len(state.rounds) <= self._planned[key][0]:
            state.rounds.append(self._planned[key][1])
        state.status.wanted = sum(each.rows for each in state.rounds)
        state.grow()
        blocks = [
            EstimateInPopulation(model.name, key, own, first, start=start)
            for own, first, start in state.blocks()
            if state.arrays["status"][start] == PENDING
        ]
        state.status.is_finished = not blocks
        return blocks

    def accept(
        self,
        model: PopulationModel,
        state: AdaptiveState,
        request: EstimateInPopulation,
        reply: Reply,
    ) -> None:
        """Store a block's likelihoods. Its scores do not travel back, but are drawn again."""
        draws = request.draw_unclipped(model.record.meaning["seed"])
        values = dict(zip(("scores", "point", "log_ratio"), draws, strict=True))
        failure = reply.failure and replace(reply.failure, traceback=self._explain(request, reply))
        state.record(request.start, values | (reply.found or {}), failure)
