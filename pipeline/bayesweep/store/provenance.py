"""What workers report of how their rows were made, checked against run.json and added to it."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from bayesweep.data.observed import Observed
from bayesweep.simulators.code.opened_files import CHANGED, NEW, OWN
from bayesweep.simulators.environment import OF_WORKERS
from bayesweep.simulators.row_batch import RowBatch
from bayesweep.store.folder import RunFolder
from bayesweep.store.identity import ModelRecord
from bayesweep.store.manifest import write_manifest


class Provenance:
    """The models' records and the environments, kept up to date as batches arrive."""

    def __init__(
        self, folder: RunFolder, records: dict[str, ModelRecord], say: Callable[[str], None]
    ) -> None:
        self._folder, self.records, self._say = folder, records, say
        self._environments = [dict(each) for each in folder.manifest["environments"]]
        self._is_saved = True
        self.fault = ""  # why the run must stop

    def admits(self, batch: RowBatch) -> bool:
        """Return whether a batch may be stored, and note the files and software that it reports."""
        record = self.records[batch.model]
        if record.unsound:
            return False
        news, fault = new_files(record, batch.model, batch.files)
        if fault:
            self.fault = fault
            return False
        if news:
            self.revise(batch.model, replace(record, files=record.files | news))
        self.note_worker(batch.cpu, batch.software)
        return True

    def revise(self, model: str, record: ModelRecord) -> None:
        """Replace a model's record, until `save` writes it."""
        self.records[model], self._is_saved = record, False

    def save(self) -> None:
        """Write run.json, if anything has changed."""
        if not self._is_saved:
            study, observed = self._folder.manifest["study"], self._folder.manifest["observed"]
            observed = [Observed(**each) for each in observed]
            write_manifest(self._folder, study, observed, self.records, self._environments)
            self._is_saved = True

    def note_worker(self, cpu: str, software: Mapping[str, str]) -> None:
        """Record a worker's CPU and software, and say where they differ from the run's others."""
        latest, differences = self._environments[-1], []
        for name, value in ({"CPUs": cpu} if cpu else {}).items() | software.items():
            if value in (known := _listed(latest, key := OF_WORKERS + name)):
                continue
            earlier = {each for own in self._environments for each in _listed(own, key)}
            if (earlier := earlier or {*_listed(latest, name)}) and value not in earlier:
                differences.append(f"{name} ({'; '.join([*sorted(earlier), value])})")
            latest[key], self._is_saved = "; ".join(sorted([*known, value])), False
        if differences:
            self._say(
                f"This run's machines have different {', '.join(sorted(differences))}. A repeat of "
                "it may give other last bits or random draws, and a library may compute otherwise."
            )


def new_files(record: ModelRecord, model: str, files: dict[str, str]) -> tuple[dict[str, str], str]:
    """Return the files that a worker read and the record lacks, and any reason to stop the run."""
    news = {}
    for name, now in files.items():
        known = record.files.get(name)
        if known in (OWN, now.removeprefix(NEW)) or (now.startswith(NEW) and not known):
            continue
        if now == CHANGED or (known and now != OWN):
            return {}, (
                f"{name}, which {model} reads, changed during the run. No row made since then "
                "was kept. Undo the change and run again, or use another --out. If it changes no "
                "result, pass --accept-code-change."
            )
        news[name] = now
    return news, ""


def _listed(environment: dict[str, str], key: str) -> list[str]:
    return environment[key].split("; ") if key in environment else []
