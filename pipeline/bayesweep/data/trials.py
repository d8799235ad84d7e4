"""One participant's trials, and the part that each column plays."""

import hashlib
import io
import json
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayesweep.study.limits import MAX_EXACT_INTEGER

if TYPE_CHECKING:
    import pandas as pd

KEY_DIGITS = 16  # two of 10,000 participants then share one by chance once in 10^11 studies
_ROLES = ("responses", "outcomes", "is_design", "weighs_absence", "order")


@dataclass(frozen=True, eq=False)
class Trials:
    """A participant's trials as a table of design, responses and outcomes."""

    table: "pd.DataFrame"  # in order, indexed from 0, and each column `plain`
    responses: tuple[str, ...]
    outcomes: tuple[str, ...]  # every other column is the design
    scored: np.ndarray  # by trial; the others are learned from, but not weighed
    is_design: bool = False
    weighs_absence: bool = False  # giving no response is itself a response
    # What only predictions and plays need.
    held_out: np.ndarray | None = None  # by trial. These are not scored, but predicted
    order: tuple[str, ...] = ()  # the columns by which the trials were sorted

    @property
    def design_columns(self) -> list[str]:
        """The columns that are neither responses nor outcomes."""
        return [name for name in self.table if name not in self.responses + self.outcomes]

    @cached_property
    def unanswered(self) -> np.ndarray:
        """Whether each trial is scored, and has no response at all."""
        return self.table[list(self.responses)].isna().to_numpy().all(axis=1) & self.scored

    def keeping(self, design: Collection[str]) -> Self:
        """Return these trials with only these columns of the design."""
        unwanted = [name for name in self.design_columns if name not in design]
        return replace(self, table=self.table.drop(columns=unwanted))

    def blinded(self) -> Self:
        """Return the trials as a design, which stands for everyone who has it and the same gaps."""
        return replace(self, is_design=True)

    @cached_property
    def key(self) -> str:
        """A digest that is equal for equal trials, in whatever order the columns stand."""
        digest = hashlib.sha256(
            json.dumps([sorted(self.responses), sorted(self.outcomes)]).encode()
        )
        digest.update(self.scored.tobytes())
        if self.weighs_absence:
            digest.update(b"no_response: weigh")
        if self.held_out is not None:
            digest.update(self.held_out.tobytes())
        if self.order:
            digest.update(json.dumps(self.order).encode())
        for name in sorted(self.table):
            is_hidden = self.is_design and name in self.responses + self.outcomes
            if is_hidden and self.weighs_absence:
                continue  # which responses are missing is then data, and no part of the design
            values = (self.table[name].isna() if is_hidden else self.table[name]).to_numpy()
            digest.update(json.dumps([name, values.dtype.kind]).encode())
            if values.dtype.kind == "O":
                digest.update(json.dumps(values.tolist()).encode())
            else:  # NaN has many bit patterns
                digest.update(np.where(values == values, values, np.nan).astype("<f8").tobytes())
        return digest.hexdigest()[:KEY_DIGITS]

    def to_parquet(self) -> bytes:
        """Return the trials, with each column's role, as the content of a Parquet file."""
        table = self.table.copy(deep=False)
        table.attrs = {name: getattr(self, name) for name in _ROLES}
        table.attrs["unscored"] = np.flatnonzero(~self.scored).tolist()
        if self.held_out is not None:
            table.attrs["held_out"] = np.flatnonzero(self.held_out).tolist()
        return table.to_parquet()

    @classmethod
    def from_parquet(cls, content: bytes) -> Self:
        """Return the trials that `to_parquet` gave."""
        import pandas as pd
        from pyarrow import parquet

        stored = parquet.ParquetFile(io.BytesIO(content)).read(use_threads=False)
        roles = json.loads(stored.schema.metadata[b"PANDAS_ATTRS"])
        index = stored.schema.pandas_metadata["index_columns"]
        names = (name for name in stored.column_names if name not in index)
        table = pd.DataFrame({name: plain(stored[name].to_numpy()) for name in names})
        scored = ~np.isin(np.arange(len(table)), roles["unscored"])
        parts = tuple(roles["responses"]), tuple(roles["outcomes"])
        held_out = np.isin(table.index, roles["held_out"]) if "held_out" in roles else None
        weighs_absence, order = roles.get("weighs_absence", False), tuple(roles.get("order", ()))
        return cls(table, *parts, scored, roles["is_design"], weighs_absence, held_out, order)


def are_equal(first: np.ndarray, second: np.ndarray) -> bool:
    """Return whether two columns are equal, and are missing in the same places."""
    if first.shape != second.shape:
        return False
    return bool(((first == second) | (first != first) & (second != second)).all())


def plain(values: Any) -> np.ndarray:
    """Return a column as truth values, integers, floats or words.

    A gap is NaN, and makes floats of the first two. The type follows from the values alone, and so
    not from who else is in the table.
    """
    values = np.asarray(values)
    if values.dtype.kind in "OUT":
        cells = [np.nan if cell is None else cell for cell in values.tolist()]
        if any(isinstance(cell, str) for cell in cells):
            return np.array(cells, object)
        values = np.array(cells)
    if values.dtype.kind == "b":
        return values
    is_whole = (np.abs(values) < MAX_EXACT_INTEGER).all() and (values == np.floor(values)).all()
    return values.astype(np.int64 if is_whole else float)
