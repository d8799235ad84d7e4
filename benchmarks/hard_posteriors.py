"""Whole runs, at default settings, on tables whose posteriors are hard to find.

    python benchmarks/hard_posteriors.py [CASE ...] [--seed 101] [--set KEY=VALUE]

The tables and their exact answers are in ../shared, beside the checkout.
"""

import argparse
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import measure

import bayesweep

SHARED = Path(__file__).resolve().parents[2] / "shared"
STUDIES = Path(__file__).resolve().parent / "studies"
RIDGE_EVIDENCE, RIDGE_TAIL, RIDGE_STREAMS = -99.945, 0.107, 20  # the chance that `cons` is above 4


def fault(name, study="study.yaml"):
    return lambda: (
        SHARED / "faults" / name / study,
        [],
        pd.read_csv(SHARED / "faults" / name / "exact.csv"),
    )


def many_sites():
    return (
        SHARED / "faults/many-sites/study.yaml",
        [],
        pd.DataFrame({"model": ["shared"], "exact": -1460.42}),
    )


def ridge():
    """The same model under twenty names, each of which has its own random streams."""
    study = SHARED / "faults/ridge/study.yaml"
    priors = {"A": 1, "alpha": 2, "cons": 5, "lam": 10}
    parameters = {
        name: {"prior": "uniform", "low": 0, "high": high} for name, high in priors.items()
    }
    model = {"simulator": f"{study.parent / 'models.py'}:PVL", "parameters": parameters}
    models = {f"copy{number}": model for number in range(RIDGE_STREAMS)}
    return (
        study,
        [f"models={models}"],
        pd.DataFrame({"model": list(models), "exact": RIDGE_EVIDENCE}),
    )


def multisensory():
    exact = pd.read_csv(SHARED / "multisensory/expected_evidence.csv", dtype={"participant": str})
    table = pd.read_csv(SHARED / "multisensory/trials.csv")
    table.assign(gap=table.s_vest - table.s_vis).to_csv("trials.csv", index=False)
    exact.columns = "observed", "exact"
    return STUDIES / "multisensory.yaml", ["data.file=trials.csv"], exact


def iowa():
    exact = pd.read_csv(SHARED / "iowa/busemeyer_published.csv", dtype={"participant": str})
    exact = exact.iloc[:, :2].set_axis(["observed", "exact"], axis=1)
    return STUDIES / "iowa.yaml", [f"data.file={SHARED / 'iowa/busemeyer.csv'}"], exact


CASES = {
    **{
        n: fault(n)
        for n in ("fifty-rows", "scored-bias", "vague-regression-10", "label-switching-4", "rhythm")
    },
    "outlier": fault("outlier"),
    "outlier-in-logs": fault("outlier", "logs.yaml"),
    "many-sites": many_sites,
    "ridge": ridge,
    "multisensory": multisensory,
    "iowa": iowa,
}


def figures(name, seed, more):
    study, settings, exact = CASES[name]()
    sets = [word for each in [*settings, *more, f"seed={seed}"] for word in ("--set", each)]
    cost = measure("run", str(study), *sets, "--out", name, "--no-report", folder=Path.cwd())
    run = bayesweep.open_run(name)
    found = (evidence := run.compare()).log_evidence.merge(exact)
    numbers = found.dropna(subset="log_evidence")
    errors = (numbers.log_evidence - numbers.exact).abs()
    misses = np.maximum(found.low - found.exact, found.exact - found.high).clip(0)
    yield (
        f"| {name} | {len(numbers)} of {len(found)} | {errors.median():.3f} | {errors.max():.2f} "
        f"| {(misses < 1e-9).sum()} | {misses.max():.2f} | {run.status()['done']:,} | {cost} |"
    )
    yield from (f"  {note}" for note in found.note.unique() if note)
    if name == "ridge":
        draws = (evidence.posterior(model, draws=100_000).posterior.cons for model in found.model)
        tails = np.array([float((each > 4).mean()) for each in draws])
        near = (abs(tails - RIDGE_TAIL) <= 0.02).sum()
        yield f"  The tail's chance is within 0.02 in {near} of {len(tails)}"
        yield f"  {np.sort(tails).round(3)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--seed", type=int, default=101)
    parser.add_argument("--set", action="append", default=[], help="as for `bayesweep run`")
    given = parser.parse_args()
    if not (SHARED / "faults").is_dir():
        print(f"Skipped: needs the tables in {SHARED}")
        return
    print("| Case | Numbers | Median error | Worst | Held | Worst miss | Rows | Cost |")
    for name in given.cases:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            print(*figures(name, given.seed, given.set), sep="\n", flush=True)


if __name__ == "__main__":
    main()
