"""The one reader of users' tables: find the header, and match its names."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import compress, islice, pairwise, takewhile
from os import PathLike
from pathlib import Path
from typing import TypeVar

import pandas as pd

from bayesweep.data.table_files import CellsByLine, EmptyTable, read_cells
from bayesweep.data.table_values import (
    GAPS,
    MISSING,
    Column,
    doubtful_marks,
    is_grouped,
    is_number,
)
from bayesweep.errors import InputError, suggest
from bayesweep.wording import counted

Content = TypeVar("Content")

_ROWS_SEARCHED_FOR_HEADER = 50  # more than any title or program's preamble takes
_FEWEST_SHUFFLED_ROWS = 30  # in fewer, a column of counts may be all different by chance
_ROW_NAME_HEADERS = {"", "Unnamed: 0", "...1"}  # from R or pandas, and after a round trip


class HeaderInDoubt(InputError):
    """The header was not found, though a caller who knows the columns' names may find it."""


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
    required, may, words = ([n] if isinstance(n, str) else [*n] for n in (columns, optional, text))
    if not header:
        return _read_headless(Path(path))
    found, lines = read_columns(Path(path), required, may, words, others)
    values = {name: each.text() if name in words else each.values() for name, each in found.items()}
    return pd.DataFrame(values, lines)


def read_columns(
    path: Path,
    required: Sequence[str] = (),
    optional: Sequence[str] = (),
    text: Sequence[str] = (),
    others: bool = True,
    as_arguments: bool = False,
    skipped: Collection[int] = (),
) -> tuple[dict[str, Column], pd.Index]:
    """Return a table's columns, with their types left to the caller, and its rows' lines.

    With `as_arguments`, a name may have _ for the signs that Python allows in none. The lines
    in `skipped` are passed over.
    """
    rows, separator, is_quoted = read_cells(path)
    for line in skipped:
        del rows[line]
    asked = [*required, *optional, *text]
    if separator == "," and not is_quoted and (spaced := split_at_spaces(rows, asked)):
        rows, separator = spaced, " "
    return columns_in(
        path, rows, separator, is_quoted, required, optional, text, others, as_arguments
    )


def columns_in(
    path: Path,
    rows: CellsByLine,
    separator: str,
    is_quoted: bool,
    required: Sequence[str] = (),
    optional: Sequence[str] = (),
    text: Sequence[str] = (),
    others: bool = True,
    as_arguments: bool = False,
) -> tuple[dict[str, Column], pd.Index]:
    """Find the header among rows of cells, and return what `read_columns` does."""
    asked = list(dict.fromkeys([*required, *optional, *text]))
    wanted = set(map(_fold, asked))
    top = {line: _trim(row) for line, row in islice(rows.items(), _ROWS_SEARCHED_FOR_HEADER)}
    line = _find_header(top, wanted, bool(required))
    try:
        cells, lines = _below(path, line, rows, separator, is_quoted, asked)
    except InputError as error:
        # A program's preamble can look like a table, so only a wanted name shows where it ends.
        later = [n for n, below in pairwise(top) if n > line and _heads(top[n], top[below])]
        if not later or _with_names(top, [line], wanted):
            raise
        if not (line := _with_names(top, later, wanted)):
            advice = f"If the header is on line {later[-1]}, delete lines 1 to {later[-1] - 1}."
            raise HeaderInDoubt(f"{error} {advice}") from None
        cells, lines = _below(path, line, rows, separator, is_quoted, asked)
    cells = spelled_as(f"{path}, line {line}", cells, required, asked, as_arguments)
    found = {name: Column(path, name, column, lines) for name, column in cells.items()}
    kept = {name: column for name, column in found.items() if others or name in asked}
    numeric = {n: column for n, column in found.items() if not column.words and n not in text}
    # A column whose None or null may be a word casts no doubt on the others' decimal marks.
    sure = [each for name, each in numeric.items() if each.gap_share <= 0.5 * (name in kept)]
    marks = [doubtful_marks(group, separator == ";") for group in (sure, list(numeric.values()))]
    for column in found.values():
        column.doubtful_marks = marks[column not in sure]
        column.check_last_row([numeric[name] for name in numeric if name in kept])
    return kept, pd.Index(lines, name="line")


def _fold(name: str) -> str:
    return "".join(name.split()).casefold()


