"""What a run keeps of its `data`: the trials that its rows were made on, and their form."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bayesweep.data.trials import Trials
from bayesweep.errors import RunError
from bayesweep.simulators.cohort import Earlier
from bayesweep.store.files import write_if_changed
from bayesweep.store.folder import RunFolder
from bayesweep.store.manifest import read_points
from bayesweep.store.simulations import Simulations
from bayesweep.study.points import TRIALS


def trials_file(run: Path, key: str) -> Path:
    return run / "trials" / f"{key}.parquet"


def keep_trials(folder: RunFolder, trials: Iterable[Trials]) -> None:
    for each in trials:
        if not (path := trials_file(folder.path, each.key)).is_file():
            write_if_changed(path, each.to_parquet())


def read_trials(folder: RunFolder, key: str) -> Trials:
    path = trials_file(folder.path, key)
    try:
        return Trials.from_parquet(path.read_bytes())
    except (OSError, ValueError) as error:
        raise RunError(f"{path} is damaged or missing: delete it, and run again") from error


def data_notes(folder: RunFolder) -> dict[str, Any]:
    return json.loads(folder.data_notes.read_bytes()) if folder.data_notes.is_file() else {}


def note_data(folder: RunFolder, **notes: Any) -> None:
    write_if_changed(folder.data_notes, json.dumps(data_notes(folder) | notes, indent=1).encode())


def earlier_designs(folder: RunFolder) -> Earlier:
    """Of the models that have finished rows. Any other starts afresh."""
    if not (folder.data_notes.is_file() and folder.record and folder.store.is_dir()):
        return Earlier()
    models = Simulations.open(folder.store).models
    keys = {
        name: points.axes[TRIALS].values
        for name in folder.record["models"]
        if name in models and models[name].statistics
        if (points := read_points(folder, name)).has_designs
    }
    notes = data_notes(folder)
    columns = notes.get("design_columns") if keys else None
    return Earlier(folder.path, columns, keys, notes.get("imported", {}))
