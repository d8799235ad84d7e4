"""The learning study's evidence and posteriors for the real participants, against the exact ones.

    python benchmarks/learning.py [FOLDER] [--respond] [--seeds 1 2 3] [--participants 27]

FOLDER has the real trials.csv, expected_evidence.csv and expected_posteriors.csv. By default it is
../shared/learning, beside the checkout. With --respond, the models have no `likelihood`.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import measure

import bayesweep
from bayesweep.inference.group.errors import EvidenceMatrix
from bayesweep.inference.group.selection import select
from bayesweep.store.adaptive import read_adaptive
from bayesweep.store.folder import RunFolder

MODELS = ["one_rate", "two_rates", "habit", "last_outcome", "wandering"]
REAL = Path(__file__).resolve().parents[2] / "shared" / "learning"


def figures(folder: Path, expected: Path) -> dict[str, str]:
    evidence, keys = bayesweep.open_run(folder).compare(), ["observed", "model"]
    exact, posteriors = (
        pd.read_csv(expected / f"expected_{name}.csv", dtype={"participant": str}).rename(
            columns={"participant": "observed"}
        )
        for name in ("evidence", "posteriors")
    )
    found = evidence.log_evidence.merge(exact, on=keys, suffixes=("", "_exact"))
    errors = (found.log_evidence - found.log_evidence_exact).abs()
    held = found.log_evidence_exact.between(found.low, found.high) & errors.notna()
    both = evidence.posteriors.merge(posteriors, on=[*keys, "parameter"], suffixes=("", "_exact"))
    is_near = (both["mean"] - both.mean_exact).abs() < 0.2 * both.sd_exact
    is_as_wide = (both.sd / both.sd_exact - 1).abs() < 0.2
    logs = found.pivot(index="observed", columns="model", values="log_evidence_exact")[MODELS]
    protected = evidence.group.set_index("model").protected_exceedance[MODELS]
    heads = [h for m in read_adaptive(RunFolder(folder)).values() for _, h in m.statuses()]
    in_methods = sum(h.user_seconds for h in heads) / sum(h.seconds for h in heads)
    return {
        "Median error": f"{errors.median():.3f}",
        "Worst error": f"{errors.max():.2f}",
        "Refused": f"{errors.isna().sum()}",
        "Intervals that held": f"{held.sum()} of {len(held)}",
        "Protected exceedance, off by": f"{np.abs(protected - exact_protected(logs)).max():.3f}",
        "Posterior means and sds in bounds": f"{(is_near & is_as_wide).sum()} of {len(both)}",
        "In the user's methods": f"{in_methods:.0%}",
    }


def exact_protected(logs: pd.DataFrame) -> np.ndarray:
    without_error = EvidenceMatrix.of_logs(np.array([logs] * 5), np.zeros(logs.shape, int))
    return select(without_error, [])[0][0].protected_exceedance[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=REAL)
    parser.add_argument("--respond", action="store_true")
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103])
    parser.add_argument("--participants", type=int, default=27)
    given = parser.parse_args()
    if not (table := given.folder.resolve() / "trials.csv").is_file():
        print(f"Skipped: needs the real participants' table, {table}")
        return
    settings = [f"data.file={table}", f"data.where=participant <= {given.participants}"]
    for model in MODELS if given.respond else ():
        cls = f"Simulated{model.title().replace('_', '')}"
        settings.append(f"models.{model}.simulator=bayesweep.experiments.learning.models:{cls}")
    for seed in given.seeds:
        with tempfile.TemporaryDirectory() as name:
            sets = [word for each in [*settings, f"seed={seed}"] for word in ("--set", each)]
            cost = measure("run", "learning", *sets, folder=Path(name))
            found = figures(Path(name, "runs/learning"), given.folder)
        print(f"Seed {seed}: {cost}", *(f"  {k}: {v}" for k, v in found.items()), sep="\n")


if __name__ == "__main__":
    main()
