"""Datasets a second for the mean of ten normals, beside a plain loop and the peers.

bayesweep is timed as a whole command: start-up, storing, verifying and reducing included. A peer is
timed from the start of its sampling, at the best of the settings that its script tries. Each peer
is installed into an environment of its own, under the folder given (default: .venv-peers).
"""

import json
import os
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


def our_rate(simulator: str, count: int) -> float:
    prior = {"prior": "normal", "mean": 0, "sd": 1}
    model = {"simulator": f"{SIMULATORS}:{simulator}", "parameters": {"mu": prior}}
    with tempfile.TemporaryDirectory() as name:
        Path(name, "s.yaml").write_text(json.dumps({"draws": count, "models": {"m": model}}))
        seconds = measure("run", "s.yaml", "--workers", 2, "--no-report", folder=Path(name)).seconds
    return count / seconds


def show(title: str, ours: float, others: dict[str, float]) -> None:
    print(f"{title}\n  bayesweep {ours:12,.0f}")
    for name, rate in others.items():
        print(f"  {name:10}{rate:12,.0f}   bayesweep is {ours / rate:.2f} times that", flush=True)


def main() -> None:
    others = {
        "plain loop": script_rate(sys.executable, "plain_loop.py", 2_000_000),
        "pyABC": script_rate(python_for("pyabc"), "with_pyabc.py", 20_000),
        "xyzpy": script_rate(python_for("xyzpy"), "with_xyzpy.py", 500_000),
        "ELFI": script_rate(python_for("elfi"), "with_elfi.py", 4_000_000),
    }
    show("One dataset a call, 10^7 datasets", our_rate("mean_of_ten", 10**7), others)
    elfi = script_rate(python_for("elfi"), "with_elfi.py", 10**8, "vectorised")
    show("Vectorised, 10^8 datasets", our_rate("means_of_ten", 10**8), {"ELFI": elfi})


if __name__ == "__main__":
    main()
