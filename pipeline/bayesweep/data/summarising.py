"""Real raw data, put through the very `summary` that simulated data goes through."""

import math
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesweep.data.elements import array_lengths
from bayesweep.data.observed import Observed, listed, observed_from_values
from bayesweep.data.raw_form import RawForm
from bayesweep.data.real_table import Unreadable, in_form
from bayesweep.data.statistics import flatten
from bayesweep.errors import InputError
from bayesweep.study.problems import Problem

Summary = Callable[..., Any]


def summarised(
    name: str,
    source: str,
    table: pd.DataFrame,
    faults: Mapping[str, Unreadable],
    summary: Summary,
    form: RawForm,
    match: Sequence[str],
) -> Observed:
    """Return the observed dataset that `summary` makes of a real table, with any cautions.

    `source` names the table in messages, and its index gives the lines.
    """
    design = matched(table, match)
    if form.unnamed:
        table = table.drop(columns=list(match), errors="ignore")
    try:
        values = _summarised(source, table, summary, form)
    except Problem as problem:
        if suspects := [faults[each].fault for each in [*form.named, *faults] if each in faults]:
            raise Problem(f"{problem}\nThe cause may be in {suspects[0]}") from None
        raise
    finally:
        for used in (each for each in faults.values() if each.was_used):
            raise used.fault from None
    cautions = [
        *undefined(source, table, values),
        *_extra_columns(source, table, summary, form, values),
    ]
    for column, simulated in form.named.items():
        if column in faults:
            cautions.append(f"{column!r} is unreadable in {source}, so `summary` did without it")
        elif column in table and simulated.is_block:
            cautions.append(f"{column!r} of {source} fills the shape {simulated.shape} row by row")
    return observed_from_summary(name, values, design, cautions)


def observed_from_summary(
    name: str, values: dict[str, float], design: Mapping[str, Any], cautions: list[str]
) -> Observed:
    """Return the observed dataset that has these statistics and this design."""
    observed = observed_from_values(values | dict(design), list(design), name)
    return replace(observed, cautions=cautions, lengths=array_lengths(values))


def matched(table: pd.DataFrame, match: Sequence[str]) -> dict[str, Any]:
    """Return the dataset's design: the value of each `match` column that has one throughout."""
    constant = [each for each in match if each in table and table[each].nunique() == 1]
    return dict.fromkeys(match) | {each: table[each].dropna().tolist()[0] for each in constant}


def _summarised(
    source: str, table: pd.DataFrame, summary: Summary, form: RawForm
) -> dict[str, float]:
    try:
        data = in_form(table, form)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    return statistics_of(source, table, summary, data)


def statistics_of(
    source: str, table: pd.DataFrame, summary: Summary, data: Any
) -> dict[str, float]:
    """Call `summary` on real data, and return its statistics. Raise Problem if it fails."""
    try:
        with warnings.catch_warnings(action="ignore"):  # what gives NaN gets a caution of its own
            names, values = flatten(summary(data))
    except Exception as error:
        own = error.__traceback__ and error.__traceback__.tb_next
        said = "".join(traceback.format_exception(type(error), error, own, limit=1, chain=False))
        raise Problem(
            f"`summary` fails on {source}, whose columns are {listed(table)}:\n{said.rstrip():.600}"
        ) from None
    return dict(zip(names, values.tolist(), strict=True))


def _extra_columns(
    source: str, table: pd.DataFrame, summary: Summary, form: RawForm, values: dict[str, float]
) -> Iterator[str]:
    """Yield a caution if `summary` depends on columns that the simulators do not give.

    It may well mean to, but `dropna()` or a mean of all cells does so unawares.
    """
    if form.named and (extra := [name for name in table if name not in form.named]):
        with suppress(InputError):
            without = values | _summarised(source, table.drop(columns=extra), summary, form)
            pairs = np.array([(value, without[name]) for name, value in values.items()])
            if np.allclose(pairs[:, 0], pairs[:, 1], rtol=1e-9, atol=0, equal_nan=True):
                return
        yield f"`summary` depends on some of {source}'s unsimulated columns: {listed(extra)}"


def undefined(source: str, table: pd.DataFrame, values: dict[str, float]) -> Iterator[str]:
    """Yield a caution about statistics that are NaN. Raise Problem if they all are."""
    if not (names := [name for name, value in values.items() if math.isnan(value)]):
        return
    gaps = table.isna().any(axis=1)
    cause = f" (line {gaps.idxmax()} has an empty cell)" if gaps.any() else ""
    if len(names) == len(values):
        raise Problem(
            f"`summary` gives only NaN for {source}{cause}, so there is nothing to compare"
        )
    yield f"{source} is compared without {listed(names)}, for which `summary` gives NaN{cause}"
