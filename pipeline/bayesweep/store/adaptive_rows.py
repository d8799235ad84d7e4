"""Adaptive rows for other programs: as tables, and as adaptive.zarr."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np
import pandas as pd
import zarr

from bayesweep.simulators.row_batch import ABSENT, FAILED, PENDING
from bayesweep.store.adaptive import AdaptiveModel
from bayesweep.store.adaptive_state import AdaptiveState
from bayesweep.store.files import PARTIAL, discard
from bayesweep.store.folder import RunFolder
from bayesweep.store.metadata import STATUS_MEANINGS, consolidate
from bayesweep.store.shards import Shard, create_sharded, writing_shard
from bayesweep.study.sampler import words_of

# Only chunks with rows are written. Smaller ones would waste less on a short fit, but would give a
# reader more of them to visit.
CHUNK_ROWS = 8192
CHUNK_CELLS = 4 * CHUNK_ROWS  # observed datasets times rows
CHUNK_COLUMNS = 8
FILLS = {"round": -1, "copies": 0, "point": -1, "log_likelihood": np.nan, "log_weight": np.nan}

# One fit's rows, by variable and then by their place in that variable's dimensions after `row`.
_Values = dict[str, dict[tuple[int, ...], np.ndarray]]


def _columns(state: AdaptiveState) -> dict[str, np.ndarray]:
    copies = np.array([each.copies for each in state.rounds], int)
    own = {"round": state.round_of_rows, "copies": copies[state.round_of_rows]}
    return {name: own[name] if name in own else state.arrays[name] for name in FILLS}


def adaptive_frames(model: AdaptiveModel) -> Iterator[pd.DataFrame]:
    """Yield each dataset's done and failed rows. A clashing name gets a prefix, as parameter_."""
    for observed, key in model.keys.items():
        state = model.state(key)
        kept = np.flatnonzero(state.arrays["status"] != PENDING)
        status = np.where(state.arrays["status"][kept] == FAILED, "failed", "done")
        own = {name: values[kept] for name, values in _columns(state).items()}
        own = {"observed": np.full(len(kept), observed), "row": kept, **own, "status": status}
        for kind, columns in (
            ("parameter", model.parameters(key, state, kept)),
            ("statistic", {n: v[kept] for n, v in _statistics(model, key, state).items()}),
        ):
            own |= {f"{kind}_" * (n in [*own, "model"]) + n: v for n, v in columns.items()}
        yield pd.DataFrame(own)


def _statistics(model: AdaptiveModel, key: str, state: AdaptiveState) -> dict[str, np.ndarray]:
    return {name: state.arrays["statistics"][:, i] for i, name in enumerate(model.statistics(key))}


def write_adaptive_zarr(folder: RunFolder, models: Mapping[str, AdaptiveModel]) -> None:
    """Write adaptive.zarr, by model, observed dataset and row, whole or not at all."""
    observed = list(next(iter(models.values())).keys)
    rows = max(status.wanted for each in models.values() for _, status in each.statuses()) or 1
    varying = (
        name for each in models.values() for name in (*each.priors, *each.record.points.axes)
    )
    names = list(dict.fromkeys(varying))
    labels: dict[str, list[Any]] = {}
    for model in models.values():
        for name, words in words_of({}, model.record.points).items():
            labels[name] = list(dict.fromkeys([*labels.get(name, ()), *words]))

    partial = folder.path / f".adaptive{PARTIAL}"
    shutil.rmtree(partial, ignore_errors=True)
    group = zarr.create_group(partial)
    aimed = (n for m in models.values() for key in m.distinct_keys for n in m.statistics(key))
    axes = {"model": list(models), "observed": observed, "name": names}
    fills = FILLS | {"status": np.int8(ABSENT), "parameters": np.nan}
    if statistics := list(dict.fromkeys(aimed)):
        axes["statistic"], fills["statistics"] = statistics, np.nan
    for name, values in axes.items():
        chunks = (len(values) or 1,)
        group.create_array(
            name, shape=(len(values),), chunks=chunks, dtype=str, dimension_names=[name]
        )[:] = np.array(values, object)
    step = CHUNK_CELLS // min(rows, CHUNK_ROWS)
    chunk = {"model": 1, "observed": step, "row": CHUNK_ROWS}
    chunk |= dict.fromkeys(("name", "statistic"), CHUNK_COLUMNS)
    attributes = {"status": STATUS_MEANINGS, "parameters": {"labels": labels}}
    arrays = {}
    for name, fill in fills.items():
        sizes = {"model": len(models), "observed": len(observed), "row": rows}
        if axis := {"parameters": "name", "statistics": "statistic"}.get(name):
            sizes[axis] = len(axes[axis])
        arrays[name] = create_sharded(
            group, name, sizes, chunk, fill, "model", attributes.get(name)
        )
    for index, model in enumerate(models.values()):
        with ExitStack() as stack:
            shards = {
                name: stack.enter_context(writing_shard(partial, array, index))
                for name, array in arrays.items()
                if array.size
            }
            for number, start in enumerate(range(0, len(observed), step)):
                keys = (model.keys[each] for each in observed[start : start + step])
                _write_fits(shards, number, [_values(model, key, axes, labels) for key in keys])
    consolidate(group)
    discard(folder.adaptive)
    partial.rename(folder.adaptive)


def _values(
    model: AdaptiveModel, key: str, axes: Mapping[str, list[str]], labels: Mapping[str, list[Any]]
) -> _Values:
    state = model.state(key)
    own = _columns(state) | {"status": state.arrays["status"]}
    values: _Values = {name: {(): column} for name, column in own.items()}
    values["parameters"], values["statistics"] = {}, {}
    for name, column in _statistics(model, key, state).items():
        values["statistics"][axes["statistic"].index(name),] = column
    kept = np.flatnonzero(state.arrays["status"] != PENDING)
    worded = words_of({}, model.record.points)
    for name, column in model.parameters(key, state, kept).items():
        coded = np.full(len(state), np.nan)
        coded[kept] = pd.Index(labels[name]).get_indexer(column) if name in worded else column
        values["parameters"][axes["name"].index(name),] = coded
    return values


def _write_fits(shards: Mapping[str, Shard], number: int, fits: list[_Values]) -> None:
    """Write the chunks in which these fits have rows. `number` is their place along `observed`."""
    for name, shard in shards.items():
        by_chunk: dict[tuple[int, ...], list[tuple[Any, np.ndarray]]] = defaultdict(list)
        for place, fit in enumerate(fits):
            for column, values in fit[name].items():
                band = [each // CHUNK_COLUMNS for each in column]
                within = [each % CHUNK_COLUMNS for each in column]
                for stretch, start in enumerate(range(0, len(values), CHUNK_ROWS)):
                    some = values[start : start + CHUNK_ROWS]
                    cells = (0, place, slice(len(some)), *within)
                    by_chunk[0, number, stretch, *band].append((cells, some))
        for where, parts in by_chunk.items():
            chunk = shard.blank()
            for cells, some in parts:
                chunk[cells] = some
            shard.write(where, chunk)