def as_argument(header: str) -> str:
    """Spell a header as a Python argument, as in Probe_ACC for Probe.ACC."""
    return re.sub(r"\W+", "_", header).strip("_")


def _trim(row: list[str]) -> list[str]:
    return row[: max(position for position, cell in enumerate(row) if cell) + 1]


def _heads(names: list[str], row: list[str]) -> bool:
    """Return whether `names` could be the header above `row`."""
    are_words = not any(map(is_number, names)) and GAPS.isdisjoint(names[1:])
    return are_words and 1 < len(names) >= len(row) - 1 and any(map(is_number, row))


def _counts_from_one(rows: Iterable[list[str]]) -> bool:
    return all(row[0] == str(number) for number, row in enumerate(rows, start=1))


def _are_numbered(rows: Collection[list[str]]) -> bool:
    """Return whether the rows start with their numbers, which R keeps when it sorts or selects."""
    numbers = {row[0] for row in rows if row[0].isdecimal()}
    return _counts_from_one(rows) or len(numbers) == len(rows) >= _FEWEST_SHUFFLED_ROWS


def _read_headless(path: Path) -> pd.DataFrame:
    rows = {line: _trim(row) for line, row in read_cells(path)[0].items()}
    lines = list(rows)
    for line, row in rows.items():
        if len(row) != len(rows[lines[0]]):
            raise _ragged(path, line, row, f"line {lines[0]} has {len(rows[lines[0]])}")
    filled = filter(any, zip(*rows.values(), strict=True))
    values = {i: Column(path, i, column, lines).text() for i, column in enumerate(filled)}
    return pd.DataFrame(values, pd.Index(lines, name="line"))


def split_at_spaces(rows: CellsByLine, asked: Sequence[str]) -> CellsByLine:
    """Return the rows split at spaces, or nothing unless spaces are surely the separator.

    Spaces also stand inside cells, so they separate only numbers, or names that are wanted.
    """
    wanted = set(map(_fold, asked))
    if len(rows[max(rows)]) > 1 or _with_names(rows, rows, wanted):
        return {}
    split = {line: ",".join(row).split() for line, row in rows.items()}
    for line, below in islice(pairwise(split), _ROWS_SEARCHED_FOR_HEADER):
        if not _heads(split[line], split[below]):
            continue
        body = [row for n, row in split.items() if n > line]
        if {len(row) - len(split[line]) for row in body} in ({0}, {_are_numbered(body)}):
            are_numbers = all(is_number(cell) or cell in GAPS for row in body for cell in row)
            are_numbers &= not all(is_grouped(" ".join(row)) for row in body)
            return split if are_numbers or _with_names(split, [line], wanted) else {}
    return {}


def _with_names(rows: CellsByLine, lines: Iterable[int], wanted: set[str]) -> int:
    """Return the line with the most wanted names, and then the widest; 0 if none has any."""
    counts = {n: len(wanted.intersection(_spellings(rows[n]))) for n in lines}

    def rank(line: int) -> tuple[int, bool, int]:
        # E-Prime's line of flags has SUBJECT too, but repeats VARIABLE as no header could.
        cells = [cell for cell in rows[line] if cell]
        return counts[line], len(set(cells)) == len(cells), len(rows[line])

    return max(filter(counts.get, counts), key=rank, default=0)


def _spellings(cells: Sequence[str]) -> set[str]:
    """Return the cells folded, and also as arguments unless a space may separate two names."""
    return {*map(_fold, cells), *(_fold(as_argument(cell)) for cell in cells if len(cells) > 1)}


def _find_header(top: CellsByLine, wanted: set[str], is_required: bool) -> int:
    """Return the row with the wanted names, or else the widest row of words above the numbers."""
    lines, words = list(top), list(takewhile(lambda n: not any(map(is_number, top[n])), top))
    if line := _with_names(top, lines if is_required else words, wanted):
        return line
    if 1 < len(words) < len(top) and words[-1] > words[-2] + 1:
        # An empty line sets it apart from the title, however wide that is.
        last, below = top[words[-1]], top[lines[len(words)]]
        if (len(last) >= len(below) or is_number(",".join(below))) and MISSING.isdisjoint(last[1:]):
            return words[-1]
    return max(words, key=lambda line: len(top[line]), default=lines[0])


