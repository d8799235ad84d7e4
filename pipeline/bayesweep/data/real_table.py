"""A real table, in the form of the simulators' raw data."""

import math
import warnings
from collections import namedtuple
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from bayesweep.data.observed import listed
from bayesweep.data.raw_form import ArrayForm, RawForm
from bayesweep.data.table_values import GAPS, MISSING, Column, is_number
from bayesweep.data.tables import read_columns
from bayesweep.errors import InputError


class Unreadable:
    """A stand-in for the cells of a faulty column, which raises the fault if it is used.

    Labs save many columns that no `summary` uses, so only a use is refused.
    """

    def __init__(self, fault: InputError) -> None:
        self.fault, self.was_used = fault, False

    def _used(self, *_: object) -> NoReturn:
        self.was_used = True  # pandas, or `summary` itself, may catch the error and carry on
        raise self.fault

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __hash__ = __getitem__ = _used
    __bool__ = __int__ = __float__ = __str__ = __invert__ = __add__ = __radd__ = _used

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):  # NumPy and pandas, asking what this is
            raise AttributeError(name)
        self._used()


def read_real(
    path: Path, form: RawForm, match: Sequence[str]
) -> tuple[pd.DataFrame, dict[str, Unreadable]]:
    """Read a table, with words only where the simulators give words; and its faulty columns."""
    text = [name for name, each in form.named.items() if each.words and name not in match]
    return typed(*read_columns(path, optional=[*match, *form.named], text=text), form, match)


def typed(
    columns: Mapping[str, Column], lines: Any, form: RawForm, match: Sequence[str]
) -> tuple[pd.DataFrame, dict[str, Unreadable]]:
    """Return columns as a table of the simulators' types, and stand-ins for the faulty ones."""
    measured = [name for name in columns if name not in match]
    simulated = {n: form.named[n] for n in measured if n in form.named}
    if len(measured) == len(form.unnamed):
        simulated = dict(zip(measured, form.unnamed, strict=True))
    values, faults = {}, {}
    for name, column in columns.items():
        try:
            values[name] = _values(column, simulated.get(name))
        except InputError as fault:
            if form.unnamed or name in match:
                raise
            faults[name] = Unreadable(fault)
            values[name] = np.array([faults[name], np.nan])[pd.isna(column.text()).astype(int)]
    return pd.DataFrame(values, lines), faults


def _values(column: Column, simulated: ArrayForm | None) -> np.ndarray:
    if simulated is None or not simulated.size:
        return column.values(MISSING if GAPS.issuperset(column.cells) else GAPS)
    if simulated.words:
        filled = set(column.cells) - GAPS
        if filled and not column.words and not any(map(is_number, simulated.words)):
            example = min(simulated.words)
            column.refuse(
                min(filled), f"is a number, but the simulators give words, as {example!r}."
            )
        spelling = {word.casefold(): word for word in simulated.words}
        for word in column.cells:
            if word not in simulated.words and (known := spelling.get(word.casefold())):
                column.refuse(word, f"is spelled {known!r} by the simulators. Spell them alike.")
        return column.text()
    values = column.values(GAPS)
    if values.dtype.kind == "O":
        advice = "Write numbers, or TRUE and FALSE."
        column.refuse(column.words[0], f"is a word, but the simulators give none there. {advice}")
    if (
        simulated.dtype.kind == "b"
        and (other := ~np.isin(values, (0, 1)) & ~np.isnan(values)).any()
    ):
        advice = "Write 1 and 0, or TRUE and FALSE."
        column.refuse(
            column.text()[other][0], f"is no truth value, as the simulators' are. {advice}"
        )
    return values


def in_form(table: pd.DataFrame, form: RawForm) -> Any:
    """Return one dataset's rows in the simulators' container.

    Columns that the simulators do not give come last, as they are.
    """
    if form.unnamed:
        return _unnamed(table, form)
    data = {n: _like(each, table[n].to_numpy(), n) for n, each in form.named.items() if n in table}
    if form.container == "namedtuple":  # it has no room for other columns
        if absent := [name for name in form.named if name not in data]:
            raise InputError(f"lacks columns that the simulators give: {listed(absent)}")
        return namedtuple("Dataset", data)(**data)  # type: ignore[misc]
    data |= {name: table[name].to_numpy(copy=True) for name in table if name not in data}
    if form.container == "rows":
        return pd.DataFrame(data).to_dict("records")
    if form.container == "records":
        return pd.DataFrame(data).to_records(index=False)
    return pd.DataFrame(data) if form.container == "frame" else data


def _unnamed(table: pd.DataFrame, form: RawForm) -> Any:
    first, width = form.unnamed[0], len(table.columns)
    if width == len(form.unnamed) and not first.is_block:
        parts = [_like(a, table[n].to_numpy(), n) for a, n in zip(form.unnamed, table, strict=True)]
        return tuple(parts) if form.container == "tuple" else parts[0]
    if form.container == "tuple" and first.shape == (width,):
        return tuple(_like(first, row) for row in table.to_numpy())
    if form.container == "array" and first.shape[1:] == (width,):
        return _like(first, table.to_numpy())
    arrays = "an array" if form.container == "array" else f"{len(form.unnamed)} arrays"
    raise InputError(
        f"the simulators return {arrays} of shape {first.shape}, but the table's columns are "
        f"{listed(table)}. Keep only theirs, or return a dict of named columns"
    )


def _like(simulated: ArrayForm, values: np.ndarray, name: str = "") -> Any:
    """Return the real values, in the simulated container, type and shape, but for their length."""
    flat = _as_type(pd.Series(values.ravel(), name=name, dtype=values.dtype), simulated.dtype)
    if simulated.container == "series":
        return flat
    array, shape = flat.to_numpy(copy=True), list(simulated.shape)
    if simulated.dtype.kind == "U" and all(isinstance(cell, str) for cell in array):
        array = array.astype(str)
    if values.ndim == 2:
        shape = list(values.shape)
    elif shape:
        shape[next((axis for axis, length in enumerate(shape) if length != 1), 0)] = -1
    elif len(set(map(repr, array))) == 1:  # one value for the dataset, repeated on each line
        array = array[:1]
    else:
        shape = [-1]
    if len(array) % math.prod(shape):
        raise InputError(
            f"the {len(array):,} values of {name!r} do not fill rows like the simulators', whose "
            f"shape is {simulated.shape}. Add rows with NA where a value is missing"
        )
    array = array.reshape(shape)
    return array.tolist() if simulated.container == "list" else array[()]


def _as_type(values: pd.Series, dtype: Any) -> pd.Series:
    """Cast values, unless that would change one: integers hold neither a gap nor a fraction."""
    if values.dtype.kind == "O" and any(isinstance(each, Unreadable) for each in values):
        return values
    with suppress(ValueError, TypeError), warnings.catch_warnings(action="ignore"):
        cast = values.astype(object if dtype.kind == "U" else dtype)
        if dtype.kind == "f" or cast.dropna().tolist() == values.dropna().tolist():
            return cast
    return values
