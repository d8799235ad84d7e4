"""A changed study adds to its run, or is refused with the run untouched."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesweep
from bayesweep import InputError, RunError
from bayesweep.simulators.environment import cpu
from projects import Project, assert_same_store, snapshot

MODELS = """
import bayesweep
from helpers import shift

def single(rng, mu, rule, weights, n):
    return {"x": rng.normal(mu, size=n).mean() + shift() + float(weights.read_text())}

@bayesweep.vectorized(block=16)
def blocks(rng, rate, level):
    return {"x": rng.poisson(rate * level) + rng.random(16)}
"""
STUDY = """
seed: 1
draws: 10
models:
  a:
    simulator: models.py:single
    parameters:
      mu: {prior: normal, mean: 0, sd: 1}
      rule: {grid: [greedy, soft]}
      weights: {file: weights.txt}
      n: 3
  b:
    simulator: models.py:blocks
    parameters: {rate: {prior: exponential, scale: 1}, level: {grid: [1, 20, 40]}}
observed: {x: 1.0}
"""
THIRD = "  c: {simulator: 'models.py:third', parameters: {z: {prior: beta, a: 1, b: 2}}}\nobserved:"


@pytest.fixture(scope="module")
def finished(tmp_path_factory, client):
    project = Project(tmp_path_factory.mktemp("finished"))
    project.write("models.py", MODELS)
    project.write("helpers.py", "def shift():\n    return 0.5\n")
    project.write("weights.txt", "0.25")
    bayesweep.run(project.write("s.yaml", STUDY), project.path / "run", client=client, report=False)
    return project.path


@pytest.fixture
def run(project, finished, client):
    """Runs the study again, in a copy of the project and its finished run."""
    shutil.copytree(finished, project.path, dirs_exist_ok=True)

    def run(study="s.yaml", out="run", **options):
        return bayesweep.run(study, out, client=client, report=False, **options)

    return run


def assert_old_rows_intact(folder, original):
    old, new = bayesweep.open_run(original), bayesweep.open_run(folder)
    for model in old.models:
        table = old.table(model)
        pd.testing.assert_frame_equal(new.table(model).iloc[: len(table)], table, check_exact=True)


@pytest.mark.slow
def test_more_draws_and_models_equal_a_direct_run(project, run):
    project.edit("s.yaml", "observed:", THIRD)
    project.write("models.py", MODELS + "def third(rng, z):\n    return {'y': z, 'x': -z}\n")
    run(draws=25)
    run(out="direct", draws=25)
    assert_same_store("run", "direct")
    assert Path("run/bayes_factors.csv").read_text() == Path("direct/bayes_factors.csv").read_text()


@pytest.mark.slow
def test_more_grid_points_append_rows_which_damage_cannot_change(project, run, finished):
    project.edit("s.yaml", "[greedy, soft]", "[bold, greedy, soft]")
    project.edit("s.yaml", "[1, 20, 40]", "[1, 10, 20, 40]")
    run()
    extended = run(draws=13)
    assert_old_rows_intact("run", finished / "run")
    assert extended.table("a").rule.value_counts().to_dict() == dict.fromkeys(
        ["greedy", "soft", "bold"], 13
    )
    counts = extended.grid("b", "count").x
    assert (counts.level.values.tolist(), counts.values.tolist()) == ([1, 10, 20, 40], [13] * 4)
    assert extended.table("b").x.is_unique

    shutil.copytree("run", "before")
    Path("run/simulations.zarr/statistics/c.1.0.0").unlink()
    run(draws=13)
    assert_same_store("run", "before")


def test_other_observed_values_labels_and_key_order_simulate_nothing(project, run, capsys):
    before, factors = snapshot(project.path / "run/simulations.zarr"), run().compare().bayes_factors
    project.edit("s.yaml", "{x: 1.0}", "{x: 1.5}\nstatistics: {x: {label: Size}}")
    project.edit("s.yaml", "[greedy, soft]", "[soft, greedy]")
    project.edit("s.yaml", "mean: 0, sd: 1", "sd: 1.0, mean: 0")
    again = run()
    assert "rows" not in capsys.readouterr().err  # no progress, as there was no sweep
    assert snapshot(project.path / "run/simulations.zarr") == before
    assert not again.compare().bayes_factors.equals(factors)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("s.yaml", "seed: 1", "seed: 2", "seed: was 1, now 2"),
        ("s.yaml", "seed: 1", "seed: 1\nsampling: sobol", 'sampling: was "random", now "sobol"'),
        ("s.yaml", "sd: 1", "sd: 2", 'models.a.parameters.mu: was {"prior": "normal"'),
        ("s.yaml", "n: 3", "n: 4", "models.a.parameters.n: was 3, now 4"),
        ("s.yaml", "[1, 20, 40]", "[1, 40, 80]", "grid points are gone, such as level=20"),
        ("s.yaml", "  b:", "  c:", "models.b: is in the run, but not in the study"),
        ("s.yaml", "{x: 1.0}", "{xx: 1.0}", "no model gives a statistic named 'xx'"),
        ("weights.txt", "25", "26", "models.a.parameters.weights: was"),
        ("models.py", "block=16", "block=32", "block: was 16, now 32"),
        ("helpers.py", "0.5", "0.6", "--accept-code-change"),
    ],
)
def test_a_change_of_meaning_is_refused(project, run, file, old, new, message):
    before = snapshot(project.path / "run")
    project.edit(file, old, new)
    with pytest.raises(InputError, match=re.escape(message)):
        run(draws=20, accept_code_change=file != "helpers.py")
    assert snapshot(project.path / "run") == before


def test_another_version_of_the_random_streams_is_refused(run, monkeypatch):
    monkeypatch.setattr("bayesweep.plan.records.STREAM_VERSION", 2)
    with pytest.raises(InputError, match="random streams: was 1, now 2"):
        run()


def test_an_accepted_code_change_records_which_rows_came_from_which_source(project, run, finished):
    sources = []
    for draws, shift in ((12, "100"), (15, "200")):
        sources.append(json.loads(Path("run/run.json").read_text())["models"]["a"]["source"])
        project.write("helpers.py", f"def shift():\n    return {shift}\n")
        table = run(draws=draws, accept_code_change=True).table("a")
    assert_old_rows_intact("run", finished / "run")
    assert (table.x / 100).round().tolist() == [0] * 20 + [1] * 4 + [2] * 6
    assert json.loads(Path("run/run.json").read_text())["models"]["a"]["earlier_sources"] == [
        {"source": sources[0], "rows": [[0, 20]]},
        {"source": sources[1], "rows": [[20, 24]]},
    ]


def test_accepted_code_that_only_fails_is_given_up_and_the_old_code_kept(project, run):
    project.write("helpers.py", "def shift():\n    raise ValueError\n")
    assert run(draws=200, accept_code_change=True).status()["models"]["a"]["pending"] > 300
    (kept,) = Path("run/earlier-code").glob("*/helpers.py")
    assert "0.5" in kept.read_text()


def test_a_model_that_never_gave_a_dataset_can_be_dropped(project, run, finished):
    project.write("models.py", MODELS + "def third(rng, z):\n    raise ValueError\n")
    project.write("more.yaml", STUDY.replace("observed:", THIRD))
    assert run("more.yaml").status()["models"]["c"]["failed"] == 10
    dropped = run()
    assert (dropped.models, dropped.status()["state"]) == (["a", "b"], "complete")
    assert (dropped.simulations.status.sel(model="c") == 3).all()
    factors = "run/bayes_factors.csv"
    assert Path(factors).read_text() == (finished / factors).read_text()


def test_an_extension_that_cannot_fit_the_disk_changes_nothing(project, run, monkeypatch):
    before, usage = snapshot(project.path / "run"), shutil.disk_usage(".")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=10**6))
    with pytest.raises(RunError, match="too full"):
        run(draws=10**6)
    assert snapshot(project.path / "run") == before


def test_fewer_draws_lose_nothing(run, finished, capsys):
    run(draws=4)
    assert "keeps the 10 draws" in capsys.readouterr().err
    assert_same_store("run", finished / "run")


@pytest.mark.slow
def test_a_moved_folder_resumes_alone(project, run):
    run(out="direct", draws=12)
    moved = shutil.move("run", project.path / "far away" / "re named")
    for name in ("models.py", "helpers.py", "weights.txt", "s.yaml"):
        Path(name).unlink()
    run(moved, None, draws=12)
    assert_same_store(moved, "direct")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("chunk", "delete"),
    [("statistics/c.0.0.0", False), ("parameters/c.1.0.0", True), ("status/c.1.0", True)],
)
def test_damage_is_never_data_and_is_mended(project, run, finished, chunk, delete, capsys):
    path = Path("run/simulations.zarr", chunk)
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.unlink() if delete else path.write_bytes(content)
    damaged = bayesweep.open_run("run")
    readers = [damaged.simulations.load, lambda: damaged.export("out.csv")]
    if not chunk.startswith("parameters"):  # which the factors do not need
        readers.append(damaged.compare)
    for read in readers:
        with pytest.raises(RunError, match="is damaged"):
            read()
    assert not Path("out.csv").exists()
    run()
    assert "is damaged" in capsys.readouterr().err
    assert_same_store("run", finished / "run")


def test_other_software_is_mentioned_and_a_newer_format_refused(project, run, capsys):
    project.edit("run/run.json", f'"numpy": "{np.__version__}"', '"numpy": "1.0"')
    run()
    assert "numpy was 1.0" in capsys.readouterr().err
    project.edit("run/run.json", '"format_version": 3', '"format_version": 4')
    for attempt in (run, lambda: bayesweep.open_run("run")):
        with pytest.raises(InputError, match="written by a newer release"):
            attempt()


@pytest.mark.slow
def test_workers_cpus_are_recorded_and_a_difference_is_mentioned(project, run, capsys):
    run(draws=11)
    assert "CPU" not in capsys.readouterr().err
    project.edit("run/run.json", f'"worker CPUs": {json.dumps(cpu())}', '"worker CPUs": "Z80"')
    run(draws=12)
    assert "machines have different CPUs (Z80; " in capsys.readouterr().err
    (environment,) = json.loads(Path("run/run.json").read_text())["environments"]
    assert set(environment["worker CPUs"].split("; ")) == {"Z80", cpu()}


def test_a_folder_of_other_files_is_left_alone(project, run):
    project.write("thesis/chapter.tex", "precious")
    with pytest.raises(InputError, match="not empty and is not a run folder"):
        run(out="thesis")
    assert list(snapshot(project.path / "thesis").values()) == [b"precious"]
