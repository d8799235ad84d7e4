"""Observed datasets: their statistics, and the design that each one had."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

from bayesweep.data.elements import array_lengths, arrays_around
from bayesweep.errors import InputError, suggest
from bayesweep.study.limits import MAX_OBSERVED
from bayesweep.study.parameters import as_document
from bayesweep.study.problems import Problem, finite, under
from bayesweep.study.schema import StudySpec
from bayesweep.wording import counted

DEFAULT_NAME = "observed"
MOST_LISTED = 8  # names in a message, which must stay short for a table of 130 columns


@dataclass(frozen=True)
class Observed:
    """One observed dataset: its statistics, its design and its group."""

    name: str
    values: dict[str, float]  # only the statistics that were observed
    design: dict[str, Any] = field(default_factory=dict)  # the `match` parameters
    cautions: list[str] = field(default_factory=list)  # to stand beside its factors
    lengths: dict[str, int] = field(default_factory=dict)  # of the arrays that were given whole
    group: str = ""


def observed_from_values(
    given: Mapping[str, Any], match: Sequence[str], name: str = DEFAULT_NAME
) -> Observed:
    """Return the dataset that has these values by statistic.

    None and NaN mean not observed. A list is the elements of an array statistic.
    """
    values, lengths = {}, {}
    for key in (key for key in given if key not in match):
        for part, value in _parts(str(key), given[key]):
            if isinstance(value, list):
                lengths[part] = len(value)
            elif not _is_empty(value):
                values[part] = float(value if isinstance(value, bool) else finite(value, key))
    for key in match:
        if _is_empty(given.get(key)):
            raise Problem(f"{name!r} has no value of {key!r}, which `match` needs")
    cautions = [] if values else [f"{name} has no observed value, and is left out"]
    return Observed(name, values, {key: given[key] for key in match}, cautions, lengths)


def _parts(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yield the value, and whatever it holds at any depth."""
    yield name, value
    for position, each in enumerate(value) if isinstance(value, list) else ():
        yield from _parts(f"{name}[{position}]", each)


def observed_from_table(table: Any, match: Sequence[str], source: object) -> list[Observed]:
    """Return a dataset for each row of a DataFrame. `source` names it in messages."""
    if not 1 <= len(table) <= MAX_OBSERVED:
        raise InputError(
            f"{source} must have from 1 to {MAX_OBSERVED:,} rows, and has {len(table):,}"
        )
    datasets: dict[str, Observed] = {}
    table = table.astype(object).where(table.notna(), None)
    for position, (line, row) in enumerate(zip(table.index, table.to_dict("records"), strict=True)):
        name = row.get("name") if "name" in match else row.pop("name", None)
        if _is_empty(name):
            name = DEFAULT_NAME if len(table) == 1 else str(position + 1)
        try:
            if str(name) in datasets:
                raise Problem(f"{name!r} is the name of an earlier row too", "name")
            datasets[str(name)] = observed_from_values(row, match, str(name))
        except Problem as problem:
            raise InputError(
                f"{source}, line {line}: {problem}. "
                "Every column but those in `match` holds a statistic. If this one names the "
                "datasets, head it `name`."
            ) from None
    return list(datasets.values())


def read_observed(path: Path, match: Sequence[str]) -> list[Observed]:
    """Read a table that has a row for each observed dataset."""
    import pandas as pd

    from bayesweep.data.table_values import GAPS, MISSING
    from bayesweep.data.tables import read_columns

    columns, lines = read_columns(path, match, text=["name"])
    values = {
        name: column.text() if name == "name" else column.values(MISSING if name in match else GAPS)
        for name, column in columns.items()
    }
    return observed_from_table(pd.DataFrame(values, lines), match, path)


def observed_from(given: Any, match: Sequence[str]) -> list[Observed]:
    """Return the datasets in values by statistic, in a DataFrame, or in the table at a path."""
    if isinstance(given, str | PathLike):
        return read_observed(Path(given).expanduser(), match)
    if hasattr(given, "columns"):
        return observed_from_table(_with_name_column(given), match, "observed")
    if not hasattr(given, "items"):
        raise InputError("observed: give values by statistic, a DataFrame or a table's path")
    with under("observed"):
        return [observed_from_values(as_document(dict(given.items())), match)]


