"""The cells of a text file or a workbook, as text, by the line that each row starts on."""

import csv
import datetime
import io
import re
import warnings
import zipfile
from collections import Counter
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from bayesweep.errors import InputError

# A table is held in memory as text, at many times its size on disk.
MAX_FILE_BYTES, MAX_UNPACKED_BYTES, MAX_SHEET_CELLS = 50_000_000, 200_000_000, 10_000_000

_OTHER_FORMATS = {".xls", ".xlsb", ".ods", ".numbers", ".parquet", ".rds", ".mat", ".sav", ".gz"}
_EXCEL_SEPARATOR_LINE = re.compile(r"\Asep=[,;\t](?=\n|\Z)")
# R's write.table separates with spaces by default: quoted headers, then a row that has a space.
_R_DEFAULT_LAYOUT = re.compile(r'"[^"\n]*"(?:( "[^"\n]*")+\n|\n"[^"\n]*" [^\s,;])')

CellsByLine = dict[int, list[str]]  # only those with a filled cell


class EmptyTable(InputError):
    """The file has no rows, or only a header."""


def read_cells(path: Path) -> tuple[CellsByLine, str, bool]:
    """Return a file's rows, their separator, and whether the last row opens with a quote.

    R's row names open with one.
    """
    if path.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"{path}: cannot read {path.suffix} files. Save it as CSV or xlsx.")
    try:
        _check_size(path, "is", path.stat().st_size, MAX_FILE_BYTES)
        if path.suffix.lower() in {".xlsx", ".xlsm"}:
            return _filled(path, _read_workbook(path)), "", False
        return cells_of_text(path, path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}.") from None
    except UnicodeDecodeError:
        raise InputError(
            f"{path}: is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8') or as xlsx."
        ) from None


def cells_of_text(path: Path, text: str) -> tuple[CellsByLine, str, bool]:
    """Split text into rows of cells, and return what `read_cells` does."""
    text = _EXCEL_SEPARATOR_LINE.sub("", text)
    rows = _filled(path, _split(path, text, separator := _find_separator(text[:50_000])))
    return rows, separator, text.rstrip().rpartition("\n")[2].startswith('"')


def _filled(path: Path, rows: CellsByLine) -> CellsByLine:
    if not rows:
        raise EmptyTable(f"{path}: is empty.")
    return rows


def _check_size(path: Path, verb: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"{path}: {verb} {size / 1e6:,.1f} MB, past the limit of {limit / 1e6:.0f} MB "
            "for a table. Leave out the rows and columns that the study does not use."
        )


def _find_separator(sample: str) -> str:
    """Return the separator that cuts the most rows alike. Commas, also decimal marks, lose ties."""

    def rows_cut_alike(separator: str) -> int:
        rows = islice(csv.reader(io.StringIO(sample), delimiter=separator), 200)
        return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)

    best = max("\t;,", key=rows_cut_alike)
    return " " if _R_DEFAULT_LAYOUT.match(sample) else best if rows_cut_alike(best) else ","


def _split(path: Path, text: str, separator: str) -> CellsByLine:
    # pandas' own parser neither numbers lines nor tells a short row from one with empty cells.
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    rows, line = {}, 1
    try:
        for row in reader:
            if any(cells := list(map(str.strip, row))):
                rows[line] = cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: cannot split this row into cells ({error}). "
            "Check that each quote is closed, directly before the next separator."
        ) from None
    return rows


def _read_workbook(path: Path) -> CellsByLine:
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        _check_size(path, "unpacks to", unpacked, MAX_UNPACKED_BYTES)
        # openpyxl shows either a formula or its saved value, so only both reveal a missing value.
        with (
            warnings.catch_warnings(action="ignore"),  # about styles that openpyxl drops
            closing(load_workbook(path, read_only=True)) as written,
            closing(load_workbook(path, read_only=True, data_only=True)) as saved,
        ):
            visible = [sheet for sheet in written.worksheets if sheet.sheet_state == "visible"]
            filled = {s.title: rows for s in visible if (rows := _sheet(path, s, saved[s.title]))}
    except InputError:
        raise
    except (zipfile.BadZipFile, KeyError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(
            f"{path}: is not a readable xlsx workbook ({error}). Save it again, with no password."
        ) from None
    if len(filled) > 1:
        raise InputError(
            f"{path}: has several filled sheets ({', '.join(map(repr, filled)):.80}). "
            "Keep only the one with the table, hide the others, or save that one as CSV."
        )
    return next(iter(filled.values()), {})


def _sheet(path: Path, written: Any, saved: Any) -> CellsByLine:
    written.reset_dimensions(), saved.reset_dimensions()  # some programs record a wrong extent
    rows, width, seen = {}, 0, 0
    for line, (typed, row) in enumerate(zip(written.rows, saved.rows, strict=True), start=1):
        for formula, cell in zip(typed, row, strict=True):
            # The type "str" says that the formula gave empty text.
            if formula.data_type == "f" and cell.value is None and cell.data_type != "str":
                raise InputError(
                    f"{path}, line {line}: the formula in {cell.coordinate} has no saved value. "
                    "Open the workbook in a spreadsheet program and save it again."
                )
        if any(cells := [_cell_text(cell.value) for cell in row]):
            rows[line], width = cells, max(width, len(cells))
        if max(seen := seen + (len(row) or 1), width * len(rows)) > MAX_SHEET_CELLS:
            raise InputError(
                f"{path}: spans more than the limit of {MAX_SHEET_CELLS:,} cells. "
                "Copy the table alone into a new workbook."
            )
    return {line: row + [""] * (width - len(row)) for line, row in rows.items()}


def _cell_text(value: object) -> str:
    """Return a cell's text. A truth value is as the spreadsheet shows it, and a time is seconds."""
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    value = value.total_seconds() if isinstance(value, datetime.timedelta) else value
    text = "" if value is None else str(value).strip()
    return text.upper() if isinstance(value, bool) else text
