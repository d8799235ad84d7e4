"""What a command prints: a JSON object, or a table under a header.

A user's saved table is read by guessing its layout from its values. Here that would make a row's
fate depend on its numbers, so the header alone decides.
"""

import csv
import json
import math
import re
from collections import Counter
from itertools import dropwhile
from typing import Any

import numpy as np

from bayesweep.wording import counted

_GAPS = {"", "na", "n/a", "null", "none"}  # `float` reads nan and inf in every spelling
_R_WORDS = ("NA", "NaN", "Inf", "-Inf")  # jsonlite puts these numbers in quotes
_TRUTHS = {"true": True, "false": False}
_JSON_START = re.compile(r"^(?=[ \t]*\{)", re.MULTILINE)
# JSON has no such numbers, but printf writes them. Strings are matched only to be skipped.
_NOT_FINITE = re.compile(r'"(?:\\.|[^"\\])*"|(?i:-?\b(?:nan?|inf(?:inity)?)\b)')
_is_local_number = re.compile(r"[-+−]?\d[\d.,'\u2019\s]*(?:[eEdD][-+−]?\d+)?").fullmatch


class UnreadableOutput(Exception):
    """What a command printed is neither one JSON object nor a table."""


class ProgramTable(dict[str, np.ndarray]):
    """A table from a command or from R: columns of one length, and any row names."""

    row_names: tuple[str, ...] | None = None


def read_output(printed: bytes) -> dict[str, Any]:
    """Parse what a command printed into values by name."""
    try:
        text = printed.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError:
        raise UnreadableOutput("it is not UTF-8 text") from None
    if start := _JSON_START.search(text):  # below any banner
        return _from_json(text[start.end() :])
    return _from_table(text)


def _from_json(text: str) -> dict[str, Any]:
    def spelled(found: re.Match[str]) -> str:
        word = found[0]
        return word if word[0] == '"' else json.dumps(_number(word))

    try:
        return _arrays(json.loads(_NOT_FINITE.sub(spelled, text), object_pairs_hook=_named))
    except json.JSONDecodeError as error:
        near = error.doc[error.pos : error.pos + 30]
        raise UnreadableOutput(f"it is not one JSON object: {error.msg}, at {near!r}") from None


def _named(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(named := dict(pairs)) < len(pairs):
        twice = Counter(name for name, _ in pairs).most_common(1)[0][0]
        raise UnreadableOutput(f"it has the name {twice!r:.60} twice")
    return named


def _arrays(value: Any) -> Any:
    """Turn the lists in a JSON value into arrays, unless they are ragged or mixed."""
    if isinstance(value, dict):
        return {name: _arrays(each) for name, each in value.items()}
    if not isinstance(value, list):
        return _number(value) if value in _R_WORDS else math.nan if value is None else value
    has_words = any(isinstance(each, str) and each not in _R_WORDS for each in value)
    parts = [each if has_words and isinstance(each, str) else _arrays(each) for each in value]
    try:
        array = np.array(parts)
    except ValueError:
        return parts
    is_alike = array.dtype.kind in "bif" or all(isinstance(each, str) for each in parts)
    return array if is_alike else parts


def _from_table(text: str) -> ProgramTable:
    numbered = ((n, line) for n, line in enumerate(text.split("\n"), start=1) if line.strip())
    lines = dict(dropwhile(lambda each: each[1].startswith("#"), numbered))
    if not lines:
        raise UnreadableOutput("it is empty")
    unquoted = re.sub(r'"[^"]*"', "", next(iter(lines.values())))
    separator = next((each for each in "\t;," if each in unquoted), " ")
    header, *rows = (_cells(number, line, separator) for number, line in lines.items())
    if any(name and _number(name) is not None for name in header if name.lower() not in _GAPS):
        raise UnreadableOutput(f"its first line has numbers, not names: {' '.join(header):.60}")
    # R gives its row names no heading. After a comma, a further cell could be a decimal part.
    are_set_apart = separator in "\t " or all(line[0] == '"' for line in lines.values())
    if rows and are_set_apart and all(len(row) == len(header) + 1 for row in rows):
        are_numbered = [row[0] for row in rows] == [str(k + 1) for k in range(len(rows))]
        if are_numbered or all(line[0] == '"' for line in lines.values()):
            header = ["", *header]
    for number, row in zip(list(lines)[1:], rows, strict=True):
        if len(row) != len(header):
            raise UnreadableOutput(
                f"line {number} has {counted(len(row), 'cell')}, but the header has {len(header)}: "
                f"{' | '.join(header):.60}"
            )
    columns, row_names = [], None
    for position, name in enumerate(header):
        cells = [row[position] for row in rows]
        if name:
            columns.append((name, _column(name, cells)))
        elif not position:  # as R and pandas write them
            row_names = tuple(cells)
        elif any(cells):
            raise UnreadableOutput(f"column {position + 1} has no name")
    table = ProgramTable(_named(columns))
    table.row_names = row_names
    return table


def _cells(number: int, line: str, separator: str) -> list[str]:
    line = line.strip().replace("\t", " ") if separator == " " else line
    try:
        (row,) = csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True)
    except csv.Error as error:
        raise UnreadableOutput(f"line {number} cannot be split into cells: {error}") from None
    return [cell.strip() for cell in row]


def _column(name: str, cells: list[str]) -> np.ndarray:
    for kind in (int, float):
        try:
            return np.array(list(map(kind, cells)), kind)
        except (ValueError, OverflowError):
            continue
    values = [_TRUTHS.get(cell.lower(), _number(cell)) for cell in cells]
    words = [cell for cell, value in zip(cells, values, strict=True) if value is None]
    if not words:
        return np.array(values)
    for word in filter(_is_local_number, words):
        raise UnreadableOutput(
            f"{word!r:.60} under {name!r:.60} must be a plain number, like -1234.5"
        )
    if any(type(value) is float and math.isfinite(value) for value in values):
        raise UnreadableOutput(
            f"{words[0]!r:.60} under {name!r:.60} is no number, as others there are"
        )
    return np.array([np.nan if cell in ("", "NA") else cell for cell in cells], object)


def _number(cell: str) -> float | None:
    try:
        return math.nan if cell.lower() in _GAPS else float(cell)
    except ValueError:
        return None
