import warnings

import numpy as np
import pytest
import xarray as xr

from bayesweep.simulators.row_batch import ABSENT, DONE, FAILED, PENDING
from bayesweep.store.chunks import DamagedChunk
from bayesweep.store.layout import ModelLayout
from bayesweep.store.simulations import Simulations
from stores import batch, empty_store


def plain_xarray(path):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return xr.open_zarr(path).load()


@pytest.fixture
def store(tmp_path):
    writer = empty_store(
        tmp_path / "s.zarr",
        a=ModelLayout(20, parameters=("p",), statistics=("x", "y")),
        b=ModelLayout(3),
    )
    rows = np.arange(2.0, 19)
    writer.commit([batch("a", 2, {"y": -rows, "x": rows}, parameters=[rows / 2])])
    return writer


def test_plain_xarray_reads_what_was_committed(store):
    data = plain_xarray(store.path)
    assert data.statistics.dims == ("model", "parameter", "statistic")
    assert data.status.sel(model="a").values.tolist() == [PENDING] * 2 + [DONE] * 17 + [PENDING]
    assert data.status.sel(model="b").values.tolist() == [PENDING] * 3 + [ABSENT] * 17
    assert data.statistics.sel(model="a", parameter=9).values.tolist() == [9, -9]
    assert data.parameters.sel(model="a", parameter=9, name="p") == 4.5
    assert data.statistics.sel(model="b").isnull().all()


def test_a_store_without_statistics_or_parameters_opens(tmp_path):
    writer = empty_store(tmp_path / "s.zarr", a=ModelLayout(5))
    assert plain_xarray(writer.path).statistics.shape == (1, 5, 0)


def test_done_rows_never_change_and_failed_rows_may(store):
    store.commit([batch("a", 0, {"x": [np.nan], "y": [np.nan]}, [[0]], status=[FAILED])])
    store.commit([batch("a", 0, {"x": [7.0] * 4, "y": [7.0] * 4}, [[7] * 4])])
    assert store.read("a", 0, 4).statistics["x"].tolist() == [7, 7, 2, 3]


def test_later_models_and_columns_leave_old_rows_alone(store):
    long_name = "a name much longer than any before it"
    added = ModelLayout(30, parameters=("q", "p"), statistics=("z", "x"))
    store.lay_out(store.layout.with_models({long_name: added}))
    store.commit([batch(long_name, 29, {"z": [1.0], "x": [2.0]}, [[3], [4]])])
    data = plain_xarray(store.path)
    np.testing.assert_array_equal(data.statistics.sel(model=long_name)[29], [2, np.nan, 1])
    assert data.parameters.sel(model=long_name, name=["q", "p"])[29].values.tolist() == [3, 4]
    assert data.statistics.sel(model="a", statistic="x")[18] == 18
    assert (data.status.sel(model="a")[20:] == ABSENT).all()


def test_wide_statistics_get_shorter_chunks_and_read_back(tmp_path):
    names = tuple(f"curve[{k}]" for k in range(100))
    writer = empty_store(tmp_path / "s.zarr", 2**16, a=ModelLayout(20_000, statistics=names))
    values = np.random.default_rng(0).random((100, 9000))
    for low, high in ((4000, 9000), (0, 4000)):
        writer.commit([batch("a", low, dict(zip(names, values[:, low:high], strict=True)))])
    assert writer.spans("a")[0] == (0, 8192)
    np.testing.assert_array_equal(plain_xarray(writer.path).statistics[0, :9000].T, values)
    np.testing.assert_array_equal(writer.read("a", 0, 9000).statistics["curve[99]"], values[99])


DAMAGE = {
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "zeroed": lambda path: path.write_bytes(bytes(4)),
    "flipped": lambda path: path.write_bytes(
        bytes(byte ^ (k == 12) for k, byte in enumerate(path.read_bytes()))
    ),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("array", ["statistics", "parameters", "point", "status"])
def test_damage_is_detected_and_only_its_chunk_reopened(store, array, damage):
    DAMAGE[damage](store.arrays[array].path(0, 1))
    with pytest.raises(DamagedChunk, match=array):
        Simulations.open(store.path).read("a", 0, 20)
    assert [entry[:3] for entry in store.repair(thorough=True)] == [("a", 8, 16)]
    rows = store.read("a", 0, 20)
    assert np.flatnonzero(rows.status == DONE).tolist() == [*range(2, 8), 16, 17, 18]
    assert np.isnan(rows.statistics["x"][8:16]).all()


@pytest.mark.parametrize("array", ["statistics", "parameters", "point"])
def test_a_chunk_older_than_its_status_is_damage_but_an_undefined_value_is_not(store, array):
    path = store.arrays[array].path(0, 0)
    older = path.read_bytes()
    store.commit([batch("a", 0, {"x": [np.nan], "y": [np.nan]}, [[1]])])
    assert store.repair(thorough=True) == []
    path.write_bytes(older)
    with pytest.raises(DamagedChunk, match="lacks finished rows"):
        store.read("a", 0, 8)
    assert len(store.repair(thorough=True)) == 1
