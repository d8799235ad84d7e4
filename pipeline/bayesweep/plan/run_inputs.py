"""The copies that a run folder keeps of a study's code, files and tables."""

import shutil
from collections.abc import Collection
from pathlib import Path

from bayesweep.errors import InputError
from bayesweep.plan.inputs import normal
from bayesweep.plan.participants import EarlierRun
from bayesweep.plan.study import Plan
from bayesweep.plan.table_copies import tables_in
from bayesweep.store.files import write_if_changed
from bayesweep.store.folder import RunFolder
from bayesweep.store.manifest import copy_inputs, read_points
from bayesweep.store.simulations import Simulations
from bayesweep.store.trials import data_notes, keep_trials, note_data
from bayesweep.study.definition import INPUTS
from bayesweep.study.points import TRIALS


def check_tables(folder: RunFolder, plan: Plan) -> None:
    """Raise InputError if the run's copy of a table would overwrite the user's own."""
    for name in _originals(folder, plan, plan.inputs.tables):
        raise InputError(
            f"{folder.given / name} is your own table, but is where the run keeps its copy "
            "without the unused columns. Move it out of the run folder, or use another --out."
        )


def keep_inputs(folder: RunFolder, plan: Plan) -> list[Path]:
    """Copy the study's inputs into the run folder.

    Returns the earlier tables that they replace, to delete once the manifest no longer names them.
    """
    tables, participants = plan.inputs.tables, plan.participants
    for name, table in tables.items():
        write_if_changed(folder.path / name, table.content())
    if participants:
        note_data(folder, tables_are_pruned=True, path_patterns=plan.table_copies.patterns)
    copy_inputs(folder, plan.inputs.copies)
    if participants and plan.has_designs:
        keep_trials(folder, participants.designs.values())
        note_data(folder, design_columns=participants.design_columns)
    if surveys := {k: v for each in plan.imported.values() for k, v in each.survey.items()}:
        note_data(folder, imported=surveys)
    fitted = (each for model in plan.trialwise.values() for each in model.trials.values())
    keep_trials(folder, [*fitted, *plan.tables.values()])
    earlier = tables_in(folder.manifest["study"]) if folder.manifest else []
    kept = {*tables, *plan.inputs.copies, *_originals(folder, plan, earlier)}
    stale = (normal(folder.path / name) for name in earlier if name not in kept)
    return [path for path in stale if path.is_relative_to(normal(folder.path / INPUTS))]


def stage_inputs(folder: RunFolder, plan: Plan) -> Path:
    """Copy what the simulators need to a passing place in the run folder, and return that place.

    Workers can then try a study's models before the folder has adopted it.
    """
    shutil.rmtree(folder.staged, ignore_errors=True)
    staged, imported = RunFolder(folder.staged), {e.file.kept_as for e in plan.imported.values()}
    copy_inputs(staged, {n: each for n, each in plan.inputs.copies.items() if n not in imported})
    keep_trials(staged, (t for model in plan.trialwise.values() for t in model.trials.values()))
    return staged.path


def earlier_designs(folder: RunFolder, without: Collection[str] = ()) -> EarlierRun:
    """Return the designs on which models have finished rows. Any other model starts afresh."""
    if not (folder.data_notes.is_file() and folder.manifest and folder.store.is_dir()):
        return EarlierRun()
    models = Simulations.open(folder.store).models
    keys = {
        name: points.axes[TRIALS].values
        for name in folder.manifest["models"]
        if name in models and models[name].statistics and name not in without
        if (points := read_points(folder, name)).has_designs
    }
    notes = data_notes(folder)
    columns = notes.get("design_columns") if keys else None
    return EarlierRun(folder.path, columns, keys, notes.get("imported", {}))


def _originals(folder: RunFolder, plan: Plan, names: Collection[str]) -> list[str]:
    """Return those of these places in the run folder that hold one of the user's own tables."""
    sources = {each.source.resolve() for each in plan.inputs.tables.values() if not each.is_copy}
    paths = {name: folder.path / name for name in names}
    return [name for name, path in paths.items() if path.parent.resolve() / path.name in sources]
