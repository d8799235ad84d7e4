"""A trialwise model, checked against the participants' trials."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesweep.data.constants import column_of, constants_of
from bayesweep.data.trials import Trials
from bayesweep.errors import suggest
from bayesweep.plan.joint_rounds import ON_GRID
from bayesweep.plan.model import ModelPlan
from bayesweep.plan.participants import Participants
from bayesweep.simulators.trialwise.interface import (
    check_class,
    likelihood_of,
    methods_of,
    named_by,
    required_by,
    steps_of,
)
from bayesweep.study.problems import Problem, under
from bayesweep.study.truncation import check_prior, depends_on_grid
from bayesweep.wording import counted

MOST_UNANSWERED = 0.1  # of the scored trials. More may be the design, or the very thing studied
ASK_ABOUT_ABSENCE = (
    "Say under `data` what that means: `no_response: skip` if such trials tell nothing, as where "
    "nobody was asked; or `no_response: weigh` if giving none is itself a response, as with a "
    "deadline or in go/no-go"
)


@dataclass(frozen=True)
class TrialwisePlan:
    """A trialwise model, with the trials that it is fitted to."""

    model: ModelPlan
    rows: int | None  # for each participant; None leaves it to the default
    has_likelihood: bool
    columns: list[str]  # that its code names
    trials: Mapping[str, Trials]  # by participant, with only those columns and the responses
    participants: Participants
    constants: dict[str, dict[str, Any]]  # that its priors name, by the key of the trials

    @cached_property
    def table_sample(self) -> dict[str, np.ndarray]:
        """Some rows of all participants, which show what responses a trial could have had."""
        from bayesweep.data.options import sample_of  # only now is pandas needed

        people, limiting = self.participants, self.participants.limiting_columns
        return sample_of([each.trials_for([*self.columns, *limiting]) for each in people])


def count_unanswered(participants: Participants) -> Iterator[str]:
    """Count the trials that are skipped for want of a response. Ask first if they are many."""
    if participants.spec.no_response or not participants.spec.responses:
        return
    counts = {each: int(each.trials.unanswered.sum()) for each in participants}
    if not (count := sum(counts.values())):
        return
    first = next(each for each in counts if counts[each])
    total = sum(int(each.trials.scored.sum()) for each in counts)
    place = first.place(int(first.trials.unanswered.argmax()))
    said = f"{count:,} of {counted(total, 'trial')} {'has' if count == 1 else 'have'} no response"
    said += f" (first: participant {first.name!r}, {place})"
    if count > MOST_UNANSWERED * total:
        raise Problem(f"{said}. {ASK_ABOUT_ABSENCE}", "data")
    yield f"{said}. Such trials are skipped, as under `no_response: skip`"


def columns_named(model: ModelPlan) -> list[str]:
    """Return the columns that a model's code, its task and its priors may name."""
    with model.code.all_loaded() as functions:
        cls: Any = functions[0]
        names = [name for method in methods_of(cls) for name in named_by(cls, method)]
        names += [name for task in functions[1:] for own in steps_of(task).values() for name in own]
        names += [*_required(model, functions), *map(column_of, model.personal)]
        return list(dict.fromkeys(names))


def _required(model: ModelPlan, functions: Any) -> list[str]:
    """Return the participant's constants that the constructors of a model and its task need."""
    cls, *task = functions
    own = [name for name in required_by(cls) if name not in model.passed]
    return own + [name for each in task for name in required_by(each)]


def _prior_constants(model: ModelPlan, trials: Mapping[str, Trials]) -> dict[str, dict[str, Any]]:
    """Return the constants that a model's priors name, by key. Check each participant's prior."""
    found, checked = {}, set()
    for name, each in trials.items():
        for wanted in model.personal:
            if column_of(wanted) not in each.table:
                advice = suggest(wanted, [*model.passed])
                raise Problem(f"{wanted!r} is no parameter or column. {advice:.200}", "parameters")
        found[each.key] = constants = constants_of(each, model.personal, name)
        if constants and (values := tuple(constants.values())) not in checked:
            checked.add(values)
            own = replace(model, priors=model.priors.for_participant(constants))
            try:
                check_prior(own.priors, own.points)
            except Problem as problem:
                said = ", ".join(f"{key} is {value!r}" for key, value in constants.items())
                raise Problem(
                    f"for {name!r}, where {said}: {problem.message}", *problem.key
                ) from None
            if axes := depends_on_grid(own.priors):
                raise Problem(ON_GRID.format(axes[0]), "constraint")
    return found if model.personal else {}


def plan_trialwise(
    model: ModelPlan, rows: int | None, participants: Participants | None
) -> TrialwisePlan:
    """Check a model's class against the participants' columns, and return its plan."""
    key = ("models", model.name)
    if participants is None or not participants.spec.responses:
        raise Problem(
            "is trialwise, so the study needs trials, as in data: {file: trials.csv, by: "
            "participant, responses: [choice]}",
            *key,
            "simulator",
        )
    spec, columns = participants.spec, columns_named(model)
    with under("data"):
        trials = {each.name: each.trials_for(columns) for each in participants}
    with model.code.all_loaded() as functions, under(*key):
        cls: Any = functions[0]
        task = functions[1] if functions[1:] else model.task or None
        designs: Collection[Any] = {tuple(p.trials.design_columns) for p in participants}
        for design in designs:
            check_class(cls, model.passed, design, spec.responses, spec.outcomes, task)  # type: ignore[arg-type]
        for name, each in trials.items():
            constants_of(each, _required(model, functions), name)
        stated, constants = bool(likelihood_of(cls)), _prior_constants(model, trials)
        return TrialwisePlan(model, rows, stated, columns, trials, participants, constants)
