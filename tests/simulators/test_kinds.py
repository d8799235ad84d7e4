"""Every kind of simulator gives the same rows, however the run went.

A kind in `KINDS` needs an entry in `CASES`.
"""

import math
import shutil
import signal
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from distributed import get_task_stream

import bayesweep
from bayesweep.simulators.kinds import KINDS
from projects import Project, assert_same_store, plan_of

DRAWS = 14
ROWS = 3 * DRAWS  # no whole number of blocks
STUDY = """
seed: 5
draws: {draws}
{observed}
models:
  rival: {{simulator: "rival.py:f"}}
  m:
    simulator: {simulator}
    parameters:
      rate: {{prior: gamma, shape: 2, scale: 1}}
      k: {{grid: [1, 2, 3]}}
"""
RIVAL = "def f(rng): return {'own': rng.poisson(3), 'x': rng.normal(1)}"


@dataclass(frozen=True)
class Case:
    """A simulator of `rate` and `k`, whose statistic `x` differs in every row."""

    simulator: str
    files: dict
    more: str = ""  # further lines of the study
    observed: str = "observed: {x: 1.5}"
    programs: list = field(default_factory=list)  # the case is skipped without them


CASES = {
    "Command": Case(
        '{command: [awk, -f, m.awk, "{seed}", "{rate}", "{k}"]}',
        {
            "m.awk": """
            BEGIN {
                srand(ARGV[1] + 0)
                printf "x,y\\n%.17g,%.17g\\n", rand() * ARGV[2] * ARGV[3], rand()
            }
            """
        },
        programs=["awk"],
    ),
    "InR": Case(
        "m.R:f",
        {
            "m.R": """
            source("noise.R")
            f <- function(rate, k) list(x = noise(1 + rpois(1, rate * k)), y = diag(rnorm(2)))
            """,
            "noise.R": "noise <- function(n) sum(runif(n))",
        },
        programs=["Rscript"],
    ),
    "OneAtATime": Case(
        "m.py:f",
        {
            "m.py": """
            def f(rng, rate, k):
                return {"x": rng.random(1 + rng.poisson(rate * k)).sum(), "y": rng.random(2)}
            """
        },
    ),
    "InBlocks": Case(
        "m.py:f",
        {
            "m.py": """
            import numpy as np
            import bayesweep

            @bayesweep.vectorized(block=4)
            def f(rng, rate, k):
                return {"x": rng.normal(size=(4, 40)) @ np.full(40, 0.05) + rng.poisson(rate * k)}
            """
        },
    ),
    "Playing": Case(
        "m.py:Drifter",
        {
            "trials.csv": "level,y\n1,0.5\n2,\n3,1.5\n",
            "rival.py": "def f(rng, trials): return {'y': rng.normal(size=len(trials))}",
            "m.py": """
            import numpy as np
            import bayesweep

            @bayesweep.trialwise
            class Drifter:
                def __init__(self, rng, size, rate, k):
                    self.mean = rate / k

                def respond(self, rng, level):
                    return {"y": rng.normal(self.mean * level / 3)}

                def learn(self, rng, y):
                    self.mean = (self.mean + y) / 2

            def summary(data):
                return {"x": data.y.sum()}
            """,
        },
        more="    task: fixed\n    adaptive: 200\n",
        observed="data: {file: trials.csv, responses: y, no_response: skip}\n"
        "summary: m.py:summary\nstatistics: {y: {resolution: 1}}",
    ),
}
# The test's few rows must still make several blocks.
SMALL_BLOCKS = "import bayesweep.plan.study as plan; plan.PLAYED_BLOCK = 4"


@pytest.fixture(scope="module", autouse=True)
def small_blocks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bayesweep.plan.study.PLAYED_BLOCK", 4)
        yield


@pytest.fixture(scope="module", params=KINDS, ids=lambda kind: kind.__name__)
def undisturbed(request, tmp_path_factory, client):
    """A project with a finished `run`."""
    name = request.param.__name__
    assert name in CASES, f"give {name} a case"
    case, project = CASES[name], Project(tmp_path_factory.mktemp(name))
    if missing := [each for each in case.programs if not shutil.which(each)]:
        pytest.skip(f"needs {', '.join(missing)}")
    for file, text in ({"rival.py": RIVAL} | case.files).items():
        project.write(file, text)
    text = STUDY.format(draws=DRAWS, simulator=case.simulator, observed=case.observed)
    study = project.write("s.yaml", text + case.more)
    run = bayesweep.run(study, project.path / "run", client=client, report=False)
    table = run.table("m")
    assert table.x.nunique() == ROWS
    assert table.get("y", table.x).nunique() == ROWS  # noise alone, so the seed is really used
    return project.path


@pytest.fixture
def run(undisturbed, project, client):
    def run(study=undisturbed / "s.yaml", **options):
        return bayesweep.run(study, "run", client=client, report=False, **options)

    return run


def assert_same_run(folder, other):
    assert_same_store(folder, other)
    factors = [Path(each, "bayes_factors.csv").read_text() for each in (folder, other)]
    assert factors[0] == factors[1]


@pytest.mark.slow
def test_any_task_size(run, undisturbed, client):
    with get_task_stream(client) as stream:
        run(batch=1)
    assert_same_run("run", undisturbed / "run")
    plan = plan_of(bayesweep.Study.load(undisturbed / "s.yaml"))
    tasks = sum("simulate" in str(task["key"]) for task in stream.data)
    for_rounds = tasks - math.ceil(ROWS / (plan.models["m"].simulator.block or 1)) - DRAWS
    assert for_rounds > 0 if plan.trialwise else for_rounds == 0


KILL_MIDWAY = f"""
{SMALL_BLOCKS}
import os, signal
from bayesweep.store.commit_buffer import CommitBuffer

def add_and_die(buffer, batch, add=CommitBuffer.add):
    add(buffer, batch)
    if batch.model == "m" and batch.start > {ROWS // 3}:
        buffer.commit()
        os.kill(os.getpid(), signal.SIGKILL)

CommitBuffer.add = add_and_die
"""


@pytest.mark.slow
def test_an_extension_by_two_workers_that_is_killed(run, undisturbed, project):
    run(draws=5, batch=3)
    command = ["run", "run", "--draws", DRAWS, "--workers", 2, "--batch", 2]  # from its own copies
    project.cli(*command, prelude=KILL_MIDWAY, expect=-signal.SIGKILL)
    assert 3 * 5 < len(bayesweep.open_run("run").table("m")) < ROWS
    run("run", batch=1000)
    assert_same_run("run", undisturbed / "run")
