"""Runs the requests of a trialwise model, inside the sandbox."""

import pickle
from collections.abc import Callable, Iterator, Mapping, MutableSequence
from contextlib import contextmanager
from functools import cached_property, lru_cache, partial
from time import perf_counter
from typing import Any

import numpy as np

from bayesweep.simulators.designs import trials_at
from bayesweep.simulators.failures import failure_of
from bayesweep.simulators.requests import (
    CheckClass,
    CheckTrials,
    CheckTrialsThoroughly,
    EstimateLikelihood,
    Explore,
    PlaySession,
    Predict,
    Reply,
    SearchPrior,
    TrialRequest,
)
from bayesweep.simulators.row_batch import Failure
from bayesweep.simulators.trialwise.checks.agreement import check_agreement
from bayesweep.simulators.trialwise.checks.independence import check_copies
from bayesweep.simulators.trialwise.checks.nearness import NEAR, Nearness
from bayesweep.simulators.trialwise.checks.shared_state import check_shared_state
from bayesweep.simulators.trialwise.checks.trials import check_trials
from bayesweep.simulators.trialwise.interface import ModelMistake, Task, steps_of, trial_of
from bayesweep.simulators.trialwise.likelihood_estimator import LikelihoodEstimator
from bayesweep.simulators.trialwise.observed_values import ObservedValues
from bayesweep.simulators.trialwise.particles import Varying, chosen
from bayesweep.simulators.trialwise.playing import play
from bayesweep.simulators.trialwise.predicting.draws import Posterior
from bayesweep.simulators.trialwise.predicting.predictor import predict
from bayesweep.simulators.trialwise.predicting.scores import TrialChances
from bayesweep.simulators.worker_spec import WorkerSpec
from bayesweep.study.joint_prior import JointPrior
from bayesweep.study.proposal import Proposal
from bayesweep.study.rounds import BLOCK_COPIES, region_of, values_at
from bayesweep.study.streams import entropy

PRIOR_ROWS = 512  # from which to learn how a model behaves
PLAYED_ROWS = 50  # of which the first plays. Another number would give other participants
KEPT_ESTIMATORS = 64  # more than the participants that a worker has in hand at once


class _Prior:
    """A model's prior, with a participant's constants in it."""

    def __init__(self, spec: WorkerSpec, constants: Mapping[str, Any]) -> None:
        self._spec, self.points = spec, spec.sampler.points
        self.joint = JointPrior.of(spec.sampler.priors).for_participant(constants)
        self.region = region_of(self.joint, self.points)

    @cached_property
    def rows(self) -> Varying:
        """Draws that are the same for every request, so that no order matters."""
        seed = entropy(self._spec.seed, self._spec.sampler.model, "prior rows")
        return self.drawn(np.random.default_rng(seed), PRIOR_ROWS)

    def drawn(self, rng: np.random.Generator, rows: int) -> Varying:
        """Return draws from the prior."""
        prior = Proposal.prior(len(self.joint), len(self.points))
        return self.values(*prior.draw(rng, rows, self.region)[:2])

    def values(self, scores: np.ndarray, point: np.ndarray) -> Varying:
        """Return the parameters at these scores and grid points."""
        return values_at(self.joint, self.points, scores, point)


