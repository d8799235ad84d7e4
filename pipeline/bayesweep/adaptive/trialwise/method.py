"""The rounds of a trialwise model, whose rows are likelihoods."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesweep.adaptive.protocol import FitResult
from bayesweep.adaptive.trialwise import settings
from bayesweep.adaptive.trialwise.agreement import Explored, next_explorations, pooled
from bayesweep.adaptive.trialwise.evidence import log_evidence, log_weights
from bayesweep.adaptive.trialwise.exploration import Exploration, explore
from bayesweep.adaptive.trialwise.schedule import CURABLE, is_done, most_rows, next_round
from bayesweep.estimates.intervals import ZERO, Estimate
from bayesweep.estimates.notes import Code, Note
from bayesweep.estimates.weighted_draws import WeightedDraws
from bayesweep.estimates.weights import Weights
from bayesweep.plan.until import Until
from bayesweep.simulators.requests import (
    EstimateLikelihood,
    Explore,
    FitProposal,
    FitRequest,
    Reply,
    TrialRequest,
)
from bayesweep.simulators.row_batch import DONE, FAILED, PENDING
from bayesweep.store.adaptive import TrialwiseModel
from bayesweep.store.adaptive_state import AdaptiveState
from bayesweep.study.joint_prior import JointPrior
from bayesweep.study.limits import MAX_ADAPTIVE
from bayesweep.study.points import Points
from bayesweep.study.reweighting import Reweighting
from bayesweep.study.rounds import Round, kept_within, prior_draws

if TYPE_CHECKING:
    from bayesweep.simulators.trialwise.checks.trials import CheckResult


class TrialwiseRounds:
    """Explores a posterior, and draws rounds of rows there until they are enough."""

    def __init__(
        self,
        check_results: Mapping[tuple[str, str], "CheckResult"],
        until: Until | None,
        explain: Callable[[TrialRequest, Reply], str],
        say: Callable[[str], None],
    ) -> None:
        """`check_results` are this run's, by model and key. `explain` words a failure."""
        self._check_results, self._until, self._explain, self._say = (
            check_results,
            until,
            explain,
            say,
        )
        self._has_remade = False
        self.is_capped = False  # some fit is still too wide for `until`

    def is_due(self, model: TrialwiseModel, key: str) -> bool:
        """Return whether a fit is unfinished, was made by other code, or is too wide."""
        status = model.status(key)
        if not status.has_ended(model.rows) or status.checked_code != model.code_id:
            return True
        if model.is_automatic and not status.is_enough:
            return True
        return bool(self._until) and self._next_total(model, model.state(key)) > status.wanted

    def next_tasks(
        self, model: TrialwiseModel, key: str, state: AdaptiveState
    ) -> Sequence[FitRequest]:
        """Return steps of the explorations, or the blocks of a round."""
        status = state.status
        if status.checked_code is None and status.done:  # an earlier release made its rows
            return [*_blocks(model, key, state, DONE)][-1:]
        if status.is_exact is None and (found := self._check_results.get((model.name, key))):
            status.is_exact, status.least_copies = found.is_exact, found.least_copies
        if status.checked_code != model.code_id:
            status.checked_code = model.code_id
            state.reopen()
        if PENDING not in state.arrays["status"]:
            if requests := _explore(model, key, state):
                # After an exploration has failed, the fit waits for --retry-failed.
                return [] if _has_failed_exploration(state) else requests
            if self._needs_rows(model, state):
                if len(state) == sum(each.rows for each in state.rounds):
                    return [_proposal_request(model, key, state)]
                _add_rows(model, state)
        if blocks := [*_blocks(model, key, state, PENDING)]:
            return blocks
        if not status.is_finished:
            state.arrays["log_weight"][:] = log_weights(state.rounds, state.rows)
        status.is_finished = True
        return []

    def accept(
        self, model: TrialwiseModel, state: AdaptiveState, request: FitRequest, reply: Reply
    ) -> None:
        """Store a new round, an exploration, or a block's likelihoods."""
        if not isinstance(request, TrialRequest):
            state.rounds.append(reply.found)
            return
        failure = reply.failure and replace(reply.failure, traceback=self._explain(request, reply))
        state.status.is_exact = state.status.is_exact and not reply.is_noisy
        state.status.is_biased |= reply.is_biased
        if isinstance(request, Explore):
            if failure:
                state.record_failure(failure, 1, len(state))
            else:
                state.status.explored_rows += (
                    reply.found.rows - state.explorations[request.start]["rows"]
                )
                state.explorations[request.start] = reply.found.to_stored()
            return
        assert isinstance(request, EstimateLikelihood)
        if state.status.checked_code is None:
            self._keep_or_clear(model, state, request, reply)
        else:
            # The parameters do not travel back. The worker's own stream gives them again.
            draws = request.draw(model.record.meaning["seed"], model.region(request.key))
            values = dict(zip(("scores", "point", "log_ratio"), draws, strict=True))
            state.record(request.start, values | (reply.found or {}), failure)

    @staticmethod
    def result(model: TrialwiseModel, key: str, reweighting: Reweighting | None) -> FitResult:
        """Return the mean of the rows' weights as the evidence, and the rows as the posterior."""
        state = model.state(key)
        evidence, posterior = _evidence_and_posterior(model, key, state, reweighting)
        if evidence.reason and evidence.has_reason(Code.ALL_ZERO, Code.IMPOSSIBLE):
            # The latest trial at which a row lost all its copies, counted from 1.
            trial = int(state.arrays["lost_at"].max(initial=-1)) + 1
            evidence = evidence._replace(reason=evidence.reason.with_values(trial=trial))
        return FitResult(key, state.status, evidence, posterior)

    @staticmethod
    def replay(
        model: TrialwiseModel, key: str, state: AdaptiveState, row: int
    ) -> tuple[TrialRequest, int]:
        """Return the request for the row's block, and the row's place in it.

        The row after the last stands for an exploration that has failed.
        """
        if row == len(state):
            return _explore(model, key, state)[0], 0
        block = next(each for each in _blocks(model, key, state) if row < each.start + each.rows)
        return block, row - block.start

    def _needs_rows(self, model: TrialwiseModel, state: AdaptiveState) -> bool:
        """Return whether a fit without pending rows is to have more, and note how many it wants."""
        status, rounds = state.status, state.rounds
        if len(state):
            number = state.round_of_rows[-1]
            latest = state.round_of_rows == number
            if (state.arrays["status"][latest] == FAILED).all():
                return False
            is_lost = (state.arrays["lost_at"][latest] >= 0).all()
            status.is_given_up = bool(is_lost and rounds[number].copies >= settings.MOST_COPIES)
        if len(state) >= status.wanted:
            status.is_enough = (
                status.is_given_up
                or len(state) >= most_rows(rounds)
                or is_done(_explored(state), rounds, state.rows, bool(status.is_exact))
            )
            goes_on = model.is_automatic and not status.is_enough
            status.wanted = len(state) + 1 if goes_on else self._next_total(model, state)
        return not status.is_given_up and len(state) < status.wanted

    def _next_total(self, model: TrialwiseModel, state: AdaptiveState) -> int:
        """Return the rows to have. With `until` they double while a factor could be too wide."""
        total = state.status.wanted
        if not self._until or state.status.is_given_up or state.status.failed:
            return total
        found = log_evidence(state.rounds, state.rows, _explored(state))
        reach = max(found.log_value - found.log_low, found.log_high - found.log_value)
        is_too_wide = reach > math.log(self._until.ratio) / math.sqrt(2)
        if not (is_too_wide or found.has_reason(*CURABLE)):
            return total
        most = self._until.most(model.rows, MAX_ADAPTIVE)
        self.is_capped |= total >= most
        return max(min(2 * total, most), total)

    def _keep_or_clear(
        self, model: TrialwiseModel, state: AdaptiveState, block: EstimateLikelihood, reply: Reply
    ) -> None:
        """Keep an earlier release's rows if the block that was repeated came out the same."""
        if not (reply.found and state.holds(block.start, reply.found)):
            state.clear()
            if not self._has_remade:
                self._say(
                    f"This release weighs {model.name_of(block.key)} differently from the one that "
                    "made its rows. Such rows are made again."
                )
            self._has_remade = True
        state.status.checked_code = ""  # its rows are now this release's


