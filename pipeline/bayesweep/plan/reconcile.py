"""Applies a diff: brings a locked run folder into line with its study."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from bayesweep.data.observed import Observed
from bayesweep.plan.diff import Diff, Fate, ModelDiff
from bayesweep.plan.migration import migrate
from bayesweep.plan.run_inputs import keep_inputs
from bayesweep.plan.study import Plan
from bayesweep.simulators.environment import OF_WORKERS, environment
from bayesweep.simulators.row_batch import DONE, PENDING
from bayesweep.store.adaptive import AdaptiveModel, read_adaptive
from bayesweep.store.fit_files import FitFiles
from bayesweep.store.identity import ModelRecord, digest, extended, with_source
from bayesweep.store.layout import Layout, ModelLayout
from bayesweep.store.manifest import keep_earlier_code, remove_results, write_manifest
from bayesweep.store.set_aside import set_aside_fit, set_aside_run
from bayesweep.store.workspace import Workspace
from bayesweep.store.writer import Writer
from bayesweep.study.sampler import stored_names, words_of


def set_aside_outdated(workspace: Workspace, diff: Diff) -> None:
    """Keep a copy of the run, and then erase the rows that do not belong to the study."""
    folder, rows = workspace.folder, diff.describe_outdated()
    place = folder.given / set_aside_run(folder).relative_to(folder.path)
    workspace.say(f"Setting aside {rows}. The run as it was is in {place}.")
    remove_results(folder)
    for path in (path for files in diff.outdated_fits() for path in files.paths()):
        path.unlink()
    for name in (name for name, each in diff.prior_rows.items() if each.fate is Fate.OUTDATED):
        workspace.erase(name)


def reconcile(
    workspace: Workspace,
    plan: Plan,
    diff: Diff,
    observed: Sequence[Observed],
    adaptive: dict[str, AdaptiveModel],
) -> None:
    """Create, resume or extend the run. No model of `diff` may be outdated.

    A kill at any point leaves a folder that the same command goes on from.
    """
    folder = workspace.folder
    kept = [name for name, each in diff.prior_rows.items() if each.keeps_rows]
    workspace.recover()
    if not workspace.has_adopted:
        migrate(workspace, plan, kept)
    _clear_unclaimed_fits(workspace, diff)
    records = {
        name: (_continued if each.keeps_rows else _restarted)(workspace, name, each)
        for name, each in diff.prior_rows.items()
    }
    accepted = [
        e.old for d in (diff.prior_rows, diff.trialwise) for e in d.values() if _is_accepted(e)
    ]
    keep_earlier_code(folder, [record.source for record in accepted if record])
    # `--until` adopts again, by when the user may have edited the originals.
    stale_tables = [] if workspace.has_adopted else keep_inputs(folder, plan)
    environments = _environments(workspace)
    document = _with_draws(plan, {name: records[name].draws for name in plan.models})
    write_manifest(folder, document, observed, records, environments)
    for path in stale_tables:
        path.unlink(missing_ok=True)
    workspace.list_adaptive(adaptive)
    workspace.records, workspace.has_adopted = records, True
    workspace.recoded = {name for name, each in diff.prior_rows.items() if _is_accepted(each)}
    folder.receipts.mkdir(exist_ok=True)
    layout = _layout(workspace, plan, environments[0], kept)
    if workspace.writer:
        workspace.writer.lay_out(layout)
    else:
        workspace.writer = Writer.create(folder.store, layout)
    workspace.repair(thorough=False)
    workspace.packer.pack_all(adaptive)


def _is_accepted(model: ModelDiff) -> bool:
    return model.fate is Fate.ACCEPTED


def _clear_unclaimed_fits(workspace: Workspace, diff: Diff) -> None:
    """Set aside the fits whose code no record vouches for, or delete them if none has rows.

    That includes fits which the study has stopped asking for, since it may come back to them.
    """
    for name in {*diff.prior_rows, *diff.trialwise, *read_adaptive(workspace.folder)}:
        own, files = diff.of_fits(name), FitFiles(workspace.folder.rounds, digest(name))
        if own and own.old and own.keeps_rows and not own.old.unsound:
            continue
        if name in diff.trialwise and diff.trialwise[name].is_unchanged:
            continue  # it has no rows yet, but its explorations may have taken hours
        workspace.packer.name_damaged(files.packed().damaged)
        has_rows = any(files.status(each).done for each in files.names())
        for path in files.paths():
            remove_results(workspace.folder)
            if has_rows:
                set_aside_fit(workspace.folder, path)
            path.unlink(missing_ok=True)


def _continued(workspace: Workspace, name: str, model: ModelDiff) -> ModelRecord:
    """Return the record of a model that keeps its rows, with the study's draws and points."""
    old, wanted, store = workspace.records[name], model.new, workspace.store
    assert wanted is not None
    if _is_accepted(model):
        old = with_source(old, wanted, store.stretches(name, DONE))
    finished = old.rows
    if wanted.draws < old.draws:
        pending = store.stretches(name, PENDING)
        if pending and pending[-1][1] == old.rows:
            finished = pending[-1][0]
    record = extended(old, old.points.extended_to(wanted.points)[0], wanted.draws, finished)
    if record.draws > wanted.draws:
        workspace.say(
            f"{name} keeps the {record.draws:,} draws it already has, "
            f"though the study asks for {wanted.draws:,}."
        )
    return record


