"""What every adaptive method must do, through a real driver. A new method adds one `Case`."""

import shutil
import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr

import bayesweep
from bayesweep.adaptive.methods import METHODS
from bayesweep.store.adaptive import JointModel, TrialwiseModel, read_adaptive
from bayesweep.store.folder import RunFolder
from coins import COINS, UNIT
from projects import Project, snapshot, wait_for

# Every model calls `meet_the_test`, which does nothing in the checks or in rows from the prior.
HOOK = """
    import time, uuid
    from pathlib import Path

    def meet_the_test():
        if not any(Path("run/rounds").glob("*.npz")):
            return
        if Path("faulty").exists():
            raise ValueError("no luck")
        if Path("gate").exists():
            (held := Path("gate", uuid.uuid4().hex)).touch()
            while held.exists():
                time.sleep(0.02)
"""
TRIALWISE = """
    class Model(Stated):
        def __init__(self, rng, size, p):
            meet_the_test()
            super().__init__(rng, size, p)
"""
JOINT = """
    import bayesweep

    @bayesweep.vectorized(block=64)
    def Model(rng, p):
        meet_the_test()
        return {"x": rng.normal(p, 0.2), "y": rng.normal(p)}
"""
MODELS = {
    "free": {"simulator": "models.py:Model", "parameters": {"p": UNIT}},
    "high": {"simulator": "models.py:Model", "parameters": {"p": UNIT | {"low": 0.5}}},
}


@dataclass(frozen=True)
class Case:
    code: str  # it defines `Model`, with the parameter p
    keys: dict  # of the study, beside its models
    fewer_rows: int
    header: str  # of table.csv
    lines: dict  # of table.csv, by dataset

    def write(self, project, datasets=("ann", "bob"), models=tuple(MODELS)):
        project.write("models.py", HOOK + self.code)
        project.write("table.csv", "\n".join([self.header, *(self.lines[d] for d in datasets)]))
        study = self.keys | {"models": {name: MODELS[name] for name in models}}
        return project.write("study.yaml", str(study))


CASES = {
    TrialwiseModel: Case(
        COINS + TRIALWISE,
        {"adaptive": 900, "data": {"file": "table.csv", "by": "name", "responses": ["y"]}},
        400,
        "name,y",
        {"ann": "ann,1\n" * 9 + "ann,0", "bob": "bob,1\nbob,0\nbob,0"},
    ),
    JointModel: Case(
        JOINT,
        {"adaptive": 1300, "draws": 64, "observed": "table.csv"},
        1000,
        "name,x,y",
        {"ann": "ann,0.9,1.2", "bob": "bob,0.5,-0.3"},
    ),
}


@pytest.fixture(scope="module", params=CASES, ids=lambda kind: kind.__name__)
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def undisturbed(kind, tmp_path_factory, client):
    project = Project(tmp_path_factory.mktemp("undisturbed"))
    study = CASES[kind].write(project)
    return bayesweep.run(study, project.path / "run", client=client, report=False)


@pytest.fixture
def case(kind, project):
    CASES[kind].write(project)
    return CASES[kind]


@pytest.fixture
def run(case, client):
    def run(changes=None, **options):
        study = bayesweep.Study.load("study.yaml", changes)
        return bayesweep.run(study, "run", client=client, report=False, **options)

    return run


def fitted(folder="run"):
    return read_adaptive(RunFolder(folder))


def assert_same_fits(undisturbed, **only):
    """The rows of the run in the working directory equal these to the bit, as does the evidence."""
    found, expected = (
        xr.open_zarr(Path(folder, "adaptive.zarr"), chunks=None).load().sel(only)
        for folder in ("run", undisturbed.path)
    )
    xr.testing.assert_identical(found, expected)
    found, expected = (pd.read_csv(Path(f, "log_evidence.csv")) for f in ("run", undisturbed.path))
    assert found.log_evidence.notna().all()
    for column, values in only.items():
        expected = expected[expected[column].isin(values)].reset_index(drop=True)
    pd.testing.assert_frame_equal(found, expected, check_exact=True)


def test_every_method_has_a_case():
    assert CASES.keys() == METHODS.keys()


