"""What bayesweep adds to each row of a command or an R function.

The simulators do next to nothing, so all of a row's time counts as overhead, also the start of the
command's process. Rows go through a real sandbox, with its watching and its checks on randomness.
"""

import subprocess
import tempfile
import time
from contextlib import chdir, closing
from pathlib import Path

import psutil

import bayesweep
from bayesweep.plan.study import Plan
from bayesweep.plan.worker_specs import prior_spec
from bayesweep.simulators.requests import SimulateRows
from bayesweep.simulators.sandbox.runner import Runner, packed
from bayesweep.study.definition import definition_of

PROGRAM = r"""
#include <stdio.h>
int main(int count, char **words) {
    printf(*words[1] == 'j' ? "{\"x\": %s, \"y\": %s}\n" : "x,y\n%s,%s\n", words[2], words[3]);
}
"""
SCRIPT = "f <- function(mu) list(x = mu, y = runif(1))"
CASES = {
    "A command that prints JSON": ({"command": ["./echo", "json", "{mu}", "{seed}"]}, 3000),
    "A command that prints a table": ({"command": ["./echo", "table", "{mu}", "{seed}"]}, 3000),
    "An R function": ("f.R:f", 15_000),
}
WARM_UP = 20  # rows, which include the start of the sandbox and of R


def cpu_seconds() -> float:
    """Of this process and all below it, living or ended."""
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(each.cpu_times()[:4]) for each in family)


def seconds_per_row(simulator: object, rows: int) -> tuple[float, float]:
    """Of CPU, and by the clock."""
    model = {"simulator": simulator, "parameters": {"mu": {"prior": "normal", "mean": 0, "sd": 1}}}
    study = bayesweep.Study(draws=WARM_UP + rows, models={"m": model})
    job = prior_spec(Plan(definition_of(study)), "m")
    with closing(Runner(packed({"m": job}), 2**32)) as runner:
        list(runner.batches(SimulateRows("m", 0, WARM_UP, probe=True)))
        began, used = time.perf_counter(), cpu_seconds()
        done = sum(
            batch.done for batch in runner.batches(SimulateRows("m", WARM_UP, WARM_UP + rows))
        )
        passed, used = time.perf_counter() - began, cpu_seconds() - used
    assert done == rows
    return used / rows, passed / rows


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("f.R").write_text(SCRIPT)
        subprocess.run(["cc", "-xc", "-o", "echo", "-"], input=PROGRAM, text=True, check=True)
        for name, case in CASES.items():
            used, passed = (1000 * each for each in seconds_per_row(*case))
            print(
                f"{name}: {used:.2f} ms of CPU and {passed:.2f} ms by the clock a row", flush=True
            )
