"""Real processes and real signals: the same command always ends with the same numbers."""

import os
import shutil
import signal
import socket
import ssl
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

import bayesweep
from projects import COMMAND, Project, assert_same_store, is_gone, open_store, wait_for

MODELS = """
import os, time
from pathlib import Path

def slow(rng, k):
    if Path("slowly").exists():  # by its size, since a file that is read counts as an input
        time.sleep(Path("slowly").stat().st_size / 100)
        with open("calls", "a") as calls:
            calls.write(f"{k}\\n")
    while k >= 8 and Path("gate").exists():
        Path(f"waiting-{os.getpid()}").touch()
        time.sleep(0.05)
    return {"x": k + rng.random()}
"""
STUDY = """
models:
  m: {simulator: "models.py:slow", parameters: {k: {grid: {start: 0, stop: 11, num: 12}}}}
"""
RUN = ("run", "s.yaml", "--out", "run", "--no-report", "--workers", 2, "--batch", 1)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, client):
    project = Project(tmp_path_factory.mktemp("undisturbed"))
    project.write("models.py", MODELS)
    study = project.write("s.yaml", STUDY)
    return bayesweep.run(study, project.path / "run", client=client, report=False).path


@pytest.fixture(autouse=True)
def files(project):
    project.write("models.py", MODELS)
    project.write("s.yaml", STUDY)


def waiting(project):
    return [int(path.name.split("-")[1]) for path in project.path.glob("waiting-*")]


def as_processes(project):
    """A few workers are otherwise threads of the driver."""
    project.write("local.yaml", "{scheduler: local, options: {memory_limit: 2GB}}")
    return "--cluster", "local.yaml"


def start_until_gate(project, *more, **options):
    """Both workers are then stuck in a simulator, with earlier rows finished."""
    project.write("gate", "")
    project.write("slowly", "." * 25)
    driver = project.start(*RUN, *more, **options)
    wait_for(lambda: len(waiting(project)) == 2)
    return driver, psutil.Process(driver.pid).children(recursive=True)


def listening(driver, tree):
    return [
        connection.laddr
        for process in (psutil.Process(driver.pid), *tree)
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]


def open_gate(project):
    project.write("slowly", "")
    (project.path / "gate").unlink()


def calls(project):
    return Counter(map(int, (project.path / "calls").read_text().split()))


def resume(project, client, undisturbed):
    finished = {k: count for k, count in calls(project).items() if k < 8}
    open_gate(project)
    bayesweep.run("s.yaml", "run", client=client, report=False)
    assert_same_store("run", undisturbed)
    assert len(finished) >= 6
    assert finished.items() <= calls(project).items()
    assert not list(project.path.glob("run/receipts/*"))


@pytest.mark.slow
def test_workers_end_with_a_driver_that_is_killed(project, client, undisturbed):
    driver, tree = start_until_gate(project)
    assert {address.ip for address in listening(driver, tree)} == {"127.0.0.1"}
    # Each worker's first row is among these, and gets no receipt.
    wait_for(lambda: {0, 1, 2, 3} <= set(bayesweep.open_run("run").table("m").index))
    driver.send_signal(signal.SIGKILL)
    driver.wait()
    wait_for(lambda: all(map(is_gone, tree)))
    assert open_store("run").sizes["parameter"] == 12
    assert bayesweep.open_run("run").status()["state"] == "incomplete"
    resume(project, client, undisturbed)


@pytest.mark.slow
def test_receipts_keep_the_finished_rows_of_an_unfinished_task(project, client, undisturbed):
    project.write("slowly", "." * 55)
    project.write("gate", "")
    driver = project.start(*RUN[:-4], "--workers", 1, "--batch", 100)
    wait_for(lambda: waiting(project))
    os.killpg(driver.pid, signal.SIGKILL)
    driver.wait()
    # The later rows were all one task, which never returned.
    receipts = [path.stem.split("-")[1:] for path in project.path.glob("run/receipts/*.npz")]
    kept = {row for start, stop in receipts for row in range(int(start), int(stop))}
    before = calls(project)
    open_gate(project)
    bayesweep.run("s.yaml", "run", client=client, report=False)
    assert_same_store("run", undisturbed)
    assert len(kept) >= 4
    assert all(calls(project)[row] == before[row] for row in kept)


@pytest.mark.parametrize(
    ("number", "are_processes"),
    [(signal.SIGINT, True), (signal.SIGINT, False), (signal.SIGHUP, True)],
    ids=str,
)
def test_a_signal_commits_stops_the_workers_and_says_how_to_resume(
    project, client, undisturbed, number, are_processes
):
    # Afresh, since the group then holds every helper process that a user's would.
    more = as_processes(project) if are_processes else ()
    driver, tree = start_until_gate(project, *more, command=COMMAND)
    os.killpg(driver.pid, number)  # a terminal signals the whole group
    errors = project.finish(driver, expect=130).err
    assert "To resume:\n  bayesweep run s.yaml --out run" in errors
    assert "Traceback" not in errors
    wait_for(lambda: all(map(is_gone, tree)))
    assert project.done("run") == len([k for k in calls(project) if k < 8])
    resume(project, client, undisturbed)


