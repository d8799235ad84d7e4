"""Files that a simulator reads by itself count as its code."""

import json
import shutil
from pathlib import Path

import pytest

import bayesweep
from bayesweep import InputError, RunError
from projects import snapshot

MODELS = """
import importlib, pathlib, subprocess, tempfile
import numpy as np

HERE = pathlib.Path(__file__).parent
AT_IMPORT = float((HERE / "import.txt").read_text())

def f(rng):
    (HERE / "log.txt").write_text((HERE / "log.txt").read_text() + "called")
    with tempfile.NamedTemporaryFile("w") as scratch:
        open(scratch.name).close()
    subprocess.run(["sh", HERE / "program.sh", HERE / "output.txt"])
    (HERE / "output.txt").read_text()
    plugin = importlib.import_module("plug" + "in")
    return rng.random() + AT_IMPORT + np.loadtxt("call.txt") + plugin.K

def summary(x):
    return {"x": x + float((HERE / "summary.txt").read_text())}
"""
READ = ["./call.txt", "import.txt", "plugin.py", "program.sh", "summary.txt"]


@pytest.fixture
def run(project, client):
    def run(study="s.yaml", out="run", **options):
        return bayesweep.run(study, out, client=client, report=False, **options)

    return run


def test_an_edit_is_refused_until_it_is_accepted(project, run):
    project.write("code/m.py", MODELS)
    for name in ("call.txt", "code/import.txt", "code/summary.txt", "code/log.txt"):
        project.write(name, "1")
    project.write("code/output.txt", "")
    project.write("code/plugin.py", "K = 1")
    project.write("code/program.sh", "echo 1 $$ > $1")
    study = "draws: 2\nsummary: m.py:summary\nmodels: {m: {simulator: 'm.py:f'}}"
    run(project.write("code/s.yaml", study))
    files = json.loads(Path("run/run.json").read_text())["models"]["m"]["files"]
    assert sorted(files) == sorted([*READ, "log.txt"])

    shutil.move("code", "moved")
    shutil.move("run", "moved-run")
    before = snapshot(project.path / "moved-run")
    for path in (Path(name) if name.startswith("./") else Path("moved", name) for name in READ):
        text = path.read_text()
        path.write_text(text.replace("1", "2"))
        with pytest.raises(InputError, match=f"{path.name} has changed"):
            run("moved/s.yaml", "moved-run", draws=3)
        path.write_text(text)
    assert snapshot(project.path / "moved-run") == before
    run("moved/s.yaml", "moved-run", draws=3)

    project.write("call.txt", "11")
    table = run("moved/s.yaml", "moved-run", draws=4, accept_code_change=True).table("m")
    assert table.x.astype(int).tolist() == [4, 4, 4, 14]
    (earlier,) = json.loads(Path("moved-run/run.json").read_text())["models"]["m"][
        "earlier_sources"
    ]
    assert (earlier["rows"], earlier["files"]) == ([[0, 3]], files)


def test_an_edit_during_the_run_stops_it_and_leaves_no_row_of_the_new_file(project, run):
    project.write(
        "m.py",
        """
        import os
        def f(rng, k):
            if k == 5 and os.path.exists("edit"):
                os.system("rm edit; echo 2 > level.txt")
            return {"x": float(open("level.txt").read()) + rng.random()}
        """,
    )
    project.write(
        "s.yaml",
        f"models: {{m: {{simulator: 'm.py:f', parameters: {{k: {{grid: {[*range(9)]}}}}}}}}}",
    )
    project.write("level.txt", "1")
    project.write("edit", "")
    with pytest.raises(RunError, match="txt, which m reads, changed during the run"):
        run(batch=1)
    project.write("level.txt", "1")
    assert run().table("m").x.astype(int).tolist() == [1] * 9


def test_a_file_that_is_only_touched_during_the_run_does_not_stop_it(project, run):
    project.write(
        "m.py",
        """
        import os
        def f(rng):
            if os.path.exists("touch"):
                os.utime("level.txt")
            return {"x": float(open("level.txt").read()) + rng.random()}
        """,
    )
    project.write("s.yaml", "draws: 2\nmodels: {m: {simulator: 'm.py:f'}}")
    project.write("level.txt", "1")
    run()
    project.write("touch", "")
    assert run(draws=4).status()["done"] == 4


def test_scripts_are_noticed_however_they_are_started(project, run):
    project.write(
        "m.py",
        """
        import os, subprocess
        def f(rng):
            os.system("sh 'a b.sh' 1 > /dev/null")
            subprocess.run("./program 1", shell=True, check=True)
            subprocess.run(["sh", "c.sh"], cwd="tools", check=True)
            return {"x": rng.random()}
        """,
    )
    scripts = ["./a b.sh", "./program", "./tools/c.sh"]
    for name in [*scripts, "c.sh"]:
        project.write(name, "#!/bin/sh\n").chmod(0o755)
    run(project.write("s.yaml", "draws: 1\nmodels: {m: {simulator: 'm.py:f'}}"))
    assert sorted(json.loads(Path("run/run.json").read_text())["models"]["m"]["files"]) == scripts


def test_a_program_stays_executable_also_where_an_older_run_lost_the_bit(project, run):
    project.write("sim.sh", "#!/bin/sh\necho $1\n").chmod(0o755)
    project.write(
        "m.py",
        """
        import subprocess
        def f(rng, program):
            return {"x": float(subprocess.check_output([program, str(rng.random())]))}
        """,
    )
    model = "{simulator: 'm.py:f', parameters: {program: {file: sim.sh}}}"
    project.write("s.yaml", f"draws: 2\nmodels: {{m: {model}}}")
    assert run().status()["done"] == 2
    Path("run/inputs/sim.sh").chmod(0o644)
    assert run("run", None, draws=4).status()["done"] == 4
