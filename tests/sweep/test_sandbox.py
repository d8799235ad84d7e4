"""The process that runs a simulator, and the programs that it starts."""

import itertools
import os
import signal
import threading
import time
from contextlib import closing
from types import SimpleNamespace

import bayesweep
from bayesweep.study.plan import Plan
from bayesweep.sweep import sandbox
from bayesweep.sweep.briefing import job_of
from bayesweep.sweep.runner import Runner, packed
from bayesweep.sweep.simulation import Request


def first_row(simulator, memory_limit=None, **keys):
    plan = Plan(bayesweep.Study(draws=1, models={"m": {"simulator": simulator, **keys}}))
    with closing(Runner(packed({"m": job_of(plan, "m")}), memory_limit)) as runner:
        (piece,) = runner.pieces(Request("m", 0, 1))
    return piece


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
