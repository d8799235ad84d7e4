import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest

from bayesweep import driver_job
from bayesweep.execution.cluster import job_records, slurm, worker_jobs
from bayesweep.execution.cluster.job_records import groups
from projects import COMMAND, Project, assert_same_store, wait_for

MODELS = """
    import os
    import time
    from pathlib import Path

    from scale import SCALE

    def count(rng, k, rate, offset):
        marks = Path(os.environ["MARKS"])
        while (marks / f"hold-{k}").exists():
            (marks / f"held-{k}").touch()
            time.sleep(0.05)
        if "PAUSE" in os.environ:
            time.sleep(float(os.environ["PAUSE"]))
        with (marks / "calls").open("a") as calls:
            calls.write(f"{k},{os.getenv('SLURM_JOB_ID')}\\n")
        return {"total": rng.poisson(SCALE * rate) + int(offset.read_text()), "x": rng.normal()}
"""
STUDY = """
    seed: 3
    draws: 1
    models:
      a:
        simulator: models.py:count
        parameters:
          k: {grid: [0, 1, 2, 3, 4, 5]}
          rate: {prior: exponential, scale: 1}
          offset: {file: offset.txt}
    observed: {total: 4}
"""


@cache
def _has_slurm():
    if not shutil.which("sinfo"):
        return False
    with suppress(subprocess.TimeoutExpired):
        return subprocess.run(["sinfo"], capture_output=True, timeout=10).returncode == 0
    return False


def pytest_runtest_setup(item):
    if item.get_closest_marker("scheduler") and not (os.getenv("SLURM_CONF") and _has_slurm()):
        pytest.skip("needs a SLURM for tests, named by SLURM_CONF: see .ci/slurm-nodes")


def pytest_collection_modifyitems(items):
    """This one waits out two walltimes, so the others run beside it."""
    items.sort(key=lambda item: "dataset_that_cannot_fit" not in item.name)


class Clock:
    """Stands in for the `time` module."""

    def __init__(self):
        self.now, self.alarms = 0.0, {}

    def time(self):
        return self.now

    monotonic = time

    def sleep(self, seconds):
        self.now += seconds
        assert self.now < 10**5, "waited in vain"
        for moment in sorted(each for each in self.alarms if each <= self.now):
            self.alarms.pop(moment)()


class Queue:
    """Stands in for SLURM's commands. A job stays as the test last set it."""

    def __init__(self):
        self.jobs, self.calls = {}, []
        self.refusal, self.is_down, self.walltime = "", False, "1:00:00"

    def set(self, number, state, reason="None", **more):
        vars(self.jobs[str(number)]).update(state=state, reason=reason, **more)

    def states(self):
        return [job.state for job in self.jobs.values()]

    def add(self, name):
        job = SimpleNamespace(name=name, state="PENDING", reason="None", preempted="N/A")
        self.jobs[str(len(self.jobs) + 1)] = job
        return str(len(self.jobs))

    def __call__(self, command, **_):
        self.calls.append(command)
        options = dict(word.split("=", 1) for word in command if "=" in word)
        error = "Unable to contact slurm controller" * self.is_down
        error = error or self.refusal * (command[0] == "sbatch")
        said = "" if error else getattr(self, command[0])(command[1:], options)
        return subprocess.CompletedProcess(command, int(bool(error)), said, error)

    def sbatch(self, words, options):
        return self.add(options["--job-name"])

    def squeue(self, words, options):
        if "--jobs" in options:
            return self.jobs[options["--jobs"]].preempted
        return "".join(
            f"{number}|{job.name}|{job.state}|{self.walltime}|short|{job.reason}\n"
            for number, job in self.jobs.items()
            if options.get("--name", job.name) == job.name
        )

    def scancel(self, words, options):
        for number in words:
            self.set(number, "CANCELLED")
        return ""


@pytest.fixture
def clock(monkeypatch):
    made = Clock()
    for module in (worker_jobs, job_records, driver_job):
        monkeypatch.setattr(module, "time", made)
    return made


