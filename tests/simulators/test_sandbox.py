"""The process that runs a simulator, and the programs that it starts."""

import itertools
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import bayesweep
from bayesweep.plan.worker_specs import prior_spec
from bayesweep.simulators.requests import SimulateRows
from bayesweep.simulators.sandbox import process as sandbox
from bayesweep.simulators.sandbox.compile_lock import cache_folder
from bayesweep.simulators.sandbox.runner import Runner, packed
from projects import COMMAND, is_gone, plan_of, wait_for


def first_row(simulator, memory_limit=None, **keys):
    plan = plan_of(bayesweep.Study(draws=1, models={"m": {"simulator": simulator, **keys}}))
    with closing(Runner(packed({"m": prior_spec(plan, "m")}), memory_limit)) as runner:
        (batch,) = runner.batches(SimulateRows("m", 0, 1))
    return batch


def test_a_stopped_simulator_does_not_time_out(project):
    pid = project.path / "pid"

    def stopping(rng):
        if not pid.exists():
            pid.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGSTOP)
        return {"x": rng.random()}

    def resume():
        while not pid.exists():
            time.sleep(0.05)
        time.sleep(1.5)
        os.kill(int(pid.read_text()), signal.SIGCONT)

    threading.Thread(target=resume, daemon=True).start()
    assert first_row(stopping, timeout=1).done == 1


def test_a_suspension_of_the_whole_job_does_not_count_towards_the_timeout(monkeypatch):
    def dozing(rng):
        time.sleep(0.3)
        return {"x": rng.random()}

    hours = itertools.count(step=3600)
    monkeypatch.setattr(sandbox, "time", SimpleNamespace(monotonic=lambda: next(hours)))
    assert first_row(dozing, timeout=600).done == 1


COMPLAINT = "echo no licence >&2; exit 3"


@pytest.mark.parametrize(
    "simulator",
    [
        lambda rng: subprocess.run(["sh", "-s"], input=COMPLAINT.encode(), check=True),
        lambda rng: subprocess.run(
            ["sh"], input=COMPLAINT, text=True, capture_output=True, check=True
        ),
        lambda rng: os._exit(os.system(COMPLAINT) > 0),
    ],
    ids=["inherited", "captured", "crash"],
)
def test_a_failure_shows_what_the_program_wrote(simulator):
    assert "The last output was:\nno licence" in first_row(simulator).failures[0].traceback


def test_output_reaches_standard_error(capfd):
    first_row(lambda rng: print("hello") or {"x": rng.random()})
    out, err = capfd.readouterr()
    assert (out, set(err.split())) == ("", {"hello"})


def test_a_simulators_libraries_get_one_thread(monkeypatch):
    names = ["OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"]
    for name in names:
        monkeypatch.setenv(name, "8")
    batch = first_row(lambda rng: {"x": rng.random(), **{n: int(os.environ[n]) for n in names}})
    assert batch.statistics[1:].tolist() == [[1], [1]]


def test_a_program_counts_towards_the_memory_limit():
    hoard = [sys.executable, "-c", "import time; kept = b'x' * 400_000_000; time.sleep(30)"]
    batch = first_row(lambda rng: {"x": subprocess.call(hoard)}, memory_limit=300 * 10**6)
    assert batch.failures[0].cause == "out of memory"


STARTER = """
import os, pathlib, subprocess, time

def f(rng):
    programs = [subprocess.Popen(["sleep", "600"], start_new_session=new) for new in (False, True)]
    pathlib.Path("started").write_text(" ".join(str(each.pid) for each in programs))
    while not os.path.exists("crash"):
        time.sleep(0.05)
    os._exit(1)
"""
WORKER = """
import os, sys
sys.path += [sys.argv[1], os.path.dirname(sys.argv[1])]
from test_sandbox import first_row
from bayesweep.simulators.sandbox.process_tree import ProcessTree

watch = ProcessTree.watch
def watch_and_tell(self, *arguments):
    watch(self, *arguments)
    if self._left:
        open("seen", "w").close()
ProcessTree.watch = watch_and_tell
first_row("m.py:f")
"""


@pytest.mark.parametrize("fate", ["crash", "kill -9"])
def test_programs_end_with_their_simulator_or_its_worker(project, fate):
    project.write("m.py", STARTER)
    worker = project.start(Path(__file__).parent, command=[sys.executable, "-c", WORKER])
    wait_for((project.path / "seen").exists)
    pids = wait_for(lambda: (project.path / "started").read_text().split())
    programs = [psutil.Process(int(pid)) for pid in pids]
    project.write("crash", "") if fate == "crash" else worker.kill()
    wait_for(lambda: all(map(is_gone, programs)))


@pytest.mark.slow
def test_a_killed_run_leaves_no_program_to_hold_its_pipe_open(project):
    project.write("m.py", STARTER.replace("(False, True)", "(False,)"))
    project.write("s.yaml", "draws: 1\nmodels: {m: {simulator: 'm.py:f'}}")
    started = project.write("started", "")
    piped = ["sh", "-c", '("$@" & echo $! > driver; wait) 2>&1 | tee log', "sh", *COMMAND]
    shell = project.start("run", "s.yaml", "--workers", 1, command=piped)
    program = psutil.Process(int(wait_for(started.read_text)))
    os.kill(int((project.path / "driver").read_text()), signal.SIGKILL)
    project.finish(shell)
    wait_for(lambda: is_gone(program))


def test_numbas_cache_has_one_folder_for_a_host_however_it_was_reached(monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", "/cache")
    folders = []
    for host in ("node", "login", "driver", "node"):
        monkeypatch.setattr(socket, "gethostname", lambda host=host: host)
        folders.append(cache_folder())
        monkeypatch.setenv("NUMBA_CACHE_DIR", str(folders[-1]))
    assert folders[0] == folders[-1] != folders[1]


@pytest.mark.slow
def test_only_a_cached_function_is_compiled_under_the_lock(project, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(project.path / "cache"))
    project.write(
        "m.py",
        """
        import fcntl, os, numba
        from numba.extending import overload

        def is_locked(x): pass

        @overload(is_locked)
        def while_compiling(x):
            with open(os.environ["NUMBA_CACHE_DIR"] + "/compile.lock") as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except OSError:
                    return lambda x: True
            return lambda x: False

        @numba.njit(cache=True)
        def cached(): return is_locked(1)

        @numba.njit
        def plain(): return is_locked(1.0)

        def f(rng): return {"cached": cached(), "plain": plain()}
        """,
    )
    assert first_row("m.py:f").statistics.tolist() == [[1], [0]]