class RequestHandler:
    """Holds one model's class, and a likelihood estimator for each participant in hand."""

    def __init__(self, spec: WorkerSpec, last_output: Callable[[], str] = str) -> None:
        self.spec, self._last_output = spec, last_output
        self._position: MutableSequence[int] = [0]  # where a watcher sees that work goes on
        self._estimator = lru_cache(KEPT_ESTIMATORS)(self._new_estimator)
        self._priors = lru_cache(KEPT_ESTIMATORS)(lambda items: _Prior(spec, dict(items)))

    @contextmanager
    def loaded(self) -> Iterator[None]:
        """Keep the user's modules imported, as every request needs."""
        with self.spec.code.all_loaded() as functions:
            self._cls: Any = functions[0]
            self._task: Task = self.spec.task_among(functions)
            self._summary = functions[1] if self.spec.has_summary else None
            yield

    def reply(self, request: TrialRequest, position: MutableSequence[int]) -> Reply:
        """Run a request, and turn whatever the model raises into a failure."""
        began, position[0], model = perf_counter(), request.start, request.model
        self._position = position
        try:
            estimator = self._estimator(request.trials_key)
            before, estimator.is_noisy = estimator.model.user_seconds, False
            found = self.attempt(request)
        except ModelMistake as mistake:
            failure = Failure("a mistake in the model", str(mistake))
            return Reply(model, None, failure, trial=trial_of(mistake), cells=mistake.cells)
        except (Exception, SystemExit) as error:
            return Reply(model, None, failure_of(error, self._last_output), trial=trial_of(error))
        found = found.columns if isinstance(request, EstimateLikelihood) else found
        seconds, user_seconds = perf_counter() - began, estimator.model.user_seconds - before
        return Reply(
            model, found, None, seconds, user_seconds, estimator.is_noisy, estimator.is_biased
        )

    def attempt(self, request: TrialRequest) -> Any:
        """Run a request, and let errors propagate."""
        spec, rng = self.spec, request.rng(self.spec.seed, "copies")
        estimator, prior = self._estimator(request.trials_key), self._prior(request.trials_key)
        if isinstance(request, CheckClass):
            return self._check_class(estimator, rng, prior.rows, request.others)
        estimator.prepare(prior.rows, PRIOR_ROWS)
        match request:
            case EstimateLikelihood(round=own):
                varying = prior.values(*request.draw(spec.seed, prior.region)[:2])
                return estimator.weigh(rng, varying, request.rows, own.copies, own.is_pilot)
            case Explore(work=work):
                log_likelihood = partial(self._log_likelihood, estimator, prior)
                return work(
                    lambda step: request.rng(spec.seed, f"step {step}"),
                    prior.region,
                    log_likelihood,
                )
            case CheckTrials(limiting=limiting):
                is_thorough = isinstance(request, CheckTrialsThoroughly)
                model, trials = estimator.model, estimator.trials
                observed = ObservedValues(model, trials, spec.table_sample, limiting)
                findings = check_trials(
                    estimator, observed, rng, prior.rows, PRIOR_ROWS, is_thorough
                )
                if is_thorough and len(model.routes) == 2:
                    check_agreement(estimator, rng, prior.rows, PRIOR_ROWS)
                return findings
            case SearchPrior(trials=wanted):
                return self._search(estimator, prior, rng, wanted)
            case PlaySession(scores=given):
                truth: Varying = chosen(prior.drawn(rng, PLAYED_ROWS), slice(1))
                if given is not None:
                    truth = prior.values(given[None], np.zeros(1, int))
                played = play(self._cls, self._task, estimator.trials, spec.fixed, rng, truth, 1)
                return prior.joint.flat(truth), played
            case Predict(copies=copies, table=table):
                posterior = Posterior(
                    request.scores, request.point, request.effective, prior.values, request.is_joint
                )
                return predict(estimator, rng, posterior, copies, table, self._summary)
        raise TypeError(f"A trialwise model cannot run {type(request).__name__}.")

    def pointwise(self, key: str, varying: Varying, rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Return which trials are scored, and their exact logs by row. Raise NotExact."""
        estimator = self._estimator(key)
        estimator.prepare(self._prior(key).rows, PRIOR_ROWS)
        scored = estimator.sequence.scored
        return scored, TrialChances.exact(estimator, varying, rows).logs[scored].T

    def _log_likelihood(
        self,
        estimator: LikelihoodEstimator,
        prior: _Prior,
        rng: np.random.Generator,
        scores: np.ndarray,
        point: np.ndarray,
        copies: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return an exploration's log likelihoods, with a floor for zeros, and their noise."""
        varying, found = prior.values(scores, point), []
        for rows in np.array_split(
            np.arange(len(point)), min(-(-len(point) * copies // BLOCK_COPIES), len(point))
        ):
            self._show_life()
            found.append(estimator.weigh(rng, chosen(varying, rows), len(rows), copies, floor=True))
        return np.concatenate([e.log_likelihood for e in found]), np.concatenate(
            [e.noise for e in found]
        )

    def _new_estimator(self, key: str) -> LikelihoodEstimator:
        spec = self.spec
        trials = trials_at(spec.designs[key])
        estimator = LikelihoodEstimator(self._cls, trials, spec.fixed, spec.resolutions, self._task)
        estimator.show_life = self._show_life
        return estimator

    def _show_life(self) -> None:
        self._position[0] += 1  # a `timeout` is for each block

    def _prior(self, key: str) -> _Prior:
        return self._priors(tuple(self.spec.constants.get(key, {}).items()))

    def _check_class(
        self,
        estimator: LikelihoodEstimator,
        rng: np.random.Generator,
        prior: Varying,
        keys: tuple[str, ...],
    ) -> None:
        """Look for the mistakes that do not depend on the table's values."""
        estimator.check_signatures(prior)
        named = {name for names in estimator.model.methods.values() for name in names}
        unset = named & {*estimator.sequence.outcomes} - {*estimator.sequence.set_by_task}
        for name in sorted(unset if self._task else ()):
            raise ModelMistake(  # playing alone, it would learn from what followed real responses
                f"`learn` names the outcome {name!r}, which the task does not set. Return it from "
                "the task or, if no response changes it, take it out of `outcomes`"
            )
        reimported = pickle.loads(pickle.dumps(self.spec.code)).loaded
        check_shared_state(estimator.model, self._models(keys), reimported, prior, PRIOR_ROWS)
        check_copies(estimator, rng, prior, PRIOR_ROWS)
        if callable(task := self._task) and {*steps_of(task)} != {"after"}:
            # Only playing shows whether a response depends on what the task sets after it.
            play(self._cls, task, estimator.trials, self.spec.fixed, rng, prior, PRIOR_ROWS)

    def _models(self, keys: tuple[str, ...]) -> Iterator[Any]:
        for key in keys:
            try:
                yield self._estimator(key).model
            except Exception:  # their own checks will say what and where
                continue

    def _search(
        self,
        estimator: LikelihoodEstimator,
        prior: _Prior,
        rng: np.random.Generator,
        trials: list[int],
    ) -> np.ndarray:
        """Return each trial's distance from the model, after a search for parameters."""
        points = len(self.spec.sampler.points)

        def draw(scores: np.ndarray, shares: np.ndarray) -> tuple[Varying, np.ndarray]:
            point = np.minimum((shares * points).astype(int), points - 1)
            kept = prior.region(scores, point) if prior.region else np.ones(len(point), bool)
            return prior.values(scores[kept], point[kept]), kept

        observed = ObservedValues(estimator.model, estimator.trials, self.spec.table_sample)
        nearness = Nearness(estimator, observed)
        has_ended = nearness.search(rng, draw, len(self.spec.sampler.priors), trials)
        return nearness.distances if has_ended else np.full_like(nearness.distances, NEAR)
