"""The files that make the chunks a Zarr group which plain xarray opens."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec

from bayesweep.store.chunks import ZSTD_LEVEL
from bayesweep.store.files import write_if_changed
from bayesweep.store.layout import Layout

LABEL_CHUNK = 1024  # nearly every study's names then fit one file
STATUS_MEANINGS = {"flag_values": [0, 1, 2, 3], "flag_meanings": "pending done failed absent"}


def write_metadata(store: Path, layout: Layout) -> None:
    """Write the store's Zarr metadata for this layout.

    Readers go by the consolidated root, so writing it last switches them all at once.
    """
    files = _metadata_files(layout)
    root = files.pop("zarr.json")
    for key, content in files.items():
        write_if_changed(store / key, content)
    write_if_changed(store / "zarr.json", root)


def _metadata_files(layout: Layout) -> dict[str, bytes]:
    memory: dict[str, Any] = {}
    group = zarr.create_group(memory, attributes=layout.attributes())
    encoding: dict[str, Any] = {
        "chunk_key_encoding": {"name": "default", "separator": "."},
        "compressors": [ZstdCodec(level=ZSTD_LEVEL), Crc32cCodec()],
    }
    coordinates = coordinates_of(layout)
    for name, labels in coordinates.items():
        group.create_array(
            name,
            shape=(len(labels),),
            chunks=(LABEL_CHUNK,),
            dtype=str,
            dimension_names=[name],
            **encoding,
        )[:] = labels

    sizes = {name: len(labels) for name, labels in coordinates.items()} | {"parameter": layout.rows}
    for name, array in layout.arrays(Path()).items():
        dimensions = dimensions_of(name)
        group.create_array(
            name,
            shape=tuple(sizes[dimension] for dimension in dimensions),
            chunks=(1, *array.chunk_shape),
            dtype=array.dtype,
            fill_value=array.fill,
            dimension_names=dimensions,
            attributes=attributes_of(name, layout),
            **encoding,
        )
    consolidate(group)
    return {key: buffer.to_bytes() for key, buffer in memory.items()}


def consolidate(group: zarr.Group) -> None:
    """Gather a group's metadata in its root."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
        zarr.consolidate_metadata(group.store)


def coordinates_of(layout: Layout) -> dict[str, np.ndarray]:
    """Return the labels along each of the store's labelled dimensions."""
    labels = {"model": layout.models, "name": layout.parameters, "statistic": layout.statistics}
    return {dimension: np.array(list(names), object) for dimension, names in labels.items()}


def dimensions_of(array: str) -> list[str]:
    """Return the names of an array's dimensions."""
    columns = {"parameters": ["name"], "statistics": ["statistic"]}
    return ["model", "parameter", *columns.get(array, [])]


def attributes_of(array: str, layout: Layout) -> dict[str, Any]:
    """Return an array's attributes, which say what its codes stand for."""
    if array == "parameters":
        labels = {n: list(v) for model in layout.models.values() for n, v in model.labels.items()}
        return {"labels": labels}
    return STATUS_MEANINGS if array == "status" else {}
