"""Datasets a second for the mean of ten normals, beside a plain loop and the peers.

A peer is timed while it samples and stores, at the best of the settings that its script tries.
So is bayesweep, by its progress line, and also as a whole command that verifies and reduces. Each
peer is installed into an environment of its own, under the folder given or .venv-peers.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import SIMULATORS, measure

SCRIPTS = Path(__file__).with_name("peers").absolute()
PACKAGES = {
    "pyabc": ["pyabc"],
    "xyzpy": ["xyzpy", "h5netcdf", "h5py", "matplotlib"],
    "elfi": ["elfi"],
}
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def python_for(peer: str) -> Path:
    environment = Path(sys.argv[1] if sys.argv[1:] else ".venv-peers", peer).absolute()
    if not environment.exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([environment / "bin/pip", "install", "-q", *PACKAGES[peer]], check=True)
    return environment / "bin/python"


def script_rate(python: Path | str, script: str, *arguments: object) -> float:
    with tempfile.TemporaryDirectory() as folder:
        command = [python, SCRIPTS / script, *map(str, arguments)]
        output = subprocess.check_output(
            command, cwd=folder, env=os.environ | ONE_THREAD, text=True
        )
    return float(output.split()[-1])


def our_rates(simulator: str, count: int) -> dict[str, float]:
    prior = {"prior": "normal", "mean": 0, "sd": 1}
    model = {"simulator": f"{SIMULATORS}:{simulator}", "parameters": {"mu": prior}}
    with tempfile.TemporaryDirectory() as name:
        Path(name, "s.yaml").write_text(json.dumps({"draws": count, "models": {"m": model}}))
        seconds = measure("run", "s.yaml", "--workers", 2, "--no-report", folder=Path(name)).seconds
        shown = re.findall(r"([\d,]+) rows/s", Path(name, "output.log").read_text())[-1]
    return {"sampling": float(shown.replace(",", "")), "whole command": count / seconds}


def show(title: str, ours: dict[str, float], others: dict[str, float]) -> None:
    print(f"{title}: bayesweep", ", ".join(f"{name} {rate:,.0f}" for name, rate in ours.items()))
    for name, rate in others.items():
        ratios = ", ".join(f"{each / rate:.2f}" for each in ours.values())
        print(f"  {name:10}{rate:12,.0f}   bayesweep over it: {ratios}", flush=True)


def main() -> None:
    others = {
        "pyABC": script_rate(python_for("pyabc"), "with_pyabc.py", 5_000),
        "xyzpy": script_rate(python_for("xyzpy"), "with_xyzpy.py", 300_000),
        "ELFI": script_rate(python_for("elfi"), "with_elfi.py", 2_000_000),
    }
    # Before and after, since a shared machine's speed drifts.
    before = script_rate(sys.executable, "plain_loop.py", 10**6)
    ours = our_rates("mean_of_ten", 10**7)
    others["plain loop"] = (before + script_rate(sys.executable, "plain_loop.py", 10**6)) / 2
    show("One dataset a call, 10^7 datasets", ours, others)
    elfi = script_rate(python_for("elfi"), "with_elfi.py", 3 * 10**7, "vectorised")
    show("Vectorised, 10^8 datasets", our_rates("means_of_ten", 10**8), {"ELFI": elfi})


if __name__ == "__main__":
    main()
