"""Comparisons with a closed form, through the whole pipeline."""

from math import log

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import bayesweep


def poisson(rng, rate, n):
    return {"total": rng.poisson(rate, n).sum()}


@bayesweep.vectorized
def geometric(rng, p, n):
    return {"total": rng.negative_binomial(n, p)}


@bayesweep.vectorized(block=1000)
def normal(rng, mu, sd, size):
    return {"mean": mu + sd * rng.normal(size=(size, 10)).mean(axis=1)}


@bayesweep.vectorized
def binomial(rng, p):
    return {"successes": rng.binomial(5, p)}


def model(simulator, **parameters):
    return {"simulator": simulator, "parameters": parameters}


STANDARD = {"prior": "normal", "mean": 0, "sd": 1}
CASES = {
    "Poisson against geometric": (
        model(poisson, rate={"prior": "exponential", "scale": 1}, n=10),
        model(geometric, p={"prior": "uniform", "low": 0, "high": 1}, n=10),
        {"total": 10},
        log(10**9 * 20 * 21 / 11**11),
    ),
    "normal mean": (
        model(normal, mu=STANDARD, sd=1),
        model(normal, mu=0, sd=1),
        {"mean": 0.5},
        -0.062584,
    ),
    "two variances": (
        model(normal, mu=STANDARD, sd=1),
        model(normal, mu=stats.norm(), sd=2),
        {"mean": 0.5},
        0.096230,
    ),
    "beta-binomial": (
        model(binomial, p={"prior": "beta", "a": 1, "b": 1}),
        model(binomial, p={"prior": "beta", "a": 10, "b": 1}),
        {"successes": 2},
        2.208274,
    ),
    "a grid has equal weight on each point": (
        model(binomial, p={"grid": [0.2, 0.9]}),
        model(binomial, p={"grid": [0.5]}),
        {"successes": 2},
        log(stats.binom.pmf(2, 5, [0.2, 0.9]).mean() / stats.binom.pmf(2, 5, 0.5)),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_log_factor_is_within_a_tenth(case, tmp_path, client):
    first, second, observed, exact = CASES[case]
    study = bayesweep.Study(
        seed=1, draws=100_000, models={"a": first, "b": second}, observed=observed
    )
    run = bayesweep.run(study, tmp_path / "run", client=client, report=False)

    table = pd.read_csv(run.path / "bayes_factors.csv")
    assert (
        ",".join(table) == "observed,statistic,estimator,model,against,bayes_factor,low,high,note"
    )
    assert table[["model", "against"]].values.tolist() == [["a", "b"], ["b", "a"]]
    np.testing.assert_allclose(np.log(table.bayes_factor), [exact, -exact], atol=0.1)
    stored = xr.open_zarr(run.path / "evidence.zarr").bayes_factor.sel(model="a", against="b")
    assert float(stored.sel(estimator="density").squeeze()) == pytest.approx(
        table.bayes_factor[0], rel=1e-12
    )
    again = bayesweep.open_run(run.path).compare(observed).bayes_factors
    np.testing.assert_allclose(again.bayes_factor, table.bayes_factor, rtol=1e-12)
