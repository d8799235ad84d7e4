"""From a study to what its workers are sent."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bayesweep.store.manifest import stamp_of
from bayesweep.study.code import Code
from bayesweep.study.design import Design, words_of
from bayesweep.study.inputs import Function
from bayesweep.study.plan import Plan
from bayesweep.study.record import ModelRecord, new_record
from bayesweep.sweep.job import ModelJob


def job_of(
    plan: Plan,
    name: str,
    record: ModelRecord | None = None,
    labels: Mapping[str, Sequence[Any]] | None = None,
    folder: Path | None = None,
) -> ModelJob:
    """With a run's `folder`, the job reads its copies; without, the user's own files."""
    model = plan.models[name]
    record = record or new_record(plan, model, model.draws)
    design = Design(
        name,
        plan.spec.seed,
        plan.spec.sampling == "sobol",
        model.constants,
        model.priors,
        record.points,
        record.segments,
        labels or words_of(model.constants, record.points),
    )

    def code_of(function: Function) -> Code:
        if folder is None:
            return function.code
        return function.code.copied_to({p: folder / n for p, n in plan.inputs.kept_as.items()})

    return ModelJob(
        design,
        plan.spec.seed,
        code_of(model.simulator),
        code_of(plan.summary) if plan.summary else None,
        {n: folder / file.kept_as if folder else file.path for n, file in model.files.items()},
        model.passed,
        model.takes_size,
        model.simulator.block,
        model.timeout,
        stamp_of(name, record),
    )
