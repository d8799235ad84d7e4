"""Selections, designs, new priors, schedulers, and what the evidence offers besides factors."""

import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import stats

from bayesweep import InputError
from bayesweep.data.observed import Observed
from bayesweep.inference.request import ComparisonRequest
from bayesweep.study.priors import parse_prior
from bayesweep.study.schema import StatisticSpec
from reductions import evidence_dataset, reduce_evidence

HALF = [Observed("half", {"x": 0.5})]


def prior(kind, **arguments):
    return parse_prior({"prior": kind, **arguments})


@pytest.fixture
def shifted(store):
    """x ~ N(mu, 1) with mu ~ U(-3, 3), against mu = 0."""
    rng = np.random.default_rng(0)
    mu, noise = rng.uniform(-3, 3, 40_000), rng.normal(size=(3, 40_000))
    free = {"x": mu + noise[0], "y[0]": mu, "y[1]": noise[1], "parameters": {"mu": mu}}
    return store(chunk_rows=2048, free=free, null=noise[2])


def asking(new=None, simulated=None):
    priors = {"free": {"mu": simulated or prior("uniform", low=-3, high=3)}}
    return ComparisonRequest(HALF, priors=priors, new_priors={"free": {"mu": new}} if new else {})


def exact_factor(low, high):
    mass = stats.norm.cdf(high - 0.5) - stats.norm.cdf(low - 0.5)
    return mass / (high - low) / stats.norm.pdf(0.5)


def test_a_narrower_prior_reweights_the_draws_and_widens_the_interval(shifted):
    before = reduce_evidence(shifted, asking())
    after = reduce_evidence(shifted, asking(prior("uniform", low=2, high=3)))
    old, new = before.bayes_factors.iloc[0], after.bayes_factors.iloc[0]
    assert new.bayes_factor == pytest.approx(exact_factor(2, 3), rel=0.1)
    assert new.high / new.low > old.high / old.low
    assert after.effective_draws == pytest.approx({"free": 40_000 / 6, "null": 40_000}, rel=0.03)
    assert "effective draws" in new.note


def test_a_prior_of_another_shape_gives_its_own_factor(shifted):
    evidence = reduce_evidence(shifted, asking(prior("normal", mean=0, sd=0.5, low=-3, high=3)))
    exact = stats.norm.pdf(0.5, 0, 1.25**0.5) / stats.norm.pdf(0.5)
    assert evidence.bayes_factors.bayes_factor[0] == pytest.approx(exact, rel=0.04)
    assert evidence.effective_draws["free"] == pytest.approx(40_000 * np.pi**0.5 / 6, rel=0.03)


@pytest.mark.parametrize(
    ("simulated", "new", "message"),
    [
        (None, prior("uniform", low=0, high=3.1), "reaches beyond"),
        (None, prior("normal", mean=0, sd=0.1), "reaches beyond"),
        (prior("normal", mean=0, sd=1), prior("normal", mean=0, sd=5), "reaches beyond"),
        (None, prior("integers", low=0, high=2), "continuous"),
    ],
)
def test_a_prior_that_the_draws_do_not_cover_is_refused(shifted, simulated, new, message):
    with pytest.raises(InputError, match=message):
        reduce_evidence(shifted, asking(new, simulated))


def test_sensitivity_gives_the_factor_in_each_fifth_of_the_prior(shifted):
    table = reduce_evidence(shifted, asking()).sensitivity
    assert table.middle.tolist() == pytest.approx([-2.4, -1.2, 0, 1.2, 2.4], abs=1e-9)
    exact = exact_factor(table.start, table.stop)
    assert (np.abs(np.log(table.bayes_factor / exact)) < np.log(table.high / table.low)).all()


