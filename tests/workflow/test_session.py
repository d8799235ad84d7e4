"""A folder is as it was until its checks have passed, and exit status 2 always leaves it so."""

import signal
from pathlib import Path

import pytest

import bayesweep
from bayesweep import InputError, RunError
from bayesweep.workflow.status import status_at
from coins import COINS
from projects import run_files, wait_for

MODELS = """
    import time
    from pathlib import Path

    class Gated(Stated):
        def __init__(self, rng, size, norms):
            while Path("gate").exists():
                Path("held").touch()
                time.sleep(0.02)
            super().__init__(rng, size, 0.5)
"""
TRIALS = """
    adaptive: 50
    data: {file: trials.csv, responses: [y]}
    models: {m: {simulator: models.py:Gated, parameters: {norms: {file: norms.txt}}}}
"""
SIMULATORS = """
    import time
    from pathlib import Path

    def quick(rng):
        return {"x": rng.normal()}

    def slow(rng):
        if not Path("slept").exists():
            Path("slept").touch()
            time.sleep(5)  # so that its first row gets a receipt
        return quick(rng)

    def meddling(rng, norms):
        Path("norms.txt").write_text("100")
        return {"x": rng.normal(float(norms.read_text()))}
"""


@pytest.fixture
def checking(project):
    """A new folder's driver, whose worker is in the middle of the checks."""
    project.write("models.py", COINS + MODELS)
    project.write("trials.csv", "y\n1\n0")
    project.write("norms.txt", "1")
    project.write("gate", "")
    driver = project.start("run", project.write("s.yaml", TRIALS), "--out", "run", "--workers", 1)
    wait_for((project.path / "held").exists)
    return driver


@pytest.fixture
def run(project, client):
    project.write("m.py", SIMULATORS)

    def run(*names, statistic="x", parameters=None, draws=3, **options):
        models = {
            f"m{k}": {"simulator": f"m.py:{name}", "parameters": parameters or {}}
            for k, name in enumerate(names)
        }
        study = bayesweep.Study(draws=draws, models=models, observed={statistic: 0})
        return bayesweep.run(study, "run", client=client, report=False, **options)

    return run


def test_a_new_run_is_shown_and_can_be_cancelled_during_its_checks(project, checking):
    wait_for(lambda: status_at("run")["workers"] == "1 worker")
    said = project.cli("status", "run").out
    assert f"running as process {checking.pid}" in said and "1 worker" in said
    assert f"process {checking.pid}" in project.cli("cancel", "run").out
    assert "To resume" in project.finish(checking, expect=128 + signal.SIGINT).err
    assert not run_files("run")
    assert "has not got far" in project.cli("status", "run", expect=1).err


@pytest.mark.slow
def test_an_input_that_is_edited_during_the_checks_is_not_kept_under_its_old_hash(
    project, checking
):
    project.write("norms.txt", "22")
    (project.path / "gate").unlink()
    assert "norms.txt changed while" in project.finish(checking, expect=2).err
    assert not (project.path / "run").exists()


def test_an_input_that_is_edited_during_until_changes_no_row(project, run):
    norms = project.write("norms.txt", "0")
    finished = run("meddling", "meddling", parameters={"norms": norms}, draws=100, until=1.3)
    assert norms.read_text() == "100" and Path("run/inputs/norms.txt").read_text() == "0"
    assert len(rows := finished.table("m0")) > 100 and rows.x.max() < 10


def test_bad_input_removes_only_what_its_driver_made(project, run):
    Path("run/.lock").mkdir(parents=True)  # as a driver leaves it that was stopped in its checks
    project.write("run/notes.txt", "precious")
    with pytest.raises(InputError, match="no model gives"):
        run("quick", statistic="xx")
    assert run_files("run") == {Path("notes.txt"): b"precious"}


@pytest.mark.slow
def test_bad_input_that_shows_after_a_change_is_a_fault_and_keeps_the_rows(run):
    with pytest.raises(RunError, match=r"(?s)no model gives .*'xx'.*simulations are kept"):
        run("slow", statistic="xx")
    kept = bayesweep.open_run("run").table("m0")
    assert len(kept)

    before = run_files("run")
    with pytest.raises(InputError, match="a slip, mend it and run again"):
        run("slow", statistic="xx")
    assert run_files("run") == before
    with pytest.raises(RunError, match="no model gives"):  # though a new model might have
        run("slow", "quick", statistic="xx")
    mended = run("slow", "quick")
    assert mended.status()["done"] == 6 and set(kept.x) <= set(mended.table("m0").x)
