"""A table too large for memory, read a batch of rows at a time.

Its first lines go through the reader of small tables, which finds the header and the separator.
Arrow then splits and converts the rest, and hands back to that reader any column it cannot convert.
"""

import io
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from bayesweep.data.nested_columns import UnevenList, flattened, is_nested
from bayesweep.data.table_files import cells_of_text
from bayesweep.data.table_values import GAPS, Column
from bayesweep.data.tables import columns_in, spelled_as, split_at_spaces
from bayesweep.errors import InputError
from bayesweep.study.limits import MAX_PARAMETERS, MAX_STATISTICS
from bayesweep.wording import counted

HEAD_LINES, HEAD_CHARACTERS = 200, 2**21  # a title, the header, and enough rows to judge them
BLOCK_BYTES = 2**22  # of text in a batch. Arrow reads dozens of blocks ahead
BATCH_VALUES = 2**20  # of a Parquet file
_ROW_NAMES = "__index_level_"  # how pandas begins the name of a saved index
_OTHER_FORMATS = {".xlsx", ".xlsm", ".xls", ".ods", ".rds", ".rda", ".rdata", ".bin", ".feather"}
_GAPS = pa.array(sorted(GAPS))
_RAGGED = re.compile(r"Row #(\d+): Expected \d+ columns, got (\d+): (.*)")
_FORTRAN = r"^([-+]?[0-9]*\.[0-9]*)[dD]([-+]?[0-9]+)$"  # as in 1.0D+00
_THOUSANDS = r"^[-+]?[1-9][0-9]{0,2}[%s][0-9]{3}$"


@dataclass(frozen=True)
class TableBatch:
    """Consecutive rows of a large table."""

    table: "LargeTable"
    cells: pa.RecordBatch  # with the table's names
    places: np.ndarray  # each row's line in a text file, or its number in another

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, kept: np.ndarray) -> "TableBatch":
        if kept.all():
            return self
        return TableBatch(self.table, self.cells.filter(pa.array(kept)), self.places[kept])

    def place(self, row: int) -> str:
        """Return a row's file and line, for a message."""
        return f"{self.table.path}, {self.table.unit} {self.places[row]}"

    def numbers(self, name: str) -> np.ndarray | None:
        """Return a column as floats with NaN for a gap, or None if it holds words.

        The first batch with values in a column decides which of the two it holds.
        """
        table, cells = self.table, self.cells.column(name)
        if name in table.words:
            return None
        values = _converted(cells, table.doubtful_marks)
        if values is None and (name in table.asked or (values := _truths(cells)) is None):
            values = self._judged(name, cells)
        if values is None:
            table.words.add(name)
        elif name not in table.numeric and not np.isnan(values).all():
            table.numeric.add(name)
        return values

    def values(self, name: str) -> np.ndarray:
        """Return a column as numbers if it has shown any, and otherwise as objects.

        So a model may be named NA or null.
        """
        if (numbers := self.numbers(name)) is not None and name in self.table.numeric:
            return numbers
        if not _is_text(cells := self.cells.column(name)):
            return np.array(cells.to_pylist(), object)
        return pc.utf8_trim_whitespace(cells.cast(pa.string())).to_numpy(zero_copy_only=False)

    def _judged(self, name: str, cells: pa.Array) -> np.ndarray | None:
        if not _is_text(cells):
            return None
        texts = [(each or "").strip() for each in cells.to_pylist()]
        column = Column(self.table.path, name, texts, self.places.tolist(), self.table.unit)
        column.doubtful_marks = self.table.doubtful_marks
        if (values := column.values(GAPS)).dtype != object:
            return values.astype(float)
        if name in self.table.numeric:
            column.refuse(column.words[0], "is not a number, as those above it are.")
        return None


