"""Run folders that earlier releases wrote, beside the rows that those releases gave."""

import json
import math
import shutil
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesweep
from bayesweep.execution.executor import Executor
from bayesweep.store.adaptive import read_adaptive
from bayesweep.store.folder import RunFolder
from bayesweep.store.layout import FORMAT_VERSION
from bayesweep.store.manifest import read_records
from bayesweep.store.receipts import write_receipt
from projects import open_store, snapshot
from stores import batch

FIXTURES = Path(__file__).parents[1] / "fixtures"
RELEASE = FIXTURES / "release"  # see its write.py
FORMAT_2 = FIXTURES / "format-2"
SKIPPING = {"data.no_response": "skip"}  # which format 2 did without being asked
# The keys of adaptive.json that format 3 drops. A joint model's three lists were always empty.
DROPPED = {"has_likelihood"}
DROPPED_IF_JOINT = {"resolutions", "responses", "columns"}


@pytest.fixture(scope="module")
def fresh(tmp_path_factory, client):
    """A function that gives this release's run of a study in format-2/project."""
    home = shutil.copytree(FORMAT_2 / "project", tmp_path_factory.mktemp("fresh") / "project")

    @cache
    def folder_of(name):
        study = bayesweep.Study.load(home / f"{name}.yaml", SKIPPING if name == "probes" else None)
        return bayesweep.run(study, home / name, client=client, report=False).path

    return folder_of


@pytest.fixture
def run(project, client):
    return lambda *arguments, **keys: bayesweep.run(*arguments, client=client, **keys)


def table(path):
    return pd.read_csv(path, engine="pyarrow")  # which reads every digit


def rows_of(folder):
    bayesweep.open_run(folder).export("rows.csv")
    return table("rows.csv")


def assert_rows(folder, kept, expected):
    """Stored rows keep every bit. A new row's last digit may depend on the CPU."""
    rows, kept = rows_of(folder), table(kept)
    old = kept[["model", "row"]].merge(rows)[kept.columns]
    pd.testing.assert_frame_equal(old, kept, check_exact=True)
    pd.testing.assert_frame_equal(rows, table(expected), rtol=1e-12, atol=0)


@pytest.mark.parametrize("name", ["finished", "killed"])
def test_it_opens_whole_and_is_not_changed(project, name):
    shutil.copytree(RELEASE / name, "old")
    before, old = snapshot(project.path / "old"), bayesweep.open_run("old")
    pd.testing.assert_frame_equal(rows_of("old"), table(RELEASE / f"{name}.csv"), check_exact=True)
    assert all(
        old.status()[key] == value
        for key, value in json.loads((RELEASE / f"{name}.json").read_text()).items()
    )
    assert old.simulations.load().equals(open_store("old"))
    assert old.grid("blocks", "count")["mean"].values.tolist() == [12, 12]
    assert old.observed["ends[1]"].to_dict() == {"ann": 1.3, "bob": 1.6}
    assert set(old.compare().bayes_factors.estimator) == {"density", "tail"}
    assert snapshot(project.path / "old") == before


def test_it_gives_the_same_counts_and_a_report(project):
    old = bayesweep.open_run(shutil.copytree(RELEASE / "finished", "old"))
    now, then = (
        factors.query("estimator == 'tail'")[["bayes_factor", "low", "high"]].to_numpy()
        for factors in (old.compare().bayes_factors, table("old/bayes_factors.csv"))
    )
    assert len(then) == 4 and now == pytest.approx(then)
    page = old.report().read_text()
    assert "Mean time" in page and "this rule cannot take a large mean" in page


def test_a_killed_run_resumes(project, run):
    run(shutil.copytree(RELEASE / "killed", "old"), report=False)
    assert_rows("old", RELEASE / "killed.csv", RELEASE / "finished.csv")
    assert not list(project.path.glob("old/receipts/*"))
    versions = json.loads(Path("old/run.json").read_text()), open_store("old").attrs
    assert [each["format_version"] for each in versions] == [FORMAT_VERSION] * 2


def test_its_receipts_are_kept(project, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Executor, "simulate", interrupt)
    old = bayesweep.open_run(shutil.copytree(RELEASE / "killed", "old"))
    before = old.status()["pending"]
    with pytest.raises(KeyboardInterrupt):
        bayesweep.run("old")
    assert 0 < old.status()["pending"] < before


@pytest.mark.parametrize("name", ["finished", "killed"])
def test_it_takes_more_draws_points_and_models(run, name):
    shutil.copytree(RELEASE / "project", ".", dirs_exist_ok=True)
    run("extended.yaml", shutil.copytree(RELEASE / name, "old"), report=False)
    assert_rows("old", RELEASE / f"{name}.csv", RELEASE / "extended.csv")
    assert "later" in set(table("old/bayes_factors.csv").model)


def test_the_first_folder_of_format_1_opens_whole_and_extends(run):
    shutil.copytree(FIXTURES / "format-1", "old")
    expected = table(FIXTURES / "format-1.csv")
    assert bayesweep.open_run("old").status()["failures"][0]["cause"].startswith("ValueError")

    run("old", draws=12, report=False)
    rows = rows_of("old")
    old_rows = expected[["model", "row"]].merge(rows)
    pd.testing.assert_frame_equal(old_rows, expected, check_exact=True)
    assert len(rows) == 3 * len(expected)
    assert int(open_store("old").status.isin([1, 2]).sum()) == len(rows)


