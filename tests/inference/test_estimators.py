"""Every estimator against factors that have a closed form, through the whole pipeline.

An estimator in `ESTIMATORS` needs at least one entry in `CASES`.
"""

from dataclasses import dataclass, field
from math import log

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from scipy.special import betaln

import bayesweep
from bayesweep.inference.estimators import ESTIMATORS
from projects import Project

COPIES = 10  # of each model. Every name has its own random stream, so each pair is a new trial


@dataclass(frozen=True)
class Case:
    model: dict
    against: dict
    study: dict  # the other keys, which give one observed dataset
    exact: float  # the natural log of the factor
    within: float = 0.06  # of `exact`, with `rows`
    width: float = 0.13  # the most that log(high / low) may be, with `rows`
    rows: dict = field(default_factory=lambda: {"draws": 100_000})
    few_rows: dict = field(default_factory=lambda: {"draws": 2000})  # for each of the copies
    note: str = ""
    beyond: dict | None = None  # observed values that `model` gives, and `against` all but never
    files: dict = field(default_factory=dict)  # by name, the text of any that the study needs


MODELS = """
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

@bayesweep.vectorized(block=1000)
def pair(rng, correlation, size):
    x, y = rng.normal(size=(2, size))
    return {"x": x, "y": correlation * x + (1 - correlation**2) ** 0.5 * y}

@bayesweep.trialwise
class Coin:
    def __init__(self, rng, size, p):
        self.size, self.p = size, p

    def respond(self, rng):
        return {"y": rng.random(self.size) < self.p}

class KnownCoin(Coin):
    def likelihood(self, rng, y):
        return self.p**y * (1 - self.p) ** (1 - y)
"""
TOSSES = {"tosses.csv": "y\n" + "1\n" * 9 + "0\n" * 3}


def model(simulator, **parameters):
    return {"simulator": f"models.py:{simulator}", "parameters": parameters}


def correlated(correlation):
    return stats.multivariate_normal(cov=[[1, correlation], [correlation, 1]])


STANDARD = {"prior": "normal", "mean": 0, "sd": 1}
FREE, NULL = model("normal", mu=STANDARD, sd=1), model("normal", mu=0, sd=1)
# Each estimator's first case also tests its intervals.
CASES = {
    "density": {
        "normal mean": Case(
            FREE, NULL, {"observed": {"mean": 0.5}}, -0.062584, beyond={"mean": 2.5}
        ),
        "Poisson against geometric": Case(
            model("poisson", rate={"prior": "exponential", "scale": 1}, n=10),
            model("geometric", p={"prior": "uniform", "low": 0, "high": 1}, n=10),
            {"observed": {"total": 10}},
            log(10**9 * 20 * 21 / 11**11),
        ),
        "two variances": Case(
            FREE, model("normal", mu=stats.norm(), sd=2), {"observed": {"mean": 0.5}}, 0.096230
        ),
        "beta-binomial": Case(
            model("binomial", p={"prior": "beta", "a": 1, "b": 1}),
            model("binomial", p={"prior": "beta", "a": 10, "b": 1}),
            {"observed": {"successes": 2}},
            2.208274,
        ),
        "a grid has equal weight on each point": Case(
            model("binomial", p={"grid": [0.2, 0.9]}),
            model("binomial", p={"grid": [0.5]}),
            {"observed": {"successes": 2}},
            log(stats.binom.pmf(2, 5, [0.2, 0.9]).mean() / stats.binom.pmf(2, 5, 0.5)),
        ),
    },
    "tail": {
        "normal mean": Case(
            FREE,
            NULL,
            {"observed": {"mean": 0.5}, "statistics": {"mean": {"tail": "upper"}}},
            stats.norm.logsf(0.5, 0, 1.1**0.5) - stats.norm.logsf(0.5, 0, 0.1**0.5),
            beyond={"mean": 2.5},
        ),
        "a tie is as extreme": Case(
            model("binomial", p={"prior": "beta", "a": 1, "b": 1}),
            model("binomial", p={"grid": [0.5]}),
            {"observed": {"successes": 1}, "statistics": {"successes": {"tail": "lower"}}},
            log(2 / 6) - stats.binom.logcdf(1, 5, 0.5),
        ),
    },
    "joint": {
        "a correlation, which neither statistic shows alone": Case(
            model("pair", correlation=0),
            model("pair", correlation=0.9),
            {"observed": {"x": 0.5, "y": 0.6}, "joint": True},
            correlated(0).logpdf([0.5, 0.6]) - correlated(0.9).logpdf([0.5, 0.6]),
            within=0.15,
            width=0.5,
            rows={"draws": 20_000},
            note="from a regression, so the interval is approximate",
            beyond={"x": 1.4, "y": -1.4},
        ),
    },
    "full": {
        name: Case(
            model(cls, p={"prior": "uniform", "low": 0, "high": 1}),
            model("KnownCoin", p=0.5),
            {"data": {"file": "tosses.csv", "responses": "y"}},
            betaln(10, 4) - 12 * log(0.5),
            rows={"adaptive": 3000},
            few_rows={"adaptive": 500},
            files=TOSSES,
        )
        for name, cls in {"simulated tosses": "Coin", "an exact likelihood": "KnownCoin"}.items()
    },
}
EVERY_CASE = [
    pytest.param(estimator, name, marks=[pytest.mark.slow] if place else [])
    for estimator, cases in CASES.items()
    for place, name in enumerate(cases)
]


