"""The one reader of users' tables: find the header, match its names, and build the frame."""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from os import PathLike
from pathlib import Path

import pandas as pd

from bayesweep.errors import InputError, suggest
from bayesweep.study.table_files import Cells, read_cells
from bayesweep.study.table_values import MISSING, Column, convert, is_number

_ROWS_SEARCHED_FOR_HEADER = 50
_ROW_NAME_HEADERS = {"", "Unnamed: 0", "...1"}  # from R or pandas, and after a round trip


def read_table(
    path: str | PathLike[str],
    columns: Iterable[str] = (),
    *,
    optional: Iterable[str] = (),
    text: Iterable[str] = (),
    others: bool = True,
    header: bool = True,
) -> pd.DataFrame:
    """Read a CSV, TSV or xlsx table, indexed by the file's line numbers.

    `columns` must be present and `optional` may be. Those in `text` may be present too, and stay
    text even where they look like numbers. All three are matched regardless of letter case and
    stray spaces, and come back spelled as asked. Other columns are kept, if `others`.

    With `header=False` every row is data, every cell is text, and the columns are 0, 1, ...

    Raises InputError, with the line and the fix, for whatever is missing or ambiguous.
    """
    path, required, text = Path(path), _names(columns), _names(text)
    asked = list(dict.fromkeys([*required, *_names(optional), *text]))
    cells = read_cells(path)
    if not cells.rows:
        raise InputError(f"{path}: is empty.")
    if not header:
        return _read_headless(path, cells)

    header_line, names = _take_header(path, cells, required, asked)
    found = _named_columns(path, cells, header_line, names, asked)
    found = _spell_as_asked(f"{path}, line {header_line}", found, required, asked)
    typed = {name: Column(path, name, column, cells.lines) for name, column in found.items()}
    unwanted = [] if others else [name for name in found if name not in asked]
    values = convert(typed, text, unwanted, semicolons=cells.separator == ";")
    return pd.DataFrame(values, index=pd.Index(cells.lines, name="line"))


