"""The rounds of an ordinary simulator, whose rows are datasets, and whose fits workers make."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from bayesweep.adaptive.protocol import FitResult
from bayesweep.adaptive.surrogate_likelihood.evidence import joint_evidence, log_weights
from bayesweep.adaptive.surrogate_likelihood.fitting import (
    FitRows,
    first_round,
    fit_likelihood,
    next_round,
)
from bayesweep.estimates.weighted_draws import WeightedDraws
from bayesweep.estimates.weights import Weights
from bayesweep.simulators.requests import (
    FitLikelihood,
    FitProposal,
    FitRequest,
    Reply,
    RoundRows,
    SimulateRound,
)
from bayesweep.simulators.row_batch import FAILED, PENDING
from bayesweep.store.adaptive import JointModel
from bayesweep.store.adaptive_state import AdaptiveState
from bayesweep.store.workspace import Workspace
from bayesweep.study.reweighting import Reweighting
from bayesweep.study.rounds import prior_draws, values_at
from bayesweep.study.streams import entropy

TASK_SECONDS = 1.0  # long enough to hide the cost of a task
FIRST_ROWS = 2  # for each worker, until it is known how long a row takes
SHORTEST_SECONDS = 0.05  # of a task that is cut short only to give every worker one


class JointRounds:
    """Simulates ever nearer to the observed statistics, and ends by fitting their likelihood."""

    def __init__(self, workspace: Workspace, workers: Callable[[], int]) -> None:
        """`workers` says how many there are now, which sets the size of tasks."""
        self._workspace, self._workers = workspace, workers

    def is_due(self, model: JointModel, key: str) -> bool:
        """Return whether a fit is unfinished."""
        return not model.status(key).has_ended(model.rows)

    def next_tasks(self, model: JointModel, key: str, state: AdaptiveState) -> Sequence[FitRequest]:
        """Return the pending rows, or a new round's choice, or at last the likelihood's fit."""
        status, arrays = state.status, state.arrays
        if len(state) < min(status.wanted, sum(each.rows for each in state.rounds)):
            state.grow()
        if PENDING in arrays["status"]:
            return [*self._pending_rows(model, key, state)]
        goal, points = model.goals[key], model.points(key)
        if not state.rounds:
            work = partial(first_round, len(model.priors), len(points), len(goal.values))
            return [FitProposal(model.name, key, work)]
        failed = arrays["status"] == FAILED
        status.is_given_up = bool(failed.all())
        held = {name: arrays[name] for name in ("scores", "point", "log_ratio", "statistics")}
        rows = FitRows(goal, model.priors, points, list(state.rounds), **held, failed=failed)
        if len(state) < status.wanted and not status.is_given_up:
            return [FitProposal(model.name, key, partial(next_round, rows))]
        if status.is_finished:
            return []
        return [FitLikelihood(model.name, key, partial(fit_likelihood, rows))]

    def accept(
        self, model: JointModel, state: AdaptiveState, request: FitRequest, reply: Reply
    ) -> None:
        """Store some datasets, a new round, or the fitted likelihood."""
        if isinstance(request, SimulateRound):
            for batch in reply.found:
                self._workspace.admit_batch(batch)
                state.record_batch(batch, model.statistics(request.key), request.whole_round)
        elif isinstance(request, FitProposal):
            state.rounds.append(reply.found)
        else:
            state.derived, state.status.diagnostics = reply.found
            for name in ("log_likelihood", "log_weight"):
                state.arrays[name] = state.derived.pop(name)
            state.status.is_finished = True

    @staticmethod
    def result(model: JointModel, key: str, reweighting: Reweighting | None) -> FitResult:
        """Return the fitted likelihood's integral over the prior, and the posterior under it."""
        state, points = model.state(key), model.points(key)
        fit, priors = state.derived, model.priors
        values = priors.flat(values_at(priors, points, fit["scores"], fit["point"]))
        reweight = reweighting.log_ratio(values) + reweighting.log_scale if reweighting else 0.0
        evidence, posterior = joint_evidence(fit, state.status.diagnostics, reweight), None
        free = sorted(values.keys() - model.goals[key].design.keys())
        if free and not evidence.reason:
            weights = Weights.from_logs(log_weights(fit) + reweight).values
            kept = weights > 0
            prior = prior_draws(reweighting.new if reweighting else priors, points)
            posterior = WeightedDraws({n: values[n][kept] for n in free}, weights[kept], prior)
        return FitResult(key, state.status, evidence, posterior)

    @staticmethod
    def replay(
        model: JointModel, key: str, state: AdaptiveState, row: int
    ) -> tuple[SimulateRound, int]:
        """Return the request for the row's whole round, and the row's place in it."""
        rows, whole = _draw_round(model, key, state, state.round_of_rows[row])
        return SimulateRound(model.name, key, rows, (), whole), row - whole.start

    def _pending_rows(
        self, model: JointModel, key: str, state: AdaptiveState
    ) -> Iterator[SimulateRound]:
        """Yield tasks for the first round that has pending rows. Their size changes no number."""
        pending, status = np.flatnonzero(state.arrays["status"] == PENDING), state.status
        rows, whole = _draw_round(model, key, state, state.round_of_rows[pending[0]])
        calls = np.unique((pending[pending < whole.stop] - whole.start) // model.unit)
        size, workers = -(-FIRST_ROWS // model.unit), max(self._workers(), 1)
        if status.seconds:
            seconds = status.seconds / (status.done + status.failed or 1) * model.unit
            fair = max(len(calls) / workers, SHORTEST_SECONDS / seconds)
            size = max(round(min(TASK_SECONDS / seconds, fair)), 1)
        else:
            calls = calls[: size * workers]
        names = self._workspace.store.models[model.name].statistics
        for run in np.split(calls, np.flatnonzero(np.diff(calls) > 1) + 1):
            for part in np.array_split(run * model.unit, -(-len(run) // size)):
                some = rows.part(int(part[0]), int(part[-1]) + model.unit)
                yield SimulateRound(model.name, key, some, names, whole)


def _draw_round(
    model: JointModel, key: str, state: AdaptiveState, number: int
) -> tuple[RoundRows, range]:
    """Draw a round's parameters, filled up to whole calls, and note them in the fit's arrays.

    Also returns the round's rows, as the fit numbers them.
    """
    own, first = state.rounds[number], sum(each.rows for each in state.rounds[:number])
    seed = entropy(model.record.meaning["seed"], model.name, key, int(number))
    rng, count = np.random.Generator(np.random.PCG64DXSM(seed)), own.rows + -own.rows % model.unit
    drawn = own.proposal.draw(rng, count, model.region(key))
    rows = np.flatnonzero(state.round_of_rows == number)
    for name, values in zip(("scores", "point", "log_ratio"), drawn, strict=True):
        state.arrays[name][rows] = values[: len(rows)]
    varying = values_at(model.priors, model.points(key), *drawn[:2])
    return RoundRows(seed, 0, count, varying), range(first, first + own.rows)
