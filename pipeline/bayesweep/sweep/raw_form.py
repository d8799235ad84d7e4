"""The form of a simulator's raw data, which real data must be given too."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

Kind = Literal["table", "columns", "matrix", "array"]
MOST_WORDS = 1000


@dataclass(frozen=True)
class RawForm:
    kind: Kind
    rows: int
    width: int | None = None  # where the columns have no names
    # For each named column, its distinct words. A column of numbers has none.
    words: Mapping[str, frozenset[str]] = field(default_factory=dict)
    has_words: bool = False  # in a column without a name

    @classmethod
    def of(cls, raw: Any) -> Self:
        if hasattr(raw, "columns") or isinstance(raw, Mapping):
            columns = {str(name): _array(raw[name]) for name in raw}
            return cls(
                "table" if hasattr(raw, "columns") else "columns",
                max(map(len, columns.values()), default=0),
                words={name: _words_in(values) for name, values in columns.items()},
            )
        values = _array(raw)
        kind: Kind = "matrix" if values.ndim == 2 else "array"
        width = values.shape[1] if values.ndim == 2 else 1
        return cls(kind, len(values), width, has_words=bool(_words_in(values)))


def _array(values: Any) -> np.ndarray:
    return np.atleast_1d(np.asarray(values, None if hasattr(values, "dtype") else object))


def _words_in(values: np.ndarray) -> frozenset[str]:
    cells = values.ravel().tolist() if values.dtype.kind in "OUT" else ()
    return frozenset(sorted({cell for cell in cells if isinstance(cell, str)})[:MOST_WORDS])
