"""Kill a run at random moments, 100 times, and compare it with an undisturbed one."""

import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import xarray as xr
from measuring import BAYESWEEP, SIMULATORS, measure

KILLS = int(sys.argv[1]) if len(sys.argv) > 1 else 100
NORMAL = {"prior": "normal", "mean": 0, "sd": 1}


def write_study(folder: Path) -> None:
    """Fast rows, fast blocks, and rows slow enough for receipts."""
    models = {
        "single": ("mean_of_ten", 300_000, {"mu": NORMAL}),
        "blocks": ("means_of_ten", 3_000_000, {"mu": NORMAL}),
        "slow": ("sleeping", 8, {"mu": NORMAL, "seconds": 0.3}),
    }
    study = {
        name: {"simulator": f"{SIMULATORS}:{function}", "draws": draws, "parameters": parameters}
        for name, (function, draws, parameters) in models.items()
    }
    (folder / "study.yaml").write_text(json.dumps({"models": study, "observed": {"mean": 0.5}}))


def stored(run: Path) -> xr.Dataset:
    return xr.open_zarr(run / "simulations.zarr", chunks=None)


def assert_identical(run: Path, reference: Path) -> None:
    first, second = stored(run), stored(reference)
    for model in second.model.values:
        for name, expected in second.sel(model=model).data_vars.items():
            found = first[name].sel(model=model).reindex_like(expected)
            assert found.values.tobytes() == expected.values.tobytes(), (run, model, name)
    factors = "bayes_factors.csv"
    assert (run / factors).read_bytes() == (reference / factors).read_bytes()


def main() -> None:
    chance = random.Random(1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_study(folder)
        command = ["run", "study.yaml", "--no-report", "--out"]
        length = measure(*command, "reference", folder=folder).seconds
        kills, runs, done, during = 0, 0, 0, {"start": 0, "sweep": 0, "reduction": 0}
        total = int((stored(folder / "reference").status == 1).sum())
        while kills < KILLS or done:
            run = folder / f"run-{runs}"
            process = subprocess.Popen(
                [*BAYESWEEP, *command, run.name],
                cwd=folder,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            try:
                status = process.wait(chance.uniform(0.3, 0.7 * length) if kills < KILLS else None)
            except subprocess.TimeoutExpired:
                chance.choice([os.kill, os.killpg])(process.pid, signal.SIGKILL)
                process.wait()
                kills += 1
                now = (
                    int((stored(run).status == 1).sum())
                    if (run / "simulations.zarr").exists()
                    else 0
                )
                assert now >= done, "committed rows were lost"
                during["reduction" if now == total else "sweep" if now > done else "start"] += 1
                done = now
                time.sleep(0.2)
                continue
            assert status == 0, f"exit status {status}"
            assert_identical(run, folder / "reference")
            runs, done = runs + 1, 0
        print(f"{kills} kills ({during}); all {runs} runs equal the undisturbed one bit for bit")


if __name__ == "__main__":
    main()
