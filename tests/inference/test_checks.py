"""Fit, recovery and posteriors, against what theory gives."""

import math

import joint_posteriors as benchmark
import numpy as np
import pytest
import xarray as xr
from scipy import stats

from bayesweep import InputError, plots
from bayesweep.data.observed import Observed
from bayesweep.estimates.intervals import Estimate
from bayesweep.inference.checks.recovered import _choice
from bayesweep.inference.comparison import Comparison, Likelihood
from bayesweep.inference.request import ComparisonRequest
from bayesweep.simulators.row_batch import FAILED, PENDING
from bayesweep.study.priors import parse_prior
from bayesweep.workflow.comparing import tables_of, write_posteriors
from reductions import evidence_text, reduce_evidence


def evidence_in(simulations, *observed, **request):
    datasets = [Observed(str(k), values) for k, values in enumerate(observed)]
    return reduce_evidence(simulations, ComparisonRequest(datasets, **request))


def awkward(rng, rows, level=None):
    """Skewed, correlated, whole-numbered, capped and constant statistics."""
    level = rng.normal(size=rows) if level is None else level
    return {
        "skewed": np.exp(level + rng.normal(size=rows)),
        "count": rng.poisson(np.exp(level / 2)).astype(float),
        "capped": np.minimum(level + rng.normal(0, 0.3, rows), 1),
        "n": np.full(rows, 5.0),
    }


def as_datasets(columns):
    return [
        dict(zip(columns, row, strict=True)) for row in np.transpose([*columns.values()]).tolist()
    ]


@pytest.mark.slow
@pytest.mark.parametrize("reweighted", [False, True])
def test_p_values_of_a_models_own_datasets_are_uniform(store, reweighted):
    rng, level = np.random.default_rng(1), None
    priors = {}
    if reweighted:
        level = rng.normal(0.5, 2, 12_000)
        old, new = (
            parse_prior({"prior": "normal", "mean": m, "sd": s}) for m, s in [(0.5, 2), (0, 1)]
        )
        priors = {"priors": {"a": {"level": old}}, "new_priors": {"a": {"level": new}}}
    a = awkward(rng, 12_000, level) | {"parameters": {"level": level} if reweighted else {}}
    fit = evidence_in(store(a=a), *as_datasets(awkward(rng, 400)), **priors).fit
    for p_values in (fit.p_value[fit.joint], fit.p_value[fit.statistic == "skewed"]):
        assert len(p_values) == 400
        assert stats.kstest(p_values, "uniform").statistic < 0.09
        assert 0.02 < np.mean(p_values < 0.05) < 0.085
    assert np.mean(fit.p_value[fit.statistic == "count"] < 0.05) < 0.07  # ties only raise p
    assert (fit.p_value[fit.statistic == "n"] == 1).all()


def test_a_single_value_is_placed_among_the_defined_ones(compare):
    fit = compare([2, 9], a=np.tile([0, 1, 2, 2, 3, 3, 3, 3, np.nan], 100)).fit
    assert fit.below.tolist() == [3 / 8, 1]
    assert fit.p_value.tolist() == pytest.approx([1, 2 / 801])
    assert fit.atypical.tolist() == [False, True]


def test_a_factor_says_when_no_model_fits(compare):
    rng = np.random.default_rng(2)
    factors = compare(
        [3.0, 1.0], tail="upper", a=rng.normal(0, 1, 20_000), b=rng.normal(6, 1, 20_000)
    ).bayes_factors
    assert factors.note.str.contains("atypical of every model").tolist() == [True] * 4 + [False] * 4
    assert factors.bayes_factor[:4].notna().all()


def test_values_that_are_typical_singly_can_be_atypical_together(store):
    x, noise = np.random.default_rng(3).normal(size=(2, 5000))
    simulations = store(a={"x": x, "y": x + 0.2 * noise, "n": np.ones(5000)})
    fit = evidence_in(simulations, {"x": 1, "y": -1}, {"x": 1, "y": 1}, {"x": 0, "n": 1.5}).fit
    assert fit.atypical[fit.joint].tolist() == [True, False, True]
    assert not fit.atypical[fit.statistic.isin(["x", "y"])].any()