def _blocks(
    model: TrialwiseModel, key: str, state: AdaptiveState, status: int | None = None
) -> Iterator[EstimateLikelihood]:
    """Yield a request for each block, or for each that has a row with this status."""
    for own, round_start, start in state.blocks():
        block = EstimateLikelihood(model.name, key, own, round_start, start=start)
        if status is None or status in state.arrays["status"][start : start + block.rows]:
            yield block


def _explore(model: TrialwiseModel, key: str, state: AdaptiveState) -> list[Explore]:
    """Return a request for each exploration under way. Once none is, pool what they found."""
    status, dimensions, points = state.status, len(model.priors), len(model.record.points)
    if state.explored or (status.is_exact and not dimensions and points == 1):
        return []
    every = [Exploration.from_stored(each) for each in state.explorations]
    if not status.is_exact and any(each.copies == 1 for each in every):
        every = []  # the likelihood seemed exact, and has since drawn a random number
    if all(each.has_ended for each in every):
        every += next_explorations(every, dimensions, bool(status.is_exact), status.least_copies)
    state.reopen()
    if all(each.has_ended for each in every):
        state.explorations, state.explored = [], pooled(every).to_stored()
        return []
    state.explorations = [each.to_stored() for each in every]
    return [
        Explore(model.name, key, partial(explore, each, dimensions, points), start=number)
        for number, each in enumerate(every)
        if not each.has_ended
    ]


