"""The store as a lazy xarray Dataset that checks each chunk it reads."""

from functools import partial

import dask.array
import numpy as np
import xarray as xr

from bayesweep.store.metadata import attributes_of, coordinates_of, dimensions_of
from bayesweep.store.simulations import Simulations


def lazy_dataset(simulations: Simulations) -> xr.Dataset:
    """Return the store as a Dataset of Dask arrays, with a chunk for each model and span."""
    layout = simulations.layout
    coordinates = coordinates_of(layout)
    whole, rest = divmod(layout.rows, simulations.span_rows)
    chunks: dict[str, tuple[int, ...]] = {name: each.shape for name, each in coordinates.items()}
    chunks["model"] = (1,) * len(layout.models)
    chunks["parameter"] = (simulations.span_rows,) * whole + ((rest,) if rest else ())
    variables = {}
    for name, array in simulations.arrays.items():
        dimensions = dimensions_of(name)
        values = dask.array.map_blocks(
            partial(_block, simulations, name),
            chunks=tuple(chunks[dimension] for dimension in dimensions),
            dtype=array.dtype,
            meta=np.empty((0,) * len(dimensions), array.dtype),
        )
        variables[name] = dimensions, values, attributes_of(name, layout)
    return xr.Dataset(variables, coordinates, layout.attributes())


def _block(simulations: Simulations, name: str, block_info: dict) -> np.ndarray:
    (index, _), (start, stop), *_ = block_info[None]["array-location"]
    model = list(simulations.layout.models)[index]
    status = simulations.status(model, start, stop)
    if name == "status":
        return status[np.newaxis]
    values = simulations.columns(model, name, start, status)
    if name == "point":
        return values
    block = np.full(block_info[None]["chunk-shape"], np.nan)
    block[0][:, simulations.columns_of(model, name)] = values.T
    return block
