"""`bayesweep check` of trialwise models: their checks, and one fit to show what they cost."""

import tempfile
import time
from collections.abc import Generator, Sequence
from contextlib import closing
from functools import partial

from bayesweep.adaptive.trialwise.method import TrialwiseRounds
from bayesweep.errors import InputError
from bayesweep.plan.adaptive_models import trialwise_models
from bayesweep.plan.diff import Diff
from bayesweep.plan.model_checks import check_models, explained
from bayesweep.plan.space import bytes_per_adaptive_row
from bayesweep.plan.study import Plan
from bayesweep.plan.worker_specs import trialwise_spec
from bayesweep.simulators.requests import EstimateLikelihood, FitRequest, Reply, TrialRequest
from bayesweep.simulators.sandbox.runner import Runner, packed
from bayesweep.store.adaptive import TrialwiseModel
from bayesweep.store.adaptive_state import AdaptiveState
from bayesweep.store.folder import RunFolder
from bayesweep.waiting import at_step, waiting
from bayesweep.wording import counted, duration

FIT_SECONDS = 5.0  # for each model, since someone is waiting at the terminal


def check_trialwise(plan: Plan) -> Generator[str, None, tuple[float, float, bool]]:
    """Check the trialwise models, and fit each to the first participant, yielding lines on them.

    Returns the seconds and bytes that all fits are likely to take, and whether some may take far
    more, since its first fit was cut short.
    """
    specs = {name: trialwise_spec(plan, name) for name in plan.trialwise}
    seconds, size, is_least = 0.0, 0.0, False
    with closing(Runner(packed(specs), None)) as runner, tempfile.TemporaryDirectory() as empty:
        with waiting("Checking the models against the trials"):
            findings = check_models(plan, partial(replies_from, runner))
        method = TrialwiseRounds(findings, None, partial(explained, plan), print)
        diff = Diff.between(RunFolder(empty), plan, plan.draws, False)
        for name, model in trialwise_models(plan, diff).items():
            with waiting(f"Fitting {name} to the first participant"):
                state, own = _first_fit(plan, runner, method, model)
            status, fits = state.status, len(model.distinct_keys)
            rows = status.wanted
            about = ("about " if state.rounds else "at least ") if model.is_automatic else ""
            yield f"{name}: {about}{counted(rows, 'adaptive row')} for each of {fits:,} datasets"
            if status.is_exact:
                yield "  its likelihood is exact"
            elif state.rounds:
                yield f"  about {state.rounds[-1].copies:,} copies a row"
            if not state.rounds:
                yield f"  the search for its first posterior had not ended after {duration(own)}"
            seconds, is_least = seconds + own * fits, is_least or not state.rounds
            size += rows * fits * bytes_per_adaptive_row(len(model.priors))
    return seconds, size, is_least


def replies_from(runner: Runner, requests: Sequence[FitRequest]) -> list[Reply]:
    """Return the replies to some requests, from a sandbox on this machine."""
    found: list[Reply] = []
    for request in requests:
        at_step(f"{len(found):,} of {len(requests):,}")
        found += filter(None, [runner.reply(request)])
    return found


def _first_fit(
    plan: Plan, runner: Runner, method: TrialwiseRounds, model: TrialwiseModel
) -> tuple[AdaptiveState, float]:
    """Take a fit as far as the time allows. Return it, and its seconds up to its round's end."""
    key, deadline = model.distinct_keys[0], time.monotonic() + FIT_SECONDS
    state, seconds = model.state(key), 0.0
    state.status.wanted = model.rows
    while requests := method.next_tasks(model, key, state):
        for request in requests:
            began = time.monotonic()
            (reply,) = replies_from(runner, [request])
            if reply.failure and isinstance(request, TrialRequest):
                raise InputError(f"{model.name}: {explained(plan, request, reply)}")
            method.accept(model, state, request, reply)
            seconds += reply.seconds or time.monotonic() - began
            is_late = time.monotonic() > deadline
            if isinstance(request, EstimateLikelihood) and (is_late or not model.is_automatic):
                pending = state.status.counts(model.rows)[0]
                return state, seconds + reply.seconds / request.rows * pending
            if is_late and not state.explored:
                return state, seconds
    return state, seconds
