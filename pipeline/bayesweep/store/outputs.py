"""The results that a run folder keeps beside its simulations."""

import shutil
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
import zarr

from bayesweep.store.export import write_csv
from bayesweep.store.files import PARTIAL, discard
from bayesweep.store.folder import RunFolder
from bayesweep.store.metadata import consolidate

# Only chunks with a value are held or written, so memory follows what was observed.
_CHUNK = {"observed": 256, "statistic": 16, "estimator": 4, "model": 8, "against": 8}


class Sparse(NamedTuple):
    """An array that is NaN but at some places."""

    places: dict[str, np.ndarray]  # by dimension
    values: np.ndarray


def write_results(
    folder: RunFolder, tables: dict[str, pd.DataFrame], dense: xr.Dataset, sparse: dict[str, Sparse]
) -> None:
    """Write the CSV tables and evidence.zarr.

    Each result appears whole or not at all. The tables go first, since they matter most.
    """
    for name, table in tables.items():
        write_csv(folder.path / f"{name}.csv", table)
    partial = folder.path / f".evidence{PARTIAL}"
    shutil.rmtree(partial, ignore_errors=True)
    dense.to_zarr(partial, mode="w", zarr_format=3, consolidated=False)
    group = zarr.open_group(partial)
    for name, (places, values) in sparse.items():
        array = group.create_array(
            name,
            shape=[dense.sizes[each] for each in places],
            chunks=tuple(min(dense.sizes[each] or 1, _CHUNK[each]) for each in places),
            dtype=float,
            fill_value=np.nan,
            dimension_names=list(places),
        )
        if len(values):
            array.set_coordinate_selection(tuple(places.values()), values)
    consolidate(group)
    discard(folder.evidence)
    partial.rename(folder.evidence)
