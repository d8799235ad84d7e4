"""A population of 1,000 simulated learners, with 4 parameters and 200 trials each.

python benchmarks/large_population.py [--people 1000]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from hard_posteriors import STUDIES
from measuring import measure
from scipy.special import expit, ndtr

import bayesweep

TRIALS = 200
CENTRES = {"beta": -0.3, "down": -0.8, "stay": 0.4, "up": -0.3}  # in normal scores
SPREADS = {"beta": 0.4, "down": 0.5, "stay": 0.3, "up": 0.5}
UNIT = {"prior": "uniform", "low": 0, "high": 1}
PRIORS = {"up": UNIT, "down": UNIT, "beta": UNIT | {"high": 10}}
PRIORS["stay"] = {"prior": "normal", "mean": 0, "sd": 1}


def simulated(rng, people):
    """Two arms, whose chances of a reward swap every 40 trials."""
    scores = {name: rng.normal(CENTRES[name], SPREADS[name], people) for name in CENTRES}
    up, down, beta = ndtr(scores["up"]), ndtr(scores["down"]), 10 * ndtr(scores["beta"])
    values, last, everyone, tables = np.full((2, people), 0.5), 0, np.arange(people), []
    for trial in range(TRIALS):
        chance = expit(beta * (values[1] - values[0]) + scores["stay"] * last)
        choice = 1 * (rng.random(people) < chance)
        reward = 1 * (rng.random(people) < np.where(choice == trial // 40 % 2, 0.75, 0.25))
        error = reward - values[choice, everyone]
        values[choice, everyone] += np.where(reward, up, down) * error
        last = 2 * choice - 1
        tables.append(pd.DataFrame({"who": everyone, "choice": choice, "reward": reward}))
        tables[-1]["better"] = trial // 40 % 2
    return pd.concat(tables).sort_values("who", kind="stable")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=1000)
    model = {"simulator": f"{STUDIES / 'models.py'}:Bandit", "parameters": PRIORS}
    model["task"] = f"{STUDIES / 'models.py'}:two_arms"
    data = {"file": "trials.csv", "by": "who", "responses": "choice", "outcomes": "reward"}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table = simulated(np.random.default_rng(101), parser.parse_args().people)
        table.to_csv(folder / "trials.csv", index=False)
        study = {"seed": 101, "data": data, "population": True, "models": {"bandit": model}}
        (folder / "study.yaml").write_text(str(study))
        print(measure("run", "study.yaml", folder=folder))
        print((folder / "output.log").read_text()[-3000:])
        for name in ("trials", "plays"):
            cost = measure("export", "runs/study", "out.parquet", "--table", name, folder=folder)
            print(f"Its {name}: {cost}. {(folder / 'output.log').read_text().splitlines()[-1]}")
        run = bayesweep.open_run(folder / "runs/study")
        print(run.compare().population_evidence, f"{run.status()['done']:,} rows", sep="\n")
        found = run.compare().population.query("quantity != 'median'")
        true = {"centre": CENTRES, "spread": SPREADS}
        found["true"] = [true[row.quantity][row.parameter] for row in found.itertuples()]
        print(found[["parameter", "quantity", "true", "mean", "sd"]])


if __name__ == "__main__":
    main()
