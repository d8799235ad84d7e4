"""One file's rows of trials: reading them, adding columns, and emptying the codes for a gap."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from bayesweep.data.table_values import GAPS, MISSING, NOT_APPLICABLE, Column, number_in
from bayesweep.data.tables import as_argument, read_columns
from bayesweep.errors import InputError
from bayesweep.study.schema import DataSpec


@dataclass(frozen=True, eq=False)
class Sheet:
    """One file's rows."""

    path: Path
    columns: Mapping[str, Column]
    lines: np.ndarray
    cautions: Sequence[str] = ()

    def rows(self, kept: np.ndarray) -> "Sheet":
        """Return the sheet with only the rows where `kept` is true."""
        if kept.all():
            return self
        columns = {name: column.rows(kept) for name, column in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[kept])

    def place(self, row: int) -> str:
        """Return a row's file and line, for a message."""
        return f"{self.path}, line {self.lines[row]}"

    @cached_property
    def values(self) -> dict[str, np.ndarray | InputError]:
        """Each column's values, or else the error that reading it raised.

        Labs save many columns that no model uses, so a faulty one is refused only if needed.
        """
        found: dict[str, np.ndarray | InputError] = {}
        for name, column in self.columns.items():
            try:
                found[name] = column.values(MISSING if GAPS.issuperset(column.cells) else GAPS)
            except InputError as fault:
                found[name] = fault
        return found


def read_sheet(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str],
    labels: Sequence[str],
    from_path: Mapping[str, str],
) -> Sheet:
    """Read a table, and add the columns that its path gives. `labels` stay text."""
    asked = [name for name in required if name not in from_path], [*optional, *from_path], labels
    columns, lines = read_columns(path, *asked, as_arguments=True)
    cautions = []
    if repeats := _repeated_headers(path, columns, lines.to_numpy()):
        columns, lines = read_columns(path, *asked, as_arguments=True, skipped=repeats)
        cautions.append(
            f"{path.name} repeats its header, first on line {repeats[0]}. Such lines are skipped"
        )
    for name, cell in from_path.items():
        made = Column(path, name, [cell] * len(lines), lines.tolist())
        if name in columns:
            advice = "Mend one of them, or use another name in the pattern."
            check_agree(columns[name], made, "the file's path", advice)
        columns[name] = made
    return Sheet(path, columns, lines.to_numpy(), cautions)


def _repeated_headers(path: Path, columns: Mapping[str, Column], lines: np.ndarray) -> list[int]:
    """Return the lines of further headers, as files have that were joined end to end."""
    position = {as_argument(name).casefold(): k for k, name in enumerate(columns)}
    named = {}
    for k, column in enumerate(columns.values()):
        found = {word: position.get(as_argument(word).casefold(), -1) for word in column.words}
        if max(found.values(), default=-1) >= 0:
            named[k] = column.spread([found.get(cell, -1) for cell in column.cells])
    if len(named) < len(columns):
        return []
    table = np.column_stack([*named.values()])
    is_header = (np.sort(table) == np.arange(len(columns))).all(axis=1)
    for line in lines[is_header & (table != np.arange(len(columns))).any(axis=1)]:
        raise InputError(
            f"{path}, line {line}: is another header, with the columns in another order. "
            "Save the rows from there on as a file of their own."
        )
    return lines[is_header].tolist()


def check_agree(own: Column, other: Column, source: str, advice: str) -> None:
    """Refuse a filled cell that differs from what another source says of the same row."""
    for cell, stated in dict.fromkeys(zip(own.text(""), other.text(""), strict=True)):
        if cell not in GAPS and cell != stated and number_in(cell) != number_in(stated):
            row = int(np.argmax((own.text("") == cell) & (other.text("") == stated)))
            own.refuse(cell, f"is {stated!r} by {source}. {advice}", row)


def coded_gaps(column: Column, name: str, spec: DataSpec) -> list[str]:
    """Return the cells that stand for an empty one: BIDS's n/a, and the codes under `missing`."""
    codes = [str(code) for code in spec.missing_in(name)]
    if not codes:
        return [cell for cell in column.cells if cell in NOT_APPLICABLE]
    words, numbers = {code.casefold() for code in codes}, [number_in(code) for code in codes]
    return [
        cell
        for cell in column.cells
        if cell in NOT_APPLICABLE
        or cell.casefold() in words
        or any(number_in(cell) == number for number in numbers)
    ]


def with_gaps(sheet: Sheet, spec: DataSpec) -> Sheet:
    """Empty the cells that stand for no value."""
    columns, cautions = dict(sheet.columns), list(sheet.cautions)
    for name, column in sheet.columns.items():
        gaps = [] if name in spec.by else coded_gaps(column, name, spec)
        # Among responses in words, a model would take a lab's word for a miss as one more answer.
        if name in spec.responses and set(column.words) - set(gaps):
            misses = [cell for cell in column.cells if cell and cell in GAPS and cell not in gaps]
            cautions += [f"{miss!r} under {name!r} is taken as no response" for miss in misses]
            gaps += misses
        if gaps:
            columns[name] = column.rows(slice(None), emptied=gaps)
    return replace(sheet, columns=columns, cautions=cautions)
