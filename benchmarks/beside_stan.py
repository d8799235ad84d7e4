"""The published Iowa population as one whole command, beside Stan's sampling alone.

    python benchmarks/beside_stan.py CMDSTAN

CMDSTAN is the folder of a CmdStan, such as conda-forge's, whose compiler must be on the PATH. Stan
runs 4 chains of 1,000 draws after 1,000 of warm-up. Compiling is not timed.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
import psutil
from measuring import measure
from populations import SHARED, iowa

import bayesweep

CHAINS = 4


def ours(folder):
    study, settings, population, exact, _ = iowa()
    settings += ["seed=102", f"population={population}"]
    sets = [word for each in settings for word in ("--set", each)]
    cost = measure("run", study, *sets, "--out", "run", "--no-report", folder=folder)
    evidence = bayesweep.open_run(folder / "run").compare()
    worth = evidence.posterior(*exact, population=True).posterior.effective_draws
    value = evidence.population_evidence.log_evidence[0]
    print(f"bayesweep: {cost}, {worth:,.0f} effective draws, log evidence {value:.2f}", flush=True)


def stan(folder, cmdstan):
    people = [each for _, each in pd.read_csv(SHARED / "iowa/busemeyer.csv").groupby("participant")]
    data = {name: [each[name].tolist() for each in people] for name in ("choice", "win", "loss")}
    sizes = {"people": len(people), "cards": len(people[0])}
    (folder / "data.json").write_text(json.dumps(data | sizes))
    shutil.copy(Path(__file__).with_name("peers") / "iowa.stan", folder)
    subprocess.run(["make", "-s", folder / "iowa"], cwd=cmdstan, check=True, capture_output=True)
    before = sum(psutil.Process().cpu_times()[2:4])
    command = f"./iowa sample num_chains={CHAINS} data file=data.json random seed=1".split()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    seconds = sum(psutil.Process().cpu_times()[2:4]) - before
    summary = [cmdstan / "bin/stansummary", "-c", "summary.csv", *folder.glob("output*.csv")]
    subprocess.run(summary, cwd=folder, check=True, capture_output=True)
    table = pd.read_csv(folder / "summary.csv", comment="#", index_col=0)
    worth = table.filter(regex="^(centre|spread)", axis=0).filter(regex="ESS_bulk$|N_Eff$")
    print(f"Stan: {seconds:.0f} CPU s, {worth.min(axis=None):,.0f} to {worth.max(axis=None):,.0f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        ours(Path(name))
        stan(Path(name), Path(sys.argv[1]))