def _proposal_request(model: TrialwiseModel, key: str, state: AdaptiveState) -> FitProposal:
    status, priors = state.status, model.priors_of(key)
    so_far = _explored(state), [*state.rounds], state.rows, bool(status.is_exact), status.is_biased
    return FitProposal(model.name, key, partial(_round, priors, model.record.points, *so_far))


def _round(priors: JointPrior, points: Points, *so_far: Any) -> Round:
    """Choose a fit's next round, on a worker, within the model's constraint."""
    new = next_round(len(priors), len(points), *so_far)
    return replace(new, proposal=kept_within(new.proposal, priors, points))


def _add_rows(model: TrialwiseModel, state: AdaptiveState) -> None:
    """Add the wanted rows of the latest round. A fit that is not yet done wants them all."""
    status = state.status
    if model.is_automatic and not status.is_enough:
        whole = sum(each.rows for each in state.rounds)
        status.wanted = max(status.wanted, min(whole, most_rows(state.rounds)))
    state.grow()


def _explored(state: AdaptiveState) -> Explored | None:
    return Explored.from_stored(state.explored) if state.explored else None


def _has_failed_exploration(state: AdaptiveState) -> bool:
    return state.status.failed > int(np.sum(state.arrays["status"] == FAILED))


def evidence_of(model: TrialwiseModel, key: str, state: AdaptiveState) -> Estimate:
    """Return a fit's evidence under the study's priors."""
    return _evidence_and_posterior(model, key, state, None)[0]


def _evidence_and_posterior(
    model: TrialwiseModel, key: str, state: AdaptiveState, reweighting: Reweighting | None
) -> tuple[Estimate, WeightedDraws | None]:
    rows = state.rows
    if state.status.is_given_up or not len(rows):
        why = Code.TOO_MANY_FAILED if state.status.failed else Code.NO_ROUNDS
        return Estimate.refused(Note.reason(Code.ALL_ZERO if len(rows) else why)), None
    parameters, reweight = model.parameters(key, state, slice(len(rows))), np.zeros(len(rows))
    if reweighting:
        reweight = reweighting.log_ratio(parameters) + reweighting.log_scale
    evidence = log_evidence(state.rounds, rows, _explored(state), reweight)
    if evidence.has_reason(Code.ALL_ZERO) and _is_ruled_out(model, state):
        return ZERO._replace(reason=Note.reason(Code.IMPOSSIBLE)), None
    if evidence.reason:
        return evidence, None
    logs = log_weights(state.rounds, rows) + reweight
    kept = logs > -np.inf
    parameters = {name: values[kept] for name, values in sorted(parameters.items())}
    prior = prior_draws(
        reweighting.new if reweighting else model.priors_of(key), model.record.points
    )
    return evidence, WeightedDraws(parameters, Weights.from_logs(logs[kept]).values, prior)


def _is_ruled_out(model: TrialwiseModel, state: AdaptiveState) -> bool:
    """Return whether an exact likelihood was zero at every grid point, with no prior to search."""
    lost = np.unique(state.arrays["point"][state.arrays["lost_at"] >= 0])
    # A zero that was never checked may be an underflow.
    is_exact = state.status.is_exact and state.status.checked_code
    return bool(is_exact) and not model.priors and len(lost) == len(model.record.points)