def _with_name_column(frame: Any) -> Any:
    """Return the frame with its datasets' names, which may be its index, in a column `name`."""
    if "name" in frame.columns:
        return frame
    if str(frame.index.name).strip().casefold() == "name":
        return frame.assign(name=frame.index)
    return frame.rename(columns=lambda c: "name" if str(c).strip().casefold() == "name" else c)


def with_names_of(statistics: Sequence[str], observed: Sequence[Observed]) -> list[Observed]:
    """Spell observed names as the models do: a table's header may differ in letter case.

    A list that is shorter than its array gets a caution, as the gap may not be at its end.
    """
    simulated = array_lengths(map(str.casefold, statistics))
    spelling = {name.casefold(): name for name in statistics} | {name: name for name in statistics}
    renamed = []
    for dataset in observed:
        values = {}
        for name, value in dataset.values.items():
            known = spelling.get(name) or spelling.get(name.casefold()) or name
            if known in values:
                raise InputError(f"observed: {known!r} is given twice, in different letter case")
            values[known] = value
        short = [
            f"{dataset.name} has {counted(length, 'value')} of {name}, an array of {full:,}, and "
            "they are taken as its first. Put null or NaN where a value is missing"
            for name, length in dataset.lengths.items()
            if length < (full := simulated.get(name.casefold(), 0))
        ]
        renamed.append(
            replace(dataset, values=values, cautions=[*dataset.cautions, *short[:MOST_LISTED]])
        )
    return renamed


def names_of(given: Any) -> list[str]:
    """Return one dataset's name, or several, as a list of text."""
    return [str(given)] if isinstance(given, str | int) else list(map(str, given))


def without(excluded: Any, observed: list[Observed]) -> list[Observed]:
    """Return the datasets that are not `excluded`. Refuse an unknown name, or leaving none."""
    names, known = names_of(excluded), dict.fromkeys(each.name for each in observed)
    for name in (name for name in names if name not in known):
        raise InputError(f"exclude: there is no dataset {name!r}. {suggest(name, known):.200}")
    if names and known.keys() <= set(names):
        raise InputError("exclude: leaves no dataset")
    return [each for each in observed if each.name not in names]


def check_given(name: str, statistics: Sequence[str], *key: str | int) -> None:
    """Raise Problem, with advice, unless some model gives a statistic of this name."""
    if name in statistics:
        return
    advice, lengths = suggest(name, statistics), array_lengths(statistics)
    array = next((each for each in [name, *arrays_around(name)] if each in lengths), "")
    first = next((each for each in statistics if each.startswith(f"{array}[")), "")
    if array == name:
        whole = "a list for each row" if first.count("[") > 1 else "a list"
        advice = f"It is an array: give {whole}, or name its elements, as in {first}."
    elif array:
        part = "value" if first.rpartition("[")[0] == array else "row"
        is_numbered = first.removeprefix(array).startswith("[0]")
        how = "counted from 0" if is_numbered else "named by their labels"
        advice = f"Their {array} has {counted(lengths[array], part)}, {how}, as in {first}."
    raise Problem(f"no model gives a statistic named {name!r}. {advice}", *key)


def check_named_statistics(
    spec: StudySpec, observed: Sequence[Observed], statistics: Sequence[str]
) -> None:
    """Refuse a statistic that the study names, but that none of its models gives."""
    for dataset in with_names_of(statistics, observed):
        for name in dataset.values:
            check_given(name, statistics, "data" if spec.data else "observed", name)
    with_arrays = list(dict.fromkeys([*statistics, *array_lengths(statistics)]))
    responses = [] if isinstance(spec.data, list) else spec.data.responses
    for name in spec.statistics:
        check_given(name, with_arrays + responses, "statistics", name)
    for position, name in enumerate(spec.joint if isinstance(spec.joint, list) else ()):
        check_given(name, with_arrays, "joint", position)


def listed(names: Iterable[str]) -> str:
    """Join the first few names for a message, and count the rest."""
    shown = [f"{name:.40}" for name in names]
    more = len(shown) - MOST_LISTED
    return ", ".join(shown[:MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def _is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))
