"""Models that never give a participant's responses: for certain, or in the rows that were tried."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.special import betaln

import bayesweep
from coins import COINS, UNIT

MODELS = """
    class Exact(Stated):
        def __init__(self, rng, size, p):
            super().__init__(rng, size, np.minimum(p, 1) + np.zeros(size))
"""
TRIALS = 16
HITS = [15, 2] * 6  # equal participants share their rows


def exact(p):
    return {"simulator": "models.py:Exact", "parameters": {"p": p}}


def run(project, third, hits=HITS):
    rows = [(f"p{k}", int(t < n)) for k, n in enumerate(hits) for t in range(TRIALS)]
    pd.DataFrame(rows, columns=["who", "y"]).to_csv("trials.csv", index=False)
    project.write("models.py", COINS + MODELS)
    study = {
        "data": {"file": "trials.csv", "by": "who", "responses": ["y"]},
        "models": {"always": third, "biased": exact(UNIT), "coin": exact(0.5)},
    }
    project.write("study.yaml", str(study))
    printed = project.cli("run", "study.yaml", "--workers", 1, "--no-report").out
    return " ".join(printed.split()), bayesweep.open_run("runs/study").compare()


def verdict_on_the_first(project):
    others = ",".join(f"p{k}" for k in range(1, len(HITS)))
    return " ".join(project.cli("compare", "runs/study", "--exclude", others).out.split())


@pytest.mark.slow
def test_an_exact_zero_counts_as_zero(project):
    said, evidence = run(project, exact(1.0))
    own = evidence.log_evidence.query("model == 'always'")
    assert (own[["log_evidence", "low", "high"]] == -math.inf).all(axis=None)
    assert own.note.str.contains("exactly zero").all()

    frequencies = np.random.default_rng(0).dirichlet([1, 1, 1], 200_000)
    biased = np.exp([betaln(n + 1, TRIALS - n + 1) for n in HITS])
    weights = (np.outer(frequencies[:, 1], biased) + frequencies[:, 2:] / 2**TRIALS).prod(axis=1)
    group = evidence.group.set_index("model")
    assert group.frequency.tolist() == pytest.approx(
        weights @ frequencies / weights.sum(), abs=0.01
    )
    assert group.protected_exceedance_low.biased > 0.95
    assert "biased is the most frequent model" in said and "Caution" not in said
    sums = evidence.overall.set_index(["model", "against"])
    assert (sums.low["biased", "always"], sums.high["always", "coin"]) == (math.inf, -math.inf)
    opening = "The trials give decisive evidence for biased over always and coin"
    assert verdict_on_the_first(project).startswith(opening)


@pytest.mark.parametrize(
    "third",
    [
        exact(UNIT | {"low": 1, "high": 2}),
        pytest.param(
            {"simulator": "models.py:Simulated", "parameters": {"p": 1 - 1e-12}},
            marks=pytest.mark.slow,
        ),
    ],
    ids=["prior", "simulated"],
)
def test_a_zero_that_may_be_bad_luck_is_no_number_and_hides_no_verdict(project, third):
    said, evidence = run(project, third)
    own = evidence.log_evidence.query("model == 'always'")
    assert own.log_evidence.isna().all() and (own.high == math.inf).all()
    group = evidence.group.set_index(["group", "model"])
    assert group.protected_exceedance_high["all", "always"] > 0.95
    assert group.protected_exceedance_low["all, without always", "biased"] > 0.95
    assert "leaving out always, on every trial, biased is the most frequent model" in said
    assert "unknown, not zero" in said
    opening = "Leaving out always, for which there is no factor, the"
    assert verdict_on_the_first(project).startswith(opening)


@pytest.mark.slow
def test_a_grid_is_zero_unless_a_point_fits_and_keeps_its_share(project):
    _, evidence = run(project, exact({"grid": [0, 1]}), [TRIALS, 3])
    fitting, other = evidence.log_evidence.query("model == 'always'").itertuples()
    assert fitting.log_evidence == pytest.approx(math.log(0.5), abs=0.05)
    assert other.log_evidence == other.high == -math.inf and "exactly zero" in other.note