@pytest.fixture
def queue(monkeypatch, clock):
    monkeypatch.setattr(slurm, "call", made := Queue())
    for variable in ("SBATCH_CLUSTERS", "SLURM_CLUSTERS"):
        monkeypatch.delenv(variable, raising=False)
    return made


class Site(Project):
    """A user's folder on a cluster, with a study whose rows can be held back."""

    def __init__(self, path):
        super().__init__(path)
        self.write("models.py", MODELS)
        self.write("scale.py", "SCALE = 3")
        self.write("offset.txt", "2")
        self.write("study.yaml", STUDY)
        self.environment = os.environ | {
            "MARKS": str(path),
            "PATH": f"{path / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "DASK_CONFIG": str(path / "dask"),
        }

    def start(self, *arguments, **options):
        return super().start(*arguments, **{"command": COMMAND, "env": self.environment} | options)

    def profile(self, scheduler="slurm", jobs=1, driver=None, **options):
        options = {"cores": 1, "memory": "1GB", "walltime": "00:20:00"} | options
        driver = {"memory": "1GB"} | (driver or {})
        document = {"scheduler": scheduler, "jobs": jobs, "options": options, "driver": driver}
        self.write("cluster.yaml", json.dumps(document))

    def launch(self, command, *more, out="run", batch=1):
        """With a row in each task, a held row holds back no other."""
        options = ["--cluster", "cluster.yaml", "--out", out, "--no-report", "--batch", batch]
        return self.start(command, "study.yaml", *options, *more)

    def shell(self, *command):
        return self.cli(*command, command=[]).out

    def shim(self, name, script):
        self.write(f"bin/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)

    def hold(self, *points):
        for k in points:
            (self.path / f"hold-{k}").touch()

    def wait_until_held(self, k):
        wait_for((self.path / f"held-{k}").exists)

    def let_go(self):
        for mark in self.path.glob("hold-*"):
            mark.unlink()

    def calls(self):
        """A row once for each job that simulated it: a worker repeats some, to test them."""
        return sorted(int(each[0]) for each in set((self.path / "calls").read_text().split()))

    def jobs(self, role, states="all", out="run"):
        """By SLURM's own account, and the names of the scripts that were submitted."""
        names = [path.stem for path in (self.path / out / "logs").glob(f"*-{role}-*.sh")]
        command = ["squeue", "-h", "-o%i", f"-t{states}", f"-n{','.join(names) or 'none'}"]
        return sorted(subprocess.check_output(command, text=True).split(), key=int)

    def state(self, job):
        command = ["squeue", "-h", "-tall", "-o%T", f"-j{job}"]
        return subprocess.check_output(command, text=True).strip()

    def live(self, role, out="run"):
        return self.jobs(role, "PD,R", out)

    def wait_for_chain(self, out="run"):
        wait_for(lambda: time.sleep(0.5) or not self.jobs("driver", "PD,R,CG", out))

    def driver_log(self, out="run"):
        (log,) = (self.path / out / "logs").glob("*-driver-*.log")
        return log.read_text()

    def assert_like_local(self, *more, out="run"):
        self.let_go()
        self.environment.pop("PAUSE", None)
        self.cli("run", "study.yaml", "--out", "local", "--workers", 1, "--no-report", *more)
        assert_same_store(self.path / out, self.path / "local")
        factors = [(self.path / each / "bayes_factors.csv").read_text() for each in (out, "local")]
        assert factors[0] == factors[1]

    def stop_all(self):
        super().stop_all()
        for role in ("driver", "worker"):
            for folder in self.path.glob("*/.jobs"):
                for group in groups(folder.parent, role):
                    group.end()


@pytest.fixture
def new_site(tmp_path_factory):
    sites = []

    def make(name="site"):
        sites.append(Site(tmp_path_factory.mktemp("cluster") / name))
        return sites[-1]

    yield make
    for each in sites:
        each.stop_all()


@pytest.fixture
def site(new_site):
    return new_site()
