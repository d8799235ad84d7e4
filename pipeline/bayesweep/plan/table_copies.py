"""The tables that a study's `data` names, and the pruned copies that its run folder keeps."""

import json
from collections.abc import Collection
from functools import partial
from operator import attrgetter
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from bayesweep.data.patterns import Sources, files_matching, named_ends, path_columns
from bayesweep.plan.inputs import Inputs, TableCopy, normal
from bayesweep.study.definition import DATA_NOTES, INPUTS, RECORD_FILE
from bayesweep.study.problems import under
from bayesweep.study.schema import DataSpec

if TYPE_CHECKING:
    from bayesweep.data.trial_tables import TrialTables


def tables_in(document: dict[str, Any]) -> list[str]:
    """Return the participants' tables in a study as a run folder keeps it."""
    data = document.get("data")
    return [*data["file"], *filter(None, [data.get("people")])] if isinstance(data, dict) else []


class TableCopies:
    """Finds the tables under `data`, and plans their pruned copies."""

    def __init__(self, inputs: Inputs, spec: DataSpec) -> None:
        self._inputs, study = inputs, inputs.study
        key = ("data", "file")
        with under(*key):
            folders = [Path.cwd(), study.base] if study.origin.is_overridden(key) else [study.base]
            matches = files_matching(spec.file, *folders)
            files = {study.file(text, key): cells for text, cells in matches.items()}
        with under("data", "people"):
            people = study.file(spec.people, ("data", "people")) if spec.people else None

        # A run folder's own study reads the copies that an earlier run made.
        stored = _json(study.base / RECORD_FILE).get("study", {}) if study.run_folder else {}
        self._copies = {normal(study.base / name) for name in tables_in(stored)}
        is_stored = any(normal(path) in self._copies for path in files)
        notes = _json(study.base / DATA_NOTES) if is_stored else {}
        self._are_pruned = notes.get("tables_are_pruned", False)
        self.patterns: list[str] = named_ends(spec.file) or notes.get("path_patterns", [])
        recorded = DataSpec.model_validate(stored["data"]) if is_stored else None
        decisive = attrgetter("file", "by", "order")
        is_same = recorded and decisive(recorded) == decisive(spec)
        is_checked, columns = bool(is_same and self._are_pruned), path_columns(self.patterns)
        self.sources = Sources(files, people, recorded, is_checked, path_columns=columns)

    def keep(self, tables: "TrialTables", used: Collection[str] | None) -> dict[str, Any]:
        """Plan copies with the `used` columns, or all. Return the keys of `data` that name them."""
        paths = list(self.sources.files)
        files = [path for path in paths if tables.has_rows(path) or path in tables.empty]
        if not tables.spec.by and len({path.stem for path in paths}) < len(paths):
            files = paths  # the names then include the folders, and must go on doing so
        if self._are_pruned:  # a later change of mind may need what is left
            files = [path for path in paths if path in files or normal(path) in self._copies]
        kept: dict[str, Any] = {"file": [self._keep(path, tables, used) for path in files]}
        if self.sources.people:
            kept["people"] = self._keep(self.sources.people, tables, used)
        return kept

    def _keep(self, path: Path, tables: "TrialTables", used: Collection[str] | None) -> str:
        inputs, is_copy = self._inputs, normal(path) in self._copies
        target = inputs.place_of(path, with_folder=True)
        if is_copy and self._are_pruned:
            return inputs.keep_table(target, TableCopy(path, is_copy, path.read_bytes))
        if target.suffix.lower() in (".xlsx", ".xlsm"):
            target = target.with_suffix(".csv")
        # The place may be taken by a whole copy for a simulator, or by a file that the user put in.
        is_run = bool(inputs.study.run_folder)
        while inputs.has(target) or (is_run and self._is_original(inputs.study.base / target)):
            target = PurePosixPath(INPUTS, "tables", *target.parts[1:])
        separator = "," if target.suffix.lower() == ".csv" else "\t"
        content = partial(tables.pruned, path, used, separator)
        return inputs.keep_table(target, TableCopy(path, is_copy, content))

    def _is_original(self, path: Path) -> bool:
        return path.exists() and normal(path) not in self._copies


def _json(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.is_file() else {}
