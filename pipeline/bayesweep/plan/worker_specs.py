"""From a plan to the specs that workers are sent: all they need to run one model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bayesweep.data.trials import Trials
from bayesweep.plan.model import ModelPlan
from bayesweep.plan.records import new_record
from bayesweep.plan.study import Plan
from bayesweep.simulators.worker_spec import WorkerSpec
from bayesweep.store.identity import ModelRecord
from bayesweep.store.trials import trials_file
from bayesweep.study.points import TRIALS
from bayesweep.study.sampler import Sampler, words_of


def prior_spec(
    plan: Plan,
    name: str,
    record: ModelRecord | None = None,
    labels: Mapping[str, Sequence[Any]] | None = None,
    folder: Path | None = None,
) -> WorkerSpec:
    """Return the spec for a model's datasets. It reads the copies in `folder`, or the originals."""
    model = plan.models[name]
    record = record or new_record(plan, model, model.draws)
    return replace(
        _spec(plan, model, record, labels, folder), designs=_designs(plan, record, folder)
    )


def trialwise_spec(plan: Plan, name: str, folder: Path | None = None) -> WorkerSpec:
    """Return the spec for a trialwise model's likelihoods on the participants' trials."""
    own = plan.trialwise[name]
    cls, *task = own.model.functions
    summary = [plan.summary] if plan.summary and own.model.task else []
    model = replace(own.model, functions=(cls, *summary, *task))
    spec = _spec(plan, model, new_record(plan, own.model, 0), None, folder)
    spec = replace(spec, constants=own.constants, has_summary=bool(summary))
    trials = {t.key: trials_file(folder, t.key) if folder else t for t in own.trials.values()}
    table = {"designs": trials, "resolutions": plan.resolutions, "table_sample": own.table_sample}
    return replace(spec, is_trialwise=True, **table)  # type: ignore[arg-type]


def _spec(
    plan: Plan,
    model: ModelPlan,
    record: ModelRecord,
    labels: Mapping[str, Sequence[Any]] | None,
    folder: Path | None,
) -> WorkerSpec:
    name = model.name
    sampler = Sampler(
        name,
        plan.spec.seed,
        plan.spec.sampling == "sobol",
        model.constants,
        model.priors,
        record.points,
        record.segments,
        labels or words_of(model.constants, record.points),
    )
    code = model.code
    if folder:
        code = code.copied_to({path: folder / kept for path, kept in plan.inputs.kept_as.items()})
    return WorkerSpec(
        sampler,
        plan.spec.seed,
        code,
        {n: folder / file.kept_as if folder else file.path for n, file in model.files.items()},
        model.passed,
        model.takes_size,
        model.simulator.block,
        model.timeout,
        record.rows_id(name),
        task=model.task,
    )


def _designs(plan: Plan, record: ModelRecord, folder: Path | None) -> dict[str, Trials | Path]:
    """Return the designs by key, or with a `folder` their files, which workers read at need."""
    if not (plan.participants and record.points.has_designs):
        return {}
    own = {} if folder else {each.key: each for each in plan.participants.designs.values()}
    kept = folder or plan.participants.earlier.folder
    return {
        key: own.get(key) or trials_file(kept, key) for key in record.points.axes[TRIALS].values
    }
