"""Tables for other programs: CSV and Parquet."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from bayesweep.errors import InputError
from bayesweep.store.adaptive import AdaptiveModel, JointModel
from bayesweep.store.adaptive_rows import adaptive_frames
from bayesweep.store.files import PARTIAL, write_atomically
from bayesweep.store.frames import column_names, frames
from bayesweep.store.simulations import Simulations

_WIDENING = ["int64", "float64", "string"]  # each can hold those before it


def escape_formula(text: Any) -> Any:
    """Put a quote before text that a spreadsheet would take for a formula."""
    is_formula = isinstance(text, str) and re.match(r"[\t\r]|\s*[=+@-]", text)
    return f"'{text}" if is_formula else text


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write a table atomically, with no cell that a spreadsheet would run."""
    safe = table.astype(object).map(escape_formula).rename(columns=escape_formula)
    write_atomically(path, safe.to_csv(index=False).encode())


def export_rows(
    simulations: Simulations,
    path: Path,
    whole: Mapping[str, Collection[str]],
    adaptive: Mapping[str, AdaptiveModel],
) -> int:
    """Write every finished row of every model, one span at a time, and return the count."""
    _check_path(path)
    types = _column_types(simulations, whole)
    for model in adaptive.values():
        # Only ordinary simulators' datasets may differ in their columns.
        _widen(types, islice(adaptive_frames(model), None if isinstance(model, JointModel) else 1))
    tables = chain(
        (
            (m, f.reset_index())
            for m in simulations.models
            for f in frames(simulations, m, whole[m])
        ),
        ((m, frame) for m, each in adaptive.items() for frame in adaptive_frames(each)),
    )
    model_column = next(iter(types))
    return _write(path, types, (frame.assign(**{model_column: m}) for m, frame in tables))


def export_frames(path: Path, make: Callable[[], Iterable[pd.DataFrame]]) -> int:
    """Write the frames that `make` gives as one table, and return its rows.

    They are made twice, first to learn their columns, so that only one is ever in memory.
    """
    _check_path(path)
    _widen(types := dict[str, str](), make())
    return _write(path, types, make())


def _check_path(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"{path}: the file's name must end in .csv or .parquet")
    if not path.parent.is_dir() or path.is_dir():
        raise InputError(f"{path}: cannot be written, as {path.parent} is no folder or it is one")


def _widen(types: dict[str, str], tables: Iterable[pd.DataFrame]) -> None:
    """Add these tables' columns to `types`, each with a type that holds all its values."""
    for name, kind in (each for frame in tables for each in frame.dtypes.items()):
        own = {"b": "int64", "i": "int64", "f": "float64"}.get(kind.kind, "string")
        types[str(name)] = max(own, types.get(str(name), own), key=_WIDENING.index)


def _write(path: Path, types: Mapping[str, str], tables: Iterable[pd.DataFrame]) -> int:
    import pyarrow as pa
    from pyarrow import csv, parquet

    is_text = path.suffix.lower() == ".csv"
    escape = escape_formula if is_text else lambda text: text
    schema = pa.schema([(escape(name), kind) for name, kind in types.items()])
    partial, count = path.with_name(f".{path.name}{PARTIAL}"), 0
    try:
        with (
            partial.open("wb") as file,
            (csv.CSVWriter if is_text else parquet.ParquetWriter)(file, schema) as writer,
        ):
            for frame in tables:
                columns = [_column(frame, name, kind, escape) for name, kind in types.items()]
                writer.write_table(pa.table(columns, schema=schema))
                count += len(frame)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return count


def _column_types(simulations: Simulations, whole: Mapping[str, Collection[str]]) -> dict[str, str]:
    names, layout = column_names(simulations), simulations.layout
    types = {names["dataset", "model"]: "string"}
    types |= {names["dataset", name]: "int64" for name in ("row", "point")}
    for name in layout.parameters:
        models = [model for model, each in layout.models.items() if name in each.parameters]
        kind = "int64" if all(name in whole[model] for model in models) else "float64"
        is_worded = any(name in layout.models[model].labels for model in models)
        types[names["parameter", name]] = "string" if is_worded else kind
    types |= {names["statistic", name]: "float64" for name in layout.statistics}
    return types | {names["dataset", "status"]: "string"}


def _column(frame: pd.DataFrame, name: str, kind: str, escape: Any) -> Any:
    import pyarrow as pa

    if name not in frame:
        return pa.nulls(len(frame), kind)
    if kind != "string":
        return pa.array(frame[name], from_pandas=True).cast(kind, safe=False)
    codes, values = pd.factorize(frame[name])
    words = pa.array([str(escape(value)) for value in values], kind)
    return words.take(pa.array(codes, mask=codes < 0))
