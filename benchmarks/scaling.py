"""Time and memory from 10^6 rows up, with 10 statistics. `--huge` adds 10^8 rows and a resume."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import BAYESWEEP, SIMULATORS, measure, quick_command_seconds

from bayesweep.store.simulations import Simulations


def write_study(folder: Path) -> None:
    models = {
        name: {
            "simulator": f"{SIMULATORS}:ten_statistics",
            "parameters": {"mu": {"prior": "normal", "mean": 0, "sd": sd}},
        }
        for name, sd in (("narrow", 1), ("wide", 2))
    }
    study = {"models": models, "observed": {f"x{k}": 0.5 for k in range(10)}}
    (folder / "study.yaml").write_text(json.dumps(study))


def seconds_to_resume(folder: Path, rows: int) -> float:
    """From the command to its first commit, after the finished run is asked for more rows."""
    store = folder / str(rows) / "simulations.zarr"
    command = [*BAYESWEEP, "run", str(rows), "--draws", str(rows)]
    began = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=folder, stderr=subprocess.DEVNULL, start_new_session=True
    )
    while Simulations.open(store).status("narrow", rows // 2, rows // 2 + 1)[0] != 1:
        if process.poll() is not None:
            raise SystemExit("the resume ended before it had simulated")
        time.sleep(0.05)
    seconds = time.perf_counter() - began
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    return seconds


INFLUENCE = """
import resource, sys, time, bayesweep
began = time.perf_counter()
bayesweep.open_run(sys.argv[1]).influence("narrow")
megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
print(f"  influence: {time.perf_counter() - began:.1f} s, {megabytes:.0f} MB")
"""


def main() -> None:
    sizes = [10**6, 10**7] + [10**8] * ("--huge" in sys.argv)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_study(folder)
        for rows in sizes:
            run = measure("run", "study.yaml", "--out", rows, "--draws", rows // 2, folder=folder)
            disk = sum(path.stat().st_size for path in (folder / str(rows)).rglob("*"))
            print(f"{rows:,} rows: {run}, {disk / 1e6:,.0f} MB on disk", flush=True)
            subprocess.run([sys.executable, "-c", INFLUENCE, folder / str(rows)], check=True)
        print(f"status: {quick_command_seconds('status', rows, folder=folder):.2f} s")
        print(f"resume, to its first commit: {seconds_to_resume(folder, rows):.1f} s")


if __name__ == "__main__":
    main()
