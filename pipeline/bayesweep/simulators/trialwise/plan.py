"""A trialwise model, checked against the participants' trials."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from bayesweep.data.trials import Trials
from bayesweep.simulators.cohort import Cohort
from bayesweep.simulators.model_plan import ModelPlan
from bayesweep.simulators.trialwise.interface import (
    METHODS,
    check_class,
    has,
    named_by,
    named_by_task,
)
from bayesweep.study.problems import Problem, under


@dataclass(frozen=True)
class TrialwisePlan:
    model: ModelPlan
    rows: int | None  # for each participant; None leaves it to the default
    has_likelihood: bool
    columns: list[str]  # that its code names
    trials: Mapping[str, Trials]  # by participant, with only those columns and the responses

    def cautions(self, cohort: Cohort) -> Iterator[str]:
        """`respond` can turn a NaN into an ordinary response, and nothing would show it."""
        said: set[str] = set()
        for each in cohort.participants:
            trials = self.trials[each.name]
            is_answered = trials.table[list(trials.responses)].notna().any(axis=1)
            for name in {*trials.table} - {*trials.responses} - said:
                if (gaps := trials.table[name].isna() & is_answered).any():
                    said.add(name)
                    yield f"{each.place(int(gaps.idxmax()))}: {name!r} is empty, so models get NaN"


def columns_named(model: ModelPlan) -> list[str]:
    with model.code.all_loaded() as functions:
        cls: Any = functions[0]
        names = [name for method in METHODS for name in named_by(cls, method)]
        return list(dict.fromkeys(names + (named_by_task(functions[1]) if functions[1:] else [])))


def plan_trialwise(model: ModelPlan, rows: int | None, cohort: Cohort | None) -> TrialwisePlan:
    key = ("models", model.name)
    if cohort is None or not cohort.spec.responses:
        raise Problem(
            "is trialwise, so the study needs trials, as in data: {file: trials.csv, by: "
            "participant, responses: [choice]}",
            *key,
            "simulator",
        )
    spec, columns = cohort.spec, columns_named(model)
    with under("data"):
        trials = {each.name: each.trials_for(columns) for each in cohort.participants}
    with model.code.all_loaded() as functions, under(*key):
        cls: Any = functions[0]
        task = functions[1] if functions[1:] else model.task or None
        designs: Collection[Any] = {tuple(p.trials.design_columns) for p in cohort.participants}
        for design in designs:
            check_class(cls, model.passed, design, spec.responses, spec.outcomes, task)  # type: ignore[arg-type]
        return TrialwisePlan(model, rows, has(cls, "likelihood"), columns, trials)
