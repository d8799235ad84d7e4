"""Runs on labs' tables: their numbers, and a folder that holds only what is used."""

import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesweep
from bayesweep import InputError, Study
from lab_tables import column, read, study_of
from projects import plan_of, snapshot

SECRETS = "example.org", "DE89", "withdrew"
KEEN = {"sub-01": 3 * np.log(1.8) + np.log(0.2), "sub-02": 2 * np.log(1.8) + 2 * np.log(0.2)}
LAB = {
    "file": "lab/{person}/run{run}.tsv",
    "people": "people.xlsx",
    "group": "arm",
    "order": ["run", "trial"],
    "missing": [-1],
    "where": "phase != 'demo'",
    "exclude": ["sub-03"],
}


def save(project, person, run, choices, phase="test"):
    rows = [f"{3 - k}\t{phase}\t{c}\t{person}@example.org" for k, c in enumerate(choices)]
    project.write(f"lab/{person}/run{run}.tsv", "\n".join(["trial\tphase\tchoice\tmail", *rows]))


@pytest.fixture
def lab(project):
    save(project, "sub-01", 1, [1, "n/a", 1])
    save(project, "sub-01", 2, [0, 1, -1.0])
    save(project, "sub-02", 1, [0, 0, 1])
    save(project, "sub-02", 2, [1])
    save(project, "sub-03", 1, ["withdrew"], "demo")
    project.write("lab/sub-04/run1.tsv", "")
    people = {"person": ["sub-01", "sub-02", "sub-03"], "arm": ["a", "b", "withdrew"]}
    pd.DataFrame(people).assign(iban="DE89").to_excel("people.xlsx", index=False)
    return project


@pytest.fixture
def run(client):
    return lambda study, out="run": bayesweep.run(study, out, client=client, report=False)


def log_factors(evidence):
    table = evidence.bayes_factors.query("model == 'keen'")
    return dict(zip(table.observed, np.log(table.bayes_factor), strict=True))


def assert_no_secret(folder):
    for name, content in snapshot(Path(folder)).items():
        assert name.suffix != ".xlsx"
        if name.suffix == ".parquet":
            content = pd.read_parquet(io.BytesIO(content)).to_csv().encode()
        assert not any(secret.encode() in content for secret in SECRETS), name


@pytest.mark.slow
def test_a_folder_holds_only_what_is_used_and_runs_by_itself(lab, run):
    study = study_of(lab, **LAB)
    originals, keys = snapshot(lab.path / "lab"), plan_of(study).trialwise["keen"].trials
    assert log_factors(run(study).compare()) == pytest.approx(KEEN)
    assert_no_secret("run")
    assert snapshot(lab.path / "lab") == originals

    Path("run").rename("moved")
    Path("lab").rename("away")
    Path("people.xlsx").unlink()
    inputs, again = snapshot(Path("moved/inputs")), plan_of("moved")
    assert {n: t.key for n, t in again.trialwise["keen"].trials.items()} == {
        n: t.key for n, t in keys.items()
    }
    assert [each.group for each in again.participants] == ["a", "b"]
    assert again.participants[0].place(0).endswith("sub-01/run1.tsv, line 4")
    moved = run("moved", "moved")
    assert log_factors(moved.compare()) == pytest.approx(KEEN)
    assert snapshot(Path("moved/inputs")) == inputs

    shutil.copytree("away/sub-02", "new/sub-09")  # a newcomer, with trials that the run has weighed
    for data in "new/*/*.tsv", "new/{person}/run{run}.tsv":
        assert log_factors(moved.compare(data=data)) == pytest.approx({"sub-09": KEEN["sub-02"]})
    with pytest.raises(InputError, match="keeps no rows of 'sub-03'"):
        plan_of(Study.load("moved", {"data.exclude": []}))


@pytest.mark.slow
def test_a_folder_asks_no_new_question_and_loses_nobody(project, run):
    """The copy lacks `trial_total`, which showed that `trial` counts within blocks."""
    project.write("trials.csv", "person,trial_total,trial,choice\na,1,2,1\na,2,1,1\nb,1,1,0")
    run(study_of(project, where="trial < 9"))
    run(Study.load("run", {"data.exclude": ["b"]}))
    assert column(plan_of(Study.load("run", {"data.exclude": []}))) == {"a": [1, 1], "b": [0]}


@pytest.mark.slow
@pytest.mark.parametrize("study", ["run", "trials.yaml"])
def test_an_old_folders_whole_copy_is_replaced(project, run, study):
    fixtures = Path(__file__).parents[1] / "fixtures" / "format-2"
    shutil.copytree(fixtures / "project", ".", dirs_exist_ok=True)
    shutil.copytree(fixtures / "trials", "run")
    table = pd.read_csv("trials.csv").assign(mail="ann@example.org")
    for path in "trials.csv", "run/inputs/trials.csv":
        table.to_csv(path, index=False)
    run(study)
    assert_no_secret("run")
    assert "example.org" in Path("trials.csv").read_text()


@pytest.mark.slow
def test_a_copy_leaves_with_its_table_but_the_users_own_is_never_overwritten(
    project, run, monkeypatch
):
    project.write("trials.csv", "person,choice\na,1")
    run(study_of(project))
    assert Path("run/inputs/trials.csv").exists()
    own = project.write("run/inputs/own.csv", text := "person,choice,mail\nb,1,b@example.org")
    finished = run(Study.load("run", {"data.file": "inputs/own.csv"}))
    assert list(log_factors(finished.compare())) == ["b"]
    assert not Path("run/inputs/trials.csv").exists()
    monkeypatch.chdir("run/inputs")
    with pytest.raises(InputError, match=r"own.csv is your own table"):
        run(study_of(project, file="own.csv"), "..")
    assert own.read_text() == text


SIMULATORS = """
    def on_design(rng, trials):
        return {"choice": rng.random(len(trials)) < 0.5}

    def alone(rng):
        return {"choice": rng.random(3) < 0.5}

    def summary(data):
        return {"first": list(data["choice"])[0]}
"""


@pytest.mark.parametrize(
    ("simulator", "kept"),
    [("on_design", "person,trial,choice"), ("alone", "person,trial,pay,choice")],
)
def test_simulators_keep_the_columns_that_they_get(project, run, simulator, kept):
    project.write("m.py", SIMULATORS)
    project.write("trials.csv", "person,trial,pay,choice\na,3,5,0\na,1,5,1\na,2,DE89,0")
    data = {"file": "trials.csv", "by": "person", "responses": "choice", "order": "trial"}
    models = {"m": {"simulator": f"m.py:{simulator}"}}
    finished = run(Study(draws=20, data=data, summary="m.py:summary", models=models))
    assert finished.observed["first"].tolist() == [1]
    assert Path("run/inputs/trials.csv").read_text().split()[0] == kept
    if "pay" not in kept:
        assert "do not get the column 'pay'" in Path("run/logs/driver.log").read_text()
        assert_no_secret("run")


def test_a_table_that_is_also_a_parameter_is_copied_whole_for_that(project):
    project.write("trials.csv", "person,choice,norm\na,1,2")
    read(project)
    project.edit("models.py", "size, p)", "size, p, norms)")
    parameters = {"p": 0.5, "norms": Path("trials.csv")}
    models = {"m": {"simulator": "models.py:Chooser", "parameters": parameters}}
    data = {"file": "trials.csv", "by": "person", "responses": "choice"}
    plan = plan_of(Study(models=models, data=data))
    assert plan.document["data"]["file"] == ["inputs/tables/trials.csv"]
    assert "inputs/trials.csv" in plan.inputs.copies
