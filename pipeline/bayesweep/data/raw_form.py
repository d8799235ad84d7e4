"""The form of a simulator's raw data, which real data must be given too."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

MOST_WORDS = 1000  # of an array; they serve only to check the real ones' spelling


@dataclass(frozen=True)
class ArrayForm:
    """The container, shape, type and words of one simulated array."""

    container: Literal["array", "list", "series"]
    shape: tuple[int, ...]
    dtype: Any  # NumPy's or pandas'
    words: frozenset[str]

    @classmethod
    def of(cls, raw: Any) -> Self:
        """Return the form of an array, a Series or a list."""
        values = np.asarray(raw, None if hasattr(raw, "dtype") else object)
        cells = values.ravel().tolist() if values.dtype.kind in "OUT" else []
        words = frozenset(sorted({cell for cell in cells if isinstance(cell, str)})[:MOST_WORDS])
        if hasattr(raw, "dtype"):
            return cls("series" if hasattr(raw, "iloc") else "array", raw.shape, raw.dtype, words)
        are_numbers = all(map(np.isscalar, cells)) and not words
        return cls(
            "list", values.shape, np.array(cells).dtype if are_numbers else values.dtype, words
        )

    def to_json(self) -> dict[str, Any]:
        """Return the form as it is stored."""
        categories = getattr(self.dtype, "categories", None)
        dtype = str(self.dtype) if categories is None else [categories.tolist(), self.dtype.ordered]
        return vars(self) | {"dtype": dtype, "words": sorted(self.words)}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """Return the form that `to_json` gave."""
        import pandas as pd

        given = fields["dtype"]
        is_named = isinstance(given, str)
        dtype = pd.api.types.pandas_dtype(given) if is_named else pd.CategoricalDtype(*given)
        return cls(fields["container"], tuple(fields["shape"]), dtype, frozenset(fields["words"]))

    @property
    def size(self) -> int:
        """The number of its elements."""
        return math.prod(self.shape)

    @property
    def is_block(self) -> bool:
        """Whether it has both several rows and several columns."""
        return sum(length > 1 for length in self.shape) > 1


@dataclass(frozen=True)
class RawForm:
    """How one simulated dataset holds its arrays, and the form of each."""

    container: Literal["frame", "dict", "records", "rows", "namedtuple", "tuple", "array"]
    named: Mapping[str, ArrayForm]
    unnamed: tuple[ArrayForm, ...] = ()  # the one array, or those of a tuple

    def to_json(self) -> dict[str, Any]:
        """Return the form as it is stored."""
        named = {name: each.to_json() for name, each in self.named.items()}
        return vars(self) | {"named": named, "unnamed": [each.to_json() for each in self.unnamed]}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """Return the form that `to_json` gave."""
        named = {name: ArrayForm.from_json(each) for name, each in fields["named"].items()}
        return cls(fields["container"], named, tuple(map(ArrayForm.from_json, fields["unnamed"])))

    @classmethod
    def of(cls, raw: Any) -> Self:
        """Return the form of what a simulator returned."""
        if hasattr(raw, "columns") or isinstance(raw, Mapping):
            named = {str(name): ArrayForm.of(raw[name]) for name in raw}
            return cls("frame" if hasattr(raw, "columns") else "dict", named)
        if fields := getattr(getattr(raw, "dtype", None), "names", None):
            return cls("records", {name: ArrayForm.of(raw[name]) for name in fields})
        if isinstance(raw, list) and raw and all(isinstance(row, Mapping) for row in raw):
            names = dict.fromkeys(name for row in raw for name in row)
            columns = {str(name): [row[name] for row in raw if name in row] for name in names}
            return cls("rows", {name: ArrayForm.of(each) for name, each in columns.items()})
        if fields := getattr(raw, "_fields", None):
            return cls("namedtuple", {name: ArrayForm.of(getattr(raw, name)) for name in fields})
        if isinstance(raw, tuple) and raw and all(map(np.ndim, raw)):
            return cls("tuple", {}, tuple(map(ArrayForm.of, raw)))
        return cls("array", {}, (ArrayForm.of(raw),))