class LargeTable:
    """A text or Parquet table, which yields its rows in batches.

    `required` and `optional` names are matched as in `read_table`, and help find the header.
    """

    def __init__(self, path: Path, required: Sequence[str], optional: Sequence[str]) -> None:
        self.path, self.doubtful_marks = path, ","
        self.numeric: set[str] = set()  # the columns that have shown numbers so far, and words
        self.words: set[str] = set()
        self.row_names: list[str] = []  # the columns that pandas saved as its index
        self.first_gap = 0  # the first empty line that rows follow
        if path.suffix.lower() in _OTHER_FORMATS:
            raise InputError(
                f"{path}: cannot import {path.suffix} files. Save it as CSV or Parquet."
            )
        self.asked = asked = list(dict.fromkeys([*required, *optional]))
        with self._explaining():
            with path.open("rb") as file:
                is_parquet = file.read(4) == b"PAR1"
            self.unit = "row" if is_parquet else "line"
            positions = self._open_parquet() if is_parquet else self._open_text(asked)
        if len(positions) > (most := MAX_STATISTICS + MAX_PARAMETERS):
            raise InputError(f"{path}: has {len(positions):,} columns, past the limit of {most:,}.")
        self._positions = spelled_as(str(path), positions, required, asked)
        self.names = list(self._positions)

    def __iter__(self) -> Iterator[TableBatch]:
        with self._explaining():
            for cells, places in self._batches():
                own = cells.select(list(self._positions.values())).rename_columns(self.names)
                if len(places):
                    yield TableBatch(self, own, places)

    def _open_parquet(self) -> dict[str, int]:
        self._batches: Callable[[], Iterator[tuple[Any, np.ndarray]]] = self._parquet_batches
        schema, self._lengths = parquet.read_schema(self.path), dict[str, int]()
        index = (schema.pandas_metadata or {}).get("index_columns", ())
        self.row_names = [name for name in index if isinstance(name, str)]
        # A list's length shows only in its rows, and it may be null in all of one model's.
        if nested := [field.name for field in schema if is_nested(field.type)]:
            deque(self._parquet_batches(nested), maxlen=0)
        names = self._flat(pa.RecordBatch.from_pylist([], schema), 1).schema.names
        if len(set(names)) < len(names):
            raise InputError(f"{self.path}: two columns have the same name. Rename one.")
        return {name: k for k, name in enumerate(names) if name and not name.startswith(_ROW_NAMES)}

    def _flat(self, cells: pa.RecordBatch, first: int) -> pa.RecordBatch:
        """Return some rows of a Parquet file with plain columns. `first` numbers the first."""
        columns = zip(cells.schema.names, cells.columns, strict=True)
        try:
            parts = [each for column in columns for each in flattened(*column, self._lengths)]
        except UnevenList as error:
            raise InputError(f"{self.path}, row {first + error.row}: {error}.") from None
        return pa.RecordBatch.from_arrays([each for _, each in parts], [name for name, _ in parts])

    def _parquet_batches(
        self, columns: list[str] | None = None
    ) -> Iterator[tuple[Any, np.ndarray]]:
        # With a buffer, a row group is read page by page. One may hold the whole table.
        with parquet.ParquetFile(self.path, buffer_size=2**16, pre_buffer=False) as file:
            found = file.metadata
            groups = [found.row_group(k) for k in range(min(found.num_row_groups, 1))]
            values = sum(g.column(k).num_values for g in groups for k in range(g.num_columns))
            first, width = 1, values // max(sum(each.num_rows for each in groups), 1)
            size = max(BATCH_VALUES // max(width, 1), 1)
            for cells in file.iter_batches(size, columns=columns, use_threads=False):
                yield self._flat(cells, first), np.arange(first, first := first + len(cells))

    def _open_text(self, asked: list[str]) -> dict[str, int]:
        self._batches = self._text_batches
        with io.TextIOWrapper(pa.input_stream(self.path), "utf-8-sig") as file:
            *lines, last = (text := file.read(HEAD_CHARACTERS)).split("\n", HEAD_LINES)
        is_whole = len(lines) < HEAD_LINES and len(text) < HEAD_CHARACTERS
        head = "\n".join([*lines, last] if is_whole else lines)
        rows, separator, is_quoted = cells_of_text(self.path, head)
        if separator == "," and not is_quoted and (spaced := split_at_spaces(rows, asked)):
            rows, separator = spaced, " "
        wanted = [name for name in asked if name != "name"]  # which would take the row names
        columns, found = columns_in(self.path, rows, separator, is_quoted, optional=wanted)
        self.doubtful_marks = max((each.doubtful_marks for each in columns.values()), key=len)
        self._first_line, body = int(found[0]), [rows[line] for line in found]
        header = rows[max(line for line in rows if line < self._first_line)]
        self._separator, self._width = separator, len(body[0])
        self._has_padded_quotes = f'{separator} "' in head  # which Arrow takes for text
        if len(header) == 1 and separator == "," and not is_quoted:  # any comma is a decimal one
            self._separator, self._width, body = ";", 1, []
        has_row_names = any(any(row[len(header) :]) for row in body)
        named = [(name, place + has_row_names) for place, name in enumerate(header) if name]
        return dict(named[-len(columns) :])

    def _text_batches(self) -> Iterator[tuple[Any, np.ndarray]]:
        names = [str(place) for place in range(self._width)]
        options = (
            csv.ReadOptions(
                use_threads=False,
                block_size=BLOCK_BYTES,
                skip_rows=self._first_line - 1,
                column_names=names,
            ),
            csv.ParseOptions(
                delimiter=self._separator,
                newlines_in_values=True,
                ignore_empty_lines=False,  # so that rows keep their lines' numbers
            ),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        first, gap = self._first_line, 0
        try:
            with csv.open_csv(self.path, *options) as reader:
                for cells in reader:
                    lines = np.arange(first, first := first + len(cells))
                    if all(column.null_count for column in cells.columns):
                        is_filled = np.any([c.is_valid().to_numpy(False) for c in cells.columns], 0)
                        gap = gap or int(next(iter(lines[~is_filled]), 0))
                        cells, lines = cells.filter(pa.array(is_filled)), lines[is_filled]
                    if len(lines) and lines[-1] > gap:
                        self.first_gap = gap
                    yield _unquoted(cells) if self._has_padded_quotes else cells, lines
        except pa.ArrowInvalid as error:
            # Arrow's `invalid_row_handler` would tell the same, but can abort Python as it exits.
            if not (ragged := _RAGGED.search(str(error))):
                raise
            raise InputError(
                f"{self.path}, line {ragged[1]}: has {counted(int(ragged[2]), 'cell')} "
                f"({ragged[3]:.60}), but the table has {self._width} columns. Give each row one "
                "cell per column, with one separator between cells, and delete any notes."
            ) from None

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError:
            raise InputError(f"{self.path}: is neither UTF-8 text nor Parquet.") from None
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"{self.path}: cannot be read: {error}") from None


def _is_text(cells: pa.Array) -> bool:
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def _converted(cells: pa.Array, doubtful_marks: str) -> np.ndarray | None:
    """Convert the usual forms of numbers at Arrow's speed. Return None for any other form."""
    if _is_text(cells):
        cells = cells.cast(pa.string())
        if "." not in doubtful_marks and (plain := _floats(cells)) is not None:
            return plain
        cells = pc.ascii_trim_whitespace(cells)
        cells = pc.if_else(pc.is_in(cells, _GAPS), None, cells)
        doubtful = doubtful_marks and pc.match_substring_regex(cells, _THOUSANDS % doubtful_marks)
        if doubtful_marks and pc.any(doubtful).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
        cells = pc.replace_substring_regex(cells, _FORTRAN, r"\1e\2")
    elif pa.types.is_float32(cells.type):
        # By way of its shortest decimals, since a float32's 0.3 is above a float64's.
        cells = cells.cast(pa.string())
    return _floats(cells)


def _truths(cells: pa.Array) -> np.ndarray | None:
    """Convert a column of T and F, as R and Fortran write truth values. Return None for another."""
    if not _is_text(cells):
        return None
    cells = pc.ascii_trim_whitespace(cells.cast(pa.string()))
    cells = pc.if_else(pc.is_in(cells, _GAPS), None, cells)
    places = pc.index_in(cells, pa.array(["F", "T"]))
    return _floats(places) if places.null_count == cells.null_count else None


def _unquoted(cells: pa.RecordBatch) -> pa.RecordBatch:
    columns = [pc.replace_substring_regex(each, r'^\s+"(.*)"\s*$', r"\1") for each in cells.columns]
    return pa.RecordBatch.from_arrays(columns, cells.schema.names)


def _floats(cells: pa.Array) -> np.ndarray | None:
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return None
