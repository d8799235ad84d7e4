"""Values to and from R, in R's own serialization, which keeps every bit and needs no package.

The format is version 2, in XDR: see R Core Team, "R Internals", section 1.8.
"""

import struct
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from bayesweep.data.labels import Labelled, Labels
from bayesweep.data.statistics import BadStatistics
from bayesweep.simulators.programs.output import ProgramTable

SYMBOL, PAIRS, CHARACTERS, LOGICAL, INTEGER, REAL, STRINGS, LIST = 1, 2, 9, 10, 13, 14, 16, 19
NULL, REFERENCE = 254, 255
IS_OBJECT, HAS_ATTRIBUTES, HAS_TAG, IS_UTF8, IS_LATIN1 = 1 << 8, 1 << 9, 1 << 10, 1 << 15, 1 << 14
NA = -(2**31)  # of integers and truth values
NA_REAL = np.array(0x7FF8_0000_0000_07A2).view(float)  # a NaN whose low word is 1954
_HEADER = b"X\n" + struct.pack(">3i", 2, 0x040000, 0x020300)  # the format, and two R versions


def to_r(value: Any) -> bytes:
    """Serialize a Python value for R's `unserialize`."""
    return _HEADER + _item(value)


def _integers(*values: int) -> bytes:
    return struct.pack(f">{len(values)}i", *values)


def _item(value: Any) -> bytes:
    """Serialize one value.

    Whole numbers become doubles, as when they are typed in R, whose integers overflow to NA.
    """
    if value is None:
        return _integers(NULL)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return struct.pack(">iid", REAL, 1, value)
    if isinstance(value, Path):
        return _item(str(value.absolute()))
    if isinstance(value, Mapping):
        return _vector(LIST, len(value), b"".join(map(_item, value.values())), names=_words(value))
    if hasattr(value, "columns"):
        columns = b"".join(_column(value[name]) for name in value)
        numbered = _integers(INTEGER, 2, NA, -len(value))  # R's short form of 1 to n
        attrs = {"names": _words(value), "class": _item("data.frame"), "row.names": numbered}
        return _vector(LIST, len(value.columns), columns, **attrs)
    return _array(value)


def _array(value: Any) -> bytes:
    """Serialize a list or an array, of which a nested one makes a matrix.

    A ragged or mixed one stays a list.
    """
    cells = np.array(value, object, ndmin=1)
    flat = cells.ravel("F").tolist()
    kinds = {float if type(each) is int else type(each) for each in flat}
    attrs = {"dim": _integers(INTEGER, cells.ndim, *cells.shape)} if cells.ndim > 1 else {}
    if kinds <= {float}:
        return _vector(REAL, len(flat), np.array(flat, ">f8").tobytes(), **attrs)
    if kinds == {bool}:
        return _vector(LOGICAL, len(flat), _integers(*flat), **attrs)
    if kinds == {str}:
        return _words(flat, **attrs)
    return _vector(LIST, len(value), b"".join(map(_item, value)))


def _column(column: Any) -> bytes:
    if column.dtype.kind == "b":
        return _array(column.tolist())
    gaps = column.isna().to_numpy()
    if column.dtype.kind not in "iuf":
        return _words([None if gap else each for each, gap in zip(column, gaps, strict=True)])
    values = np.where(gaps, NA_REAL, column.to_numpy(float))
    return _vector(REAL, len(values), values.astype(">f8").tobytes())


def _words(words: Any, **attrs: bytes) -> bytes:
    items = list(map(_characters, words))
    return _vector(STRINGS, len(items), b"".join(items), **attrs)


def _characters(word: Any) -> bytes:
    if word is None:
        return _integers(CHARACTERS, -1)
    text = str(word).encode(errors="surrogateescape")
    return _integers(CHARACTERS | IS_UTF8, len(text)) + text


def _vector(kind: int, length: int, content: bytes, **attrs: bytes) -> bytes:
    flags = kind | HAS_ATTRIBUTES * bool(attrs) | IS_OBJECT * ("class" in attrs)
    tagged = (_integers(PAIRS | HAS_TAG, SYMBOL) + _characters(n) + v for n, v in attrs.items())
    attributes = b"".join(tagged) + _integers(NULL) if attrs else b""
    return _integers(flags, length) + content + attributes


