import os
import pty
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from typer.testing import CliRunner

import bayesweep
from bayesweep.cli import app
from bayesweep.study.bundled import bundled
from projects import COMMAND, snapshot


def invoke(*arguments):
    """In this process, for commands that start no cluster."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.mark.slow
def test_the_starter_runs_and_shows_a_bar_on_a_terminal(project):
    invoke("init")
    assert "No mistakes found" in invoke("check", "study.yaml")
    ours, theirs = pty.openpty()
    arguments = ["run", "study.yaml", "--draws", "2e3", "--set", "seed=2"]
    process = subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE, stderr=theirs)
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    results = process.communicate()[0].decode()
    assert process.returncode == 0
    assert re.search(r"━.*4,000 of 4,000 rows, [\d,]+ rows/s", shown.decode())
    assert "same_rate" in results
    assert "rows/s" not in results
    assert (project.path / "runs/study/report.html").is_file()
    assert "seed: 2" in (project.path / "runs/study/study.yaml").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(("name", "program"), [("command", "python3"), ("r", "Rscript")])
def test_the_other_starters_run(project, client, name, program):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    assert "Next: bayesweep check" in invoke("init", name)
    run = bayesweep.run("study.yaml", draws=10, client=client, report=False)
    assert "20 done, 0 failed" in repr(run)


@pytest.mark.parametrize("name", bundled("studies"))
def test_a_copy_of_a_bundled_study_is_whole_and_never_overwritten(project, name):
    from projects import plan_of

    invoke("init", name, "copy")
    plan = plan_of(bayesweep.Study.load(f"copy/{name}.yaml"))
    assert plan.models or plan.trialwise
    project.write(f"copy/{name}.yaml", "edited")
    before = snapshot(project.path)
    with pytest.raises(bayesweep.InputError, match="already there"):
        invoke("init", name, "copy")
    assert snapshot(project.path) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "alien"], "Did you mean 'aliens'?"),
        (["run", "aliens", "--set", "draws"], "write it as KEY=VALUE"),
        (["run", "aliens", "--draws", "many"], "draws: must be a whole number"),
        (["run", "aliens", "--workers", "0"], "workers: must be at least 1"),
        (["run", "aliens", "--until", "0.5"], "must be a ratio above 1"),
        (["status", "nowhere"], "is not a run folder"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(project, arguments, message):
    failed = project.cli(*arguments, expect=2)
    assert message in failed.err
    assert not failed.out
    assert not (project.path / "runs").exists()


def check(project, body, header="", observed="x"):
    project.write("m.py", f"import numpy as np\n{header}\ndef f(rng, k):\n    {body}\n")
    project.write(
        "s.yaml",
        f"""
        draws: 50
        models: {{m: {{simulator: "m.py:f", parameters: {{k: {{grid: [1, 2]}}}}}}}}
        observed: {{{observed}: 1}}
        """,
    )
    return invoke("check", "s.yaml")


@pytest.mark.parametrize(
    ("body", "header", "message"),
    [
        ("return {'x': np.random.normal()}", "", "does not come from `rng`"),
        ("return {'x': rng.normal(size=k)}", "", "changed name or shape"),
        ("return {'x': 1 / (k - 2)}", "", "ZeroDivisionError"),
        ("return {'y': rng.normal()}", "", "no model gives a statistic named 'x'"),
    ],
)
def test_check_catches_the_usual_mistakes(project, body, header, message):
    with pytest.raises(bayesweep.InputError, match=message):
        check(project, body, header)
    assert not (project.path / "runs").exists()


def test_check_warns_of_a_simulator_that_ignores_rng(project):
    assert "do not depend on `rng`" in check(project, "return {'x': k}")


def test_failed_rows_exit_with_1_and_replay_raises_where_they_did(project):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/format-1", "run")
    finished = project.cli("run", "run", "--no-report", expect=1)
    assert "bayesweep replay run single 3" in finished.err
    assert "failed" in (project.path / "run/bayes_factors.csv").read_text()
    with pytest.raises(ValueError, match="positive mean"):
        invoke("replay", "run", "single", 3)
    for model in ("single", "blocks"):
        assert "These equal the stored values" in project.cli("replay", "run", model, 6).out
    project.edit("run/inputs/models.py", "rate * count", "rate + count")
    assert "These differ" in project.cli("replay", "run", "blocks", 6).out


@pytest.mark.parametrize(
    "module", ["bayesweep.cli", "bayesweep.simulators.sandbox.child", "bayesweep.workflow.status"]
)
def test_light_entry_points_import_no_heavy_library(module):
    script = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert not {"pandas", "scipy", "dask", "zarr", "xarray", "numba"} & set(loaded.stdout.split())