def finished(case, models, rows, path, client):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(path)
        for name, text in ({"models.py": MODELS} | case.files).items():
            Project(path).write(name, text)
        study = bayesweep.Study(seed=1, models=models, **case.study, **rows)
        return bayesweep.run(study, path / "run", client=client, report=False)


def both_ways(factors, estimator):
    return factors[factors.estimator == estimator].itertuples()


@pytest.mark.parametrize(("estimator", "name"), EVERY_CASE)
def test_the_factor_is_near_the_exact_one_wherever_it_is_read(estimator, name, tmp_path, client):
    case = CASES[estimator][name]
    run = finished(case, {"a": case.model, "b": case.against}, case.rows, tmp_path, client)
    written = pd.read_csv(run.path / "bayes_factors.csv", engine="pyarrow")
    columns = "observed,statistic,estimator,model,against,bayes_factor,low,high,note"
    assert ",".join(written) == columns

    forward, backward = both_ways(written, estimator)
    assert (forward.model, forward.against, backward.model, backward.against) == (*"abba",)
    assert log(forward.bayes_factor) == pytest.approx(case.exact, abs=case.within)
    assert forward.low < forward.bayes_factor < forward.high < forward.low * np.exp(case.width)
    assert (backward.bayes_factor, backward.low, backward.high) == pytest.approx(
        (1 / forward.bayes_factor, 1 / forward.high, 1 / forward.low)
    )
    assert forward.note == case.note if case.note else pd.isna(forward.note)

    stored = xr.open_zarr(run.path / "evidence.zarr").bayes_factor.sel(model="a", against="b")
    assert stored.sel(estimator=estimator, statistic=forward.statistic) == forward.bayes_factor
    # The run reduced on the cluster, and this does in threads.
    again = bayesweep.open_run(run.path).compare().bayes_factors
    numbers = ["bayes_factor", "low", "high"]
    np.testing.assert_array_equal(again[numbers], written[numbers])

    if case.beyond:
        bound, _ = both_ways(run.compare(case.beyond).bayes_factors, estimator)
        assert np.isnan(bound.bayes_factor) and 1 < bound.low < bound.high == np.inf
        assert bound.note.startswith("lower bound only")


@pytest.mark.slow
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_the_intervals_are_as_wide_as_the_errors(estimator, tmp_path, client):
    assert CASES.get(estimator), f"give {estimator!r} a case with a known factor"
    case = next(iter(CASES[estimator].values()))
    pairs = [{f"a{k}": case.model, f"b{k}": case.against} for k in range(COPIES)]
    models = {name: each for two in pairs for name, each in two.items()}
    run = finished(case, models, case.few_rows, tmp_path, client)
    found = [next(both_ways(run.compare(models=[*two]).bayes_factors, estimator)) for two in pairs]
    value, low, high = np.log([(each.bayes_factor, each.low, each.high) for each in found]).T

    assert np.sum((low < case.exact) & (case.exact < high)) >= stats.binom.ppf(1e-3, COPIES, 0.95)
    errors = (value - case.exact) / ((high - low) / 3.92)  # in the interval's standard errors
    assert np.sum(errors**2) < stats.chi2.isf(1e-3, COPIES)
    assert np.mean(errors**2) > 1 / 3**2  # an interval three times too wide tells little
