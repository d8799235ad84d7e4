"""adaptive.zarr and evidence.zarr, as plain xarray reads them."""

import numpy as np
import xarray as xr
from file_counts import entries, made_up_fit, made_up_model

from bayesweep.store import adaptive_rows
from bayesweep.store.folder import RunFolder
from bayesweep.store.outputs import Sparse, write_results
from bayesweep.store.shards import Shard


def test_fits_of_unequal_length_read_as_one_padded_array(tmp_path, monkeypatch):
    for name, value in {"CHUNK_ROWS": 16, "CHUNK_CELLS": 32, "CHUNK_COLUMNS": 3}.items():
        monkeypatch.setattr(adaptive_rows, name, value)
    folder, lengths = RunFolder(tmp_path), {"abc": [3, 70, 0, 16, 17], "bde": [1, 0, 0, 0, 33]}
    models = {name: made_up_model(folder, name, 5, name) for name in lengths}
    weights, parameters = np.full((2, 5, 70), np.nan), np.full((2, 5, 70, 5), np.nan)
    for index, (name, model) in enumerate(models.items()):
        for place, rows in enumerate(lengths[name]):
            if rows:
                (state := made_up_fit(model, model.distinct_keys[place], rows, place)).save()
                weights[index, place, :rows] = state.arrays["log_weight"]
                parameters[index, place, :rows][:, ["abcde".index(n) for n in name]] = state.arrays[
                    "scores"
                ]
    adaptive_rows.write_adaptive_zarr(folder, models)
    stored = xr.open_zarr(folder.adaptive, chunks=None)
    np.testing.assert_array_equal(
        stored.log_weight[:, [0, 4], [0, 20]], weights[:, [0, 4]][..., [0, 20]]
    )
    np.testing.assert_array_equal(stored.log_weight, weights)
    np.testing.assert_allclose(stored.parameters, parameters, atol=1e-9)
    np.testing.assert_array_equal(stored.status, np.where(np.isnan(weights), 3, 1))
    assert entries(folder.adaptive / "parameters") == 1 + len(models)


def test_one_long_fit_adds_only_its_own_chunks(tmp_path, monkeypatch):
    folder, cells, write = RunFolder(tmp_path), [], Shard.write
    monkeypatch.setattr(
        Shard, "write", lambda s, at, chunk: (cells.append(chunk.size), write(s, at, chunk))
    )
    model = made_up_model(folder, "a", 40, "a")
    for key, rows in zip(model.distinct_keys, [200_000, *[50] * 39], strict=True):
        made_up_fit(model, key, rows).save()
    adaptive_rows.write_adaptive_zarr(folder, {"a": model})
    assert sum(cells) < 7 * 40 * 200_000 / 5
    last = xr.open_zarr(folder.adaptive).log_weight[0, 0, -1]
    assert last == model.state(model.distinct_keys[0]).arrays["log_weight"][-1]


def test_scattered_evidence_takes_one_file(tmp_path):
    folder, rng = RunFolder(tmp_path), np.random.default_rng(0)
    sizes = {"observed": 600, "model": 11, "against": 11}
    expected = np.where(rng.random((600, 11, 11)) < 0.002, rng.random((600, 11, 11)), np.nan)
    places = np.nonzero(~np.isnan(expected))
    factors = Sparse(dict(zip(sizes, places, strict=True)), expected[places])
    labels = xr.Dataset(coords={name: np.arange(size) for name, size in sizes.items()})
    write_results(folder, {}, labels, {"bayes_factor": factors})
    np.testing.assert_array_equal(xr.open_zarr(folder.evidence).bayes_factor, expected)
    assert entries(folder.evidence / "bayes_factor") == 2
