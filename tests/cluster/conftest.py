import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import pytest

from bayesweep.cluster.roster import groups
from projects import Project, assert_same_store, wait_for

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
        time.sleep(float(os.environ.get("PAUSE", 0)))
        with (marks / "calls").open("a") as calls:
            calls.write(f"{k}\\n")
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
        pytest.skip("needs a SLURM for tests, named by SLURM_CONF: see .ci/slurm-local")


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
        return super().start(*arguments, **{"env": self.environment} | options)

    def profile(self, scheduler="slurm", jobs=1, driver=None, **options):
        options = {"cores": 1, "memory": "1GB", "walltime": "00:20:00", "interface": "lo"} | options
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
        return sorted(map(int, (self.path / "calls").read_text().split()))

    def jobs(self, role, states="all", out="run"):
        """By SLURM's own account, and the names of the scripts that were submitted."""
        names = [path.stem for path in (self.path / out / "logs").glob(f"*-{role}-*.sh")]
        command = ["squeue", "-h", "-o%i", f"-t{states}", f"-n{','.join(names) or 'none'}"]
        return sorted(subprocess.check_output(command, text=True).split(), key=int)

    def live(self, role, out="run"):
        return self.jobs(role, "PD,R", out)

    def wait_for_chain(self, out="run"):
        wait_for(lambda: not self.jobs("driver", "PD,R,CG", out))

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
            for roster in self.path.glob("*/.jobs"):
                for group in groups(roster.parent, role):
                    group.end()


@pytest.fixture(scope="session")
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
    made = new_site()
    yield made
    made.stop_all()


@pytest.fixture(scope="session")
def timed_runs(new_site):
    """SLURM's least walltime is a minute, so the runs of test_walltime.py all start together."""
    minute = "00:01:00"
    outlived, stuck, unfit = new_site(), new_site(), new_site()
    outlived.hold(3)
    let_go_in_next_job = '[ -e "$MARKS/held-3" ] && rm "$MARKS/hold-3"'
    outlived.profile(driver={"walltime": minute, "job_script_prologue": [let_go_in_next_job]})
    outlived.finish(outlived.launch("submit"))

    not_held = {"walltime": minute, "job_extra_directives": []}
    stuck.profile(driver=not_held, job_extra_directives=["--hold"])
    stuck.finish(stuck.launch("submit"))

    unfit.profile(walltime=minute)
    unfit.environment["PAUSE"] = "0.8"
    unfit.hold(5)
    unfit.edit("study.yaml", "5]", "5, 6, 7]")
    unfit.driver = unfit.launch("run", batch=8)
    return {"outlived": outlived, "stuck": stuck, "unfit": unfit}
