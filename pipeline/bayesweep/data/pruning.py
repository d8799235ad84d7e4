"""A table with only some of its columns and rows, as text that reads back the same."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from bayesweep.data.sheets import Sheet, coded_gaps
from bayesweep.data.table_values import Column, is_number
from bayesweep.errors import InputError
from bayesweep.study.schema import DataSpec

_NEEDS_QUOTES = re.compile(r'[,;\t"\r\n]').search  # any separator that the reader may try


def pruned(
    sheet: Sheet, used: Collection[str] | None, spec: DataSpec, read: np.ndarray, separator: str
) -> bytes:
    """Return the `used` columns, or all, as text with each row on its original line.

    `read` marks the rows that become trials, and so decide whether a column holds numbers.
    """
    names = [name for name in sheet.columns if used is None or name in used]
    columns = [_written(sheet.columns[name], name, spec, read) for name in names]
    blank = separator * (len(names) - 1)
    # An empty row would be passed over, and its trial lost.
    unanswered = separator.join("n/a" if name in spec.responses else "" for name in names)
    text, line = [_row(names, separator)], 2
    for own, cells in zip(sheet.lines.tolist(), zip(*columns, strict=True), strict=True):
        row, gap = separator.join(cells), max(own - line, 0)
        text.append("\n" * gap + (unanswered if row == blank else row))
        line += gap + 1 + row.count("\n")
    return "\n".join([*text, ""]).encode()


def _row(cells: Sequence[str], separator: str) -> str:
    return separator.join(map(_quoted, cells))


def _quoted(cell: str) -> str:
    return '"{}"'.format(cell.replace('"', '""')) if _NEEDS_QUOTES(cell) else cell


def _written(column: Column, name: str, spec: DataSpec, read: np.ndarray) -> list[str]:
    """Return a column's cells as they are written, with decimal commas as points.

    A dropped column may be what showed the commas to be decimal ones.
    """
    cells = column.cells
    if name not in (*spec.by, spec.group) and any("," in c and is_number(c) for c in cells):
        trials = column.rows(read, emptied=coded_gaps(column, name, spec))
        if not trials.words and _has_clear_marks(trials):
            cells = [cell.replace(",", ".") if is_number(cell) else cell for cell in cells]
    written: list[str] = column.spread(np.array([*map(_quoted, cells)], object)).tolist()
    return written


def _has_clear_marks(column: Column) -> bool:
    try:
        column.check_marks()
    except InputError:
        return False
    return True
