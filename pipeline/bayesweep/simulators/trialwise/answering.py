"""Runs a trialwise model's errands, in the sandbox."""

from collections.abc import Callable, Iterator, MutableSequence
from contextlib import contextmanager
from functools import lru_cache
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from bayesweep.data.trials import Trials
from bayesweep.simulators.designs import trials_at
from bayesweep.simulators.job import ModelJob
from bayesweep.simulators.outcome import failure_of
from bayesweep.simulators.piece import Failure
from bayesweep.simulators.trialwise.errands import Answer, Errand, drawn, stream
from bayesweep.simulators.trialwise.interface import METHODS, ModelMistake, Task, named_by
from bayesweep.simulators.trialwise.mistakes import find_mistakes
from bayesweep.simulators.trialwise.playing import play
from bayesweep.simulators.trialwise.weighing import Weigher
from bayesweep.study.joint_prior import JointPrior
from bayesweep.study.proposal import Proposal
from bayesweep.study.rounds import region_of, values_at

TRIED_ROWS = 50  # from the prior, to learn how a model behaves
KEPT_WEIGHERS = 64  # more than the participants that a worker has in hand at once
PREDICTING_DRAWS = 20  # each runs many copies, so a few give a smooth mean
STRETCHES = 12  # of trials, over which a model that plays alone is set beside the participant


class Answering:
    def __init__(self, job: ModelJob, last_output: Callable[[], str] = str) -> None:
        self.job, self._last_output = job, last_output
        self._weigher = lru_cache(KEPT_WEIGHERS)(self._new_weigher)

    @contextmanager
    def loaded(self) -> Iterator[None]:
        with self.job.code.all_loaded() as functions:
            self._cls: Any = functions[0]
            self._task: Task = self.job.task_among(functions)
            yield

    def answer(self, errand: Errand, position: MutableSequence[int]) -> Answer:
        began, position[0] = perf_counter(), errand.start
        try:
            found = self.attempt(errand)
        except ModelMistake as mistake:
            return Answer(errand.model, failure=Failure("a mistake in the model", str(mistake)))
        except (Exception, SystemExit) as error:
            return Answer(errand.model, failure=failure_of(error, self._last_output))
        if not errand.round:
            return Answer(errand.model, found, None, perf_counter() - began)
        columns = {name: getattr(found, name) for name in ("log_likelihood", "noise", "lost_at")}
        return Answer(errand.model, columns, None, perf_counter() - began, found.user_seconds)

    def attempt(self, errand: Errand) -> Any:
        """Errors propagate."""
        weigher, sampler = self._weigher(errand.key), self.job.sampler
        rng = stream(self.job.seed, errand, "copies")
        region = region_of(sampler.priors, sampler.points)
        if errand.round:
            draws = drawn(self.job.seed, errand, region)[:2]
        else:
            prior = Proposal.prior(len(sampler.priors), len(sampler.points))
            draws = errand.draws or prior.draw(rng, TRIED_ROWS, region)[:2]
        varying, rows = values_at(sampler.priors, sampler.points, *draws), len(draws[1])
        if errand.round:
            return weigher.weigh(rng, varying, rows, errand.round.copies, errand.round.is_pilot)
        if errand.purpose == "vet":
            return self._unset_outcomes(weigher) or find_mistakes(weigher, rng, varying, rows)
        if errand.purpose == "play":
            truth = {name: values[:1] for name, values in varying.items()}
            trials = trials_at(self.job.designs[errand.key])
            return JointPrior.of(sampler.priors).flat(truth), play(
                self._cls, self._task, trials, self.job.fixed, rng, truth, 1
            )
        if errand.purpose == "describe":
            weighed = weigher.weigh(rng, varying, rows, max(weigher.least_copies, 2), floor=True)
            return weighed.is_exact, weigher.least_copies
        return self._predicted(weigher, trials_at(self.job.designs[errand.key]), rng, varying, rows)

    def _new_weigher(self, key: str) -> Weigher:
        job = self.job
        trials = trials_at(job.designs[key])
        return Weigher(self._cls, trials, job.fixed, job.resolutions, self._task)

    def _unset_outcomes(self, weigher: Weigher) -> list[str]:
        """A model that plays alone would learn from what followed the real responses."""
        named = {name for method in METHODS for name in named_by(self._cls, method)}
        unset = named & {*weigher.script.outcomes} - {*weigher.script.set_by_task}
        return [
            f"`learn` names the outcome {name!r}, which the task does not set. Return it from the "
            "task or, if no response changes it, take it out of `outcomes`"
            for name in sorted(unset if self._task else ())
        ]

    def _predicted(
        self,
        weigher: Weigher,
        trials: Trials,
        rng: np.random.Generator,
        varying: dict[str, np.ndarray],
        rows: int,
    ) -> list[dict[str, Any]]:
        """A series for each response, or for each word of one."""
        few = {name: values[:PREDICTING_DRAWS] for name, values in varying.items()}
        predicted = weigher.predictions(rng, few, min(rows, PREDICTING_DRAWS))
        played = {}
        if self._task:
            played = play(self._cls, self._task, trials, self.job.fixed, rng, varying, rows)
        series = []
        for name, found in predicted.items():
            for word, means in found.items() if isinstance(found, dict) else [(None, found)]:
                series.append({"response": name, "word": word, "predicted": means.tolist()})
                if name in played:
                    real, values = trials.table[name].dropna(), played[name]
                    if word is not None:
                        real, values = real == word, values == word
                    series[-1]["played"] = _ranges(real.astype(float), values.astype(float))
        return series


def _ranges(real: pd.Series, played: np.ndarray) -> list[list[float]]:
    """For each stretch: its first and last trial, its real mean, and 95% of the plays' means."""
    found = []
    for part in filter(len, np.array_split(real.index.to_numpy(), STRETCHES)):
        means = np.vstack([real[part], played[:, part]]).mean(axis=1)  # so that ties stay ties
        ends = np.quantile(means[1:], [0.025, 0.975], method="nearest")
        found.append([int(part[0]), int(part[-1]), means[0], *ends])
    return found