def _restarted(workspace: Workspace, name: str, model: ModelDiff) -> ModelRecord:
    """Return the record of a model without rows. If it has changed, its failures are retried."""
    old, wanted = model.old, model.new
    assert wanted is not None
    if old and name in workspace.statistics:
        if model.is_unchanged and old.points.to_bytes() == wanted.points.to_bytes():
            return wanted
        workspace.store.reopen(name)
    return replace(wanted, files={})


def _environments(workspace: Workspace) -> list[dict[str, str]]:
    """Return the software and hardware that the run has had, and say if they have changed."""
    earlier = workspace.folder.manifest["environments"] if workspace.folder.manifest else []
    now = environment()
    if not earlier or now == {k: v for k, v in earlier[-1].items() if not k.startswith(OF_WORKERS)}:
        return earlier or [now]
    changes = [
        f"{k} was {earlier[-1].get(k)}, now {v}" for k, v in now.items() if earlier[-1].get(k) != v
    ]
    workspace.say(
        f"This run resumes under other software or hardware ({'; '.join(changes)}), "
        "so new rows may differ in their last bits or random draws from an undisturbed run's."
    )
    return [*earlier, now]


def _layout(
    workspace: Workspace, plan: Plan, software: dict[str, str], kept: Collection[str]
) -> Layout:
    """Return the store's layout, with room for the rows of the workspace's records."""
    layout = workspace.writer.layout if workspace.writer else Layout(software=software)
    records = workspace.records
    # Codes are shared by all models, and only ever appended.
    labels = {n: list(v) for each in layout.models.values() for n, v in each.labels.items()}
    words = {m: words_of(each.constants, records[m].points) for m, each in plan.models.items()}
    for name, values in (item for each in words.values() for item in each.items()):
        labels[name] = list(dict.fromkeys([*labels.get(name, ()), *values]))
    models = {
        name: ModelLayout(
            rows=record.rows,
            points=len(record.points),
            parameters=stored_names(model.constants, model.priors, record.points)
            if model
            else plan.imported[name].parameters,
            statistics=layout.models[name].statistics if name in kept else (),
            labels={parameter: labels[parameter] for parameter in words.get(name, ())},
        )
        for name, record in records.items()
        for model in [plan.models.get(name)]
    }
    dropped = {name: ModelLayout(rows=0) for name in layout.models if name not in models}
    return replace(layout, seed=plan.spec.seed).with_models(dropped | models)


def _with_draws(plan: Plan, draws: Mapping[str, int]) -> dict[str, Any]:
    """Return the resolved study, saying how many draws the run really has."""
    document = plan.document | {"models": {n: dict(m) for n, m in plan.document["models"].items()}}
    specs = {name: plan.spec.models[name] for name in draws}
    shared = [draws[name] for name, spec in specs.items() if spec.draws is None]
    if shared:
        document["draws"] = min(shared)
    for name, spec in specs.items():
        if spec.draws is not None or draws[name] != document["draws"]:
            document["models"][name]["draws"] = draws[name]
    return document
