"""The parts of a run folder, and the record of what its rows mean."""

import json
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

from bayesweep.errors import InputError, RunError
from bayesweep.shared_files import read_shared
from bayesweep.store.layout import check_format

STAGED = ".staged"  # holds copies of the inputs, only while a driver runs
# The results that only some studies have.
OPTIONAL_TABLES = ["group", "log_evidence", "posteriors", "held_out", "play_checks"]
OPTIONAL_TABLES += ["population", "population_evidence", "population_factors", "influence"]


class RunFolder:
    """The paths inside a run folder, and the content of its run.json."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.given = Path(path).expanduser()  # as the user would type it again
        self.path = self.given.absolute()
        self.manifest_file = self.path / "run.json"
        self.study_file = self.path / "study.yaml"
        self.earlier_code = self.path / "earlier-code"
        self.points = self.path / "points"
        self.data_notes = self.path / "data.json"
        self.adaptive_file = self.path / "adaptive.json"
        self.rounds = self.path / "rounds"
        self.adaptive = self.path / "adaptive.zarr"
        self.store = self.path / "simulations.zarr"
        self.failures = self.path / "failures.jsonl"
        self.receipts = self.path / "receipts"
        self.lock = self.path / ".lock"
        self.logs = self.path / "logs"
        self.evidence = self.path / "evidence.zarr"
        self.bayes_factors = self.path / "bayes_factors.csv"
        self.report = self.path / "report.html"
        self.set_aside = self.path / "set-aside"
        self.staged = self.path / STAGED
        self.optional_tables = {name: self.path / f"{name}.csv" for name in OPTIONAL_TABLES}
        tables = self.bayes_factors, *self.optional_tables.values()
        self.results = (self.report, *tables, self.evidence, self.adaptive)

    @classmethod
    def existing(cls, path: str | PathLike[str]) -> Self:
        """Return a folder that holds simulations, or raise an error that says why it has none."""
        folder = cls(path)
        if folder.manifest is None or not folder.store.is_dir():
            if folder.lock.is_dir() or folder.manifest:
                raise RunError(f"{path} holds no simulations yet: `bayesweep run` has not got far")
            cause = "it has no run.json" if folder.path.is_dir() else "there is no such folder"
            if folder.path.is_file():
                cause = f"it is a file. By default its run is in runs/{folder.path.stem}"
            raise InputError(f"{path} is not a run folder: {cause}")
        return folder

    @cached_property
    def manifest(self) -> Any:
        """What run.json holds; None in a new folder."""
        return self.read_manifest()

    def read_manifest(self) -> Any:
        """Read run.json afresh, and check its format. Return None if there is none."""
        if not self.manifest_file.is_file():
            return None
        try:
            record = json.loads(read_shared(self.manifest_file))
            version = int(record["format_version"])
        except (ValueError, KeyError, TypeError) as error:
            raise RunError(
                f"{self.manifest_file} is damaged ({error}). It says what the rows mean, so "
                "restore it from a copy, or start again with another --out."
            ) from error
        check_format(version, self.given)
        return record

    def check_usable(self) -> None:
        """Refuse a folder that holds something other than a run."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.given} is a file: --out must name a folder")
        if self.manifest is not None:
            return
        if self.store.exists():
            raise InputError(f"{self.given} holds simulations but has lost its run.json")
        if self.path.is_dir() and not self.lock.is_dir() and any(self.path.iterdir()):
            raise InputError(
                f"{self.given} is not empty and is not a run folder: use another --out"
            )
