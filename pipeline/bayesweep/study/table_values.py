"""Which columns of a table hold numbers, and their values."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd

from bayesweep.errors import InputError

MISSING = frozenset({"", "NA", "NaN", "nan"})

_TRUTHS = {"true": True, "false": False}
_SIGN = "[-+−]?"
_NUMBER = re.compile(
    rf"{_SIGN}(?:(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE]{_SIGN}[0-9]+)?|[iI]nf(?:inity)?)"
)
_GROUPED = re.compile(
    rf"{_SIGN}[1-9][0-9]{{0,2}}([.,'\u2019\s])[0-9]{{3}}(\1[0-9]{{3}})*([.,][0-9]+)?"
)
_DECIMAL_OR_THOUSANDS = re.compile(rf"{_SIGN}[1-9][0-9]{{0,2}}[.,][0-9]{{3}}")
_SPREADSHEET_ERROR = re.compile(r"#(DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!|##+)")
_SUMMARY_LABEL = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


class Column:
    """A column as its distinct cells, in order of appearance, so that each is judged once."""

    def __init__(self, path: Path, name: object, cells: Sequence[str], lines: Sequence[int]):
        self._path, self._name, self._lines = path, name, lines
        self._codes, distinct = pd.factorize(np.array(cells, dtype=object))
        self.cells: list[str] = list(map(str.strip, distinct))

    def refuse(self, cell: str, problem: str) -> NoReturn:
        line = self._lines[int(np.argmax(self._codes == self.cells.index(cell)))]
        raise InputError(
            f"{self._path}, line {line}: {cell[:60]!r} in column {self._name!r} {problem}"
        )

    def holds_numbers(self) -> bool:
        """True for numbers and False for words. What is neither is an error."""
        words = [cell for cell in self.cells if not (_NUMBER.fullmatch(cell) or cell in MISSING)]
        if not words:
            return True
        counts = np.bincount(self._codes)
        grouped = list(filter(_GROUPED.fullmatch, words))
        errors = list(filter(_SPREADSHEET_ERROR.fullmatch, words))
        if len(grouped) == len(words):
            self.refuse(grouped[0], "has thousands separators. Save the numbers without them.")
        if len(errors) == len(words):
            self.refuse(errors[0], "is a spreadsheet error. Mend the cell, or leave it empty.")
        is_word = pd.Index(self.cells).isin(words)
        is_missing = pd.Index(self.cells).isin(MISSING)
        if counts[~is_word & ~is_missing].sum() >= counts[is_word].sum():
            self.refuse(
                words[0],
                "is not a number, as the others are. Write a plain number, or leave the cell "
                "empty if there is none. If this line is the header, delete the lines above it.",
            )
        return False

    def is_all_numbers(self) -> bool:
        return all(_NUMBER.fullmatch(cell) or cell in MISSING for cell in self.cells)

    def as_words_or_truths(self) -> np.ndarray:
        """As words, a spreadsheet's TRUE and FALSE would both be true to Python."""
        if not all(cell.lower() in _TRUTHS or cell in MISSING for cell in self.cells):
            return self.as_words()
        return np.array([_TRUTHS.get(cell.lower(), np.nan) for cell in self.cells])[self._codes]

    def as_words(self) -> np.ndarray:
        return np.array([cell or np.nan for cell in self.cells], dtype=object)[self._codes]

    def as_numbers(self) -> np.ndarray:
        text = "\n".join(self.cells).replace(",", ".").replace("−", "-").replace("NA", "")
        plain = text.split("\n")
        try:
            values = np.array(list(map(int, plain)), dtype=np.int64)
        except (ValueError, OverflowError):
            values = np.array([float(cell or "nan") for cell in plain])
        return values[self._codes]


def convert(
    columns: Mapping[str, Column],
    text: Collection[str],
    unwanted: Collection[str],
    semicolons: bool,
) -> dict[str, np.ndarray]:
    """Each column as numbers, truth values or words. An unwanted one can only be a witness."""
    wanted = {name: column for name, column in columns.items() if name not in unwanted}
    numeric = {
        n: column for n, column in wanted.items() if n not in text and column.holds_numbers()
    }
    witnesses = [columns[name] for name in unwanted if columns[name].is_all_numbers()]
    _check_decimal_marks(list(numeric.values()), witnesses, semicolons)
    values = {}
    for name, column in columns.items():
        if name in numeric:
            values[name] = column.as_numbers()
        else:
            values[name] = column.as_words() if name in text else column.as_words_or_truths()
    for name, column in columns.items():
        if name not in numeric:
            _refuse_summary_row(column, values[name][-1], [values[each] for each in numeric])
    return {name: values[name] for name in wanted}


def _refuse_summary_row(column: Column, last_label: object, numbers: list[np.ndarray]) -> None:
    """A spreadsheet's closing row of sums or means would pass for one more dataset."""
    if not (isinstance(last_label, str) and _SUMMARY_LABEL.fullmatch(last_label)):
        return
    if last_label != column.cells[-1]:  # it labels earlier rows too
        return
    for values in numbers:
        above = values[:-1][np.isfinite(values[:-1])]
        if len(above) > 1 and np.isclose([above.sum(), above.mean()], values[-1], rtol=0.01).any():
            column.refuse(
                last_label, "sums up the rows above it. Delete the row, or rename it if it is data."
            )


def _check_decimal_marks(columns: list[Column], witnesses: list[Column], semicolons: bool) -> None:
    """Refuse 1,234 and 1.234 unless the rest of the table shows which mark is the decimal one."""
    commas, points = (_shows_decimal(mark, columns + witnesses) for mark in ",.")
    if not commas or points:
        _refuse_ambiguous(",", columns)
    if commas or (semicolons and not points):
        _refuse_ambiguous(".", columns)


def _cells_with(mark: str, columns: list[Column]) -> Iterable[tuple[Column, str]]:
    return ((column, cell) for column in columns for cell in column.cells if mark in cell)


def _shows_decimal(mark: str, columns: list[Column]) -> bool:
    return any(not _DECIMAL_OR_THOUSANDS.fullmatch(cell) for _, cell in _cells_with(mark, columns))


def _refuse_ambiguous(mark: str, columns: list[Column]) -> None:
    for column, cell in _cells_with(mark, columns):
        if _DECIMAL_OR_THOUSANDS.fullmatch(cell):
            column.refuse(
                cell,
                f"could be a decimal or have a thousands separator. Write {cell}0 for the "
                f"decimal or {cell.replace(mark, '')} for the whole number.",
            )
