"""Checks every trialwise model on every participant, and says what must be mended first."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesweep.data.options import MOST_CODES
from bayesweep.errors import InputError
from bayesweep.plan.study import Plan
from bayesweep.plan.trialwise import ASK_ABOUT_ABSENCE
from bayesweep.simulators.requests import (
    CheckClass,
    CheckTrials,
    CheckTrialsThoroughly,
    Reply,
    SearchPrior,
    TrialRequest,
)
from bayesweep.simulators.trialwise.checks.codes import is_apart
from bayesweep.simulators.trialwise.checks.nearness import IMPOSSIBLE, is_usual_code, unreached
from bayesweep.simulators.trialwise.columns import are_whole, is_missing, shown
from bayesweep.simulators.trialwise.trial_sequence import TrialSequence
from bayesweep.store.folder import STAGED
from bayesweep.wording import counted

if TYPE_CHECKING:
    from bayesweep.data.participants import Participant
    from bayesweep.simulators.trialwise.checks.trials import CheckResult

Ask = Callable[[Sequence[TrialRequest]], Sequence[Reply]]  # replies to requests, in their order

_MOST_THOROUGH = 4  # participants who get the slower checks as well


def check_models(
    plan: Plan, ask: Ask, names: Collection[str] | None = None
) -> dict[tuple[str, str], "CheckResult"]:
    """Check the models on these participants, or on all. Raise InputError if anything is amiss.

    The findings are by model and by the key of a participant's trials.
    """
    assert plan.participants is not None
    people = [p for p in plan.participants if names is None or p.name in names]
    checks = _ModelChecks(plan, ask, people)
    checks.check_classes()
    found = checks.check_participants()
    checks.check_absence(found)
    for each in people:
        checks.check_measures(each, found)
    checks.check_nearness(found)
    checks.check_codes(found)
    return found


def check_classes(plan: Plan, ask: Ask) -> None:
    """Raise InputError at the mistakes that do not depend on the participants' responses."""
    assert plan.participants is not None
    _ModelChecks(plan, ask, plan.participants).check_classes()


def explained(plan: Plan, request: TrialRequest, reply: Reply) -> str:
    """Return a failure's message, led by the participant and the line that it concerns."""
    assert plan.participants is not None and reply.failure is not None
    message, stack = reply.failure.message, reply.failure.traceback
    stack = stack.replace(f"/{STAGED}/", "/")  # the lasting copy has the same lines
    text = (stack if message in stack else f"{message}\n{stack}").rstrip()
    trials, people = plan.trialwise[request.model].trials, plan.participants
    for each in people if reply.cells else ():
        table = each.trials.table
        cells = [(table[n], value) for n, value in (reply.cells or {}).items() if n in table]
        found = np.all(
            [c.isna() if is_missing(value) else c == value for c, value in cells], axis=0
        )
        if found.any():
            return f"{_place(each, int(found.argmax()))}: {text}"
    owner = next(each for each in people if trials[each.name].key == request.trials_key)
    return text if reply.trial is None else f"{_place(owner, reply.trial)}: {text}"


def _place(participant: "Participant", trial: int) -> str:
    return f"participant {participant.name!r}, {participant.place(trial)}"