def _names(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _fold(name: str) -> str:
    return "".join(name.split()).casefold()


def _trim(row: list[str]) -> list[str]:
    """The stripped cells, up to the last filled one."""
    cells = [cell.strip() for cell in row]
    while not cells[-1]:
        cells.pop()
    return cells


def _read_headless(path: Path, cells: Cells) -> pd.DataFrame:
    cells.rows = [_trim(row) for row in cells.rows]
    width = len(cells.rows[0])
    for line, row in zip(cells.lines, cells.rows, strict=True):
        if len(row) != width:
            raise _ragged(path, line, row, f"line {cells.lines[0]} has {width}")
    filled = [column for column in zip(*cells.rows, strict=True) if any(column)]
    values = {i: Column(path, i, column, cells.lines).as_words() for i, column in enumerate(filled)}
    return pd.DataFrame(values, index=pd.Index(cells.lines, name="line"))


def _take_header(
    path: Path, cells: Cells, required: list[str], asked: list[str]
) -> tuple[int, list[str]]:
    """Remove the header and any title from `cells`, and return its line and names."""
    top = [_trim(row) for row in cells.rows[:_ROWS_SEARCHED_FOR_HEADER]]
    position = _find_header(top, cells.lines, required, asked)
    line, names = cells.lines[position], [name.strip() for name in cells.rows[position]]
    if all(is_number(name) for name in names if name):
        raise InputError(
            f"{path}, line {line}: holds numbers. Add a header that names each column."
        )
    del cells.rows[: position + 1], cells.lines[: position + 1]
    if not cells.rows:
        raise InputError(f"{path}: has a header on line {line}, but no rows below it.")
    return line, names


def _find_header(
    top: list[list[str]], lines: list[int], required: list[str], asked: list[str]
) -> int:
    """The row with the names asked for, or else the widest row of words above the numbers."""
    words = list(takewhile(lambda row: not any(map(is_number, row)), top))
    wanted = set(map(_fold, asked))
    searched = top if required else words
    matches = [(len(wanted.intersection(map(_fold, row))), len(row)) for row in searched]
    if matches and max(matches)[0]:
        return matches.index(max(matches))
    if not words:
        return 0
    last = len(words) - 1
    if 0 < last < len(top) - 1 and lines[last] > lines[last - 1] + 1:
        # An empty line sets it apart from the title, however wide that is.
        below = top[last + 1]
        fits = len(words[last]) >= len(below) or is_number(",".join(below))
        if fits and MISSING.isdisjoint(words[last][1:]):
            return last
    return words.index(max(words, key=len))


def _named_columns(
    path: Path, cells: Cells, header_line: int, names: list[str], asked: list[str]
) -> dict[str, Sequence[str]]:
    """The cells under each header, without empty margins and row numbers."""
    if _has_row_names_without_header(cells, len(names)):
        names = ["", *names]
    elif len(names) == 1 and cells.separator == ",":
        _rejoin_decimal_commas(path, cells)
    _square(path, cells, header_line, names)

    named: dict[str, Sequence[str]] = {}
    row_names: Sequence[str] = ()
    for position, name in enumerate(names):
        column = [row[position] for row in cells.rows]
        if not name and not any(map(str.strip, column)):
            continue
        if name in _ROW_NAME_HEADERS and not named and _are_row_names(column):
            row_names = column
        elif not name:
            line, cell = next(at for at in zip(cells.lines, column, strict=True) if at[1].strip())
            raise InputError(
                f"{path}, line {line}: {cell[:60]!r} is in column {position + 1}, which has no "
                f"header on line {header_line}. Name the column or delete it."
            )
        elif name in named:
            raise InputError(
                f"{path}, line {header_line}: two columns are headed {name!r}. Rename one."
            )
        else:
            named[name] = column
    labelled = not all(cell.strip().isdecimal() for cell in row_names)
    if labelled and "name" in asked and "name" not in map(_fold, named):
        return {"name": row_names, **named}
    return named


def _are_row_names(column: Sequence[str]) -> bool:
    labels = set(map(str.strip, column))
    distinct = len(labels) == len(column) and "" not in labels
    return distinct and all(label.isdecimal() or not is_number(label) for label in labels)


def _counts_from_one(cells: Cells) -> bool:
    return all(row[0].strip() == str(number) for number, row in enumerate(cells.rows, start=1))


def _has_row_names_without_header(cells: Cells, width: int) -> bool:
    """R's write.table starts each row, but not the header, with the row's name."""
    if any(len(row) != width + 1 for row in cells.rows):
        return False
    if not any(row[-1].strip() for row in cells.rows):
        return False  # only a trailing separator
    # Between commas, an unquoted extra cell may as well be the rest of a decimal.
    return cells.last_row_quoted or (cells.separator != "," and _counts_from_one(cells))


def _rejoin_decimal_commas(path: Path, cells: Cells) -> None:
    """A one-column file shows no semicolon, so its decimal commas were taken for separators."""
    if len(cells.rows) > 1 and all(len(row) == 2 for row in cells.rows) and _counts_from_one(cells):
        raise InputError(
            f"{path}, line {cells.lines[0]}: {','.join(cells.rows[0])!r} could be a decimal, or a "
            "row number and a value. Use decimal points, or give the row numbers a header."
        )
    cells.rows = [[joined] if is_number(joined := ",".join(row)) else row for row in cells.rows]


def _square(path: Path, cells: Cells, header_line: int, names: list[str]) -> None:
    """Give each row the header's width, where only trailing separators differ."""
    width, needed = len(names), len(_trim(names))
    for line, row in zip(cells.lines, cells.rows, strict=True):
        if len(row) != width:
            if len(row) < needed or any(map(str.strip, row[width:])):
                raise _ragged(path, line, row, f"the header on line {header_line} has {needed}")
            row[:] = (row + [""] * width)[:width]


def _ragged(path: Path, line: int, row: list[str], expected: str) -> InputError:
    return InputError(
        f"{path}, line {line}: has {len(row)} cell{'s' * (len(row) != 1)} "
        f"({' | '.join(row)[:60]}), but {expected}. Give each row one cell per column, "
        "put quotes around a value that contains the separator, and delete any notes."
    )


def _spell_as_asked(
    place: str, found: dict[str, Sequence[str]], required: list[str], asked: list[str]
) -> dict[str, Sequence[str]]:
    unclaimed: dict[str, list[str]] = {}
    for name in found:
        if name not in asked:
            unclaimed.setdefault(_fold(name), []).append(name)
    spelling: dict[str, str] = {}
    for name in (name for name in asked if name not in found):
        near = unclaimed.get(_fold(name), [])
        if len(near) > 1:
            raise InputError(
                f"{place}: both {near[0]!r} and {near[1]!r} could be column {name!r}. Rename one."
            )
        if near and near[0] in spelling:
            raise InputError(
                f"{place}: {near[0]!r} could be column {spelling[near[0]]!r} or {name!r}. "
                "Spell it as one of them."
            )
        if near:
            spelling[near[0]] = name
        elif name in required:
            others = [each for each in found if each not in asked] or found
            raise InputError(f"{place}: there is no column {name!r}. {suggest(name, others)}")
    return {spelling.get(name, name): column for name, column in found.items()}
