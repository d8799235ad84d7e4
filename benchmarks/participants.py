"""The CPU time to read a long table, and how that of a whole run grows with its participants."""

import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import SIMULATORS, measure

from bayesweep.data.patterns import Sources
from bayesweep.plan.participants import EarlierRun, Participants
from bayesweep.study.schema import DataSpec

STUDY = f"""
data: {{file: trials.csv, by: person, responses: [correct], outcomes: [rt]}}
summary: {SIMULATORS}:accuracy
models:
  guessing:
    simulator: {SIMULATORS}:answering
    parameters: {{skill: {{prior: uniform, low: 0.4, high: 0.6}}}}
  skilled:
    simulator: {SIMULATORS}:answering
    parameters: {{skill: {{prior: uniform, low: 0.5, high: 1}}}}
"""


def write_table(path: Path, people: int, trials: int) -> None:
    """Everyone has a design of their own."""
    rng, rows = np.random.default_rng(0), people * trials
    columns = {
        "person": np.repeat(np.arange(people), trials),
        "trial": np.tile(np.arange(trials), people),
        "side": rng.choice(["left", "right"], rows),
        "level": rng.integers(10, size=rows),
        "correct": (rng.random(rows) < 0.6).astype(int),
        "rt": rng.lognormal(size=rows).round(3),
    }
    pd.DataFrame(columns).to_csv(path, index=False)


def loading(folder: Path) -> None:
    write_table(path := folder / "trials.csv", 1000, 1000)
    spec = DataSpec(file=[str(path)], by="person", responses=["correct"], outcomes=["rt"])
    began = time.process_time()
    designs = Participants(spec, Sources({path: {}}), (), EarlierRun()).keys_for("")
    print(f"{len(designs):,} designs of 1,000 trials load in {time.process_time() - began:.1f} s")


def children_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def running(folder: Path) -> None:
    (folder / "study.yaml").write_text(STUDY)
    print("| Participants | Draws | Datasets | CPU seconds | Memory |\n|--:|--:|--:|--:|--:|")
    for people, draws in (50, 50), (50, 200), (200, 50), (800, 50):
        write_table(folder / "trials.csv", people, 20)
        options = "--draws", draws, "--workers", 1, "--no-report", "--out", f"{people}-{draws}"
        began = children_seconds()
        found = measure("run", "study.yaml", *options, folder=folder)
        cost = f"{children_seconds() - began:.1f} | {found.megabytes:.0f} MB"
        print(f"| {people} | {draws} | {2 * people * draws:,} | {cost} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        loading(Path(scratch))
        running(Path(scratch))
