"""Whole runs of real populations, at default settings, against their exact results.

    python benchmarks/populations.py [CASE ...] [--seed 101]

The tables and the exact results are in ../shared, beside the checkout. Each case is run one by one
first, and then as a population in the same folder, so the two costs are shown apart.
"""

import argparse
import tempfile
from contextlib import chdir
from pathlib import Path

import pandas as pd
from hard_posteriors import SHARED, STUDIES
from learning import MODELS
from measuring import measure

import bayesweep

KEYS = ["model", "parameter", "quantity"]
COLUMNS = [*KEYS, "mean", "sd", "log_factor"]


def exact_scores(model, **by_quantity):
    """A table of the means and sds that are given for the parameters w, a and c."""
    rows = [
        dict(zip(COLUMNS, (model, name, quantity, *figures), strict=False))
        for quantity, own in by_quantity.items()
        for name, figures in zip("wac", own, strict=True)
    ]
    return pd.DataFrame(rows)


def iowa():
    settings = [f"data.file={SHARED / 'iowa/busemeyer.csv'}"]
    scores = exact_scores(
        model := "expectancy_valence",
        centre=[(-0.61, 0.14), (-1.07, 0.26), (0.61, 0.15)],
        spread=[(0.64, 0.17), (1.18, 0.21), (0.63, 0.13)],
    )
    population = "{spread: {prior: uniform, low: 0, high: 1.5}}"
    return STUDIES / "iowa.yaml", settings, population, {model: -3800.60}, scores


def heroin():
    table = pd.read_csv(SHARED / "iowa/ahn.csv").query("group != 'amphetamine'")
    table.assign(win=table.win / 100, loss=table.loss / 100).to_csv("ahn.csv", index=False)
    scores = exact_scores(
        model := "expectancy_valence",
        centre=[(-0.60, 0.06), (-2.02, 0.10), (0.61, 0.09)],
        spread=[(0.41, 0.07), (0.42, 0.08), (0.39, 0.07)],
        effect=[(-0.24, 0.11, 0.82), (0.06, 0.18, -1.00), (-0.13, 0.15, -0.85)],
    )
    population = "{predictors: [group]}"
    return STUDIES / "iowa.yaml", ["data.file=ahn.csv"], population, {model: -12138.07}, scores


def learning(prefix=""):
    settings = [f"data.file={SHARED / 'learning/trials.csv'}"]
    for model in MODELS:
        name = prefix + model.title().replace("_", "")
        settings.append(f"models.{model}.simulator=bayesweep.experiments.learning.models:{name}")
    evidence, scores = (
        pd.read_csv(SHARED / f"learning/expected_population_{name}.csv")
        for name in ("evidence", "scores")
    )
    return "learning", settings, "true", evidence.set_index("model").log_evidence, scores


def shared_rate():
    model = {
        "simulator": "bayesweep.experiments.learning.models:OneRate",
        "parameters": {
            "alpha": {"prior": "beta", "a": 1, "b": 3},
            "beta": {"prior": "uniform", "low": 0, "high": 1},
        },
    }
    settings = [f"data.file={SHARED / 'learning/trials.csv'}", f"models={ {'one_rate': model} }"]
    scores = pd.DataFrame(
        [("one_rate", "alpha", "centre", -0.536, 0.078)], None, [*KEYS, "mean", "sd"]
    )
    return "learning", settings, "{shared: [alpha]}", {"one_rate": -2697.81}, scores


CASES = {
    "iowa": iowa,
    "heroin": heroin,
    "learning": learning,
    "learning-by-respond": lambda: learning("Simulated"),
    "shared-rate": shared_rate,
}


def figures(name, seed):
    study, settings, population, exact, scores = CASES[name]()
    sets = [word for each in [*settings, f"seed={seed}"] for word in ("--set", each)]
    command = "run", study, *sets, "--out", "run", "--no-report"
    yield f"{name}, one by one: {measure(*command, folder=Path.cwd())}"
    cost = measure(*command, "--set", f"population={population}", folder=Path.cwd())
    yield f"  and then as a population: {cost}"
    evidence = bayesweep.open_run("run").compare()
    for row in evidence.population_evidence.itertuples():
        error, allowed = row.log_evidence - exact[row.model], row.high - row.log_evidence
        yield f"  {row.model}: error {error:.3f}, within {allowed:.3f} {row.note}"
        if not row.note:
            worth = evidence.posterior(row.model, population=True).posterior.effective_draws
            yield f"    {worth:,.0f} effective draws"
    both = evidence.population.merge(scores, on=KEYS, suffixes=("", "_exact"))
    errors = ((both["mean"] - both.mean_exact) / both.sd_exact).abs()
    yield f"  Means are within {errors.max():.2f} sd"
    if "log_factor" in both:
        errors = (both.bayes_factor.apply("log") - both.log_factor).dropna()
        yield f"  The effects' log factors are off by {errors.round(2).tolist()}"
    if name.startswith("learning"):
        people = pd.read_csv(SHARED / "learning/expected_population_people.csv", dtype={0: str})
        both = evidence.posteriors.merge(
            people.rename(columns={"participant": "observed"}),
            on=["observed", "model", "parameter"],
            suffixes=("", "_exact"),
        )
        errors = ((both.population_mean - both.mean_exact) / both.sd_exact).abs()
        yield f"  People's means: {(errors < 0.2).sum()} of {len(errors)} are within 0.2 sd"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--seed", type=int, default=101)
    given = parser.parse_args()
    if not (SHARED / "iowa").is_dir():
        print(f"Skipped: needs the tables in {SHARED}")
        return
    for name in given.cases:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            for line in figures(name, given.seed):
                print(line, flush=True)


if __name__ == "__main__":
    main()