def test_sensitivity_takes_a_few_whole_values_one_by_one(store):
    k = np.arange(3000) % 3
    simulations = store(a={"x": k == 1, "parameters": {"k": k}}, b=np.arange(3000) % 2)
    priors = {"a": {"k": prior("integers", low=0, high=2)}}
    table = reduce_evidence(
        simulations, ComparisonRequest([Observed("o", {"x": 1})], {}, priors)
    ).sensitivity
    assert table.start.tolist() == table.stop.tolist() == [0, 1, 2]
    assert table.bayes_factor.fillna(0).tolist() == pytest.approx([0, 2, 0])


def test_every_scheduler_gives_the_same_bits(shifted):
    asked = asking(prior("normal", mean=0, sd=1, low=-3, high=3))
    options = {"dashboard_address": None, "protocol": "inproc://", "threads_per_worker": 2}
    with Client(processes=False, n_workers=2, **options) as client:
        on_threads = reduce_evidence(shifted, asked)
        assert not client.cluster.scheduler.n_tasks  # the default client was left alone
        on_client = reduce_evidence(shifted, asked, client)
        assert client.cluster.scheduler.n_tasks
    xr.testing.assert_identical(evidence_dataset(on_threads), evidence_dataset(on_client))


def test_a_factor_does_not_depend_on_the_other_observed_datasets(compare):
    a, b = np.random.default_rng(0).standard_t(4, (2, 5000))
    alone, together = compare(0.3, a=a, b=b), compare([0.3, 0.31, -4, 90], a=a, b=b)
    pd.testing.assert_frame_equal(alone.bayes_factors, together.bayes_factors[:2], rtol=1e-3)


