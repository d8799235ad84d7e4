"""Editing one model, and the routes by which a stale result or a refusal once cost a run."""

import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.stats import norm

import bayesweep
from bayesweep import InputError
from bayesweep.report.brief import brief_text
from bayesweep.store.adaptive import read_adaptive
from bayesweep.store.folder import RunFolder
from bayesweep.workflow.comparing import findings_of
from coins import COINS
from projects import Project, run_files

MODELS = """
    def narrow(rng, mu):
        return {"x": rng.normal(mu, 1)}

    def wide(rng, mu):
        return {"x": rng.normal(mu, 2)}

    class Fair(Coin):
        def __init__(self, rng, size):
            super().__init__(rng, size, 0.5)

    class Bad(Fair):
        def likelihood(self, rng, y):
            return -np.ones(self.size)
"""
STATISTICS = """
    draws: 200
    observed: {x: 0.5}
    models:
      narrow: {simulator: models.py:narrow, parameters: {mu: {prior: normal, mean: 0, sd: 1}}}
      wide: {simulator: models.py:wide, parameters: {mu: {prior: normal, mean: 0, sd: 1}}}
"""
TRIALS = """
    adaptive: 400
    data: {file: trials.csv, by: who, responses: [y]}
    models:
      coin: {simulator: models.py:Coin, parameters: {p: {prior: uniform, low: 0, high: 1}}}
      fair: {simulator: models.py:Fair}
"""


def write(project):
    project.write("models.py", COINS + MODELS)
    project.write("statistics.yaml", STATISTICS)
    project.write("trials.csv", "who,y\n" + "ann,1\n" * 6 + "bob,0\nbob,1\n" * 3)
    return project.write("trials.yaml", TRIALS)


@pytest.fixture(scope="module")
def first_fits(tmp_path_factory, client):
    project = Project(tmp_path_factory.mktemp("first-fits"))
    return bayesweep.run(write(project), project.path / "run", client=client, report=False).path


@pytest.fixture
def fitted(project, first_fits):
    """The finished run of trials.yaml, in the working directory."""
    shutil.copytree(first_fits, "run")


@pytest.fixture
def run(project, client):
    write(project)

    def run(study, changes=None, out="run", **options):
        study = bayesweep.Study.load(f"{study}.yaml", changes)
        return bayesweep.run(study, out, client=client, report=False, **options)

    return run


def evidence(finished):
    return finished.compare().log_evidence


def terminal(finished):
    return " ".join(brief_text(findings_of(finished.compare()), "").split())


@pytest.mark.slow
def test_redo_simulates_only_what_changed_and_keeps_the_old_run(run, project):
    old = run("statistics").table("wide")
    before, changes = run_files("run"), {"models.wide.parameters.mu.sd": 3}
    project.edit("models.py", '{"x": rng.normal(mu, 2)}', '{"z": 1, "x": rng.normal(mu, 2)}')
    with pytest.raises(InputError, match=r"(?s)wide.*sd.*\nPass --redo .* the 200 rows of wide,"):
        run("statistics", changes)
    assert run_files("run") == before

    untouched = Path("run/simulations.zarr/statistics/c.0.0.0")
    inode = untouched.stat().st_ino
    redone, fresh = run("statistics", changes, redo=True), run("statistics", changes, "fresh")
    for model in ("narrow", "wide"):
        pd.testing.assert_frame_equal(redone.table(model), fresh.table(model))
    assert Path("run/bayes_factors.csv").read_text() == Path("fresh/bayes_factors.csv").read_text()
    assert untouched.stat().st_ino == inode and run_files("run/set-aside/1") == before
    pd.testing.assert_frame_equal(bayesweep.open_run("run/set-aside/1").table("wide"), old)

    project.edit("statistics.yaml", "  wide:", "  # wide:")
    assert run("statistics", redo=True).models == ["narrow"]
    run("statistics", redo=True)  # with nothing to redo
    assert sorted(each.name for each in Path("run/set-aside").iterdir()) == ["1", "2"]


@pytest.mark.slow
def test_a_mistake_changes_no_file_even_with_redo(run, fitted):
    before = run_files("run")
    with pytest.raises(InputError, match="gives -1"):
        run("trials", {"models.bad.simulator": "models.py:Bad"})
    assert run_files("run") == before
    with pytest.raises(InputError, match="gives -1"):
        run("trials", {"models.fair.simulator": "models.py:Bad"}, redo=True)
    assert run_files("run") == before


@pytest.mark.slow
def test_fits_that_are_redone_or_have_lost_their_record_give_a_fresh_runs_evidence(
    run, project, fitted
):
    Path(shutil.copytree("run", "unrecorded"), "adaptive.json").unlink()
    project.edit("models.py", "size, 0.5)", "size, 0.9)")
    changes = {"models.coin.parameters.p.low": 0.4}
    fresh = evidence(run("trials", changes, "fresh"))
    pd.testing.assert_frame_equal(evidence(run("trials", changes, redo=True)), fresh)
    pd.testing.assert_frame_equal(evidence(run("trials", changes, "unrecorded")), fresh)
    assert len(list(Path("unrecorded/set-aside/rounds").iterdir())) == 2 * 4  # with predictions