def from_r(serialized: bytes) -> Any:
    """Return the Python value of what R serialized. Raise BadStatistics if it is no data."""
    return _Reader(serialized[len(_HEADER) :]).value(is_whole=True)


class _Reader:
    """Reads R's serialization, one item after another."""

    def __init__(self, content: bytes) -> None:
        self._read = BytesIO(content).read
        self._symbols: list[str] = []

    def value(self, is_whole: bool = False) -> Any:
        """Read the next item as a Python value."""
        return _converted(*self._item(), is_whole)

    def _integer(self) -> int:
        return int.from_bytes(self._read(4), signed=True)

    def _item(self) -> tuple[int, Any, dict[str, Any]]:
        """Read the next item's kind, content and attributes."""
        flags = self._integer()
        kind, content = flags & 0xFF, None
        if kind == REAL:
            content = np.frombuffer(self._read(8 * self._integer()), ">f8").astype(float)
        elif kind in (LOGICAL, INTEGER):
            content = np.frombuffer(self._read(4 * self._integer()), ">i4").astype(int)
        elif kind in (STRINGS, LIST):
            read: Any = self._characters if kind == STRINGS else self._item
            content = [read() for _ in range(self._integer())]  # type: ignore[assignment]
        elif kind != NULL:
            raise BadStatistics(
                "the R function returns something that is no number, word, list or data frame, "
                "such as a function or a fitted model"
            )
        return kind, content, self._attributes() if flags & HAS_ATTRIBUTES else {}

    def _characters(self) -> str | None:
        encoding = "latin-1" if self._integer() & IS_LATIN1 else "utf-8"
        length = self._integer()
        return None if length < 0 else self._read(length).decode(encoding, "replace")

    def _attributes(self) -> dict[str, Any]:
        found = {}
        while self._integer() != NULL:
            if (tag := self._integer()) == SYMBOL:
                self._symbols.append(str(self._characters()))
            name = self._symbols[-1 if tag == SYMBOL else (tag >> 8) - 1]
            found[name] = self._item()[1]
        return found


def _converted(kind: int, content: Any, attrs: dict[str, Any], is_whole: bool = False) -> Any:
    """Return an item as a Python value. `is_whole` is false for a part of what was returned."""
    classes, names = attrs.get("class", ()), attrs.get("names")
    if kind == NULL:
        return None
    if "data.frame" in classes:
        table = ProgramTable(_by_name(names, [_filled(*each) for each in content]))
        table.row_names = _labels(attrs.get("row.names"))
        return table
    if kind == LIST:
        parts = [_converted(*each) for each in content]
        return _by_name(names, parts) if names else parts
    array = _filled(kind, content, attrs)
    if is_whole and names:
        return _by_name(names, list(array))
    is_number = array.shape == (1,) and not (is_whole or "dim" in attrs or "AsIs" in classes)
    if is_number:
        return array[0]
    axes = [axis for _, axis, _ in attrs["dimnames"]] if "dimnames" in attrs else [names]
    return Labelled(array, list(map(_labels, axes))) if any(axes) else array


def _labels(names: list[str | None] | None) -> Labels:
    return tuple("NA" if each is None else each for each in names) if names else None


def _filled(kind: int, content: Any, attrs: dict[str, Any]) -> Any:
    """Return a vector as an array, with NaN for NA."""
    if kind == LIST:
        return [_converted(*each) for each in content]
    if "levels" in attrs:
        kind, content = STRINGS, [None if k == NA else attrs["levels"][k - 1] for k in content]
    if kind == STRINGS:
        words = [np.nan if each is None else each for each in content]
        array = np.array(words, object if None in content else str)
    elif "integer64" in attrs.get("class", ()):  # the package bit64 keeps these inside doubles
        array = np.where((whole := content.view(np.int64)) == -(2**63), np.nan, whole)
    elif kind == REAL:
        array = np.where(content != content, np.nan, content)
    elif (gaps := content == NA).any():
        array = np.where(gaps, np.nan, content)
    else:
        array = content.astype(bool if kind == LOGICAL else int)
    return np.ascontiguousarray(array.reshape(attrs["dim"], order="F")) if "dim" in attrs else array


def _by_name(names: Any, parts: list[Any]) -> dict[str, Any]:
    if not all(names) or len(set(names)) < len(names):
        raise BadStatistics(f"each value from R needs a name of its own, unlike {names!r:.100}")
    return dict(zip(names, parts, strict=True))
