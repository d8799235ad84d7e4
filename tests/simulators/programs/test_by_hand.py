"""Programs find what they would when run by hand, and what a machine lacks fails no row."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import bayesweep
from bayesweep import RunError
from bayesweep.simulators.programs.output import UnreadableOutput, read_output


def has_r_package(name):
    asked = ["Rscript", "-e", f"quit(status = !nzchar(system.file(package = '{name}')))"]
    return bool(shutil.which("Rscript")) and not subprocess.run(asked).returncode


needs_r = pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
TINY = {"x": {"prior": "uniform", "low": -4e-5, "high": -3e-5}}
OFFSET = {"x": {"prior": "uniform", "low": 50_000, "high": 50_002}}
R_WAYS = ["sub/m.R:f", {"command": ["Rscript", "sub/m.R", "{x}"]}]
AS_COMMAND = """
    if (length(x <- commandArgs(TRUE))) write.table(as.data.frame(f(as.numeric(x))))
"""


@pytest.fixture
def run(project, client):
    def run(simulator, parameters=TINY, draws=2, **keys):
        model = {"simulator": simulator, "parameters": parameters}
        document = {"draws": draws, "models": {"m": model}, **keys}
        project.write("sub/study.yaml", json.dumps(document).replace("sub/", ""))
        return bayesweep.run("sub/study.yaml", "run", client=client, report=False)

    return run


def test_argparse_takes_a_small_negative_number_whole(project, run):
    project.write(
        "sub/m.py",
        """
        import argparse
        parser = argparse.ArgumentParser()
        parser.add_argument("--x", type=float)
        print("echoed", parser.parse_args().x, sep="\\n")
        """,
    )
    table = run({"command": [sys.executable, "sub/m.py", "--x", "{x}"]}).table("m")
    assert table.echoed.tolist() == table.x.tolist()


def install_package(project, library, version="1.2.3"):
    project.write("pkg/DESCRIPTION", f"Package: seven\nVersion: {version}\n")
    project.write("pkg/NAMESPACE", "export(seven)\n")
    project.write("pkg/R/seven.R", "seven <- function() 7\n")
    Path(library).mkdir(parents=True, exist_ok=True)
    quick = ["--no-docs", "--no-byte-compile", "--no-test-load"]
    subprocess.run(
        ["R", "CMD", "INSTALL", *quick, "-l", library, "pkg"], check=True, capture_output=True
    )


@needs_r
@pytest.mark.slow
@pytest.mark.parametrize(
    ("way", "simulator"),
    [
        (".Renviron", R_WAYS[0]),
        (".Rprofile", R_WAYS[1]),
        ("R_LIBS", R_WAYS[1]),
        ("renv", R_WAYS[0]),
    ],
    ids=[".Renviron", ".Rprofile", "R_LIBS", "renv"],
)
def test_r_finds_the_projects_library(project, run, monkeypatch, simulator, way):
    project.write("sub/m.R", "    f <- function(x) list(y = seven::seven())" + AS_COMMAND)
    library = "sub/lib"
    if way == "R_LIBS":
        monkeypatch.setenv("R_LIBS", "lib")
    elif way == "renv":
        if not has_r_package("renv"):
            pytest.skip("needs renv")
        monkeypatch.setenv("RENV_PATHS_ROOT", str(project.path / "renv-root"))
        monkeypatch.setenv("RENV_CONFIG_SANDBOX_ENABLED", "false")
        made = "renv::scaffold(repos = character()); cat(renv::paths$library(project = getwd()))"
        said = subprocess.check_output(["Rscript", "-e", made], cwd="sub", text=True)
        library = said.splitlines()[-1]
    else:
        project.write(f"sub/{way}", "R_LIBS=lib\n" if way == ".Renviron" else '.libPaths("lib")\n')
    install_package(project, library)
    assert run(simulator).table("m").y.tolist() == [7, 7]


@needs_r
@pytest.mark.slow
def test_the_versions_of_r_and_its_packages_are_recorded(project, run, monkeypatch):
    project.write("sub/m.R", "f <- function(x) list(y = seven::seven() + runif(1))")
    monkeypatch.setenv("R_LIBS", "lib")
    install_package(project, "sub/lib")
    run(R_WAYS[0])
    install_package(project, "sub/lib", "2.0")
    project.cli("run", "run", "--draws", 3, "--no-report")  # from the folder's own copy
    (recorded,) = json.loads(Path("run/run.json").read_text())["environments"]
    assert recorded["worker R package seven"] == "1.2.3; 2.0" and recorded["worker R"][0] in "45"
    assert recorded["worker numpy"] == np.__version__
    assert "different R package seven (1.2.3; 2.0)" in Path("run/logs/driver.log").read_text()


@needs_r
@pytest.mark.parametrize("simulator", R_WAYS, ids=["function", "command"])
def test_r_has_its_own_arguments_and_reads_any_script(project, run, monkeypatch, simulator):
    script = "f <- function(x) { k <- length(commandArgs(TRUE)); list(n = k) }"
    if isinstance(simulator, str):  # Rscript itself refuses these
        monkeypatch.setenv("LC_ALL", "C")
        script = "\ufeff" + script.replace("k", "θ")
    project.write("sub/m.R", script + AS_COMMAND)
    assert run(simulator).table("m").n.tolist() == [isinstance(simulator, dict)] * 2


@needs_r
@pytest.mark.slow
@pytest.mark.parametrize("digits", ["", ", digits = NA"])
def test_what_jsonlite_rounds_is_noticed(project, run, digits):
    if not has_r_package("jsonlite"):
        pytest.skip("needs jsonlite")
    values = "list(y = as.numeric(commandArgs(TRUE)), gap = NA_real_, pair = c(1, NA))"
    project.write("sub/m.R", f"cat(jsonlite::toJSON({values}{digits}))")
    finished = run(R_WAYS[1], draws=20, observed={"y": -3.2e-5})
    table, said = finished.table("m"), project.cli("compare", "run").out
    assert table.gap.isna().all() and table["pair[1]"].isna().all()
    assert ("seems to round y" in " ".join(said.split())) == (not digits)
    assert table.y.tolist() == pytest.approx(table.x if digits else [0] * 20, rel=1e-14)


@pytest.mark.parametrize(
    ("format", "prior", "is_noticed"),
    [("%f", TINY, True), ("%.17g", TINY, False), ("%g", TINY, False), ("%g", OFFSET, True)],
)
def test_a_program_that_prints_too_few_digits_is_noticed(run, format, prior, is_noticed):
    command = {"command": ["printf", f"y\\n{format}\\n", "{x}"]}
    note = run(command, prior, 40, observed={"y": -3.2e-5}).compare()._findings.request.cautions
    assert any("seems to round y" in each for each in note) == is_noticed


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        ('"a" "b"\n"1" 0.5 2\n"2" NA 3\n', {"a": [0.5, np.nan], "b": [2, 3]}),
        ('"a","b"\n"x",0.5,2\n', {"a": [0.5], "b": [2]}),
        ("    a b\n1 0.5 2\n", {"a": [0.5], "b": [2]}),
        ('{"a": [1, "NA", "-Inf"], "b": "NA"}', {"a": [1, np.nan, -np.inf], "b": np.nan}),
        ('{"a": ["NA", "EU"]}', {"a": ["NA", "EU"]}),
    ],
)
def test_what_r_prints_by_default_is_read(printed, expected):
    np.testing.assert_equal(dict(read_output(printed.encode())), expected)


def test_a_decimal_comma_is_no_row_name():
    with pytest.raises(UnreadableOutput, match="has 3 cells"):
        read_output(b"a,b\n1,5,2\n")


LACKING = {
    "a library": "import absent_library",
    "a program": "subprocess.run(['absent-program'])",
    "a program in a shell": "subprocess.run('absent-program', shell=True, check=True)",
}


@pytest.mark.parametrize("line", LACKING.values(), ids=LACKING)
def test_missing_software_stops_the_run_and_fails_no_row(project, run, line):
    project.write("sub/m.py", f"import subprocess\ndef f(rng, x):\n    {line}\n")
    with pytest.raises(RunError, match=r"(?s)lacks a program or library.*absent"):
        run("sub/m.py:f")
    assert bayesweep.open_run("run").status()["pending"] == 2


def test_a_file_that_is_missing_everywhere_is_the_rows_own_fault(project, run):
    project.write("sub/m.py", f"def f(rng, x):\n    open('{project.path}/never-written')\n")
    assert run("sub/m.py:f").status()["failed"] == 2
