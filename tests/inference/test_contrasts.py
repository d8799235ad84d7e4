"""Evidence that lies only in a combination of statistics which a vague prior moves together."""

import math

import joint_contrasts as benchmark
import numpy as np
import pytest
from scipy import stats

from bayesweep.adaptive.surrogate_likelihood.columns import column_of, without_determined
from bayesweep.data.observed import Observed
from bayesweep.inference.request import ComparisonRequest
from reductions import reduce_evidence

ROWS = 10_000


def evidence_in(simulations, *observed):
    datasets = [Observed(str(k), each) for k, each in enumerate(observed)]
    return reduce_evidence(simulations, ComparisonRequest(datasets, joint=True))


def logs(evidence):
    rows = evidence.bayes_factors.query("estimator == 'joint' and model == 'a'")
    return np.log(rows[["bayes_factor", "low", "high"]].to_numpy())


def test_a_t_test_gives_its_factor_or_a_bound(store):
    rng = np.random.default_rng(0)

    def groups(effect):
        mu, delta = rng.normal(600, 300, ROWS), rng.normal(0, effect, ROWS)
        sd = rng.uniform(30, 150, ROWS)
        m1, m2 = rng.normal([mu - delta / 2, mu + delta / 2], sd / 50**0.5)
        s1, s2 = sd * np.sqrt(rng.chisquare(49, (2, ROWS)) / 49)
        return {"m1": m1, "m2": m2, "s1": s1, "s2": s2}

    far = {"m1": 625.32, "m2": 719.38, "s1": 69.46, "s2": 62.15}
    bound, number = logs(evidence_in(store(a=groups(20), b=groups(0)), far, far | {"m2": 626}))
    assert math.isnan(bound[0]) and 1 < bound[1] < 12.31 < bound[2]
    sd = np.linspace(30, 150, 500)
    weights = stats.chi.pdf([[69.46], [62.15]], 49, scale=sd / 7).prod(axis=0)
    a, b = (weights @ stats.norm.pdf(0.68, 0, np.hypot(each, sd / 5)) for each in (20, 0))
    assert number[1] < math.log(a / b) < number[2] < 0


@pytest.mark.parametrize("kind", ["linear", "ratios", "moments", "product"])
def test_a_contrast_gives_the_exact_factor(kind):
    exact, value, low, high = benchmark.trial(benchmark.KINDS[kind], ROWS, 0, seed=1)
    assert abs(exact) > 0.4 and value == pytest.approx(exact, abs=0.2)
    assert not low < 0 < high


def test_a_dependence_among_three_statistics_counts(store):
    rng = np.random.default_rng(1)
    a, b = rng.normal(size=(2, 3, 4 * ROWS))
    a[2] *= np.where(rng.random(4 * ROWS) < 0.5 + 0.5 * np.tanh(a.prod(axis=0)), 1, -1)
    simulations = store(a=dict(zip("xyz", a, strict=True)), b=dict(zip("xyz", b, strict=True)))
    ((value, _, _),) = logs(evidence_in(simulations, dict.fromkeys("xyz", 1.0)))
    assert value == pytest.approx(math.log1p(math.tanh(1)), abs=0.25)


def test_rounding_in_a_statistic_that_follows_from_another_is_no_contrast(store):
    rng = np.random.default_rng(2)
    sds = (rng.lognormal(mean, 0.5, ROWS) for mean in (0, 0.5))
    a, b = ({"sd": sd, "variance": (sd**2 * rng.normal(1, 1e-5, ROWS))} for sd in sds)
    ((value, _, _),) = logs(evidence_in(store(a=a, b=b), {"sd": 1.07, "variance": 1.15}))
    assert value == pytest.approx(0.5 - 2 * math.log(1.07), abs=0.15)


def test_recovery_and_posteriors_see_a_contrast(store):
    rng = np.random.default_rng(3)
    level, delta = rng.normal(0, 1000, (2, ROWS)), rng.normal(0, 3, ROWS)
    a = {"x": level[0], "y": rng.normal(level[0] + delta), "parameters": {"delta": delta}}
    b = {"x": level[1], "y": rng.normal(level[1])}
    evidence = evidence_in(store(a=a, b=b), {"x": 300.25, "y": 302.25})
    even = math.sqrt(math.log(10) / 0.9)  # where the models' densities of y - x cross
    best = 0.5 + stats.norm.cdf(even) - stats.norm.cdf(even / 10**0.5)
    assert evidence.recovery.rate == pytest.approx(best, abs=0.02)
    (row,) = evidence.posteriors.itertuples()
    assert (row.mean, row.sd) == pytest.approx((1.8, 0.9**0.5), abs=0.2)


@pytest.mark.parametrize(("variance", "kept"), [(1, 2), (0, 1)])
def test_rounds_keep_a_mean_square_if_it_holds_a_variance(variance, kept):
    rng = np.random.default_rng(4)
    mean = rng.uniform(20, 140, 3000)
    square = mean**2 + variance * rng.chisquare(9, 3000) / 10
    columns = [column_of("square", square, 6401, None), column_of("mean", mean, 80, None)]
    assert len(without_determined(columns, np.arange(3000))[0]) == kept


def test_a_contrast_beyond_both_models_gives_no_factor(store):
    rng = np.random.default_rng(5)
    pairs = (rng.normal(rng.normal(0, 1000, ROWS), sd, (2, ROWS)) for sd in (2, 1))
    a, b = ({"x": x, "y": y} for x, y in pairs)
    evidence = evidence_in(store(a=a, b=b), {"x": 100.125, "y": 125.125})
    row = evidence.bayes_factors.query("estimator == 'joint'").iloc[0]
    assert (row.low, row.high) == (0, np.inf)
    assert "outside every model" in row.note