@pytest.mark.parametrize(("name", "rows"), [("trials", 600), ("joint", 2000)])
def test_adaptive_rows_of_format_2_open_and_extend(run, name, rows):
    old = bayesweep.open_run(shutil.copytree(FORMAT_2 / name, "old"))
    then, before = table("old/log_evidence.csv"), rows_of("old")
    assert old.status()["done"] == rows + 20
    assert old.compare().log_evidence.log_evidence[0] == pytest.approx(then.log_evidence[0])

    run(bayesweep.Study.load("old", {"adaptive": rows + 50}), "old", report=False)
    assert old.status()["done"] >= rows + 70
    now = old.compare().log_evidence.log_evidence[0]
    assert now == pytest.approx(then.log_evidence[0], abs=0.2)
    drawn = "p" if name == "trials" else "mu"
    assert set(before[drawn]) < set(rows_of("old")[drawn])


@pytest.mark.slow
def test_rows_whose_meaning_has_changed_are_made_again_and_the_others_kept(run, fresh, capfd):
    """Format 2 never let a model learn on a trial without a response, of which Bob has none."""
    old = bayesweep.open_run(shutil.copytree(FORMAT_2 / "probes", "old"))
    then, opened = table("old/log_evidence.csv"), old.compare().log_evidence
    assert opened.log_evidence.tolist() == pytest.approx(then.log_evidence.tolist())
    assert opened.note.str.contains("an earlier release").all()
    before = rows_of("old")

    now = run(bayesweep.Study.load("old", SKIPPING), "old", report=False).compare().log_evidence
    after, others = rows_of("old"), "observed != 'bob'"
    pd.testing.assert_frame_equal(
        after.query(others), rows_of(fresh("probes")).query(others), rtol=1e-9
    )
    assert now.log_evidence.tolist() == pytest.approx([math.log(1 / 5), math.log(1 / 12)], abs=0.1)
    assert abs(now.log_evidence[0] - then.log_evidence[0]) > 1 and not now.note.any()
    bobs = (each.query("observed == 'bob'").log_likelihood.tolist() for each in (before, after))
    assert next(bobs) == next(bobs)
    said = capfd.readouterr().err
    assert "follower for 'ann' differently" in said and "plays follower differently" in said


def test_an_old_joint_fit_is_made_again_from_the_same_rows(run):
    old = bayesweep.open_run(shutil.copytree(FORMAT_2 / "joint", "old"))
    (model,) = read_adaptive(RunFolder("old")).values()
    state = model.state(key := model.distinct_keys[0])
    state.status.diagnostics["stale"] = True
    state.save()
    # Taking in a receipt from another CPU rewrites run.json, in the present format.
    folder, row = RunFolder("old"), batch("pair", 0, {"x": [0], "k": [0]}, [[0]])
    folder.receipts.mkdir()
    write_receipt(
        folder.receipts, read_records(folder)["pair"].rows_id("pair"), replace(row, cpu="Z80")
    )
    run("old", report=False)
    again = model.state(key)
    assert "stale" not in again.status.diagnostics and old.status()["state"] == "complete"
    assert (again.arrays["statistics"] == state.arrays["statistics"]).all()


def key_paths(value, path=()):
    """Yield the path of every key in some JSON. A list's items share their list's path."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield (*path, key)
            yield from key_paths(inner, (*path, key))
    elif isinstance(value, list):
        for inner in value:
            yield from key_paths(inner, path)


def stored_keys(folder):
    """Return the paths of the keys in run.json, adaptive.json and each fit's `head`."""
    files = {n: json.loads((folder / n).read_text()) for n in ("run.json", "adaptive.json")}
    for path in folder.glob("rounds/*.npz"):
        with np.load(path) as fit:
            files[path.name] = dict.fromkeys(json.loads(bytes(fit["head"])))
    return set(key_paths(files))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["trials", "joint", "probes"])
def test_a_fresh_run_spells_its_files_and_keys_as_format_2_did(fresh, name):
    old, new = FORMAT_2 / name, fresh(name)
    names = [sorted(path.name for path in (each / "rounds").iterdir()) for each in (old, new)]
    assert names[0] and names[0] == [each for each in names[1] if "predictions" not in each]
    (model,) = json.loads((old / "adaptive.json").read_text())
    dropped = DROPPED | DROPPED_IF_JOINT if name == "joint" else DROPPED
    assert stored_keys(old) - stored_keys(new) == {("adaptive.json", model, k) for k in dropped}


def test_format_3_opens_with_its_population_and_predictions_and_needs_no_new_rows(run):
    old = bayesweep.open_run(shutil.copytree(FIXTURES / "format-3/people", "old"))
    evidence, rows = old.compare(), old.status()["done"]
    for name in "population_evidence", "population", "posteriors", "held_out", "play_checks":
        then = table(f"old/{name}.csv").select_dtypes("float").dropna(axis=1, how="all")
        np.testing.assert_allclose(getattr(evidence, name)[then.columns], then, rtol=1e-6)
    predicted = table(FIXTURES / "format-3/predicted.csv")
    assert evidence.trials("coin")["mean"].tolist() == predicted["mean"].tolist()
    assert len(evidence.plays("coin")) == 3 * 6 * 200
    assert run("old", report=False).status()["done"] == rows
