"""`bayesweep check` of trialwise models: their checks, and a few fits to show what they cost."""

import tempfile
import time
from collections.abc import Generator, Mapping, Sequence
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
    """Check the trialwise models, and fit each to a few participants, yielding lines on them.

    Returns the seconds and bytes that all fits are likely to take, and whether they may take far
    more, since a fit was cut short or a population follows.
    """
    specs = {name: trialwise_spec(plan, name) for name in plan.trialwise}
    seconds, size, is_least = 0.0, 0.0, False
    with closing(Runner(packed(specs), None)) as runner, tempfile.TemporaryDirectory() as empty:
        with waiting("Checking the models against the trials"):
            findings = check_models(plan, partial(replies_from, runner))
        method = TrialwiseRounds(findings, None, partial(explained, plan), print)
        diff = Diff.between(RunFolder(empty), plan, plan.draws, False)
        for name, model in trialwise_models(plan, diff).items():
            lengths = {each.key: len(each.table) for each in plan.trialwise[name].trials.values()}
            with waiting(f"Fitting {name} to a few participants"):
                tried = _few_fits(plan, runner, method, model, lengths)
            states, spent = zip(*tried.values(), strict=True)
            has_ended = all(each.rounds for each in states)
            rows = sum(each.status.wanted for each in states) // len(states)
            about = ("about " if has_ended else "at least ") if model.is_automatic else ""
            fits = f"{len(lengths):,} datasets"
            yield f"{name}: {about}{counted(rows, 'adaptive row')} for each of {fits}"
            if all(each.status.is_exact for each in states):
                yield "  its likelihood is exact"
            elif copies := [each.rounds[-1].copies for each in states if each.rounds]:
                yield f"  about {max(copies):,} copies a row"
            if not has_ended:
                yield f"  the search for a posterior had not ended after {duration(spent[-1])}"
            if len(tried) < len(lengths):
                yield f"  tried on {len(tried):,}; one that it fits badly may take far longer"
            if name in plan.populations:
                yield "  its population often takes as long again, which is not counted below"
            seconds += sum(spent) * sum(lengths.values()) / sum(map(lengths.__getitem__, tried))
            is_cut_short = any(not each.status.is_finished for each in states)
            is_least |= not has_ended or name in plan.populations
            is_least |= is_cut_short and model.is_automatic
            size += rows * len(lengths) * bytes_per_adaptive_row(len(model.priors))
    return seconds, size, is_least


def replies_from(runner: Runner, requests: Sequence[FitRequest]) -> list[Reply]:
    """Return the replies to some requests, from a sandbox on this machine."""
    found: list[Reply] = []
    for request in requests:
        at_step(f"{len(found):,} of {len(requests):,}")
        found += filter(None, [runner.reply(request)])
    return found


def _few_fits(
    plan: Plan,
    runner: Runner,
    method: TrialwiseRounds,
    model: TrialwiseModel,
    lengths: Mapping[str, int],
) -> dict[str, tuple[AdaptiveState, float]]:
    """Fit the participant with most trials, and others from across the table while time allows."""
    keys, deadline, found = [*lengths], time.monotonic() + FIT_SECONDS, {}
    others = (keys[-1], keys[len(keys) // 2], keys[0])
    for key in dict.fromkeys([max(keys, key=lengths.__getitem__), *others]):
        found[key] = _fit(plan, runner, method, model, key, deadline)
        if time.monotonic() + found[key][1] > deadline:
            break
    return found


def _fit(
    plan: Plan,
    runner: Runner,
    method: TrialwiseRounds,
    model: TrialwiseModel,
    key: str,
    deadline: float,
) -> tuple[AdaptiveState, float]:
    """Take a fit as far as the time allows. Return it, and its seconds up to its round's end."""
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