class _ModelChecks:
    """The checks, as requests to workers and judgements of their replies."""

    def __init__(self, plan: Plan, ask: Ask, people: list["Participant"]) -> None:
        self.plan, self.ask, self.people = plan, ask, people
        self.keys = {
            model: {each.name: own.trials[each.name].key for each in people}
            for model, own in plan.trialwise.items()
        }

    def check_classes(self) -> None:
        """Have each class checked on a few participants."""
        requests = []
        for model, keys in self.keys.items():
            first, *rest = dict.fromkeys(keys.values())
            others = dict.fromkeys([*self._covering(model)[1:], *rest[-1:], *rest[:1]])
            requests.append(CheckClass(model, first, (*others,)[: _MOST_THOROUGH - 1]))
        self._found(requests)

    def check_participants(self) -> dict[tuple[str, str], "CheckResult"]:
        """Have each model checked on everyone, and thoroughly on a few. Return the findings."""
        assert self.plan.participants is not None
        requests: dict[tuple[str, str], TrialRequest] = {}
        columns = self.plan.participants.limiting_columns
        for model, keys in self.keys.items():
            thorough = self._covering(model)
            for each in self.people:
                key, table = keys[each.name], each.trials.table
                kind = CheckTrialsThoroughly if key in thorough else CheckTrials
                limiting = {name: table[name].to_numpy() for name in columns if name in table}
                requests.setdefault((model, key), kind(model, key, limiting))
        return self._found([*requests.values()])

    def check_absence(self, found: Mapping[tuple[str, str], "CheckResult"]) -> None:
        """Ask what an unanswered trial means, if a model could have given one."""
        participants = self.plan.participants
        able = [model for (model, _), each in found.items() if each.can_be_absent]
        assert participants is not None
        if able and participants.spec.no_response is None:
            for each in (each for each in participants if each.trials.unanswered.any()):
                raise InputError(
                    f"{_place(each, int(each.trials.unanswered.argmax()))}: there is no response, "
                    f"and {able[0]} can give none too. {ASK_ABOUT_ABSENCE}"
                )

    def check_measures(
        self, participant: "Participant", found: Mapping[tuple[str, str], "CheckResult"]
    ) -> None:
        """Refuse a response to which one model gives a probability, and another a density."""
        own = {m: found[m, keys[participant.name]].is_mass for m, keys in self.keys.items()}
        trials = participant.trials
        for name in trials.responses:
            models = [model for model in own if name in own[model]]
            are_masses = np.array([own[model][name] for model in models], bool)
            is_mixed = are_masses.any(axis=0) & ~are_masses.all(axis=0)
            for trial in np.flatnonzero(is_mixed & trials.scored & trials.table[name].notna())[:1]:
                mass, density = (models[f(are_masses[:, trial])] for f in (np.argmax, np.argmin))
                step = np.diff(np.unique(trials.table[name].dropna())).min(initial=1)
                raise InputError(
                    f"{_place(participant, trial)}: where {name!r} is "
                    f"{shown(trials.table[name][trial])}, {mass} gives a probability and {density} "
                    "a density, so their ratio would depend on the units. Give the step in which "
                    f"responses were recorded, as in statistics: {{{name}: {{resolution: "
                    f"{step:.3g}}}}}"
                )

    def check_nearness(self, found: Mapping[tuple[str, str], "CheckResult"]) -> None:
        """Refuse responses that no model comes near. Only then are the priors searched."""
        for each in self.people:
            keys = {model: own[each.name] for model, own in self.keys.items()}
            distances = np.min([found[pair].distances for pair in keys.items()], axis=0)
            if not distances.any():
                continue
            sequence = TrialSequence(each.trials_for(()))
            searched = [model for model in keys if self.plan.trialwise[model].has_likelihood]
            trials: list[int] = []
            while (now := unreached(sequence, distances)) and now != trials:
                trials = now
                requests = [SearchPrior(model, keys[model], trials) for model in searched]
                # A model may well fail this far out in its prior, which shows nothing.
                better = [reply.found for reply in self.ask(requests) if reply.failure is None]
                distances = np.min([distances, *better], axis=0)
            if now:
                raise InputError(_too_far(each, sequence, now, distances))

    def check_codes(self, found: Mapping[tuple[str, str], "CheckResult"]) -> None:
        """Refuse a code among amounts, which a model with heavy tails would take for an outlier."""
        assert self.plan.participants is not None
        everyone = self.plan.participants
        for name in everyone[0].trials.responses:
            values = np.concatenate([each.trials.table[name].dropna() for each in everyone])
            if values.dtype == object or len(distinct := np.unique(values)) <= MOST_CODES:
                continue
            for value in distinct[[0, -1]].tolist():
                looks_it = is_usual_code(shown(value))
                is_code = (looks_it or np.sum(values == value) > 1) and is_apart(value, [*distinct])
                for each in self.people if is_code or looks_it or value == 0 else ():
                    own = [found[model, keys[each.name]] for model, keys in self.keys.items()]
                    trials = np.flatnonzero((each.trials.table[name] == value) & each.trials.scored)
                    if not len(trials) or any((name, value) in v.point_masses for v in own):
                        continue
                    # As a time of 0 is for a log-normal model, though not for its rival.
                    is_ruled_out = not are_whole(values) and any(
                        v.distances[trials[0]] == IMPOSSIBLE for v in own
                    )
                    if is_code or is_ruled_out:
                        raise InputError(
                            f"{_place(each, trials[0])}: {name!r} is {shown(value)}, which looks "
                            "like a code for no response, and would decide the comparison. List it "
                            "under `missing`, or give the models a point mass there"
                        )

    def _covering(self, model: str) -> list[str]:
        """Return the keys of a few participants, who between them meet each level of the design."""
        found: list[str] = []
        seen: set[tuple[str, Any]] = set()
        for trials in (self.plan.trialwise[model].trials[each.name] for each in self.people):
            columns = {name: trials.table[name].dropna().unique() for name in trials.design_columns}
            levels = {(n, v) for n, own in columns.items() if len(own) <= MOST_CODES for v in own}
            if not found or not levels <= seen:
                found, seen = [*found, trials.key], seen | levels
            if len(found) == _MOST_THOROUGH:
                break
        return found

    def _found(self, requests: Sequence[TrialRequest]) -> dict[tuple[str, str], Any]:
        pairs = list(zip(requests, self.ask(requests), strict=True))
        if messages := list(self._mistakes([each for each in pairs if each[1].failure])):
            raise InputError("\n".join(messages))
        return {(request.model, request.key): reply.found for request, reply in pairs}

    def _mistakes(self, failed: list[tuple[TrialRequest, Reply]]) -> Iterator[str]:
        """Yield a mistake of each model: if it can, one that points at a value of the table."""
        by_message: dict[str, list[str]] = {}
        for model in dict.fromkeys(request.model for request, _ in failed):
            own = [each for each in failed if each[0].model == model]
            request, reply = min(own, key=lambda each: each[1].cells is None)
            message = explained(self.plan, request, reply)
            if len(own) > 1 and reply.cells is None:
                message += f"\nIt also stops at {counted(len(own) - 1, 'other participant')}."
            by_message.setdefault(message, []).append(model)
        return (f"{', '.join(models)}: {message}" for message, models in by_message.items())


def _too_far(
    participant: "Participant", sequence: TrialSequence, trials: list[int], distances: np.ndarray
) -> str:
    first, count = trials[0], int(sequence.answered.sum())
    said = f"{_place(participant, first)}: {sequence.described(sequence.responses, first)}"
    share = f"That holds for {len(trials):,} of their {counted(count, 'trial')}."
    if not sequence.given[first]:
        return (
            f"{said}, and no model can give no response. {share} Let a model give none, as NaN, "
            "or leave such trials out with `no_response: skip`"
        )
    if distances[first] == IMPOSSIBLE:
        return (
            f"{said}, which no model can give. {share} If it is a code for no response, list it "
            "under `missing`. If not, use the table's codes and units in the models, or give them "
            "a lapse rate, so that every response has some chance"
        )
    return (
        f"{said}, and no model comes anywhere near that, with any parameters that its prior "
        f"allows. {share} Check that the table and the priors are in the same units, such as "
        "seconds or milliseconds. If it is a code for no response, list it under `missing`"
    )
