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
from bayesweep.store.shards import Shard, create_sharded, writing_shard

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
    for name, each in sparse.items():
        sizes = {dimension: dense.sizes[dimension] for dimension in each.places}
        array = create_sharded(group, name, sizes, _CHUNK, np.nan)
        if len(each.values):
            with writing_shard(partial, array) as shard:
                _write_sparse(shard, array.chunks, each)
    consolidate(group)
    discard(folder.evidence)
    partial.rename(folder.evidence)


def _write_sparse(shard: Shard, chunks: tuple[int, ...], sparse: Sparse) -> None:
    axes = list(zip(sparse.places.values(), chunks, strict=True))
    grid = shard.index.shape[:-1]
    numbers = np.ravel_multi_index([places // size for places, size in axes], grid)
    order = np.argsort(numbers, kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
        chunk = shard.blank()
        chunk[tuple(places[own] % size for places, size in axes)] = sparse.values[own]
        shard.write([places[own[0]] // size for places, size in axes], chunk)
