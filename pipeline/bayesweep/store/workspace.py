"""A run folder whose lock is held, and all that its driver may do to the rows in it."""

import shutil
from collections.abc import Callable
from dataclasses import replace

from bayesweep.errors import RunError
from bayesweep.simulators.requests import Reply
from bayesweep.simulators.row_batch import DONE, FAILED, RowBatch
from bayesweep.store.adaptive import AdaptiveModel, write_adaptive
from bayesweep.store.commit_buffer import CommitBuffer
from bayesweep.store.files import PARTIAL
from bayesweep.store.folder import RunFolder
from bayesweep.store.identity import ModelRecord, without_rows
from bayesweep.store.layout import FORMAT_VERSION
from bayesweep.store.lock import Lock
from bayesweep.store.manifest import read_records
from bayesweep.store.packing import Packer
from bayesweep.store.population import PopulationModel
from bayesweep.store.provenance import Provenance, new_files
from bayesweep.store.writer import Writer


class Workspace:
    """The store and the models' records, as the driver that holds the lock sees them."""

    def __init__(self, folder: RunFolder, lock: Lock, say: Callable[[str], None]) -> None:
        self.folder, self.lock, self.say = folder, lock, say
        folder.manifest = (
            folder.read_manifest()
        )  # another driver may have changed it before the lock
        self.records = read_records(folder)
        # As it was found, since any change to run.json writes the present format.
        self.found_format = folder.manifest["format_version"] if folder.manifest else FORMAT_VERSION
        self.has_adopted = False
        self.adaptive: dict[str, AdaptiveModel] = {}  # once a study is adopted
        self.packer = Packer(lock, say)
        self.recoded: set[str] = set()  # models whose change of code was just accepted
        self.writer = Writer.open(folder.store) if folder.store.is_dir() else None

    @property
    def store(self) -> Writer:
        """The store of rows from the prior, which exists once a study is adopted."""
        assert self.writer is not None
        return self.writer

    @property
    def statistics(self) -> dict[str, tuple[str, ...]]:
        """The statistics of each stored model. They are empty until it has given a dataset."""
        return {n: m.statistics for n, m in self.writer.models.items()} if self.writer else {}

    @property
    def has_rows(self) -> bool:
        """Whether any finished row is stored, or waits in a receipt."""
        has_receipts = any(self.folder.receipts.glob("*.npz"))
        has_fits = any(model.has_rows for model in self.adaptive.values())
        return any(self.statistics.values()) or has_receipts or has_fits

    def commit_buffer(self) -> CommitBuffer:
        """Return a buffer through which rows from the prior enter the store."""
        return CommitBuffer(self.folder, self.store, self.lock, self._provenance())

    def list_adaptive(self, models: dict[str, AdaptiveModel]) -> None:
        """Make these the models that have adaptive fits."""
        self.lock.check()
        write_adaptive(self.folder, models)
        self.adaptive = models

    def admit_batch(self, batch: RowBatch) -> None:
        """Note the files and the CPU behind a round's datasets. Raise RunError if one changed."""
        provenance = self._provenance()
        if not provenance.admits(batch):
            raise RunError(provenance.fault or self.records[batch.model].unsound)
        provenance.save()

    def admit_reply(self, reply: Reply) -> None:
        """Note the files and the CPU behind likelihoods. Raise RunError if a file changed."""
        model = self.adaptive[reply.model]
        news, fault = new_files(model.record, reply.model, reply.files)
        if fault:
            raise RunError(fault)
        if news:
            record = replace(model.record, files=model.record.files | news)
            self.list_adaptive(self.adaptive | {reply.model: replace(model, record=record)})
        provenance = self._provenance()
        provenance.note_worker(reply.cpu, reply.software)
        provenance.save()

    def reopen_failed(self) -> None:
        """Make every failed row pending."""
        for name in self.records:
            self.store.reopen(name)
        for model in [*self.adaptive.values(), *PopulationModel.having(self.adaptive).values()]:
            failed = (key for key in model.distinct_keys if model.status(key).failed)
            for key in filter(model.is_whole, failed):
                (state := model.state(key)).reopen_failed()
                state.save()
                self.packer.add(model, state.path)
        self.recoded = set()  # rows may well all fail again, in sound code too

    def erase(self, model: str) -> None:
        """Make a model as if it had never given a row from the prior."""
        self.lock.check()
        for path in self.folder.receipts.glob(f"{self.records[model].rows_id(model)}-*"):
            path.unlink()
        self.store.reopen(model, (DONE, FAILED))
        nameless = replace(self.store.layout.models[model], statistics=())
        self.store.lay_out(self.store.layout.with_models({model: nameless}))
        self._revise(model, replace(self.records[model], earlier_sources=[], files={}, unsound=""))

    def repair(self, *, thorough: bool) -> bool:
        """Make the rows of damaged chunks pending. Return whether there were any."""
        self.lock.check()
        damage = self.store.repair(thorough=thorough)
        for model, start, stop, error in damage:
            path, fault = error.args
            self.say(
                f"{path} is damaged: {fault}. "
                f"Rows {start:,} to {stop - 1:,} of {model} will be simulated again."
            )
            if model in self.records and self.records[model].earlier_sources:
                self._revise(model, without_rows(self.records[model], start, stop))
        return bool(damage)

    def recover(self) -> None:
        """Finish what the last driver left, while the rows still mean what they meant to it."""
        if self.writer:
            self.repair(thorough=False)
            for model in self.store.models.keys() & self.records.keys():
                if why := self.records[model].unsound:
                    self.commit_buffer().withdraw(model, why)
            if any(self.folder.receipts.glob("*.npz")):
                buffer = self.commit_buffer()
                buffer.add_receipts()
                buffer.commit()
            shutil.rmtree(self.folder.receipts, ignore_errors=True)
        # A killed driver leaves half-written files. The lock's heartbeat is writing its own.
        for leftover in list(self.folder.path.rglob(f".*{PARTIAL}")):
            if leftover.is_file() and not leftover.is_relative_to(self.folder.lock):
                leftover.unlink()

    def _provenance(self) -> Provenance:
        return Provenance(self.folder, self.records, self.say)

    def _revise(self, model: str, record: ModelRecord) -> None:
        """Replace a model's record, also in run.json."""
        provenance = self._provenance()
        provenance.revise(model, record)
        provenance.save()