@pytest.mark.slow
def test_a_second_ctrl_c_does_not_wait_for_stuck_workers(project):
    driver, tree = start_until_gate(project, *as_processes(project))
    workers = [psutil.Process(pid).parent() for pid in waiting(project)]
    for worker in workers:
        worker.suspend()
    driver.send_signal(signal.SIGINT)
    wait_for(lambda: "Stopping" in driver.log.with_suffix(".err").read_text())
    driver.send_signal(signal.SIGINT)
    errors = project.finish(driver, expect=130).err
    assert "To resume" not in errors  # it never got to the end of an orderly stop
    for worker in workers:
        worker.resume()
    wait_for(lambda: all(map(is_gone, tree)))


def answers_a_stranger(address):
    """Dask greets whoever may submit work, and its pages answer 200."""
    unverified = ssl.create_default_context()
    unverified.check_hostname, unverified.verify_mode = False, ssl.CERT_NONE
    for wrap in (lambda plain: plain, unverified.wrap_socket):
        with suppress(OSError), wrap(socket.create_connection(address, timeout=5)) as connection:
            connection.sendall(b"GET /health HTTP/1.0\r\n\r\n")
            reply = connection.recv(4096)
            if b"pickle-protocol" in reply or b" 200 " in reply:
                return True
    return False


@pytest.mark.slow
def test_a_live_run_is_private_shows_its_status_and_survives_killed_workers(project, undisturbed):
    driver, tree = start_until_gate(project, *as_processes(project))
    addresses = listening(driver, tree)
    assert {address.ip for address in addresses} == {"127.0.0.1"}
    with ThreadPoolExecutor(len(addresses)) as pool:  # silence takes seconds to establish
        assert not any(pool.map(answers_a_stranger, addresses))

    wait_for(lambda: bayesweep.open_run("run").status()["rows_per_second"])
    status = project.status("run")
    assert (status["state"], status["driver"]["pid"]) == ("running", driver.pid)
    assert status["models"]["m"]["pending"] >= 4
    assert status["seconds_left"] > 0
    assert f"in use by process {driver.pid}" in project.cli(*RUN, expect=2).err

    simulator, other = map(psutil.Process, waiting(project))
    simulator.kill()
    other.parent().kill()  # a Dask worker
    wait_for(lambda: is_gone(other))
    open_gate(project)
    project.finish(driver)
    assert_same_store("run", undisturbed)


@pytest.fixture
def small_disk(project):
    disk = project.path / "disk"
    disk.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("mounting a small file system needs root")
    yield disk
    subprocess.run(["umount", "-l", disk], check=True)


@pytest.mark.slow
def test_a_full_disk_and_a_read_only_folder_damage_nothing(project, small_disk, undisturbed):
    (project.path / "run").symlink_to(small_disk)
    driver, _ = start_until_gate(project)
    before = wait_for(lambda: project.done("run"))
    with (small_disk / "filler").open("wb", buffering=0) as filler:
        (project.path / "gate").unlink()
        while driver.poll() is None:  # space that the run frees is taken too
            try:
                filler.write(bytes(4096))
            except OSError:
                time.sleep(0.001)
    assert "the disk is full" in project.finish(driver, expect=1).err
    assert before <= int((open_store("run").status == 1).sum()) < 12

    (small_disk / "filler").unlink()
    subprocess.run(["mount", "-o", "remount,ro", small_disk], check=True)
    assert "read-only" in project.cli(*RUN, expect=1).err
    assert project.status("run")["done"] >= before
    subprocess.run(["mount", "-o", "remount,rw", small_disk], check=True)
    project.cli(*RUN)
    assert_same_store("run", undisturbed)


def test_a_run_that_cannot_fit_the_disk_is_refused(project, small_disk):
    with pytest.raises(bayesweep.InputError, match=r"needs about 96\.0 MB"):
        bayesweep.run("s.yaml", small_disk / "run", draws=10**6)
    assert not list(small_disk.iterdir())


KILL_AT_RENAME = """
import os, signal, sys

def kill_at(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith({target!r}):
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(kill_at)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "target", ["inputs/models.py", "run.json", "simulations.zarr", "status/c.0.0", "evidence.zarr"]
)
def test_kill_9_while_creating_the_folder_or_reducing(project, client, undisturbed, target):
    prelude = KILL_AT_RENAME.format(target=target)
    project.cli(*RUN[:-4], "--workers", 1, prelude=prelude, expect=-signal.SIGKILL)
    if (project.path / "run/simulations.zarr").exists():
        open_store("run")
    bayesweep.run("s.yaml", "run", client=client, report=False)
    assert_same_store("run", undisturbed)
    assert not list(project.path.glob("run/**/*.partial"))


def test_a_report_of_the_unfinished_run_does_not_outlive_it(project, client, undisturbed):
    shutil.copytree(undisturbed, "run")
    run = bayesweep.run("s.yaml", "run", client=client, report=False)
    report = project.write("run/report.html", "")
    bayesweep.run("s.yaml", "run", client=client, report=False)
    assert report.exists()

    (run.path / "bayes_factors.csv").unlink()  # as after a kill during the reduction
    bayesweep.run("s.yaml", "run", client=client, report=False)
    assert not report.exists()
