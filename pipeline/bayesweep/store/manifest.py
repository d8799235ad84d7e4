"""run.json: the resolved study, and what each model's rows mean."""

import filecmp
import hashlib
import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bayesweep.data.observed import Observed
from bayesweep.errors import RunError
from bayesweep.simulators.code.opened_files import SCRIPTS
from bayesweep.store.files import PARTIAL, discard, sync, write_if_changed
from bayesweep.store.folder import RunFolder
from bayesweep.store.identity import ModelRecord
from bayesweep.store.layout import FORMAT_VERSION
from bayesweep.study.definition import INPUTS
from bayesweep.study.points import Points
from bayesweep.study.sampler import Segment
from bayesweep.study.yaml_file import dump_yaml

_PROGRAM_MARKS = (b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe")  # a script, Linux, macOS


def read_records(folder: RunFolder) -> dict[str, ModelRecord]:
    """Return each model's record from run.json."""
    models = folder.manifest["models"] if folder.manifest else {}
    return {name: record_of(folder, each) for name, each in models.items()}


def record_of(folder: RunFolder, entry: dict[str, Any]) -> ModelRecord:
    """Return the record that `entry_of` gave."""
    return ModelRecord(
        entry["meaning"],
        entry["source"],
        _points_of(folder, entry),
        tuple(Segment(**segment) for segment in entry["segments"]),
        entry["earlier_sources"],
        entry.get("files", {}),
        entry.get("unsound", ""),
    )


def read_points(folder: RunFolder, model: str) -> Points:
    """Return a model's stored grid points."""
    return _points_of(folder, folder.manifest["models"][model])


def _points_of(folder: RunFolder, entry: dict[str, Any]) -> Points:
    if (name := entry["points"]) is None:
        return Points()
    path = folder.points / name
    content = path.read_bytes() if path.is_file() else b""
    if name != _points_name(content):
        raise RunError(f"{path} is damaged or missing. It lists the grid points: restore it.")
    return Points.from_bytes(content)


def write_manifest(
    folder: RunFolder,
    document: dict[str, Any],
    observed: Sequence[Observed],
    records: Mapping[str, ModelRecord],
    environments: list[dict[str, str]],
) -> None:
    """Write study.yaml and run.json, and remove the results that a change outdates.

    study.yaml goes first: it is the request, which a resumed run then finishes adopting.
    """
    record = {
        "format_version": FORMAT_VERSION,
        "study": document,
        "observed": [asdict(each) for each in observed],
        "models": {name: entry_of(folder, each) for name, each in records.items()},
        "environments": environments,
    }
    content = json.dumps(record, indent=1).encode()
    if json.loads(content) != folder.manifest:
        remove_results(folder)
    write_if_changed(folder.study_file, dump_yaml(document).encode())
    write_if_changed(folder.manifest_file, content)
    folder.manifest = json.loads(content)


def remove_results(folder: RunFolder) -> None:
    """Delete the derived results, lest they be taken for the changed run's answer."""
    for path in folder.results:
        if path.is_dir():
            discard(path)
        path.unlink(missing_ok=True)


def copy_inputs(folder: RunFolder, copies: Mapping[str, bytes | Path]) -> None:
    """Write the copies that are missing or differ, and keep programs executable."""
    for name, content in copies.items():
        target = folder.path / name
        if isinstance(content, bytes):
            write_if_changed(target, content)
            continue
        filecmp.clear_cache()
        if not (target.is_file() and filecmp.cmp(content, target, shallow=False)):
            target.parent.mkdir(parents=True, exist_ok=True)
            partial = shutil.copyfile(content, target.with_name(f".copy{PARTIAL}"))
            sync(partial)
            partial.replace(target)
            sync(target.parent)
        if _is_program(content) and not os.access(target, os.X_OK):
            mode = target.stat().st_mode
            target.chmod(mode | (mode & 0o444) >> 2)  # whoever may read it may run it


def _is_program(path: Path) -> bool:
    """Return whether a file can be run, also by its first bytes: old copies lack the mode."""
    with path.open("rb") as file:
        return os.access(path, os.X_OK) or file.read(4).startswith(_PROGRAM_MARKS)


def keep_earlier_code(folder: RunFolder, sources: list[str]) -> None:
    """Copy the code that made the rows so far, before new code takes its place in `inputs`."""
    inputs = folder.path / INPUTS
    for source in sources:
        target = folder.earlier_code / re.sub(r"\W+", "-", source)
        for path in filter(Path.is_file, inputs.rglob("*")):
            is_code = path.suffix in SCRIPTS or _is_program(path)
            if is_code and not (copy := target / path.relative_to(inputs)).exists():
                write_if_changed(copy, path.read_bytes())


def entry_of(folder: RunFolder, record: ModelRecord) -> dict[str, Any]:
    """Return a record as run.json holds it, and write the file of its grid points."""
    points = None
    if record.points.axes:
        content = record.points.to_bytes()
        points = _points_name(content)
        write_if_changed(folder.points / points, content)
    return {
        "meaning": record.meaning,
        "source": record.source,
        "points": points,
        "segments": [segment._asdict() for segment in record.segments],
        "earlier_sources": record.earlier_sources,
        **({"files": record.files} if record.files else {}),
        **({"unsound": record.unsound} if record.unsound else {}),
    }


def _points_name(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16] + ".npz"
