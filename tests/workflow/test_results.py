import csv
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayesweep
from bayesweep.store.by_point import moments_by_point
from bayesweep.store.layout import ModelLayout
from projects import Project, open_store, snapshot
from stores import batch, empty_store

MODELS = """
import os
if "NO_IMPORT" in os.environ:
    raise SystemExit("the study's code ran")

def learner(rng, alpha, beta, rule, noise, n):
    score = alpha * 10 + beta + (rule == "=1+1") * 100
    return {"score": score + noise, "alpha": -alpha, "curve": [score, 2 * score]}

def plain(rng, rule, alpha):
    if alpha > 1:
        raise ValueError
    return {"score": rng.normal(), "=cmd": 1}
"""
STUDY = """
draws: 8
sampling: sobol
models:
  learner:
    simulator: models.py:learner
    parameters:
      alpha: {grid: {start: 0.02, stop: 0.06, num: 3}}
      beta: {grid: [0.06, 0.04]}
      rule: {grid: [soft, "=1+1"]}
      noise: {prior: uniform, low: -1, high: 1}
      n: 10
    where: alpha <= beta
  "@plain":
    simulator: models.py:plain
    draws: 2
    table: points.csv
    parameters: {rule: 3}
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory, client):
    project = Project(tmp_path_factory.mktemp("sweep"))
    project.write("models.py", MODELS)
    project.write("points.csv", "alpha\n0.5\n2\n0.25\n")
    study = project.write("s.yaml", STUDY)
    return bayesweep.run(study, project.path / "run", client=client, report=False)


def test_simulations_is_lazy_and_equals_the_plain_store(run):
    assert run.simulations.statistics.chunks
    xr.testing.assert_equal(run.simulations.load(), open_store(run.path))
    labels = run.simulations.parameters.attrs["labels"]["rule"]
    codes = run.simulations.parameters.sel(model="learner", name="rule")[:2].values
    assert [labels[int(code)] for code in codes] == ["soft", "=1+1"]


def test_a_tables_statistics_belong_to_its_parameters(run):
    table = run.table("learner")
    assert len(table) == 10 * 8
    assert set(table.alpha) == {0.02, 0.04, 0.06}
    assert table.n.dtype == np.int64
    expected = table.alpha * 10 + table.beta + (table.rule == "=1+1") * 100 + table.noise
    np.testing.assert_array_equal(table.score, expected)
    np.testing.assert_array_equal(table.statistic_alpha, -table.alpha)
    other = run.table("@plain")
    assert other.alpha.tolist() == [0.5, 2, 0.25] * 2
    assert other.status.tolist() == ["done", "failed", "done"] * 2
    with pytest.raises(bayesweep.InputError, match="Did you mean 'learner'"):
        run.table("lerner")


def test_a_grid_has_a_dimension_for_each_axis(run):
    grid, table = run.grid("learner"), run.table("learner")
    assert dict(grid.sizes) == {"alpha": 3, "beta": 2, "rule": 2, "curve_index": 2}
    assert grid.curve.sel(alpha=0.06, beta=0.06, rule="soft").values == pytest.approx([0.66, 1.32])
    assert grid.score.sel(alpha=0.06, beta=0.04).isnull().all()
    for summary, method in (("mean", "mean"), ("sd", "std")):
        expected = table.groupby(["alpha", "beta", "rule"]).score.agg(method)
        found = run.grid("learner", summary).score.to_series().dropna().sort_index()
        np.testing.assert_allclose(found, expected)
    assert run.grid("@plain", "count").score.values.tolist() == [2, 2, 0]
    assert grid.score.sel(rule="soft").plot().get_array().count() == 5


def test_moments_merge_across_chunks_without_losing_digits(tmp_path):
    values = 1e9 + np.random.default_rng(0).normal(size=60)
    values[7] = np.nan
    store = empty_store(tmp_path / "s", m=ModelLayout(60, points=3, statistics=("x",)))
    store.commit([batch("m", 0, {"x": values}, point=np.arange(60) % 3)])
    moments = moments_by_point(store, "m", ["x"])
    assert moments.count.tolist() == [[20, 19, 20]]
    np.testing.assert_allclose(moments.sd[0], np.nanstd(values.reshape(20, 3), 0, ddof=1), 1e-6)


def test_export_is_exact_and_text_cannot_become_a_formula(run, tmp_path):
    assert run.export(tmp_path / "rows.parquet") == run.export(tmp_path / "rows.csv") == 86
    parquet = pd.read_parquet(tmp_path / "rows.parquet")
    assert set(parquet.rule) == {"soft", "=1+1", "3"}
    np.testing.assert_array_equal(parquet.score[:80], run.table("learner").score)

    with (tmp_path / "rows.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [float(row["score"]) for row in rows[:80]] == parquet.score[:80].tolist()
    assert (rows[1]["rule"], rows[-1]["model"], rows[-1]["'=cmd"]) == ("'=1+1", "'@plain", "1")
    assert rows[0]["statistic_alpha"] == "-0.02"
    with pytest.raises(bayesweep.InputError, match=r"must end in \.csv or \.parquet"):
        run.export(tmp_path / "rows.xls")


def test_reading_runs_no_study_code_and_changes_nothing(run, project, monkeypatch):
    monkeypatch.setenv("NO_IMPORT", "1")
    shutil.copytree(run.path, "run")
    before = snapshot(project.path / "run")
    assert not any(content.startswith(b"\x80") for content in before.values())  # no pickle
    project.write("seen.csv", "Name;SCORE\n=first;0,3\nsecond;\n")

    assert "2 rows of @plain failed: ValueError" in project.cli("status", "run").out
    project.cli("export", "run", "rows.csv")
    assert "score" in project.cli("compare", "run", "--observed", "seen.csv", "--out", "new").out
    assert set(pd.read_csv("new/bayes_factors.csv").observed) == {"'=first"}
    refusal = project.cli("compare", "run", "--observed", "seen.csv", "--out", "run", expect=2)
    assert "a run is not changed" in refusal.err
    assert snapshot(project.path / "run") == before


def test_a_run_displays_as_a_table(run):
    assert "<td>80</td>" in run._repr_html_()
    assert "84 done, 2 failed, 0 pending" in repr(run)