def test_each_observed_dataset_meets_only_its_own_design(store):
    point = np.arange(4000) % 4
    parameters = {"who": point % 2, "n": 10 * (1 + point // 2)}
    design = {"point": point, "parameters": parameters, "labels": {"who": ["ann", "bo"]}}
    share = (np.arange(4000) // 4) % 10
    simulations = store(chunk_rows=512, a={"x": share <= point, **design}, b=share < 5)
    people = [("ann", 10), ("bo", 20), ("cy", 10), ("bo", 15)]
    observed = [Observed(f"{who}{n}", {"x": 1}, {"who": who, "n": n}) for who, n in people]
    table = reduce_evidence(simulations, ComparisonRequest(observed)).bayes_factors.query(
        "model == 'a'"
    )
    assert table.bayes_factor.tolist() == pytest.approx([0.2, 0.8, np.nan, np.nan], nan_ok=True)
    assert table.note[2:].str.contains("a has no datasets of this design").all()


def test_overall_sums_logs_and_shared_errors(compare):
    a, b = np.repeat([0, 1, 2], [200, 700, 100]), np.repeat([0, 1], [600, 400])
    evidence = compare([1, 1, 1, 0], a=a, b=b)
    row = evidence.overall.iloc[0]
    assert row.log_bayes_factor == pytest.approx(3 * np.log(7 / 4) + np.log(1 / 3))
    assert (row.datasets, row.favour_model, row.favour_against) == (4, 3, 1)
    assert "assumes that one model" in row.note

    repeated = compare([1, 1, 1], a=a, b=b)
    assert repeated.overall.low[0] == pytest.approx(3 * np.log(repeated.bayes_factors.low[0]))

    bounded = compare([1, 2], a=a, b=b).overall.iloc[0]
    assert np.isnan(bounded.log_bayes_factor) and bounded.low > 3 and bounded.high == np.inf
    assert bounded.favour_model == 2
    assert compare(1, a=a, b=b).overall.empty


def test_one_bound_leaves_the_other_datasets_errors_independent(store):
    who, draw = np.arange(40_000) % 40, np.arange(40_000) // 40
    design = {"point": who, "parameters": {"who": who}}
    a, b = {"x": np.where(draw < 500, 1, 2), **design}, {"x": draw < 250, **design}
    simulations = store(a=a, b=b)
    observed = [Observed(str(k), {"x": 1 + (k == 39)}, {"who": k}) for k in range(40)]
    estimated = reduce_evidence(simulations, ComparisonRequest(observed[:39])).overall.iloc[0]
    evidence = reduce_evidence(simulations, ComparisonRequest(observed))
    ends = np.log(evidence.bayes_factors.query("model == 'a'").low.to_numpy())
    margin = 39**0.5 * (np.log(2) - ends[0])
    bias = 38 * (0.75 / 250) / 2  # the log of a count of 250 in 1,000 is low by half its variance
    assert estimated.low == pytest.approx(39 * np.log(2) - margin - bias, abs=0.01)
    forward, backward = evidence.overall.itertuples()
    assert (forward.low, forward.high) == (pytest.approx(estimated.low + ends[-1]), np.inf)
    assert (backward.low, backward.high) == (-np.inf, pytest.approx(-forward.low))
    assert np.isnan(forward.log_bayes_factor) and "for 1 of them" in forward.note


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        (ComparisonRequest(models=["fre"]), "Did you mean 'free'"),
        (ComparisonRequest(models=[]), "at least one"),
        (ComparisonRequest(statistics=["z"]), "no compared model gives 'z'"),
        (ComparisonRequest(models=["null"], statistics=["y"]), "no compared model gives 'y'"),
        (ComparisonRequest([Observed("o", {"y": 1})]), "It is an array"),
        (ComparisonRequest([Observed("o", {"x": np.inf})]), "finite"),
        (ComparisonRequest([Observed("o", {"x": 1}, {"who": 1})]), "no model varies"),
        (
            ComparisonRequest(new_priors={"free": {"nu": prior("exponential", scale=1)}}),
            "no parameter 'nu'",
        ),
    ],
)
def test_a_wrong_request_is_refused(shifted, asked, message):
    with pytest.raises(InputError, match=message):
        reduce_evidence(shifted, asked)


def test_an_array_is_selected_and_specified_by_its_name(shifted):
    observed = [Observed("o", {"x": 0.5, "y[1]": 0.0})]
    asked = ComparisonRequest(observed, {"y": StatisticSpec(tail="upper")}, statistics=["y"])
    evidence = reduce_evidence(shifted, asked)
    assert list(evidence.curves) == [("free", "y[0]"), ("free", "y[1]")]
    assert evidence.likelihoods.estimator.tolist() == ["density", "tail"]
    assert evidence.bayes_factors.empty  # only one model gives it


def test_curves_follow_the_distributions(store):
    rng = np.random.default_rng(0)
    smooth, counts = rng.normal(size=40_000), rng.poisson(3, 40_000)
    model = {"smooth": smooth, "counts": counts, "coin": counts > 2, "capped": smooth.clip(max=1)}
    curves = reduce_evidence(store(a=model), ComparisonRequest()).curves
    curve = curves["a", "smooth"]
    assert curve.y == pytest.approx(stats.norm.pdf(curve.x), abs=0.024)  # 4 standard errors
    curve = curves["a", "counts"]
    assert curve.kind == "probability"
    assert curve.y == pytest.approx([np.mean(counts == x) for x in curve.x.round()])
    assert curves["a", "coin"].y == pytest.approx([np.mean(counts <= 2), np.mean(counts > 2)])
    assert curves["a", "capped"].point_masses == pytest.approx({1: np.mean(smooth >= 1)})


@pytest.mark.parametrize(("top", "unit"), [(307, 1), (30_700, 1), (182, 182)])
def test_a_heavy_value_among_many_is_not_smoothed_away(store, top, unit):
    rng = np.random.default_rng(0)
    counts = np.where(rng.random(20_000) < 0.39, top, rng.integers(0, top, 20_000))
    counts[:1000] = top - 1  # a lesser spike in its shadow
    evidence = reduce_evidence(store(a=counts / unit), ComparisonRequest())
    curve, exact = evidence.curves["a", "x"], [np.mean(counts == top - k) for k in (1, 0)]
    assert list(curve.point_masses) == pytest.approx([(top - 1) / unit, top / unit])
    assert list(curve.point_masses.values()) == pytest.approx(exact)
    assert curve.y[:-1] == pytest.approx((1 - sum(exact)) * unit / (top - 1), rel=0.25)
    if unit == 1:
        stored = evidence_dataset(evidence).sel(model="a", statistic="x")
        assert stored.density[stored.value == top].item() == pytest.approx(exact[1])


def test_a_heavy_value_among_scattered_ones_is_a_point_mass(store):
    rng = np.random.default_rng(0)
    x = np.where(rng.random(20_000) < 0.3, 0.25, rng.choice(rng.random(300), 20_000))
    curve = reduce_evidence(store(a=x), ComparisonRequest()).curves["a", "x"]
    assert curve.point_masses == pytest.approx({0.25: np.mean(x == 0.25)})
    assert np.trapezoid(curve.y, curve.x) == pytest.approx(0.7, abs=0.03)


def test_an_ordinary_peak_is_no_point_mass(store):
    rng = np.random.default_rng(0)
    model = {f"x{n}": rng.binomial(n, 0.7, 5000) / n for n in (12, 182, 2000)}
    curves = reduce_evidence(
        store(a=model | {"y": rng.geometric(0.03, 5000)}), ComparisonRequest()
    ).curves
    assert [curve.point_masses for curve in curves.values()] == [{}] * 4


@pytest.mark.parametrize("asked", [ComparisonRequest(HALF), ComparisonRequest()])
def test_the_dataset_survives_zarr(shifted, asked):
    evidence = reduce_evidence(shifted, asked)
    with warnings.catch_warnings(action="error"):
        stored = evidence_dataset(evidence)
    density = stored.density.sel(model="null", statistic="x")
    assert density.values.tolist() == evidence.curves["null", "x"].y.tolist()
    for row in evidence.bayes_factors.to_dict("records"):
        place = {name: row[name] for name in stored.bayes_factor.dims}
        assert stored.bayes_factor_low.sel(place) == row["low"]


def test_the_notebook_table_keeps_text_as_text(shifted):
    page = reduce_evidence(
        shifted, ComparisonRequest([Observed("<b>x</b>", {"x": 0.5})])
    )._repr_html_()
    assert "&lt;b&gt;x&lt;/b&gt;" in page and "<b>" not in page


NUMBERS = st.one_of(st.floats(), st.integers(-3, 3), st.sampled_from([0.1, 0.2, 0.3, 0.7]))


@st.composite
def samples(draw):
    rng = np.random.default_rng(draw(st.integers(0, 9)))
    size = draw(st.sampled_from([1, 5, 40, 1000]))
    smooth = draw(st.sampled_from([rng.normal, rng.standard_cauchy, rng.lognormal]))(size=size)
    smooth = draw(st.sampled_from([smooth, smooth.round(1), smooth.round(), smooth**21]))
    odd = rng.choice(draw(st.lists(NUMBERS, min_size=1, max_size=6)), size)
    return np.where(rng.random(size) < draw(st.sampled_from([0, 0.02, 0.5, 1])), odd, smooth)


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(samples(), samples(), st.lists(NUMBERS.filter(np.isfinite), min_size=1, max_size=4))
def test_any_values_give_a_finite_factor_or_a_reasoned_bound(compare, a, b, observed):
    evidence = compare(observed, tail="lower", a=a, b=b)
    for row in evidence.bayes_factors.itertuples():
        if np.isnan(row.bayes_factor):
            assert 0 <= row.low < row.high and (row.low == 0 or row.high == np.inf)
            assert row.note.partition(": ")[2]
        else:
            assert 0 < row.low <= row.bayes_factor <= row.high < np.inf
    assert all(np.isfinite(curve.y).all() for curve in evidence.curves.values())
