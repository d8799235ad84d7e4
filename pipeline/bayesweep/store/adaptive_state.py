"""One adaptive fit as it is stored: the rounds of one model for one dataset, in one file."""

import io
import json
import zipfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np

from bayesweep.errors import RunError
from bayesweep.simulators.row_batch import DONE, FAILED, PENDING, Failure, RowBatch
from bayesweep.store.files import sync, write_atomically
from bayesweep.store.packs import ZIP_FAULTS
from bayesweep.study.rounds import Round, Rows

_SINCE_FORMAT_3 = ("log_ceiling", "log_with_fewer")
_FILLS = {"status": np.int8(PENDING), "point": -1, "lost_at": -1} | dict.fromkeys(
    ("scores", "log_ratio", "log_likelihood", "noise", "log_weight", *_SINCE_FORMAT_3), np.nan
)
_DERIVED = "fit_"
_FAULTS = (*ZIP_FAULTS, TypeError)


# A file's spelling of the fields whose Python names differ from it.
_STORED_AS = {"is_finished": "is_closed", "checked_code": "vetted", "diagnostics": "notes"}


class DamagedState(RunError):
    """The file of an adaptive fit cannot be read, or is another fit's."""

    def __str__(self) -> str:
        return f"{self.args[0]} is damaged. `bayesweep run` simulates its rows again."


@dataclass
class AdaptiveStatus:
    """How far a fit has got. It can be read without the rows."""

    wanted: int = 0  # rows
    done: int = 0
    failed: int = 0
    explored_rows: int = 0  # that its explorations have tried, and not stored
    is_given_up: bool = False  # some response never came, so more rows would tell nothing
    is_finished: bool = False  # its weights are those of all its rows
    is_enough: bool = False  # its rows are as many as a fit gets by default
    is_exact: bool | None = None  # None until the model has been tried
    is_biased: bool = False  # its filter's estimate is a ratio, and needs more copies
    least_copies: int = 1
    owner: str | None = None  # the name of its file, which says for what model and data it is
    # The `code_id` that passed the checks on these trials. Rows of an earlier release have None,
    # and then "" once a block of them has been repeated.
    checked_code: str | None = None
    failures: list[dict[str, Any]] = field(default_factory=list)
    seconds: float = 0.0
    user_seconds: float = 0.0  # of those, in the model's own methods
    diagnostics: dict[str, Any] = field(default_factory=dict)  # of a surrogate likelihood

    @classmethod
    def read(cls, path: Path, file: BinaryIO) -> Self:
        """Return an open file's status. If it is damaged, all its rows are pending."""
        try:
            with zipfile.ZipFile(file) as archive:
                return cls.from_json(path, _from_json(np.load(archive.open("head.npy"))))
        except _FAULTS:
            return cls()

    @classmethod
    def from_json(cls, path: Path, stored: dict[str, Any]) -> Self:
        """Return the status that a file holds. Raise ValueError if it is another file's."""
        names = {spelling: name for name, spelling in _STORED_AS.items()}
        status = cls(**{names.get(key, key): value for key, value in stored.items()})
        if status.owner not in (None, path.stem):
            raise ValueError(f"holds the rows of {status.owner}")
        return status

    def to_json(self) -> dict[str, Any]:
        """Return the fields as a file spells them."""
        return {_STORED_AS.get(name, name): value for name, value in asdict(self).items()}

    def counts(self, wanted: int) -> np.ndarray:
        """Return the pending, done and failed rows, if the study asks for `wanted`."""
        pending = max(wanted, self.wanted) - self.done - self.failed
        return np.array([0 if self.is_given_up else pending, self.done, self.failed])

    def has_ended(self, wanted: int) -> bool:
        """Return whether no row is pending, and all that follows from the rows is stored."""
        return self.is_finished and not self.counts(wanted)[PENDING]


