"""What a table's column holds: numbers, truth values or words."""

import math
import re
from collections.abc import Collection, Sequence
from itertools import compress
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from bayesweep.errors import InputError

NOT_APPLICABLE = frozenset({"n/a", "N/A"})  # BIDS's empty cell
MISSING = NOT_APPLICABLE | {"", "NA", "NaN", "nan"}
GAPS = MISSING | {"None", "null", "NULL", "."}  # as PsychoPy, jsPsych and E-Prime write them

TRUTHS = {"true": True, "false": False}
is_number = re.compile(
    r"[-+−]?(?:(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][-+−]?[0-9]+)?|[iI]nf(?:inity)?)"
).fullmatch
is_grouped = re.compile(
    r"[-+−]?[1-9][0-9]{0,2}([.,'\u2019\s])[0-9]{3}(\1[0-9]{3})*([.,][0-9]+)?"
).fullmatch
_could_be_thousands = re.compile(r"[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}").fullmatch
_is_long_whole = re.compile(r"[0-9]{16,300}").fullmatch
_is_spreadsheet_error = re.compile(r"#(DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!|##+)").fullmatch
_is_summary_label = re.compile(r"(?i)(grand )?(totals?|sum|mean|average):?").fullmatch


def number_in(cell: str) -> float:
    """Return the cell's number, or NaN if it holds none."""
    return float(cell.replace(",", ".").replace("−", "-")) if is_number(cell) else math.nan


class Column:
    """A column as its distinct cells, in order of appearance, so that each is judged once."""

    def __init__(
        self,
        path: Path,
        name: object,
        cells: Sequence[str],
        lines: Sequence[int],
        unit: str = "line",
    ):
        self._path, self._name, self.lines, self._unit = path, name, lines, unit
        self._codes, self._distinct = pd.factorize(np.array(cells, dtype=object))
        self.cells: list[str] = self._distinct.tolist()
        self.words = [cell for cell in self.cells if not (is_number(cell) or cell in GAPS)]
        self.doubtful_marks = ""  # those that may be decimal or not, for all that the table shows

    def rows(
        self, kept: np.ndarray | slice, emptied: Collection[str] = (), blank: Any = False
    ) -> "Column":
        """Return the `kept` rows, with no value in `emptied` cells, nor where `blank` is true."""
        distinct = np.array(["" if cell in emptied else cell for cell in self.cells], object)
        cells = np.where(blank, "", distinct[self._codes[kept]])
        lines = np.asarray(self.lines)[kept]
        column = Column(self._path, self._name, cells.tolist(), lines.tolist())
        column.doubtful_marks = self.doubtful_marks
        return column

    @property
    def gap_share(self) -> float:
        """The share of the filled cells that are a lab program's word for a missing value."""
        filled = np.array([cell not in MISSING for cell in self.cells])[self._codes]
        gaps = np.array([cell in GAPS for cell in self.cells])[self._codes]
        return float(gaps[filled].mean()) if filled.any() else 0.0

    def spread(self, by_cell: Any) -> np.ndarray:
        """Return a value for each row, from one for each distinct cell."""
        values: np.ndarray = np.asarray(by_cell)[self._codes]
        return values

    def place(self, row: int) -> str:
        """Return a row's file and line, for a message."""
        return f"{self._path}, {self._unit} {self.lines[row]}"

    def refuse(self, cell: str, problem: str, row: int | None = None) -> NoReturn:
        """Raise an error for the cell in this row, or else in the first that has it."""
        row = int(np.argmax(self._codes == self.cells.index(cell))) if row is None else row
        raise InputError(f"{self.place(row)}: {cell[:60]!r} in column {self._name!r:.60} {problem}")

    def values(self, gaps: Collection[str] = MISSING) -> np.ndarray:
        """Return the column as truth values, numbers or text. Refuse a stray word among numbers.

        It holds numbers if those fill at least half of the cells that are not `gaps`.
        """
        if all(cell.lower() in TRUTHS or cell in gaps for cell in self.cells):
            # As words, a spreadsheet's TRUE and FALSE would both be true to Python.
            return np.array([TRUTHS.get(cell.lower(), np.nan) for cell in self.cells])[self._codes]
        gaps = MISSING if self.words else gaps  # among words, None may be one too
        votes = np.array([1 if is_number(c) else 0 if c in gaps else -1 for c in self.cells])
        words = list(compress(self.cells, votes < 0))
        if words and all(map(is_grouped, words)):
            self.refuse(words[0], "has thousands separators. Save the numbers without them.")
        if words and all(map(_is_spreadsheet_error, words)):
            self.refuse(words[0], "is a spreadsheet error. Mend the cell, or leave it empty.")
        if votes[self._codes].sum() < 0:
            return self.text()
        if self.words:
            self.refuse(
                self.words[0],
                "is not a number, as the others are. Write a plain number, or leave the cell "
                "empty if there is none. If this line is the header, delete the lines above it.",
            )
        self.check_marks()
        long = {int(cell) for cell in self.cells if _is_long_whole(cell)}
        # They can only be identifiers, which floats would merge.
        return self.text() if len({*map(float, long)}) < len(long) else self.numbers()

    def check_marks(self) -> None:
        """Refuse a number whose commas or points leave its size in doubt."""
        if self.words and all(map(is_grouped, self.words)):
            self.refuse(self.words[0], "has thousands separators. Save the numbers without them.")
        for mark in self.doubtful_marks:
            for cell in (cell for cell in self.cells if mark in cell and _could_be_thousands(cell)):
                self.refuse(
                    cell,
                    f"could be a decimal or have a thousands separator. Write {cell}0 for the "
                    f"decimal or {cell.replace(mark, '')} for the whole number.",
                )

    def text(self, empty: object = np.nan, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return these rows' cells as typed, with `empty` for an empty one."""
        cells: np.ndarray = self._distinct[self._codes[rows]]
        cells[cells == ""] = empty
        return cells

    def numbers(self) -> np.ndarray:
        """Return the column as integers if it can be, or else as floats with NaN for a gap."""
        plain = ["nan" if c in GAPS else c.replace(",", ".").replace("−", "-") for c in self.cells]
        try:
            return np.array(list(map(int, plain)), dtype=np.int64)[self._codes]
        except (ValueError, OverflowError):
            return np.array(list(map(float, plain)))[self._codes]

    def check_last_row(self, numeric: Sequence["Column"]) -> None:
        """Refuse a closing row of sums or means, which would pass for one more dataset."""
        if self._codes[-1] != len(self.cells) - 1 or not _is_summary_label(self.cells[-1]):
            return
        for values in (column.numbers() for column in numeric):
            above = values[:-1][np.isfinite(values[:-1])]
            if len(above) > 1 and np.isclose([above.sum(), above.mean()], values[-1], 0.01).any():
                advice = "Delete the row, or rename it if it is data."
                self.refuse(self.cells[-1], f"sums up the rows above it. {advice}")


def doubtful_marks(numeric: Sequence[Column], semicolons: bool) -> str:
    """Return the marks, of comma and point, that may or may not be decimal in this table.

    1,234 and 1.234 are clear only if other numbers show which mark is the decimal one.
    """
    commas, points = (
        any(mark in cell and not _could_be_thousands(cell) for c in numeric for cell in c.cells)
        for mark in ",."
    )
    comma = "," if points or not commas else ""
    point = "." if commas or (semicolons and not points) else ""
    return comma + point