@pytest.mark.slow
def test_what_is_derived_is_made_again(run, fitted):
    expected = xr.open_zarr("run/adaptive.zarr").load()
    for path in (*Path("run/trials").iterdir(), Path("run/adaptive.zarr/log_weight/c.0.0.0")):
        path.write_bytes(path.read_bytes()[:50])
    run("trials", {"models.coin.task": "fixed"})
    xr.testing.assert_identical(xr.open_zarr("run/adaptive.zarr").load(), expected)
    assert bayesweep.open_run("run").compare().plays("coin", "bob").play.max() == 200


@pytest.mark.slow
def test_joint_rounds_go_with_their_withdrawn_code_and_are_marked_while_unfinished(run, project):
    rare = 'return {"x": np.random.normal(mu, 2) if mu > 2.3 else rng.normal(mu, 2)}'
    project.edit("models.py", 'return {"x": rng.normal(mu, 2)}', rare)
    keys = {"draws": 3, "adaptive": 1000, "observed": {"x": 5.0}}
    run("statistics", keys)
    with pytest.raises(bayesweep.RunError, match="count towards no factor"):
        run("statistics", keys | {"draws": 2000})
    project.edit("models.py", rare, 'return {"x": rng.normal(mu, 2) + 3}')
    keys |= {"draws": 2000}
    mended = run("statistics", keys)
    pd.testing.assert_frame_equal(evidence(mended), evidence(run("statistics", keys, "fresh")))

    assert "unfinished" not in terminal(mended)
    read_adaptive(RunFolder("run"))["wide"].paths()[0].unlink()
    assert "unfinished run: the adaptive rounds of wide" in terminal(mended)


def test_a_result_that_rests_on_an_accepted_change_says_so(run, project):
    assert "--accept-code-change" not in terminal(run("statistics"))
    project.edit("models.py", "normal(mu, 2)", "normal(mu, 2.0 + 0)")
    said = terminal(run("statistics", accept_code_change=True))
    assert "some rows of wide are from earlier code, and were kept by --accept-code-change" in said


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_program_that_a_wrapper_starts_is_part_of_the_code(run, project):
    def build(shift):
        source = (
            f'#include <stdio.h>\nint main(int n, char **v) {{ printf("x\\n{shift}.%s", v[1]); }}'
        )
        subprocess.run(["cc", "-xc", "-o", "sim", "-"], input=source, text=True, check=True)

    project.write("wrap.sh", f'#!/bin/sh\n{project.path}/sim "$@"\n').chmod(0o755)
    project.write("s.yaml", 'draws: 5\nmodels: {m: {simulator: {command: [./wrap.sh, "{seed}"]}}}')
    build(0)
    run("s")
    build(100)
    with pytest.raises(InputError, match="sim has changed"):
        run("s")
    assert run("s", redo=True).table("m").x.between(100, 101).all()


@pytest.mark.slow
def test_rounds_that_the_study_has_left_are_redone_with_their_model(run, project):
    project.edit("statistics.yaml", "  narrow:", "  # narrow:")
    rounds = {"adaptive": 1000}
    before = run("statistics", rounds).compare().log_evidence
    run("statistics")
    project.edit("models.py", "rng.normal(mu, 2)", "rng.normal(mu, 0.5)")
    run("statistics", redo=True)
    (after,) = run("statistics", rounds).compare().log_evidence.log_evidence
    assert after == pytest.approx(norm.logpdf(0.5, 0, np.hypot(1, 0.5)), abs=0.2)
    assert after > before.log_evidence[0] + 0.4


@pytest.mark.slow
def test_an_accepted_file_stays_under_watch_and_redo_undoes_the_acceptance(run, project):
    project.edit("models.py", "rng.normal(mu, 2)", "rng.normal(mu, float(open('sd').read()))")
    project.write("sd", "2")
    time.sleep(0.02)  # a file as young as the run might be an output
    run("statistics")
    project.write("sd", "3")
    run("statistics", accept_code_change=True)
    project.write("sd", "4")
    with pytest.raises(InputError, match="sd has changed"):
        run("statistics")
    project.write("sd", "3")
    with pytest.raises(InputError, match="--redo also redoes wide"):
        run("statistics", {"models.narrow.parameters.mu.sd": 2})
    kept = run("statistics", redo=True, accept_code_change=True).table("wide")
    redone, fresh = run("statistics", redo=True).table("wide"), run("statistics", out="fresh")
    pd.testing.assert_frame_equal(redone, fresh.table("wide"))
    assert not redone.equals(kept)
