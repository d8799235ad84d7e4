"""Adaptive rows for other programs: as tables, and as adaptive.zarr."""

import shutil
from collections.abc import Iterator, Mapping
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
from bayesweep.study.sampler import words_of

CHUNK_VALUES = 2**20  # 8 MB: few files, and little memory
FILLS = {"round": -1, "copies": 0, "point": -1, "log_likelihood": np.nan, "log_weight": np.nan}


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
    step = min(max(CHUNK_VALUES // rows // (len(names + statistics) or 1), 1), len(observed))
    arrays = {}
    for name, fill in fills.items():
        axis = {"parameters": "name", "statistics": "statistic"}.get(name)
        extra = {axis: len(axes[axis])} if axis else {}
        arrays[name] = group.create_array(
            name,
            shape=(len(models), len(observed), rows, *extra.values()),
            chunks=(1, step, rows, *(each or 1 for each in extra.values())),
            dtype=np.asarray(fill).dtype,
            fill_value=fill,
            dimension_names=["model", "observed", "row", *extra],
            attributes={"status": STATUS_MEANINGS, "parameters": {"labels": labels}}.get(name),  # type: ignore[arg-type]
        )
    for index, model in enumerate(models.values()):
        for start in range(0, len(observed), step):
            some = observed[start : start + step]
            held = {n: np.full((len(some), *a.shape[2:]), a.fill_value) for n, a in arrays.items()}
            for place, key in enumerate(model.keys[each] for each in some):
                state = model.state(key)
                for name, column in _statistics(model, key, state).items():
                    held["statistics"][place, : len(state), statistics.index(name)] = column
                for name, column in (_columns(state) | {"status": state.arrays["status"]}).items():
                    held[name][place, : len(state)] = column
                kept = np.flatnonzero(state.arrays["status"] != PENDING)
                for name, column in model.parameters(key, state, kept).items():
                    is_worded = name in words_of({}, model.record.points)
                    coded = pd.Index(labels[name]).get_indexer(column) if is_worded else column
                    held["parameters"][place, kept, names.index(name)] = coded
            for name, array in arrays.items():
                array[index, start : start + step] = held[name]
    consolidate(group)
    discard(folder.adaptive)
    partial.rename(folder.adaptive)