def test_recovery_reaches_what_theory_allows_and_is_calibrated(store):
    rng = np.random.default_rng(4)
    a, b = ({"x": rng.normal(m, 1, n), "y": rng.random(n)} for m, n in ((0, 20_000), (2, 8000)))
    recovery = evidence_in(store(a=a, b=b)).recovery
    assert np.diag(recovery.confusion) == pytest.approx(stats.norm.cdf(1), abs=0.03)
    assert recovery.rate == pytest.approx(stats.norm.cdf(1), abs=0.012)
    assert recovery.confusion.sum(axis=1).tolist() == pytest.approx([1, 1])
    assert (recovery.calibration.predicted - recovery.calibration.actual).abs().max() < 0.08
    assert (recovery.statistics, recovery.datasets) == (("x", "y"), 14_000)


def test_models_that_are_the_same_are_not_told_apart(store):
    rng = np.random.default_rng(5)
    a, b = ({f"s{k}": rng.normal(size=600) for k in range(40)} for _ in range(2))
    assert evidence_in(store(a=a, b=b)).recovery.rate == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("sd", [1, 0.5])
def test_the_posterior_of_a_normal_mean_is_the_conjugate_one(store, sd):
    rng = np.random.default_rng(6)
    mu, idle = rng.normal(size=(2, 100_000))
    a = {"x": rng.normal(mu, 0.1**0.5), "y": rng.chisquare(9, len(mu))}
    a["parameters"] = {"mu": mu, "idle": idle, "n": np.full(len(mu), 10)}
    old, new = (parse_prior({"prior": "normal", "mean": 0, "sd": each}) for each in (1, sd))
    request = {"priors": {"a": {"mu": old}}, "new_priors": {"a": {"mu": new}}}
    table = evidence_in(store(a=a), {"x": 0.5, "y": 8}, **request).posteriors
    fitted, untouched = table.itertuples()
    variance = 1 / (10 + sd**-2)
    exact = stats.norm(5 * variance, variance**0.5)
    assert (fitted.mean, fitted.sd) == pytest.approx((exact.mean(), exact.std()), abs=0.035)
    assert (fitted.low, fitted.high) == pytest.approx(exact.interval(0.95), abs=0.09)
    assert fitted.prior_sd == pytest.approx(sd, rel=0.05)
    assert (untouched.parameter, untouched.sd) == ("idle", pytest.approx(1, abs=0.1))


def test_the_posterior_of_a_rate_and_a_word_with_many_ties(store):
    rng = np.random.default_rng(7)
    rate, rule = np.sort(rng.random(100_000)), np.arange(100_000) % 2  # no tie may go by its row
    a = {"x": rng.binomial(5, rate) + 10 * rule, "labels": {"rule": ["plain", "boosted"]}}
    a |= {"parameters": {"rate": rate, "rule": rule}, "point": rule}
    table = evidence_in(store(a=a), {"x": 2}).posteriors.set_index("parameter")
    exact = stats.beta(3, 4)
    assert tuple(table.loc["rate", ["mean", "sd"]]) == pytest.approx((3 / 7, exact.std()), abs=0.02)
    assert table["mean"][["rule=plain", "rule=boosted"]].tolist() == [1, 0]


@pytest.mark.parametrize("case", [(3, 1, 30), (1000, 3, 0)], ids=["useless", "wide prior"])
def test_useless_statistics_and_wide_priors_leave_the_posterior_right(case):
    error, width = benchmark.normal_mean(np.random.default_rng(9), 20_000, *case)
    assert abs(error) < 0.5
    assert width == pytest.approx(1, abs=0.15)


def test_a_misfit_is_seen_through_a_wide_prior():
    assert (benchmark.misfit(np.random.default_rng(10), 20_000, 4) < 0.01).all()


def test_a_posterior_that_the_regression_cannot_follow_is_withheld(store):
    rng = np.random.default_rng(11)
    x = rng.random(20_000)
    mu = rng.normal(3 * x + 0.2 * (x > 0.5) * np.sin(250 * x), 0.03)  # ripples, too fine to fit
    simulations = store(a={"x": x, "parameters": {"mu": mu}})
    table = evidence_in(simulations, {"x": 0.25}, {"x": 0.76}).posteriors
    assert table.note.tolist() == [
        "",
        "the posterior of mu would be poorly calibrated: add draws, or use `adaptive`",
    ]
    assert table["mean"].isna().tolist() == [False, True]
    assert table.coverage[0] == pytest.approx(0.95, abs=0.04)
    far = evidence_in(simulations, {"x": 4})
    assert "Caution for a: the observed values lie beyond" in evidence_text(far, checks=True)
    with pytest.raises(InputError, match="beyond the nearest datasets"):
        far.posterior("a")