@pytest.mark.slow
def test_a_driver_killed_in_mid_fit_is_resumed_by_other_workers(kind, run, project, undisturbed):
    def is_held_in_mid_fit():
        """Let the model's calls through the gate, until the fits are partly stored."""
        held = list(gate.iterdir())
        time.sleep(0.3 if held else 0)  # or all the fits could end between two commits
        statuses = [status for model in fitted().values() for _, status in model.statuses()]
        is_begun = any(each.done for each in statuses)
        if held and is_begun and not all(each.is_finished for each in statuses):
            return True
        for each in held:
            each.unlink()
        assert driver.poll() is None
        return False

    (gate := project.path / "gate").mkdir()
    driver = project.start("run", "study.yaml", "--out", "run", "--workers", 2)
    wait_for(is_held_in_mid_fit)
    driver.send_signal(signal.SIGKILL)
    project.finish(driver, expect=-signal.SIGKILL)
    shutil.rmtree(gate)

    killed = bayesweep.open_run("run")
    assert {type(model) for model in fitted().values()} == {kind}
    assert killed.status()["state"] == "incomplete"
    found = killed.compare().log_evidence
    assert found.empty or found.note.str.contains("unfinished").any()
    assert "unfinished" in project.cli("compare", "run").out
    assert "unfinished" in killed.report().read_text()
    run()
    assert_same_fits(undisturbed)


@pytest.mark.slow
def test_more_rows_datasets_and_models_end_as_if_asked_at_once(case, run, project, undisturbed):
    case.write(project, ["bob"], ["free"])
    run({"adaptive": case.fewer_rows})
    assert fitted()["free"].counts()[1] < fitted(undisturbed.path)["free"].counts()[1] / 2
    case.write(project)
    run()
    assert_same_fits(undisturbed)


@pytest.mark.slow
def test_a_dataset_that_leaves_and_comes_back_keeps_its_fits(case, run, project, undisturbed):
    before = snapshot(shutil.copytree(undisturbed.path, project.path / "run") / "rounds")
    case.write(project, ["bob"])
    assert set(run().compare().log_evidence.observed) == {"bob"}
    case.write(project)
    run()
    assert snapshot(project.path / "run/rounds") == before
    assert_same_fits(undisturbed)


@pytest.mark.slow
def test_failed_rows_give_no_number_and_can_be_tried_again(case, run, project, undisturbed):
    case.write(project, models=["free"])
    fault = project.write("faulty", "")
    found = run().compare().log_evidence
    assert found.log_evidence.isna().all() and found.note.str.contains("fail").all()
    assert "no luck" in project.cli("status", "run").out
    fault.unlink()
    assert run(retry_failed=True).status()["state"] == "complete"
    assert_same_fits(undisturbed, model=["free"])


@pytest.mark.slow
def test_damaged_and_swapped_files_are_named_and_made_again(run, project, undisturbed, capsys):
    shutil.copytree(undisturbed.path, "run")
    (cut, _), (one, other) = (
        [each for each in model.paths() if "predictions" not in each.name]
        for model in fitted().values()
    )
    cut.write_bytes(cut.read_bytes()[:-2000])
    one.rename("held"), other.rename(one), Path("held").rename(other)
    damaged = bayesweep.open_run("run")
    with pytest.raises(bayesweep.RunError, match="is damaged"):
        damaged.export("rows.csv")
    for model in MODELS:  # it may refuse, or count a fit as unfinished
        with suppress(bayesweep.RunError):
            assert damaged.compare(models=[model]).log_evidence.log_evidence.count() < 2
    run()
    assert f"{cut.name} is damaged" in capsys.readouterr().err
    assert_same_fits(undisturbed)


def test_a_row_is_replayed_with_its_parameters_and_result(project, undisturbed):
    rows = xr.open_zarr(undisturbed.path / "adaptive.zarr").sel(model="high", observed="bob")
    row = int((rows.status == 1).sum()) - 7  # in the last round, and not the first of its block
    said = project.cli("replay", undisturbed.path, "high", row, "--observed", "bob").out
    assert f"p = {float(rows.parameters.sel(name='p')[row])}" in said
    assert "equal" in said.splitlines()[-1]
