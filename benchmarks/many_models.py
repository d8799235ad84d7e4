"""`run` and `compare` on 300 people and 50 models, which are weighed on one statistic."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import SIMULATORS, measure

PEOPLE, MODELS = 300, 50

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder, means = Path(name), np.random.default_rng(0).normal(0.5, 0.3, PEOPLE)
        pd.DataFrame({"mean": means}).to_csv(folder / "means.csv", index=False)
        models = {
            f"m{k}": {
                "simulator": f"{SIMULATORS}:means_of_ten",
                "parameters": {"mu": {"grid": [mu]}},
            }
            for k, mu in enumerate(np.linspace(0.2, 0.8, MODELS).tolist())
        }
        study = {"models": models, "draws": 5000, "observed": "means.csv"}
        (folder / "study.yaml").write_text(json.dumps(study))
        print(f"run: {measure('run', 'study.yaml', '--no-report', folder=folder)}")
        print(f"compare: {measure('compare', 'runs/study', folder=folder)}")