@pytest.mark.parametrize("varying", ["prior", "grid"])
@pytest.mark.parametrize("noise", [0, 0.02])
def test_a_simulator_without_noise_is_told_that_it_needs_some(store, varying, noise):
    rng = np.random.default_rng(12)
    rate = rng.uniform(0.1, 1, 4000) if varying == "prior" else np.tile([0.2, 0.5], 2000)
    a = {f"t{t}": rng.normal(np.exp(-rate * t), noise) for t in (1, 2, 3)}
    seen = {"t1": 0.6, "t2": 0.7, "t3": 0.2}
    said = evidence_text(evidence_in(store(a=a | {"parameters": {"rate": rate}}), seen))
    said = " ".join(said.split())
    assert ("Add observation noise" in said, "No model fits" in said) == (not noise, bool(noise))


def test_pairs_best_fits_and_saved_draws(store, tmp_path):
    rng = np.random.default_rng(13)
    first, second, rule = *rng.normal(size=(2, 5000)), np.arange(5000) % 2
    a = {"x": rng.normal(first + second, 0.1), "y": rng.normal(first + second, 0.1)}
    a |= {"parameters": {"first": first, "draw": second, "rule": rule}, "point": rule}
    simulations = store(**{"../a": a | {"labels": {"rule": ["on", "off"]}}})
    evidence = evidence_in(simulations, {"x": 1, "y": 1}, {"x": -1, "y": -1})
    write_posteriors(evidence, tmp_path / "draws")
    (node,) = xr.open_datatree(
        tmp_path / "draws", engine="zarr", consolidated=False
    ).children.values()
    assert node.name == "%2E%2E%2Fa"
    draws = node.posterior.to_dataset()
    assert draws.sel(observed="1", drop=True).equals(evidence.posterior("../a", 1).posterior.ds)
    assert (draws["first"] + draws.draw_).std(["chain", "draw"]).max() < 0.1
    (axes,) = plots.pairs(evidence, "../a").axes
    assert {axes.get_xlabel(), axes.get_ylabel()} == {"first", "draw"}
    heights, edges, _ = plots.best_fit(evidence, "1").axes[0].patches[0].get_data()
    middles = (edges[1:] + edges[:-1]) / 2
    assert (heights @ (middles + 1) ** 2) ** 0.5 == pytest.approx(0.1, abs=0.03)
    with pytest.raises(InputError, match="has no posterior of two"):
        plots.pairs(evidence, "b")


@pytest.mark.parametrize(
    "fault", ["failed", "pending", "undefined", "infinite", "huge", "constant"]
)
def test_a_model_without_ordinary_values_breaks_no_check(store, fault):
    rng = np.random.default_rng(8)
    a, b = ({"x": rng.normal(size=400), "y": rng.normal(size=400)} for _ in range(2))
    b["parameters"] = {"p": rng.random(400)}
    b |= {
        "failed": {"status": np.full(400, FAILED)},
        "pending": {"status": np.full(400, PENDING)},
        "undefined": {"y": np.full(400, np.nan)},
        "infinite": {"y": np.tile([np.inf, -np.inf], 200)},
        "huge": {"y": 1e305 * b["y"]},
        "constant": {"y": np.full(400, 3.0)},
    }[fault]

    tables = tables_of(evidence_in(store(a=a, b=b), {"x": 0.1, "y": 0.2}, joint=True))
    row = tables["bayes_factors"].query("estimator == 'joint' and model == 'a'").iloc[0]
    assert np.isnan(row.bayes_factor)
    assert row.high == np.inf
    assert not tables["fit"].query("model == 'a'").atypical.any()


@pytest.mark.parametrize(("bound", "chosen"), [(-10, "a"), (-20.05, ""), (-30, "")])
def test_recovery_takes_a_bound_only_where_it_clears_the_rivals(bound, chosen):
    ends = {"a": (math.nan, bound, math.inf), "b": (-20, -20.1, -19.9)}
    by_model = {model: Likelihood(Estimate.from_logs(*each)) for model, each in ends.items()}
    found, factor = _choice(Comparison("ann", "y", "full", "probability", by_model), "a")
    assert (found, math.isnan(factor)) == (chosen, True)
