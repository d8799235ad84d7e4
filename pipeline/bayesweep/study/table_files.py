"""The cells of a text file or a workbook, as text, with the line that each row starts on."""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from bayesweep.errors import InputError

MAX_FILE_BYTES = 50_000_000
MAX_UNPACKED_BYTES = 200_000_000
MAX_SHEET_CELLS = 10_000_000

_OTHER_FORMATS = {".xls", ".xlsb", ".ods", ".numbers", ".parquet", ".rds", ".mat", ".sav", ".gz"}
_EXCEL_SEPARATOR_LINE = re.compile(r"\Asep=[,;\t]$", re.MULTILINE)
# R's write.table separates with spaces by default: quoted headers, then a row that has a space.
_R_DEFAULT_LAYOUT = re.compile(r'"[^"\n]*"(?:( "[^"\n]*")+\n|\n"[^"\n]*" [^\s,;])')


@dataclass
class Cells:
    """The filled rows of a file. Cells are not yet stripped."""

    rows: list[list[str]]
    lines: list[int]
    separator: str | None = None  # None for a workbook
    last_row_quoted: bool = False  # whether it opens with a quote, as R's row names do


def read_cells(path: Path) -> Cells:
    if path.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"{path}: cannot read {path.suffix} files. Save it as CSV or xlsx.")
    try:
        _check_size(path, "is", path.stat().st_size, MAX_FILE_BYTES)
        if path.suffix.lower() in {".xlsx", ".xlsm"}:
            return _read_workbook(path)
        return _split_text(path, path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}.") from None
    except UnicodeDecodeError:
        raise InputError(
            f"{path}: is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8') or as xlsx."
        ) from None


def _check_size(path: Path, verb: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"{path}: {verb} {size / 1e6:,.1f} MB, past the limit of {limit / 1e6:.0f} MB "
            "for a table. Leave out the rows and columns that the study does not use."
        )


def _split_text(path: Path, text: str) -> Cells:
    text = _EXCEL_SEPARATOR_LINE.sub("", text[:6]) + text[6:]
    separator = _find_separator(text[:50_000])
    last_row = text.rstrip().rpartition("\n")[2]
    cells = Cells([], [], separator, last_row_quoted=last_row.startswith('"'))
    # pandas' own parser neither numbers lines nor tells a short row from one with empty cells.
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            if any(map(str.strip, row)):
                cells.rows.append(row)
                cells.lines.append(line)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: cannot split this row into cells ({error}). "
            "Check that each quote is closed, directly before the next separator."
        ) from None
    return cells


def _find_separator(sample: str) -> str:
    """The one that cuts the most rows alike. Commas lose a tie, since they also mark decimals."""
    if _R_DEFAULT_LAYOUT.match(sample):
        return " "

    def rows_cut_alike(separator: str) -> int:
        rows = islice(csv.reader(io.StringIO(sample), delimiter=separator), 200)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return max(widths.values(), default=0)

    best = max("\t;,", key=rows_cut_alike)
    return best if rows_cut_alike(best) else ","


def _read_workbook(path: Path) -> Cells:
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        _check_size(path, "unpacks to", unpacked, MAX_UNPACKED_BYTES)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions that openpyxl drops
            return _read_filled_sheet(path)
    except InputError:
        raise
    except (zipfile.BadZipFile, KeyError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(
            f"{path}: is not a readable xlsx workbook ({error}). Save it again, with no password."
        ) from None


def _read_filled_sheet(path: Path) -> Cells:
    # openpyxl shows either a formula or its saved value, so only both views reveal a missing one.
    written = _sheet_rows(path, saved_values=False)
    sheets, formulas = _gather(path, written, known_formulas=set())
    if formulas:
        sheets, _ = _gather(path, _sheet_rows(path, saved_values=True), known_formulas=formulas)
    if len(sheets) > 1:
        raise InputError(
            f"{path}: has several filled sheets ({', '.join(map(repr, sheets))}). "
            "Keep only the one with the table, hide the others, or save that one as CSV."
        )
    cells = next(iter(sheets.values()), Cells([], []))
    width = max(map(len, cells.rows), default=0)
    _check_cell_count(path, width * len(cells.rows))
    for row in cells.rows:
        row += [""] * (width - len(row))
    return cells


def _sheet_rows(path: Path, saved_values: bool) -> Iterator[tuple[str, int, Any]]:
    """The sheet, line and cells of each row on the visible sheets."""
    from openpyxl import load_workbook

    seen = 0
    with closing(load_workbook(path, read_only=True, data_only=saved_values)) as workbook:
        for sheet in workbook.worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # some programs record a wrong extent
                for line, row in enumerate(sheet.iter_rows(), start=1):
                    seen += len(row) or 1
                    _check_cell_count(path, seen)
                    yield sheet.title, line, row


def _check_cell_count(path: Path, count: int) -> None:
    if count > MAX_SHEET_CELLS:
        raise InputError(
            f"{path}: spans more than the limit of {MAX_SHEET_CELLS:,} cells. "
            "Copy the table alone into a new workbook."
        )


def _gather(
    path: Path, rows: Iterator[tuple[str, int, Any]], known_formulas: set[tuple[str, int, int]]
) -> tuple[dict[str, Cells], set[tuple[str, int, int]]]:
    """The cells of each filled sheet, and the places that hold a formula."""
    sheets: dict[str, Cells] = {}
    formulas = set()
    for title, line, row in rows:
        for column, cell in enumerate(row):
            if cell.data_type == "f":
                formulas.add((title, line, column))
            elif (title, line, column) in known_formulas:
                _check_formula_value(path, cell)
        texts = [_cell_text(cell.value) for cell in row]
        if any(map(str.strip, texts)):
            cells = sheets.setdefault(title, Cells([], []))
            cells.rows.append(texts)
            cells.lines.append(line)
    return sheets, formulas


def _check_formula_value(path: Path, cell: Any) -> None:
    if cell.value is None and cell.data_type != "str":  # "str": the formula gave empty text
        raise InputError(
            f"{path}, line {cell.row}: the formula in {cell.coordinate} has no saved value. "
            "Open the workbook in a spreadsheet program and save it again."
        )


def _cell_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()  # as the spreadsheet shows it, and writes it to CSV
    return "" if value is None else str(value)
