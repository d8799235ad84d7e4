"""Runs a population's fit on a run's workers, and keeps its rows and result in the run folder."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesweep.adaptive.driver import AdaptiveDriver
from bayesweep.adaptive.population.fit import PopulationFit
from bayesweep.adaptive.population.people import Source
from bayesweep.adaptive.population.result import PopulationResult, Refusal
from bayesweep.adaptive.population.reweighting import Edges
from bayesweep.adaptive.population.rounds import PopulationRounds, StoredRows
from bayesweep.adaptive.trialwise.method import evidence_of
from bayesweep.adaptive.trialwise.schedule import CURABLE
from bayesweep.estimates.notes import Code
from bayesweep.execution.executor import Executor
from bayesweep.simulators.requests import Compute, Reply, TrialRequest
from bayesweep.store.adaptive import TrialwiseModel
from bayesweep.store.manifest import remove_results
from bayesweep.store.population import PopulationModel
from bayesweep.study.population import cell_edges
from bayesweep.study.rounds import Round
from bayesweep.waiting import waiting

if TYPE_CHECKING:
    from bayesweep.execution.pool import Pool


class PopulationHost:
    """One model's population in a run whose one-by-one fits have ended."""

    def __init__(
        self,
        model: TrialwiseModel,
        executor: Executor,
        pool: Callable[[], "Pool[Any]"],
        explain: Callable[[TrialRequest, Reply], str],
    ) -> None:
        """`pool` gives the workers, and is called only if there is work for them."""
        self._model, self._within = model, PopulationModel.of(model)
        self._executor, self._pool, self._explain = executor, pool, explain
        # Every task carries these two, so they are without what grows with the people.
        bare: Any = {"keys": {}, "population": None, "constants": {}, "tables": {}}
        alone, within = (replace(each, **bare) for each in (model, self._within))
        pairs = zip(model.keys.values(), self._within.keys.values(), strict=True)
        self.sources: list[Source] = [StoredRows(alone, key, within, own) for key, own in pairs]  # type: ignore[arg-type]
        self.copies: list[int] = []
        self.is_biased = False
        cells = enumerate(cell_edges(model.priors[name]) for name in sorted(model.priors))
        self.edges: Edges = {place: each for place, each in cells if each is not None}
        self._work, self._waiting = f"the population of {model.name}", ExitStack()

    def run(self) -> None:
        """Store the population's result, unless it has one that still stands."""
        model, stored = self._model, self._within.read()
        if old := PopulationResult.among(stored):
            # These two last only while the rows are as they were.
            if old.refusal not in (Refusal.ALONE, Refusal.FAILED) and model.priors:
                return
            stored = {}
        assert model.population is not None
        fit = PopulationFit(model.population, self, model.record.meaning["seed"], model.name)
        with self._waiting:
            self._waiting.enter_context(waiting(f"Fitting {self._work}"))
            result = self._from_fits_alone() or fit.run(stored)
        self.save(vars(result))

    def compute(self, calls: Sequence[Callable[[], Any]]) -> list[Any]:
        """Return what each call gives, from the workers."""
        requests = [Compute(self._model.name, "", each) for each in calls]
        replies = self._executor.replies(self._pool(), len(self.sources), requests, self._work)
        return [each.found for each in replies]

    def add_rounds(self, rounds: Mapping[int, tuple[int, Round]]) -> list[list[int]] | int:
        """Give some people their round of this number, and finish any that is pending.

        Returns the size of each person's rounds, or else the first person who has failed rows.
        """
        within, keys = self._within, [*self._within.keys.values()]
        method = PopulationRounds({keys[k]: each for k, each in rounds.items()}, self._explain)
        driver = AdaptiveDriver(method, self._executor, {within.name: within})
        if driver.tasks:
            self._waiting.close()  # the rows have their own line of progress
            driver.run(self._pool())
            self._waiting.enter_context(waiting(f"Fitting {self._work}"))
        sizes = []
        for person, state in enumerate(map(within.state, keys)):
            if state.status.failed:
                return person
            sizes.append([each.rows for each in state.rounds])
        return sizes

    def save(self, values: dict[str, Any]) -> None:
        """Store how far the fit has got."""
        self._executor.workspace.lock.check()
        remove_results(self._executor.workspace.folder)
        self._within.write(values)

    def is_endless(self) -> np.ndarray:
        """Return whether each prior has no end, by side and parameter."""
        priors = self._model.priors_of(next(iter(self._model.keys.values())))
        return np.isinf([priors[name].distribution().support() for name in sorted(priors)]).T

    def _from_fits_alone(self) -> PopulationResult | None:
        """Note what the one-by-one fits needed, and return the result if they already decide it.

        They do if one has a fault. And where no parameter varies, the evidence is their product.
        """
        model, total = self._model, 0.0
        errors, refusal = defaultdict[str, float](float), None
        for name, key in model.keys.items():
            found = evidence_of(model, key, state := model.state(key))
            if found.has_reason(Code.IMPOSSIBLE):
                return PopulationResult(-math.inf, 0.0, Refusal.ALONE, name)
            can_go_on = model.priors and found.has_reason(*CURABLE) and found.low > 0
            if found.reason and not can_go_on:
                refusal = refusal or PopulationResult(refusal=Refusal.ALONE, person=name)
                continue
            self.copies.append(state.rounds[-1].copies)
            self.is_biased |= state.status.is_biased
            total += found.log_value
            errors[key] += found.log_high - found.log_value  # equal trials have the same error
        if refusal or model.priors:
            return refusal
        return PopulationResult(total, math.hypot(*errors.values()))
