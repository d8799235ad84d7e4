"""Everyday statistics that no smooth curve describes, each with an exact factor."""

import numpy as np
import pytest
from scipy import stats

from bayesweep.data.observed import Observed
from bayesweep.inference.request import ComparisonRequest
from bayesweep.study.points import Axis, Points
from reductions import evidence_dataset, reduce_evidence


def held(table, exact):
    return ((table.low <= exact) & (exact <= table.high)).mean()


def test_heaped_answers_are_counted(compare):
    rng = np.random.default_rng(0)
    a, b = np.round(rng.normal(5000, 1000, (2, 50_000)))
    a = np.where(rng.random(len(a)) < 0.3, 10 * np.round(a / 10), a)
    table = compare(range(3500, 6501, 100), a=a, b=b).bayes_factors.query("model == 'a'")
    assert held(table, 0.7 + 0.3 * 10) >= 0.85
    assert table.low.min() > 1


def test_a_rate_with_a_varying_denominator_has_a_narrow_factor_and_a_sum(compare):
    rng = np.random.default_rng(0)
    wins = rng.binomial(200, 0.6, (2, 5000))
    a, b = rng.binomial(wins, rng.uniform([[0.5], [0]], 1, wins.shape)) / wins
    evidence = compare([87 / 113, 95 / 127, 83 / 109, 97 / 118, 79 / 107, 100 / 123], a=a, b=b)
    table = evidence.bayes_factors.query("model == 'a'")
    assert held(table, 2) == 1 and (table.high / table.low).max() < 2
    assert evidence.overall.log_bayes_factor[0] == pytest.approx(6 * np.log(2), abs=0.8)


def test_a_rate_has_a_factor_beside_a_simple_fraction_and_where_a_handful_of_rows_disagree(compare):
    rng = np.random.default_rng(1)
    wins = rng.binomial(200, 0.6, (2, 5000))
    a, b = rng.binomial(wins, rng.uniform([[0.5], [0]], 1, wins.shape)) / wins
    a, b = a[a != 89 / 121], np.append(b[b != 89 / 121], [89 / 121] * 5)
    beside = [k / n for n in (131, 137) for k in (n * 3 // 4 + 1, n * 3 // 4, n * 2 // 3)]
    table = compare([89 / 121, *beside], a=a, b=b).bayes_factors.query("model == 'a'")
    assert table.bayes_factor.notna().all() and held(table, 2) > 0.8


def test_a_rate_that_one_model_favours_is_not_smoothed_away(compare):
    rng = np.random.default_rng(2)
    wins = rng.binomial(200, 0.6, (2, 5000))
    a, b = rng.binomial(wins, rng.random(wins.shape)) / wins
    a, b = (np.append(x[x != 89 / 121], [89 / 121] * n) for x, n in ((a, 25), (b, 1)))
    assert held(compare(89 / 121, a=a, b=b).bayes_factors.query("model == 'a'"), 25) == 1


def test_point_masses_far_away_leave_a_density_alone(compare):
    rng = np.random.default_rng(0)
    x = rng.normal([[0], [1]], 1, (2, 50_000))
    fixed = -0.11 - rng.integers(40, size=x.shape) ** 1.5 / 620
    a, b = np.where(rng.random(x.shape) < 0.05, fixed, x)
    evidence = compare(2.28, a=a, b=b)
    row = evidence.bayes_factors.query("model == 'b'").iloc[0]
    assert row.low < np.exp(1.78) < row.high < 1.3 * row.low
    assert set(evidence.likelihoods.kind) == {"density"}


def test_designs_that_share_sobol_draws_share_their_errors(store):
    designs, draws, rng = 40, 500, np.random.default_rng(0)
    n, draw = np.arange(designs * draws) % designs, np.arange(designs * draws) // designs
    models = {
        f"m{k}": {
            "x": rng.normal(size=draws)[draw] + rng.normal(0, 0.1, len(n)),
            "point": n,
            "parameters": {"n": n},
        }
        for k in range(8)
    }
    observed = [Observed(str(k), {"x": 0.8 + k / 100}, {"n": k}) for k in range(designs)]
    points = Points({"n": Axis.of(range(designs))})
    request = ComparisonRequest(observed, sobol_points=dict.fromkeys(models, points))
    assert held(reduce_evidence(store(**models), request).overall, 0) >= 0.9


def test_each_dataset_is_stored_under_the_statistics_that_it_has(store):
    x = stats.norm.ppf(np.linspace(0.001, 0.999, 2000))
    observed = [Observed("p", {"x": 0.0}), Observed("q", {"y": 0.0})]
    simulations = store(a={"x": x, "y": x}, b={"x": 2 * x, "y": 3 * x})
    stored = evidence_dataset(reduce_evidence(simulations, ComparisonRequest(observed)))
    factors = stored.bayes_factor.sel(model="a", against="b", estimator="density")
    exact = np.array([[2, np.nan], [np.nan, 3]])
    assert factors.values == pytest.approx(exact, rel=0.05, nan_ok=True)
