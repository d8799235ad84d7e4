"""What differs on macOS and Windows, as far as Linux can stand in for them."""

import ctypes
import re
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import bayesweep
from bayesweep.simulators import stray_randomness
from bayesweep.simulators.code.opened_files import is_installed
from bayesweep.simulators.sandbox.process_tree import ProcessTree

FIXTURES = Path(__file__).parent / "fixtures"
POSIX_ONLY = {
    "os": "getuid getpgid killpg pread fork setsid",
    "signal": "SIGKILL SIGHUP pthread_sigmask",
    "select": "poll",
}
# Libraries choose their own ways on Windows, so they are imported before those names go.
WITHOUT_POSIX = f"""
import importlib, os, pkgutil, select, signal, sys
import dask.array, distributed, numba, pandas, psutil, scipy.stats, typer, xarray, zarr
sys.modules.update(fcntl=None, pwd=None, resource=None)
for module, names in {POSIX_ONLY}.items():
    for name in names.split():
        delattr(sys.modules[module], name)
import bayesweep
from bayesweep.cli import main

for each in pkgutil.walk_packages(bayesweep.__path__, "bayesweep."):
    if "__main__" not in each.name and ".experiments" not in each.name:
        importlib.import_module(each.name)
for words in "status run", "compare run", "export run rows.csv", "run run", "check run":
    sys.argv[1:] = words.split()
    try:
        main()
    except SystemExit as ended:
        print("status", ended.code)
"""


def test_a_finished_run_is_read_without_the_posix_modules(tmp_path):
    shutil.copytree(FIXTURES / "format-2/trials", tmp_path / "run")
    ran = subprocess.run(
        [sys.executable, "-c", WITHOUT_POSIX], cwd=tmp_path, capture_output=True, text=True
    )
    assert re.findall(r"^status (\d)$", ran.stdout, re.MULTILINE) == [*"00022"], ran.stderr
    assert ran.stderr.count("on Windows, use WSL") == 2 and (tmp_path / "rows.csv").stat().st_size


def test_one_module_has_all_that_is_particular_to_posix():
    names = [f"{module}.{name}" for module, own in POSIX_ONLY.items() for name in own.split()]
    used = re.compile("|".join([*map(re.escape, names), "fcntl", "pass_fds", "process_group="]))
    files = Path(bayesweep.__file__).parent.rglob("*.py")
    assert [each.name for each in files if used.search(each.read_text())] == ["posix.py"]


def test_memory_counts_where_the_system_hides_its_details(monkeypatch, tmp_path):
    def denied(process):
        raise psutil.AccessDenied(process.pid)

    monkeypatch.setattr(psutil.Process, "memory_full_info", denied)
    tree = ProcessTree(str(tmp_path / "scratch"))
    with subprocess.Popen(["sleep", "60"]) as program:
        tree._programs.add(psutil.Process(program.pid))
        assert tree.exceeds(psutil.Process(), 10**6) and not tree.exceeds(psutil.Process(), 10**12)
        tree.kill()


@pytest.mark.parametrize("draws", [0, 3])
def test_a_rand_whose_state_cannot_be_read_is_noticed(monkeypatch, draws):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(stray_randomness, "_c_generator", lambda: (bytes, lambda seed: None))
    generators = stray_randomness.Generators([])
    for _ in range(draws):
        ctypes.CDLL(None).rand()
    assert list(generators.used()) == ["C's rand()"][:draws]


@pytest.mark.parametrize("top", ["/System/Library", "/Library/Frameworks", "/opt/homebrew/bin"])
def test_a_macs_software_is_not_the_users(top):
    assert is_installed(f"{top}/file") and not is_installed("/Users/ann/study/file")
