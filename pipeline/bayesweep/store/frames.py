"""A model's finished rows as pandas tables, a span at a time."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from bayesweep.simulators.row_batch import DONE, FAILED
from bayesweep.store.simulations import Simulations


def column_names(simulations: Simulations) -> dict[tuple[str, str], str]:
    """Return a distinct column name for each (kind, name).

    Parameters have first claim to theirs.
    """
    layout = simulations.layout
    wanted = [("parameter", name) for name in layout.parameters]
    wanted += [("statistic", name) for name in layout.statistics]
    wanted += [("dataset", name) for name in ("model", "row", "point", "status")]
    names: dict[str, tuple[str, str]] = {}
    for kind, name in wanted:
        column = name
        while column in names:
            column = f"{kind}_{column}"
        names[column] = kind, name
    return {key: column for column, key in names.items()}


def frames(simulations: Simulations, model: str, whole: Collection[str]) -> Iterator[pd.DataFrame]:
    """Yield a model's done and failed rows, indexed by row.

    The `whole` parameters come as integers.
    """
    names, labels = column_names(simulations), simulations.models[model].labels
    for start, stop in simulations.spans(model):
        rows = simulations.read(model, start, stop)
        kept = np.flatnonzero((rows.status == DONE) | (rows.status == FAILED))
        columns = {names["dataset", "point"]: rows.point[kept]}
        for name, values in rows.parameters.items():
            column = values[kept].astype(np.int64 if name in whole or name in labels else float)
            if name in labels:
                column = pd.Series(labels[name]).to_numpy()[column]
            columns[names["parameter", name]] = column
        columns |= {names["statistic", name]: each[kept] for name, each in rows.statistics.items()}
        is_failed = (rows.status[kept] == FAILED).astype(np.int8)
        columns[names["dataset", "status"]] = pd.Categorical.from_codes(
            is_failed, ["done", "failed"]
        )
        yield pd.DataFrame(columns, index=pd.Index(start + kept, name=names["dataset", "row"]))