def _below(
    path: Path, header: int, rows: CellsByLine, separator: str, is_quoted: bool, asked: list[str]
) -> tuple[dict[str, list[str]], list[int]]:
    """Return the cells under each name, without empty margins and row numbers; and their lines."""
    names, body = rows[header], {line: row for line, row in rows.items() if line > header}
    place = f"{path}, line {header}"
    if all(is_number(name) for name in names if name):
        raise InputError(f"{place}: holds numbers. Add a header that names each column.")
    if not body:
        is_sure = len(rows) == 1 or _with_names(rows, [header], set(map(_fold, asked)))
        fault = EmptyTable if is_sure else InputError
        raise fault(f"{path}: has a header on line {header}, but no rows below it.")
    one_more = all(len(row) == len(names) + 1 for row in body.values())
    is_counted = one_more and _counts_from_one(body.values())
    # R's write.table starts each row, but not the header, with the row's name. Between commas, an
    # unquoted extra cell may as well be the rest of a decimal.
    is_named = is_quoted or (separator != "," and _are_numbered(body.values()))
    if one_more and is_named and any(row[-1] for row in body.values()):
        names = ["", *names]
    elif len(names) == 1 and separator == ",":  # it shows no semicolon, so decimals were split
        if is_counted and len(body) > 1:
            raise InputError(
                f"{path}, line {min(body)}: {','.join(body[min(body)])!r} could be a decimal, or a "
                "row number and a value. Use decimal points, or give the row numbers a header."
            )
        body |= {n: [joined] for n, row in body.items() if is_number(joined := ",".join(row))}
    needed = len(_trim(names))
    for line, row in body.items():
        if len(row) < needed or any(row[len(names) :]):
            raise _ragged(path, line, row, f"the header on line {header} has {needed}")

    named: dict[str, list[str]] = {}
    labels: list[str] = []
    for position, name in enumerate(names):
        column = [row[position] if position < len(row) else "" for row in body.values()]
        if name in _ROW_NAME_HEADERS and not named and _are_row_names(column):
            labels = column
        elif name in named:
            raise InputError(f"{place}: two columns are headed {name!r:.60}. Rename one.")
        elif name:
            named[name] = column
        elif line := next(compress(body, column), 0):
            raise InputError(
                f"{path}, line {line}: {body[line][position][:60]!r} is in column {position + 1}, "
                f"which has no header on line {header}. Name the column or delete it."
            )
    if "name" in asked and "name" not in map(_fold, named) and not all(map(str.isdecimal, labels)):
        named = {"name": labels, **named}
    return named, list(body)


def _are_row_names(column: list[str]) -> bool:
    distinct = len(set(column)) == len(column) and all(column)
    return distinct and all(label.isdecimal() or not is_number(label) for label in column)


def _ragged(path: Path, line: int, row: list[str], expected: str) -> InputError:
    return InputError(
        f"{path}, line {line}: has {counted(len(row), 'cell')} "
        f"({' | '.join(row)[:60]}), but {expected}. Give each row one cell per column, "
        "put quotes around a value that contains the separator, and delete any notes."
    )


def spelled_as(
    place: str,
    found: Mapping[str, Content],
    required: Sequence[str],
    asked: list[str],
    as_arguments: bool = False,
) -> dict[str, Content]:
    """Rename the `found` columns as they were asked for. Refuse a missing or ambiguous one."""
    unclaimed = {name: _fold(name) for name in found if name not in asked}
    spelling: dict[str, str] = {}
    for name in (name for name in asked if name not in found):
        near = [each for each, folded in unclaimed.items() if folded == _fold(name)]
        if as_arguments and not near:
            near = [each for each in unclaimed if _fold(as_argument(each)) == _fold(name)]
        if len(near) > 1:
            fault = f"both {near[0]!r} and {near[1]!r} could be column {name!r}. Rename one."
        elif near and (first := spelling.setdefault(near[0], name)) != name:
            fault = f"{near[0]!r} could be column {first!r} or {name!r}. Spell it as one of them."
        elif not near and name in required:
            others = [each for each in found if spelling.get(each, each) not in required]
            fault = f"there is no column {name!r}. {suggest(name, others or found):.200}"
        else:
            continue
        raise InputError(f"{place}: {fault}")
    return {spelling.get(name, name): column for name, column in found.items()}
