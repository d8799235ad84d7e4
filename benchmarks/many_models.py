"""`compare` on 300 people and 50 models, weighed on a statistic and on every trial.

python benchmarks/many_models.py [FOLDER]

With a FOLDER the runs are kept there, so that a second call only compares.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import SIMULATORS, measure

PEOPLE, MODELS, TRIALS = 300, 50, 40


def write_studies(folder: Path) -> None:
    rng, places = np.random.default_rng(0), np.linspace(0.2, 0.8, MODELS).tolist()
    pd.DataFrame({"mean": rng.normal(0.5, 0.3, PEOPLE)}).to_csv(folder / "means.csv", index=False)
    chances = np.repeat(rng.uniform(0.2, 0.8, PEOPLE), TRIALS)
    columns = {
        "who": np.repeat(range(PEOPLE), TRIALS),
        "y": 1 * (rng.random(len(chances)) < chances),
    }
    pd.DataFrame(columns).to_csv(folder / "trials.csv", index=False)
    studies = {
        "statistic": ("means_of_ten", "mu", {"draws": 5000, "observed": "means.csv"}),
        "trials": ("Coin", "p", {"data": {"file": "trials.csv", "by": "who", "responses": "y"}}),
    }
    for name, (simulator, parameter, keys) in studies.items():
        own = {"simulator": f"{SIMULATORS}:{simulator}"}
        values = [{"grid": [each]} if name == "statistic" else each for each in places]
        models = {f"m{k}": own | {"parameters": {parameter: v}} for k, v in enumerate(values)}
        (folder / f"{name}.yaml").write_text(json.dumps({"models": models, **keys}))


def main(folder: Path) -> None:
    write_studies(folder)
    for name in "statistic", "trials":
        if not (folder / "runs" / name / "bayes_factors.csv").exists():
            print(f"run, on {name}: {measure('run', f'{name}.yaml', '--no-report', folder=folder)}")
        print(
            f"compare, on {name}: {measure('compare', f'runs/{name}', folder=folder)}", flush=True
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
