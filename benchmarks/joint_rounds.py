"""Joint evidence from adaptive rounds, against the exact evidence and posteriors.

    python benchmarks/joint_rounds.py coverage [--seeds 20] [--rows 10000] [--tuned]
    python benchmarks/joint_rounds.py influenza [--seeds 5] [--peers PYTHON]
    python benchmarks/joint_rounds.py sbibm FOLDER [--rows 10000] [--peers PYTHON] [--folds 5]

FOLDER has log_evidence.csv, and for each task its observation.csv and posterior.csv.gz. PYTHON has
pyabc and scikit-learn. The method was tuned on seeds below 20,000, and never on `HELD_OUT`.
"""

import argparse
import math
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import sbibm_tasks
from joint_rounds_cases import HELD_OUT, TUNED, run
from measuring import measure

import bayesweep
from bayesweep.adaptive.surrogate_likelihood.evidence import joint_evidence
from bayesweep.study.yaml_file import dump_yaml

FRESH, HERE = 20_000, Path(__file__).absolute().parent
EXACT_FACTOR, EXACT_QH = 77.3, (0.794, 0.878)  # by quadrature
PRIOR_DRAWS = 250  # of the rows in all


def coverage(options: argparse.Namespace) -> None:
    print(
        "| Case | Median error | Worst error | Median half-width | Held | Bounds held | Refused |"
    )
    for name, case in (TUNED if options.tuned else HELD_OUT).items():
        found = []
        for seed in range(FRESH, FRESH + options.seeds):
            fit, notes, observed = run(case, seed, options.rows)
            found.append(np.array(joint_evidence(fit, notes).logs) - case.truth(observed))
        error, low, high = np.transpose(found)
        numbers, held = ~np.isnan(error), (low <= 0) & (high >= 0)
        bounds = ~numbers & np.isfinite(high)
        print(
            f"| {name} | {np.nanmedian(abs(error)):.2f} | {np.nanmax(abs(error)):.2f} "
            f"| {np.nanmedian(error - low):.2f} | {held[numbers].sum()} of {numbers.sum()} "
            f"| {held[bounds].sum()} of {bounds.sum()} | {np.isinf(high).sum()} |",
            flush=True,
        )


def _timed(study: object, folder: Path, *more: object) -> tuple[bayesweep.Run, str]:
    before = sum(os.times()[2:4])
    cost = measure(
        "run", study, "--out", "run", "--workers", 1, "--no-report", *more, folder=folder
    )
    seconds = sum(os.times()[2:4]) - before
    return bayesweep.open_run(folder / "run"), f"{seconds:.0f} CPU-s, {cost.megabytes:.0f} MB"


def _peer(python: str, script: str, *arguments: object) -> list[float]:
    command = [python, HERE / "peers" / script, *map(str, arguments)]
    return list(map(float, subprocess.check_output(command, text=True).split()))


def influenza(options: argparse.Namespace) -> None:
    for seed in range(FRESH, FRESH + options.seeds):
        with tempfile.TemporaryDirectory() as folder:
            done, cost = _timed("influenza", Path(folder), "--set", f"seed={seed}")
            evidence, rows = done.compare(), done.status()["done"]
            factor = evidence.bayes_factors.query("estimator == 'joint' and model == 'same'").iloc[
                0
            ]
            low, high = evidence.posterior("same").posterior.qh.quantile([0.025, 0.975]).values
            counts = ",".join(str(int(each)) for each in done.observed.iloc[0])
        print(
            f"{rows:,} datasets: {factor.bayes_factor:.1f} [{factor.low:.0f}, {factor.high:.0f}], "
            f"error {math.log(factor.bayes_factor / EXACT_FACTOR):+.2f}; qh [{low:.3f}, {high:.3f}]"
            f", {(high - low) / np.ptp(EXACT_QH):.2f} times the exact width; {cost}",
            flush=True,
        )
        if options.peers:
            value, used = _peer(options.peers, "influenza_with_pyabc.py", counts, seed, rows)
            error = value - math.log(EXACT_FACTOR)
            print(f"  pyABC, {used:,.0f} datasets: {np.exp(value):.1f}, error {error:+.2f}")


def sbibm(options: argparse.Namespace) -> None:
    exact = pd.read_csv(options.folder / "log_evidence.csv", index_col=0).log_evidence
    for task in options.tasks or sbibm_tasks.PRIORS:
        given, priors = options.folder.absolute() / task, sbibm_tasks.PRIORS[task]
        parameters = {f"t{k}": prior for k, prior in enumerate(priors)}
        files = {"design": given / "design_matrix.csv", "precision": given / "prior_precision.csv"}
        parameters |= {name: {"file": str(path)} for name, path in files.items() if path.exists()}
        study = {
            "seed": FRESH,
            "draws": PRIOR_DRAWS,
            "adaptive": options.rows - PRIOR_DRAWS,
            "observed": {"x": pd.read_csv(given / "observation.csv").iloc[0].tolist()},
            "models": {
                task: {"simulator": f"{HERE}/sbibm_tasks.py:{task}", "parameters": parameters}
            },
        }
        with tempfile.TemporaryDirectory() as name:
            (folder := Path(name)).joinpath("study.yaml").write_text(dump_yaml(study))
            done, cost = _timed("study.yaml", folder)
            found = (evidence := done.compare()).log_evidence.iloc[0]
            said = f"error {found.log_evidence - exact[task]:+.2f}"
            if task == "bernoulli_glm":
                said = "no exact evidence in these statistics"
            said += f" ± {found.high - found.log_evidence:.2f} {found.note}"
            if options.peers and not math.isnan(found.log_evidence):
                posterior = evidence.posterior(task, draws=10_000).posterior
                draws = np.column_stack(
                    [posterior[f"t{k}"].values.ravel() for k in range(len(priors))]
                )
                if task == "bernoulli_glm":
                    draws = sbibm_tasks.glm_parameters(draws, files["precision"])
                np.save(true := folder / "true.npy", pd.read_csv(given / "posterior.csv.gz"))
                np.save(ours := folder / "ours.npy", draws)
                said += (
                    f"; C2ST {_peer(options.peers, 'c2st.py', true, ours, options.folds)[0]:.3f}"
                )
        print(f"{task}: {said}; {cost}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=["coverage", "influenza", "sbibm"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--tasks", nargs="+")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--peers", metavar="PYTHON")
    parser.add_argument("--tuned", action="store_true")
    asked = parser.parse_args()
    globals()[asked.work](asked)
