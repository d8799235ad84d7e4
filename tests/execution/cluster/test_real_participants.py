"""The learning study's participants on a real SLURM, by their statistics and by every trial."""

import signal

import pandas as pd
import pytest
import xarray as xr

from coins import COINS, UNIT
from projects import wait_for

pytestmark = pytest.mark.scheduler

MODELS = """
    def guessing(rng, trials):
        return {"correct": rng.random(len(trials)) < 0.5}

    def skilled(rng, trials, skill):
        return {"correct": rng.random(len(trials)) < skill}

    def summarise(data):
        return {"hits": data["correct"].sum()}
"""
BY_STATISTICS = """
    draws: 200
    data: {file: learning.csv, by: participant, responses: [correct], outcomes: [rt]}
    summary: models.py:summarise
    statistics: {hits: {resolution: 30}}  # so few draws seldom match a count exactly
    models:
      guessing: {simulator: "models.py:guessing"}
      skilled:
        simulator: models.py:skilled
        parameters: {skill: {prior: uniform, low: 0.5, high: 1}}
"""
ON_CLUSTER = ["--cluster", "cluster.yaml", "--out", "run", "--no-report"]


def test_the_whole_table_gives_a_group_result(site):
    site.cli("init", "learning", ".")
    site.write("models.py", MODELS)
    site.write("study.yaml", BY_STATISTICS)
    site.profile()
    site.cli("run", "study.yaml", *ON_CLUSTER)
    group = pd.read_csv(site.path / "run/group.csv").query("estimator == 'density'")
    skilled = group.set_index("model").loc["skilled"]
    assert (skilled.datasets, skilled.protected_exceedance > 0.99) == (27, True)


def test_killed_rounds_resume_to_the_local_rows(site):
    study = ["run", "learning", "--set", "data.where=participant == 1", "--set", "adaptive=2500"]
    site.profile(jobs=2)
    driver = site.start(*study, *ON_CLUSTER)
    wait_for(lambda: site.done("run") > 500)
    driver.send_signal(signal.SIGKILL)
    driver.wait()
    assert site.done("run") < 5 * 2500
    site.cli(*study, *ON_CLUSTER)
    site.cli(*study, "--out", "local", "--workers", 1, "--no-report")

    folders = site.path / "run", site.path / "local"
    assert len({(each / "log_evidence.csv").read_text() for each in folders}) == 1
    rows = [xr.open_zarr(each / "adaptive.zarr").load() for each in folders]
    xr.testing.assert_equal(*rows)


def test_a_population_has_the_local_numbers(site):
    site.write("models.py", COINS)
    site.write("t.csv", "who,y\n" + "a,1\na,1\nb,1\nb,0\nc,0\nc,0\n" * 3)
    model = {"simulator": "models.py:Stated", "parameters": {"p": UNIT}}
    data = {"file": "t.csv", "by": "who", "responses": "y"}
    site.write("study.yaml", str({"data": data, "population": True, "models": {"coin": model}}))
    site.profile()
    site.cli("run", "study.yaml", *ON_CLUSTER)
    site.cli("run", "study.yaml", "--out", "local", "--workers", 1, "--no-report")
    remote, local = ((site.path / each / "population.csv").read_text() for each in ("run", "local"))
    assert remote == local and "coin,p,spread" in local
