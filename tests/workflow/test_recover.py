"""`bayesweep recover`: models play, and are found again."""

from pathlib import Path

import pandas as pd
import pytest

from coins import COINS
from projects import run_files

pytestmark = pytest.mark.slow

MODELS = """
    class Sticky(Simulated):
        "Repeats its last response with the chance `p`."

        last = 1

        def respond(self, rng):
            return {"y": (rng.random(self.size) < self.p) == self.last}

        def learn(self, rng, y):
            self.last = y.copy()

    class Backwards(Coin):
        def respond(self, rng):
            return {"y": rng.random(self.size) > self.p}

    def pays(rng, y):
        return {"reward": y}
"""
STUDY = """
    adaptive: 900
    data: {file: trials.csv, by: person, responses: [y], outcomes: [reward]}
    models:
      known:
        simulator: models.py:Coin
        task: models.py:pays
        parameters: &unit {p: {prior: uniform, low: 0, high: 1}}
      sticky: {simulator: models.py:Sticky, task: fixed, parameters: *unit}
      fair: {simulator: models.py:Coin, parameters: {p: 0.5}}
"""
RECOVER = "recover", "study.yaml", "--workers", 1, "--no-report", "--participants"


@pytest.fixture(autouse=True)
def files(project):
    project.write("models.py", COINS + MODELS)
    project.write("trials.csv", "person,y,reward\n" + "long,1,1\nlong,0,0\n" * 20)
    project.write("study.yaml", STUDY)


def test_the_models_and_parameters_that_played_are_found_and_outlast_a_refusal(project):
    assert "of 8 participants" in project.cli(*RECOVER, 4).out
    out = project.path / "runs/study-recovery"
    models = pd.read_csv(out / "model_recovery.csv")
    assert (models.simulated == models.chosen).sum() >= 5
    assert ((models.log_bayes_factor > 0) == (models.simulated == models.chosen)).all()
    found = pd.read_csv(out / "parameter_recovery.csv")
    assert found.true.nunique() == 8 and ((found["mean"] - found.true).abs() < 4 * found.sd).all()
    assert {each.name for each in out.iterdir() if each.suffix != ".csv"} == {"recovery.svg", "run"}

    def state():
        times = {each: each.stat().st_mtime_ns for each in out.glob("*.*")}
        return times, run_files(out / "run")

    before = state()
    assert "other than a recovery" in project.cli(*RECOVER, 4, "--out", out / "run", expect=2).err
    project.edit("study.yaml", "p: 0.5", "p: 0.6")
    assert "a different study" in project.cli(*RECOVER, 1, expect=2).err
    assert state() == before


def test_a_mistake_that_only_the_runs_checks_find_leaves_no_folder(project):
    project.edit("study.yaml", "models.py:Sticky", "models.py:Backwards")
    said = project.cli(*RECOVER, 1, expect=2).err
    assert "`respond` and `likelihood`" in said and "participant 'known 1'" in said
    assert not Path("runs").exists()