class AdaptiveState:
    """A fit's rounds, its rows as `arrays`, and what was derived from them."""

    def __init__(self, path: Path, dimensions: int, statistics: int = 0) -> None:
        """Only an ordinary simulator's rows have `statistics`."""
        self.path, self.status = path, AdaptiveStatus()
        self.rounds: list[Round] = []
        self.arrays = {name: np.full(0, fill) for name, fill in _FILLS.items()}
        self.arrays["scores"] = np.empty((0, dimensions))
        if statistics:
            self.arrays["statistics"] = np.empty((0, statistics))
        # Of a trialwise model: explorations under way, and what they found once all have ended.
        self.explorations: list[dict[str, Any]] = []
        self.explored: dict[str, Any] = {}
        self.format_2_series: list[dict[str, Any]] = []  # the predictions of that format
        self.derived: dict[str, np.ndarray] = {}  # a surrogate likelihood, or predictions

    @classmethod
    def read(cls, path: Path, content: bytes, dimensions: int, statistics: int = 0) -> Self:
        """Return the fit that this file's content holds. Raise DamagedState."""
        state = cls(path, dimensions, statistics)
        try:
            with np.load(io.BytesIO(content)) as stored:
                state.status = AdaptiveStatus.from_json(path, _from_json(stored["head"]))
                state.rounds = [Round.from_json(each) for each in _from_json(stored["rounds"])]
                state.format_2_series = _from_json(stored["predictions"])
                added = {name: np.full(len(stored["status"]), np.nan) for name in _SINCE_FORMAT_3}
                state.arrays = {n: (stored if n in stored else added)[n] for n in state.arrays}
                if "explorations" in stored:
                    state.explored, *state.explorations = _unpacked(stored, "explorations")
                fitted = (name for name in stored if name.startswith(_DERIVED))
                state.derived = {name.removeprefix(_DERIVED): stored[name] for name in fitted}
        except _FAULTS:
            raise DamagedState(path) from None
        return state

    def save(self) -> None:
        """Replace the loose file, whole or not at all."""
        self.status.owner = self.path.stem
        rounds = [each.to_json() for each in self.rounds]
        arrays: dict[str, np.ndarray] = {}
        texts: dict[str, Any] = {
            "head": self.status.to_json(),
            "rounds": rounds,
            "predictions": self.format_2_series,
        }
        if self.explored or self.explorations:
            texts["explorations"], arrays = _packed(
                [self.explored, *self.explorations], "explorations"
            )
        encoded = {k: np.frombuffer(json.dumps(v).encode(), np.uint8) for k, v in texts.items()}
        content = io.BytesIO()
        fit = {_DERIVED + name: values for name, values in self.derived.items()}
        np.savez(content, **encoded, **self.arrays, **arrays, **fit)  # type: ignore[arg-type]
        write_atomically(self.path, content.getvalue())
        sync(self.path.parent)

    def __len__(self) -> int:
        return len(self.arrays["status"])

    @property
    def rows(self) -> Rows:
        """The rows up to the first pending one, as blocks that end early are no fair sample."""
        pending = np.append(self.arrays["status"] == PENDING, True)
        names = ("scores", "point", "log_ratio", "log_likelihood", "noise", *_SINCE_FORMAT_3)
        return Rows(*(self.arrays[name][: pending.argmax()] for name in names))

    @property
    def round_of_rows(self) -> np.ndarray:
        """The number of each row's round."""
        ends = np.cumsum([each.rows for each in self.rounds])
        return np.searchsorted(ends, np.arange(len(self)), side="right")

    def blocks(self) -> Iterator[tuple[Round, int, int]]:
        """Yield each block's round, the first row of that round, and the block's first row."""
        first = 0
        for each in self.rounds:
            for start in range(first, min(first + each.rows, len(self)), each.block):
                yield each, first, start
            first += each.rows

    def grow(self) -> None:
        """Add the rounds' rows as pending ones, as far as they are wanted."""
        added = min(sum(each.rows for each in self.rounds), self.status.wanted) - len(self)
        for name, values in self.arrays.items():
            more = np.full((added, *values.shape[1:]), _FILLS.get(name, np.nan))
            self.arrays[name] = np.concatenate([values, more])
        self.reopen()

    def record(self, start: int, values: dict[str, np.ndarray], failure: Failure | None) -> None:
        """Fill in a block's pending rows. The block may reach past those that are wanted."""
        count = len(values["point"])
        new = np.flatnonzero(self.arrays["status"][start : start + count] == PENDING)
        for name, column in values.items():
            self.arrays[name][start + new] = column[new]
        self.arrays["status"][start + new] = FAILED if failure else DONE
        if failure:
            self.record_failure(failure, len(new), start + int(new[0]))
        else:
            self.status.done += len(new)

    def holds(self, start: int, values: dict[str, np.ndarray]) -> bool:
        """Return whether the finished rows of a block have these values."""
        count = len(values["log_likelihood"])
        done = np.flatnonzero(self.arrays["status"][start : start + count] == DONE)
        pairs = ((self.arrays[name][start + done], column[done]) for name, column in values.items())
        return all(np.allclose(*pair, rtol=1e-9, atol=1e-9, equal_nan=True) for pair in pairs)

    def clear(self) -> None:
        """Forget every round, but not how many rows are wanted."""
        self.status, self.rounds = AdaptiveStatus(self.status.wanted), []
        self.explorations, self.explored = [], {}
        self.arrays = {name: values[:0] for name, values in self.arrays.items()}
        self.reopen()

    def record_batch(self, batch: RowBatch, names: list[str], whole_round: range) -> None:
        """Fill in a batch's pending rows, which are numbered within their round."""
        first = whole_round.start
        status = self.arrays["status"][first : whole_round.stop]
        new = np.flatnonzero(status[batch.start : batch.stop] == PENDING)
        if batch.names:
            values = batch.statistics[[batch.names.index(name) for name in names]]
            self.arrays["statistics"][first + batch.start + new] = values.T[new]
        status[batch.start + new] = batch.status[new]
        self.status.done += int(np.sum(batch.status[new] == DONE))
        for failure in batch.failures:
            own = np.concatenate([np.arange(*each) for each in failure.rows])
            if len(own := np.intersect1d(own, batch.start + new)):
                self.record_failure(failure, len(own), first + int(own[0]))

    def record_failure(self, failure: Failure, count: int, row: int) -> None:
        """Count some failed rows under their cause, of which `row` is the first."""
        self.status.failed += count
        known = next(
            (each for each in self.status.failures if each["cause"] == failure.cause), None
        )
        if known is None:
            self.status.failures.append(known := asdict(failure) | {"count": 0, "rows": [row]})
        known["count"] += count

    def reopen_failed(self) -> None:
        """Make the failed rows pending."""
        self.arrays["status"][self.arrays["status"] == FAILED] = PENDING
        self.status.failed, self.status.failures = 0, []
        self.status.is_given_up &= "statistics" not in self.arrays
        self.reopen()

    def reopen(self) -> None:
        """Forget what was derived from the rows."""
        self.status.is_finished, self.format_2_series, self.derived = False, [], {}
        self.arrays["log_weight"][:] = np.nan


def _packed(items: list[dict[str, Any]], prefix: str) -> tuple[list[Any], dict[str, np.ndarray]]:
    """Return some dicts without their arrays, and those arrays under names of their own."""
    arrays = {
        f"{prefix}_{number}_{name}": value
        for number, item in enumerate(items)
        for name, value in item.items()
        if isinstance(value, np.ndarray)
    }
    return [{k: v for k, v in e.items() if not isinstance(v, np.ndarray)} for e in items], arrays


def _unpacked(stored: Any, prefix: str) -> list[dict[str, Any]]:
    """Return the dicts that `_packed` took apart."""
    items = _from_json(stored[prefix])
    for name in (name for name in stored if name.startswith(f"{prefix}_")):
        _, number, key = name.split("_", 2)
        items[int(number)][key] = stored[name]
    return items


def _from_json(stored: np.ndarray) -> Any:
    return json.loads(bytes(stored))
